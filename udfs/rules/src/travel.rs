//! IMPOSSIBLE_TRAVEL.

use std::f64::consts::PI;
use std::time::Duration;

use wasmill_sdk::{Context, State, Struct, Timestamp, process};

use crate::sphere::{EARTH_RADIUS_IN_KM, angle_between};

const MILLIS_PER_HOUR: f64 = 3_600_000.0;

/// Reports a row that is further from the key's last place than `max_kmh` allows in the time between
/// them. Places within `min_km` of each other never are, as positions are seldom exact.
#[derive(Default, State)]
struct ImpossibleTravel {
    last: Option<(Timestamp, [f64; 2])>,
}

/// How far a key has moved, and when it was at the other place.
#[derive(Debug, PartialEq, Struct)]
struct Trip {
    km: f64,
    since: Timestamp,
}

#[process]
impl ImpossibleTravel {
    fn row(
        &mut self,
        cx: &mut Context<Trip>,
        latitude: f64,
        longitude: f64,
        max_kmh: f64,
        #[default(50.0)] min_km: f64,
    ) -> Result<(), &'static str> {
        // After this long, no place is out of reach.
        let hours = PI * EARTH_RADIUS_IN_KM / max_kmh;
        let kept_for =
            Duration::try_from_secs_f64(hours * 3600.0).map_err(|_| "max_kmh must be positive")?;
        let (now, here) = (cx.time(), [latitude, longitude]);
        let (since, there) = self.last.unwrap_or((now, here));
        let km = angle_between(there, here)? * EARTH_RADIUS_IN_KM;
        if km > min_km.max(max_kmh * now.0.abs_diff(since.0) as f64 / MILLIS_PER_HOUR) {
            cx.emit(Trip { km, since });
        }
        if now >= since {
            self.last = Some((now, here));
            cx.wake_after(kept_for);
        }
        Ok(())
    }

    fn timer(&mut self, cx: &mut Context<Trip>) {
        cx.forget();
    }
}

#[test]
fn only_a_trip_that_is_too_fast_is_reported() {
    let (lisbon, sintra, berlin) = ([38.72, -9.14], [38.80, -9.38], [52.52, 13.40]);
    let mut card = wasmill_sdk::Harness::with_timer(ImpossibleTravel::timer);
    let trips =
        [(0, lisbon), (1, sintra), (61, berlin), (300, lisbon)].map(|(minute, [lat, lon])| {
            let trips = card.row(minute * 60_000, |it, cx| it.row(cx, lat, lon, 900.0, 50.0));
            trips.first().map(|(_, trip)| ((trip.km / 100.0) as i32, trip.since))
        });
    assert_eq!(trips, [None, None, Some((23, Timestamp(60_000))), None]);
    card.advance_to(28 * 3_600_000);
    assert!(card.state().is_none());
}
