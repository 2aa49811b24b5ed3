//! Makes Ctrl-C stop the statement that is running, rather than the shell.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::SIGINT;
use signal_hook::iterator::Signals;

use crate::client::Client;

/// Whether Ctrl-C has been pressed. The default one never is, as the signal then ends the process.
#[derive(Clone, Default)]
pub(super) struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// From now on, Ctrl-C closes the client's connections. That also ends a query on the server.
    pub(super) fn watch(client: Client) -> std::io::Result<Self> {
        let (interrupt, mut signals) = (Self::default(), Signals::new([SIGINT])?);
        let pressed = interrupt.0.clone();
        std::thread::spawn(move || {
            for _ in &mut signals {
                // What comes next is written over the terminal's own "^C".
                eprint!("\r");
                pressed.store(true, Ordering::SeqCst);
                client.hang_up();
            }
        });
        Ok(interrupt)
    }

    pub(super) fn is_pressed(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    pub(super) fn reset(&self) {
        self.0.store(false, Ordering::SeqCst);
    }
}
