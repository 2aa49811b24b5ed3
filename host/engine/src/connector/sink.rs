//! A sink between a recovery and the next failure: it commits an offset once the index has answered.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use wasmill_connect::elastic::{Config, Documents, Indexer, Refusal, Round};
use wasmill_log::{Partition, Reader};
use wasmill_state::Space;

use super::ledger::Ledger;
use crate::Error;
use crate::query::{Progress, Shift, TURN};

/// Each partition's [`Position`], and the version above all that have been sent.
const POSITIONS: Space = Space(0);
const VERSIONS: Space = Space(1);
const CEILING: &str = "ceiling";

/// How many versions one commit reserves.
const RESERVED_VERSIONS: u64 = 250_000;

/// One round is with the index while the next is ready.
const ROUNDS_AT_ONCE: usize = 2;

/// How often it looks for topics that are missing, and otherwise for new partitions.
const RECHECK: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(30)];

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Position {
    /// Which of the topics that have had this name.
    incarnation: u64,
    offset: i64,
}

struct Input {
    partition: Partition,
    documents: Documents,
    /// How far its records have gone into rounds.
    read: Position,
    /// How far the index has answered for them.
    answered: i64,
}

pub(super) struct Sink {
    ledger: Ledger,
    config: Arc<Config>,
    group: String,
    waker: Waker,
    indexer: Indexer,
    inputs: Vec<Input>,
    reader: Option<Box<dyn Reader>>,
    /// The input whose turn it is to be read.
    next_input: usize,
    recheck_at: Instant,
    /// For each round that awaits its answer, the offsets after it.
    rounds: VecDeque<Vec<i64>>,
    /// Versions rise from one recovery to the next, so the index refuses what a server that has been
    /// fenced still sends. They start at the clock's microseconds, above those of earlier connectors.
    versions: std::ops::Range<u64>,
    has_answer: bool,
}

impl Sink {
    pub(super) fn open(
        mut ledger: Ledger,
        config: &Arc<Config>,
        group: String,
        waker: Waker,
    ) -> Result<Self, Error> {
        let ceiling = ledger.read(VERSIONS)?.remove(CEILING).unwrap_or(0);
        let first_version = u64::max(ceiling, crate::now() as u64 * 1000);
        Ok(Self {
            ledger,
            config: config.clone(),
            group,
            indexer: Indexer::start(config.clone(), waker.clone())?,
            waker,
            inputs: Vec::new(),
            reader: None,
            next_input: 0,
            recheck_at: Instant::now(),
            rounds: VecDeque::new(),
            versions: first_version..first_version,
            has_answer: false,
        })
    }

    /// Begins to read the partitions that have appeared.
    fn find_inputs(&mut self) -> Result<(), Error> {
        let (services, config) = (self.ledger.services.clone(), self.config.clone());
        let (known, mut missing) = (self.inputs.len(), None);
        let stored: BTreeMap<String, Position> = self.ledger.read(POSITIONS)?;
        for topic in config.topics() {
            let mut partitions = match services.partitions(topic) {
                Err(absent @ Error::Log(wasmill_log::Error::NoTopic(_))) => {
                    missing = Some(absent.to_string());
                    continue;
                }
                partitions => partitions?,
            };
            partitions.retain(|new| self.inputs.iter().all(|input| input.partition != *new));
            if !partitions.is_empty() {
                self.add_inputs(partitions, &stored)?;
            }
        }
        if self.inputs.len() > known {
            let from = self.inputs.iter().map(|it| (it.partition.clone(), it.read.offset));
            let reader =
                services.log.reader(&Vec::from_iter(from), Some(&self.group), self.waker.clone());
            self.reader = Some(reader?);
        }
        self.recheck_at = Instant::now() + RECHECK[usize::from(missing.is_none())];
        self.ledger.notice = missing.or(self.ledger.notice.take());
        Ok(())
    }

    /// Each goes on from its stored position, or from its start if that position is gone.
    fn add_inputs(
        &mut self,
        partitions: Vec<Partition>,
        stored: &BTreeMap<String, Position>,
    ) -> Result<(), Error> {
        let log = self.ledger.services.log.clone();
        let incarnation = log.incarnation(&partitions[0].topic)?;
        let bounds = log.starts(&partitions)?.into_iter().zip(log.high_watermarks(&partitions)?);
        for (partition, (start, end)) in partitions.into_iter().zip(bounds) {
            let offset = match stored.get(&name_of(&partition)) {
                Some(it) if it.incarnation == incarnation && (start..=end).contains(&it.offset) => {
                    it.offset
                }
                Some(&Position { offset, .. }) => {
                    let cause = "the records from here on expired or were deleted before they were \
                        indexed, so the connector goes on from the partition's start";
                    let place = Some((partition.number, offset));
                    self.ledger.reject([(partition.topic.to_string(), place, cause.into())])?;
                    let moved = Position { incarnation, offset: start };
                    self.ledger.set(POSITIONS, &name_of(&partition), &moved)?;
                    start
                }
                None => start,
            };
            let (documents, read) =
                (Documents::new(&self.config, partition.clone()), Position { incarnation, offset });
            self.inputs.push(Input { partition, documents, read, answered: offset });
        }
        Ok(())
    }

    /// Hands the indexer a round of what has arrived, and says whether it did.
    fn send_round(&mut self) -> Result<bool, Error> {
        let (mut round, mut moved, mut idle, mut at_end) = (Round::default(), false, 0, true);
        let (began, count) = (Instant::now(), self.inputs.len());
        while let Some(reader) = &mut self.reader
            && idle < count
            && !round.is_full(&self.config)
            && began.elapsed() < TURN
        {
            let (fetched, input) =
                (reader.read(self.next_input)?, &mut self.inputs[self.next_input]);
            let registry = &self.ledger.services.registry;
            input.documents.add(&fetched.records, self.versions.start, registry, &mut round)?;
            self.versions.start += fetched.records.len() as u64;
            let is_new = std::mem::replace(&mut input.read.offset, fetched.next) != fetched.next;
            (moved, at_end) = (moved || is_new, at_end && fetched.at_end);
            (idle, self.next_input) =
                (if is_new { 0 } else { idle + 1 }, (self.next_input + 1) % count);
        }
        // With nothing to send, an empty round finds out whether the index is there.
        let greets = at_end && !self.has_answer && self.rounds.is_empty();
        if !moved && !greets {
            return Ok(false);
        }
        if self.versions.start > self.versions.end {
            self.versions.end = self.versions.start + RESERVED_VERSIONS;
            self.ledger.set(VERSIONS, CEILING, &self.versions.end)?;
            self.commit()?;
        }
        self.indexer.send(round);
        self.rounds.push_back(self.inputs.iter().map(|input| input.read.offset).collect());
        Ok(true)
    }

    /// Notes the answer to the oldest round, and says whether there was one.
    fn take_answer(&mut self, waits: bool) -> Result<bool, Error> {
        // The rounds that were answered before the index's trouble are done.
        let answer = self.indexer.answer(waits).or_else(|trouble| {
            self.commit()?;
            Err(Error::from(trouble))
        });
        let Some(refusals) = answer? else { return Ok(false) };
        self.ledger.reject(refusals.into_iter().map(|Refusal { partition, offset, cause }| {
            (partition.topic.to_string(), Some((partition.number, offset)), cause)
        }))?;
        for (input, offset) in
            self.inputs.iter_mut().zip(self.rounds.pop_front().unwrap_or_default())
        {
            if std::mem::replace(&mut input.answered, offset) != offset {
                self.ledger.set(
                    POSITIONS,
                    &name_of(&input.partition),
                    &Position { offset, ..input.read },
                )?;
            }
        }
        self.has_answer = true;
        Ok(true)
    }
}

fn name_of(Partition { topic, number }: &Partition) -> String {
    format!("{topic}/{number}")
}

impl Shift for Sink {
    /// Unless it is `timed`, it waits for the index to take all that there is.
    fn work(&mut self, timed: bool) -> Result<Progress, Error> {
        if !timed || Instant::now() >= self.recheck_at {
            self.find_inputs()?;
        }
        let sent = self.rounds.len() < ROUNDS_AT_ONCE && self.send_round()?;
        let answered = !self.rounds.is_empty() && self.take_answer(!timed && !sent)?;
        let moved = sent || answered;
        if self.ledger.until_due().is_zero() || !timed && !moved {
            self.commit()?;
        }
        let until_recheck = self.recheck_at.saturating_duration_since(Instant::now());
        Ok((moved, if moved { Duration::ZERO } else { until_recheck.min(self.ledger.until_due()) }))
    }

    fn commit(&mut self) -> Result<(), Error> {
        self.ledger.commit()?;
        let positions = self.inputs.iter().map(|input| (input.partition.clone(), input.answered));
        let positions = Vec::from_iter(positions);
        self.reader.iter().for_each(|reader| reader.publish(&positions));
        Ok(())
    }

    fn is_sound(&self) -> bool {
        self.has_answer
    }

    fn take_notice(&mut self) -> Option<String> {
        self.ledger.notice.take()
    }
}
