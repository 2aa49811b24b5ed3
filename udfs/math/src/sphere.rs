//! Distances on the globe. The package of rules includes this file too.

pub const EARTH_RADIUS_IN_KM: f64 = 6371.0;

/// The angle in radians between two points, each a latitude and a longitude in degrees.
#[inline]
pub fn angle_between([lat1, lon1]: [f64; 2], [lat2, lon2]: [f64; 2]) -> Result<f64, &'static str> {
    if !(lat1.abs() <= 90.0 && lat2.abs() <= 90.0) {
        return Err("a latitude must be between -90 and 90");
    }
    if !(lon1.abs() <= 180.0 && lon2.abs() <= 180.0) {
        return Err("a longitude must be between -180 and 180");
    }
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let narrowing = lat1.to_radians().cos() * lat2.to_radians().cos();
    let h = haversine(lat2 - lat1) + narrowing * haversine(lon2 - lon1);
    // Rounding can take opposite points just past 1.
    Ok(2.0 * h.sqrt().min(1.0).asin())
}
