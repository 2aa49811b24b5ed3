//! ALERT_ONCE.

use wasmill_sdk::{Context, State, process};

use crate::later;

/// Gives 'FIRING' once `is_bad` has held for `seconds`, and 'RESOLVED' at the next row for which it does
/// not. It gives nothing in between, and a NULL changes nothing.
#[derive(Default, State)]
enum AlertOnce {
    #[default]
    Quiet,
    Pending,
    Firing,
}

#[process]
impl AlertOnce {
    fn row(
        &mut self,
        cx: &mut Context<&str>,
        is_bad: bool,
        #[default(0)] seconds: i64,
    ) -> Result<(), &'static str> {
        match (&self, is_bad) {
            (Self::Quiet, true) if seconds == 0 => self.timer(cx),
            (Self::Quiet, true) => {
                *self = Self::Pending;
                cx.wake_at(later(cx.time(), seconds)?);
            }
            (Self::Pending | Self::Firing, true) => {}
            (Self::Quiet | Self::Pending, false) => cx.forget(),
            (Self::Firing, false) => {
                cx.emit("RESOLVED");
                cx.forget();
            }
        }
        Ok(())
    }

    fn timer(&mut self, cx: &mut Context<&str>) {
        *self = Self::Firing;
        cx.emit("FIRING");
    }
}

#[test]
fn an_alert_fires_once_and_is_resolved_once() {
    // A row a second, which is bad at `#`.
    for (seconds, rows, expected) in [
        (0, ".##..#", &[(1, "FIRING"), (3, "RESOLVED"), (5, "FIRING")][..]),
        (2, "#.####..", &[(4, "FIRING"), (6, "RESOLVED")]),
    ] {
        let mut key = wasmill_sdk::Harness::with_timer(AlertOnce::timer);
        let emitted = (0..).zip(rows.chars()).flat_map(|(second, row)| {
            key.row(second * 1000, |it, cx| it.row(cx, row == '#', seconds))
        });
        assert_eq!(Vec::from_iter(emitted.map(|(at, what)| (at / 1000, what))), expected);
    }
}
