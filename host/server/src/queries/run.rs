//! Starts a query and pumps its rows, for every endpoint that has them.

use std::time::Duration;

use tokio::sync::mpsc;
use wasmill_engine::{Cursor, Report, Turn};
use wasmill_sql::ast::StatementKind;

use super::open::Place;
use super::writer::{Chunk, Ending, Shape, Writer};
use crate::access::Caller;
use crate::request::SqlRequest;
use crate::{Failure, Server, blocking};

/// How many bytes of rows, or how many turns without any, a cursor works for at a time.
const CHUNK_BYTES: usize = 64 << 10;
const CHUNK_TURNS: usize = 64;

/// A query's response.
pub(super) enum Answer {
    Whole(Chunk),
    /// The query goes on for as long as these are taken.
    Flowing(mpsc::Receiver<Chunk>),
}

/// A query's response under way.
struct Running {
    cursor: Box<Cursor>,
    writer: Writer,
    /// How long the client may leave rows untaken.
    stall_timeout: Duration,
}

impl Running {
    /// Writes the rows that are ready, and says how long to wait for more unless there are none.
    fn fill(&mut self) -> Result<Option<Duration>, Failure> {
        for _ in 0..CHUNK_TURNS {
            match self.cursor.turn()? {
                Turn::Rows(batch) => self.writer.rows(&self.cursor, &batch),
                Turn::Wait(Duration::ZERO) => {}
                Turn::Wait(patience) => return Ok(Some(patience)),
                Turn::End => return Ok(None),
            }
            if self.writer.len() >= CHUNK_BYTES {
                break;
            }
        }
        Ok(Some(Duration::ZERO))
    }

    /// The rest of the response. This ends the query, which may wait for Kafka.
    fn finish(self, ending: Ending) -> Chunk {
        self.writer.finish(ending)
    }
}

enum Progress {
    More(Running, Place, Duration),
    Finished(Chunk),
}

/// Starts the query of a request. A push query's start is fixed before this returns.
pub(super) async fn start(
    server: Server,
    caller: Caller,
    request: SqlRequest,
    shape: Shape,
) -> Result<Answer, Failure> {
    request.await_command(&server.engine).await?;
    Ok(match blocking(move || begin(&server, &caller, &request, shape)).await? {
        Progress::Finished(whole) => Answer::Whole(whole),
        Progress::More(running, place, patience) => {
            let (chunks, receiver) = mpsc::channel(1);
            tokio::spawn(async move {
                let rest = follow(running, place, patience, &chunks).await;
                let _ = chunks.send(rest).await;
            });
            Answer::Flowing(receiver)
        }
    })
}

/// Most pull queries end here, and one that fails here gets an error status.
fn begin(
    server: &Server,
    caller: &Caller,
    request: &SqlRequest,
    shape: Shape,
) -> Result<Progress, Failure> {
    let mut session = request.session(&server.engine, caller)?;
    session.deletions = shape.has_deletions();
    let [statement] = &wasmill_sql::split(&request.sql)?[..] else {
        return Err(Failure::bad_request("this endpoint takes exactly one query"));
    };
    let statement = session.parse(statement)?;
    let refusal = |failure: Failure| failure.in_statement(&statement.text, Vec::new());
    let wrong_endpoint = || Failure::wrong_endpoint("send all but SELECT and PRINT to /ksql");
    let mut writer = match statement.kind {
        StatementKind::Query(_) => Writer::new(shape),
        StatementKind::Print { .. } => Writer::for_print(shape)?,
        _ => return Err(refusal(wrong_endpoint())),
    };
    let report = server.engine.execute(&mut session, &statement);
    let Report::Rows(cursor) = report.map_err(|error| refusal(error.into()))? else {
        return Err(wrong_endpoint());
    };
    writer.header(&cursor);
    let mut running = Running { cursor, writer, stall_timeout: session.settings.stall_timeout() };
    Ok(match running.fill()? {
        None => Progress::Finished(running.finish(Ending::Complete)),
        Some(patience) => {
            let place = server.open_queries.enter(&running.cursor, statement.text, caller)?;
            Progress::More(running, place, patience)
        }
    })
}

/// Sends rows until the query ends, is closed, or its client goes or stalls, and gives the response's end.
async fn follow(
    mut running: Running,
    mut place: Place,
    mut patience: Duration,
    chunks: &mpsc::Sender<Chunk>,
) -> Chunk {
    loop {
        let (writer, more, allowed) =
            (&mut running.writer, running.cursor.wait(patience), running.stall_timeout);
        // A chunk is taken only once there is room for it, so a closed query's response stays whole.
        let sent_and_more = async move {
            if writer.len() > 0 {
                match tokio::time::timeout(allowed, chunks.reserve()).await {
                    Ok(Ok(room)) => room.send(writer.take()),
                    Ok(Err(_)) => return Some(Ending::Closed),
                    Err(_) => {
                        let message = format!(
                            "the query was ended, as its client took no rows for {allowed:?}"
                        );
                        return Some(Ending::Failed(Failure::unavailable(message)));
                    }
                }
            }
            more.await;
            None
        };
        let ending = tokio::select! {
            biased;
            () = chunks.closed() => Some(Ending::Closed),
            () = place.closed() => Some(Ending::Closed),
            ending = sent_and_more => ending,
        };
        let blank = running.writer.blank();
        let progress = blocking(move || {
            let ending = match ending.map_or_else(|| Ok(running.fill()), Err) {
                Ok(Ok(Some(patience))) => return Ok(Progress::More(running, place, patience)),
                Ok(Ok(None)) => Ending::Complete,
                Ok(Err(failure)) => Ending::Failed(failure),
                Err(ending) => ending,
            };
            Ok(Progress::Finished(running.finish(ending)))
        });
        match progress.await {
            Ok(Progress::More(next, same, wait)) => (running, place, patience) = (next, same, wait),
            Ok(Progress::Finished(rest)) => break rest,
            Err(failure) => break blank.finish(Ending::Failed(failure)),
        }
    }
}
