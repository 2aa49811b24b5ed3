//! Writes Nexmark's events as JSON Lines, into a file for each kind.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap::Parser;
use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::Event;

/// The same arguments always give the same events.
#[derive(Parser)]
struct Arguments {
    /// Where person.jsonl, auction.jsonl and bid.jsonl go
    folder: PathBuf,
    /// How many events there are in all
    #[arg(long)]
    events: usize,
    /// How many there are in a second of event time
    #[arg(long)]
    rate: usize,
    /// The time of the first, in milliseconds since 1970
    #[arg(long)]
    start: u64,
}

fn main() -> anyhow::Result<()> {
    let Arguments { folder, events, rate, start } = Arguments::parse();
    let create = |kind: &str| {
        let path = folder.join(kind).with_extension("jsonl");
        let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()));
        file.map(BufWriter::new)
    };
    let mut files = [create("person")?, create("auction")?, create("bid")?];
    let config =
        NexmarkConfig { base_time: start, first_rate: rate, next_rate: rate, ..Default::default() };
    for event in EventGenerator::new(config).take(events) {
        let (kind, line) = match event {
            Event::Person(person) => (0, serde_json::to_string(&person)?),
            Event::Auction(auction) => (1, serde_json::to_string(&auction)?),
            Event::Bid(bid) => (2, serde_json::to_string(&bid)?),
        };
        writeln!(files[kind], "{line}")?;
    }
    Ok(files.iter_mut().try_for_each(Write::flush)?)
}
