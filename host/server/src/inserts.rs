//! `/inserts-stream`: a line that names the target, then a row to a line, each acknowledged once it
//! is durable. A bad row gets an error in place of its acknowledgement, and the others go on.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use axum::body::{Body, BodyDataStream};
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use bytes::{Bytes, BytesMut};
use futures_util::{FutureExt, StreamExt};
use serde::Deserialize;
use tokio::sync::mpsc;
use wasmill_engine::{Inserter, MAX_ROW_BYTES};

use crate::body::channel;
use crate::request::parse;
use crate::{Failure, Server, blocking, media};

/// Some clients send all their rows before they read any answer, so the answers to this many batches
/// may wait. Errors take memory, so a batch counts once more for every so many of them.
const WAITING_BATCHES: usize = 1 << 16;
const FAILURES_PER_BATCH: usize = 16;

/// What became of some rows.
struct Acks {
    rows: Range<u64>,
    failures: BTreeMap<u64, Failure>,
}

impl Acks {
    /// The same answers in order, with no more than [`FAILURES_PER_BATCH`] errors in each part.
    fn into_parts(mut self) -> impl Iterator<Item = Self> + Send {
        std::iter::from_fn(move || {
            let end =
                self.failures.keys().nth(FAILURES_PER_BATCH).map_or(self.rows.end, |&seq| seq);
            let rows = std::mem::replace(&mut self.rows.start, end)..end;
            let rest = self.failures.split_off(&end);
            let failures = std::mem::replace(&mut self.failures, rest);
            (!rows.is_empty()).then_some(Self { rows, failures })
        })
    }
}

impl From<Acks> for Bytes {
    fn from(Acks { rows, failures }: Acks) -> Self {
        let mut lines = String::new();
        for seq in rows {
            let _ = match failures.get(&seq).map(Failure::body) {
                None => writeln!(lines, r#"{{"status":"ok","seq":{seq}}}"#),
                Some(mut error) => {
                    (error["status"], error["seq"]) = ("error".into(), seq.into());
                    writeln!(lines, "{error}")
                }
            };
        }
        lines.into()
    }
}

/// A request's body, cut at the ends of lines.
struct Lines {
    body: BodyDataStream,
    buffer: BytesMut,
    ended: bool,
}

impl Lines {
    /// The whole lines that have arrived, waiting for one if need be, or `None` after the last.
    async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        let mut end = None;
        while !self.ended && (end.is_none() || self.buffer.len() < MAX_ROW_BYTES) {
            let chunk = match end {
                None => self.body.next().await,
                Some(_) => match self.body.next().now_or_never() {
                    Some(arrived) => arrived,
                    None => break,
                },
            };
            let chunk =
                chunk.transpose().map_err(|error| Failure::bad_request(error.to_string()))?;
            self.ended = chunk.is_none();
            let chunk = chunk.unwrap_or_default();
            let last_break = chunk.iter().rposition(|&byte| byte == b'\n');
            end = last_break.map(|at| self.buffer.len() + at + 1).or(end);
            self.buffer.extend_from_slice(&chunk);
            if end.is_none() {
                // This much of a line is enough for it to be refused as too long.
                self.buffer.truncate(MAX_ROW_BYTES + 1);
            }
        }
        let end = end.filter(|_| !self.ended).unwrap_or(self.buffer.len());
        Ok((end > 0).then(|| self.buffer.split_to(end).freeze()))
    }
}

pub(crate) async fn stream(
    State(server): State<Server>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Failure> {
    #[derive(Deserialize)]
    struct Target {
        target: String,
    }
    let mut lines = Lines { body: body.into_data_stream(), buffer: BytesMut::new(), ended: false };
    let mut first = lines.next().await?.unwrap_or_default();
    let rows = first.split_off(first.iter().position(|&byte| byte == b'\n').unwrap_or(first.len()));
    let inserter = server.engine.inserter(&parse::<Target>(&first)?.target)?;

    let (acks, body) = channel(WAITING_BATCHES);
    tokio::spawn(async move {
        let mut seq = 0;
        if let Err(failure) = insert(inserter, rows, lines, &acks, &mut seq).await {
            let _ = acks.send(Acks { rows: seq..seq + 1, failures: [(seq, failure)].into() }).await;
        }
    });
    Ok(media::lines(&headers, body))
}

/// Writes `rows` and the lines after them. `seq` is the first row that has had no answer.
async fn insert(
    mut inserter: Inserter,
    mut rows: Bytes,
    mut lines: Lines,
    acks: &mpsc::Sender<Acks>,
    seq: &mut u64,
) -> Result<(), Failure> {
    loop {
        let first = *seq;
        let written =
            blocking(move || write(&mut inserter, &rows, first).map(|done| (inserter, done)));
        let done;
        (inserter, done) = written.await?;
        *seq = done.rows.end;
        for part in done.into_parts() {
            if acks.send(part).await.is_err() {
                return Ok(());
            }
        }
        let Some(more) = lines.next().await? else { return Ok(()) };
        rows = more;
    }
}

fn write(inserter: &mut Inserter, lines: &[u8], first: u64) -> Result<Acks, Failure> {
    let mut acks = Acks { rows: first..first, failures: BTreeMap::new() };
    // A line that was cut short may have had a row after its blanks.
    let is_row = |line: &&[u8]| line.len() > MAX_ROW_BYTES || !line.trim_ascii().is_empty();
    for line in lines.split(|&byte| byte == b'\n').filter(is_row) {
        if let Err(cause) = inserter.push(acks.rows.end, line) {
            acks.failures.insert(acks.rows.end, Failure::bad_request(cause));
        }
        acks.rows.end += 1;
    }
    let refused = inserter
        .flush()?
        .into_iter()
        .filter_map(|(seq, outcome)| Some((seq, Failure::bad_request(outcome.err()?))));
    acks.failures.extend(refused);
    Ok(acks)
}
