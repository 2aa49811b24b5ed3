//! GEO_DISTANCE.

use wasmill_sdk::scalar;

use crate::sphere::{EARTH_RADIUS_IN_KM, angle_between};

const EARTH_RADIUS_IN_MILES: f64 = 3959.0;

/// The great-circle distance between two points, given in degrees. The unit is 'KM', which is also
/// the default and what NULL means, or 'MILES'. A NULL coordinate gives NULL, and one that is off
/// the globe fails.
#[scalar]
pub fn geo_distance(
    lat1: f64,
    lon1: f64,
    lat2: f64,
    lon2: f64,
    #[default(None)]
    #[prepare(earth_radius)]
    unit: Option<&f64>,
) -> Result<f64, &'static str> {
    Ok(angle_between([lat1, lon1], [lat2, lon2])? * unit.unwrap_or(&EARTH_RADIUS_IN_KM))
}

fn earth_radius(unit: &str) -> Result<f64, String> {
    match unit.to_ascii_lowercase().as_str() {
        "km" | "kilometer" | "kilometers" | "kilometre" | "kilometres" => Ok(EARTH_RADIUS_IN_KM),
        "mi" | "mile" | "miles" => Ok(EARTH_RADIUS_IN_MILES),
        _ => Err(format!("the unit must be 'KM' or 'MILES', not '{unit}'")),
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;

    #[test]
    fn distances_are_arcs_of_a_great_circle() {
        for ([lat1, lon1, lat2, lon2], unit, expected) in [
            ([12.5, 7.0, 12.5, 7.0], "km", 0.0),
            ([0.0, 0.0, 90.0, 33.0], "Miles", 3959.0 * PI / 2.0),
            ([0.0, 179.0, 0.0, -179.0], "KM", 6371.0 * PI / 90.0),
            ([45.0, 0.0, 45.0, 90.0], "km", 6371.0 * PI / 3.0),
            ([0.0, -90.0, 0.0, 90.0], "km", 6371.0 * PI),
        ] {
            let radius = earth_radius(unit).unwrap();
            let distance = geo_distance(lat1, lon1, lat2, lon2, Some(&radius)).unwrap();
            assert!((distance - expected).abs() < 1e-9, "{distance} is not {expected}");
        }
    }

    #[test]
    fn nonsense_is_refused() {
        assert!(geo_distance(90.1, 0.0, 0.0, 0.0, None).is_err());
        assert!(geo_distance(0.0, 0.0, 0.0, f64::NAN, None).is_err());
        assert!(earth_radius("furlongs").is_err());
    }
}
