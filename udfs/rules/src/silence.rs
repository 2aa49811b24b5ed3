//! SILENCE.

use wasmill_sdk::{Context, State, Timestamp, process};

use crate::later;

/// Reports a key that has had no row for `seconds`, once for each silence. It gives the time of the
/// key's last row.
#[derive(Default, State)]
struct Silence {
    last: Timestamp,
}

#[process]
impl Silence {
    fn row(&mut self, cx: &mut Context<Timestamp>, seconds: i64) -> Result<(), &'static str> {
        self.last = self.last.max(cx.time());
        cx.wake_at(later(self.last, seconds)?);
        Ok(())
    }

    fn timer(&mut self, cx: &mut Context<Timestamp>) {
        cx.emit(self.last);
        cx.forget();
    }
}

#[test]
fn a_late_row_does_not_bring_the_alert_forward() {
    let mut key = wasmill_sdk::Harness::with_timer(Silence::timer);
    let emitted =
        [1_000, 9_000, 2_000, 18_999, 40_000].map(|at| key.row(at, |it, cx| it.row(cx, 10)));
    assert_eq!(emitted.concat(), [(28_999, Timestamp(18_999))]);
    assert_eq!(key.advance_to(i64::MAX), [(50_000, Timestamp(40_000))]);
    assert!(key.state().is_none());
}
