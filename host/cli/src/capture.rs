//! `wasmill capture`.

use std::io::{self, BufReader, Read, Write};
use std::num::NonZeroU64;
use std::os::fd::AsFd;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::json;
use wasmill_engine::CaptureRange;
use wasmill_types::temporal::parse_timestamp;

use crate::client::{JSON, ServerOptions};
use crate::private;

/// Print a query's statements, functions and input as a file for `wasmill replay`.
///
/// A TIME is an event time: milliseconds since 1970, or such as 2026-03-01T12:00:00, in UTC.
#[derive(clap::Args)]
pub struct Capture {
    /// The query's id, or the name of the stream or table that it makes.
    query: String,
    #[command(flatten)]
    server: ServerOptions,
    /// Start the streams here, rather than where the query started. Tables are read from their start.
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<i64>,
    /// End the input before this, rather than where it ends now.
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<i64>,
    /// The most records of streams, or of tables if the query reads no stream.
    #[arg(long, value_name = "N", default_value_t = CaptureRange::DEFAULT_LIMIT)]
    limit: NonZeroU64,
}

/// The members in which a file says how its capture went.
#[derive(Deserialize)]
struct Ending {
    notes: Vec<String>,
    failure: Option<String>,
}

impl Capture {
    pub fn run(self) -> Result<()> {
        let Self { query, server, since, until, limit } = self;
        let request = json!({"query": query, "since": since, "until": until, "limit": limit});
        let body = server.connect()?.stream("/capture", JSON, &request)?;
        // The user's shell has created the file, usually for everyone to read.
        private::restrict(&io::stdout().as_fd().try_clone_to_owned()?.into());
        // Parsing the file as it goes by holds none of it, and proves that all of it came.
        let tee = BufReader::with_capacity(1 << 16, StdoutTee(body));
        let Ending { notes, failure } = serde_json::from_reader(tee)
            .map_err(io::Error::from)
            .context("the file is incomplete")?;
        notes.iter().for_each(|note| eprintln!("note: {note}"));
        failure.map_or(Ok(()), |failure| bail!("the input is incomplete: {failure}"))
    }
}

/// Copies all that is read to standard output.
struct StdoutTee<R>(R);

impl<R: Read> Read for StdoutTee<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        io::stdout().write_all(&buffer[..len]).map(|()| len)
    }
}

/// Milliseconds since 1970, or a timestamp as SQL writes it.
pub fn time(text: &str) -> Result<i64> {
    Ok(text.parse().or_else(|_| parse_timestamp(text))?)
}
