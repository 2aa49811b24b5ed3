//! The thread that sends rounds to the index, and tries again until each action has its answer.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::task::Waker;
use std::thread::Builder;
use std::time::Duration;

use super::Config;
use super::bulk::{self, Verdict};
use super::documents::{Action, Refusal, Round};
use crate::Trouble;
use crate::client::Client;

const MAX_BACKOFF: Duration = Duration::from_secs(10);

/// Takes rounds, and answers each in turn. Once it is dropped, it begins no more requests.
pub struct Indexer {
    rounds: Sender<Round>,
    answers: Receiver<Result<Vec<Refusal>, Trouble>>,
    _alive: Arc<()>,
}

impl Indexer {
    /// `waker` is woken for each answer.
    pub fn start(config: Arc<Config>, waker: Waker) -> Result<Self, Trouble> {
        let media = ["application/x-ndjson", "application/json"];
        let client = Client::new(config.secured_endpoint()?, media, config.answer_wait);
        let ((rounds, queue), (outlet, answers)) = (mpsc::channel::<Round>(), mpsc::channel());
        let alive = Arc::new(());
        let courier = Courier { config, client, owner: Arc::downgrade(&alive) };
        Builder::new().name("elastic".into()).spawn(move || {
            for (number, round) in queue.into_iter().enumerate() {
                let answer = match round.actions[..] {
                    [] if number == 0 => bulk::greet(&courier.client).map(|()| round.refusals),
                    _ => courier.deliver(round),
                };
                let goes_on = answer.is_ok() & outlet.send(answer).is_ok();
                waker.wake_by_ref();
                if !goes_on {
                    return;
                }
            }
        })?;
        Ok(Self { rounds, answers, _alive: alive })
    }

    /// Queues a round. If the first is empty, its answer says whether the index can be reached.
    pub fn send(&self, round: Round) {
        // The thread ends only after an answer that says why.
        _ = self.rounds.send(round);
    }

    /// The records of the oldest round that were refused, once the index has all the others.
    pub fn answer(&self, waits: bool) -> Result<Option<Vec<Refusal>>, Trouble> {
        let answer = match waits {
            true => self.answers.recv().map_err(TryRecvError::from),
            false => self.answers.try_recv(),
        };
        match answer {
            Ok(answer) => answer.map(Some),
            Err(TryRecvError::Empty) => Ok(None),
            Err(TryRecvError::Disconnected) => Err(Trouble::panic()),
        }
    }
}

struct Courier {
    config: Arc<Config>,
    client: Client,
    owner: std::sync::Weak<()>,
}

impl Courier {
    /// Sends a round in several lanes at once. All the actions on a document share a lane.
    fn deliver(&self, round: Round) -> Result<Vec<Refusal>, Trouble> {
        let Round { lines, actions, mut refusals } = round;
        let Config { request_actions, requests_at_once, .. } = *self.config;
        let count = actions.len().div_ceil(request_actions).min(requests_at_once);
        let mut lanes = vec![Vec::new(); count];
        actions.iter().for_each(|it| lanes[(it.document % count as u64) as usize].push(it));
        std::thread::scope(|scope| {
            let (lines, mut started) = (&lines, Vec::new());
            for lane in &lanes {
                started.push(Builder::new().spawn_scoped(scope, move || self.drive(lines, lane))?);
            }
            for lane in started {
                refusals.extend(lane.join().map_err(|_| Trouble::panic())??);
            }
            Ok(refusals)
        })
    }

    /// Sends a lane's actions, a request at a time.
    fn drive(&self, lines: &[u8], mut lane: &[&Action]) -> Result<Vec<Refusal>, Trouble> {
        let Config { request_actions, request_bytes, .. } = *self.config;
        let even_share = lane.len().div_ceil(lane.len().div_ceil(request_actions).max(1));
        let mut refusals = Vec::new();
        while !lane.is_empty() {
            let mut bytes = 0;
            let fitting = lane.iter().take(even_share).take_while(|action| {
                bytes += action.lines.len();
                bytes <= request_bytes
            });
            let request;
            (request, lane) = lane.split_at(fitting.count().max(1));
            self.insist(lines, request.to_vec(), &mut refusals)?;
        }
        Ok(refusals)
    }

    /// Sends actions again, ever more slowly, for as long as that gets some of them through.
    fn insist(
        &self,
        lines: &[u8],
        mut actions: Vec<&Action>,
        refusals: &mut Vec<Refusal>,
    ) -> Result<(), Trouble> {
        let (mut failures, mut backoff) = (0, self.config.backoff);
        while self.owner.strong_count() > 0 {
            let (mut again, mut delayed, mut trouble) = (Vec::new(), HashSet::new(), None);
            for (&action, verdict) in actions.iter().zip(bulk::send(&self.client, lines, &actions))
            {
                match verdict {
                    Verdict::Retry(cause) => {
                        delayed.insert(action.document);
                        trouble.get_or_insert(cause);
                        again.push(action);
                    }
                    Verdict::Refused(cause) => {
                        let (partition, offset) = (action.partition.clone(), action.offset);
                        refusals.push(Refusal { partition, offset, cause });
                    }
                    // It has overtaken an earlier action, which would otherwise have the last word.
                    Verdict::Done if delayed.contains(&action.document) => again.push(action),
                    Verdict::Done => {}
                }
            }
            let Some(trouble) = trouble else { return Ok(()) };
            failures = if again.len() < actions.len() { 0 } else { failures + 1 };
            if failures > self.config.retries {
                return Err(Trouble(trouble));
            }
            std::thread::sleep(backoff);
            (actions, backoff) = (again, MAX_BACKOFF.min(2 * backoff));
        }
        Err(Trouble("it has been stopped".into()))
    }
}
