//! A server's log, on standard error.

use tracing::Level;
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
pub(super) struct Logging {
    /// How the log is written.
    #[arg(long, value_enum, env = "WASMILL_LOG_FORMAT", default_value = "text")]
    log_format: Format,
    /// The least that is logged: error, warn, info or debug.
    #[arg(long, value_name = "LEVEL", env = "WASMILL_LOG_LEVEL", default_value = "info")]
    log_level: Level,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A line for people.
    Text,
    /// An object on each line.
    Json,
}

impl Logging {
    pub(super) fn start(&self) {
        // Libraries' own details can quote what they send, and so passwords.
        let levels = tracing_subscriber::filter::Targets::new()
            .with_default(self.log_level.min(Level::INFO))
            .with_target("wasmill", self.log_level);
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
        let log = tracing_subscriber::registry().with(levels);
        match self.log_format {
            Format::Text => log.with(lines.with_target(false)).init(),
            Format::Json => log.with(lines.json().flatten_event(true).with_span_list(false)).init(),
        }
    }
}
