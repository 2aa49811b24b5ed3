//! One stage of a running dataflow: the rows that it has taken, and how far it has come in them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wasmill_operators::{
    Conditions, Limit, Outcome, Round, StageOutput, Tick, TimeMoves, Watermarks,
};
use wasmill_plan::physical::{Distribution, PhysicalOp, Stage, StateRole, Stateful};
use wasmill_types::{Batch, RowMeta};

use super::exchange::{Exchange, cause};
use super::workers::Workers;
use crate::Error;

/// A stage that keeps no state is shared once a row takes this long. Quicker work costs less than
/// cutting up its rows and putting them together again.
const WORTH_SHARING: Duration = Duration::from_nanos(150);

pub(super) struct RunningStage {
    at: usize,
    pub(super) exchange: Exchange,
    /// For the first of the rows that were restored to the exchange, how many rows each has been made into.
    pub(super) restored_copies: Vec<usize>,
    paused: Option<Paused>,
    /// How far time had come in its output when it last had no row left.
    watermarks: Watermarks,
    /// How long a row took lately, on one worker.
    row_time: Duration,
    /// The last row that it has taken since it was flushed.
    last_row: Option<RowMeta>,
    /// Whether it has ever reported [that](Outcome::has_large_states).
    has_large_states: bool,
}

/// The rows of a stage whose first operator has stopped among them.
struct Paused {
    ports: Arc<[Batch]>,
    /// The sequence number of the first that it has not finished.
    at: u64,
    /// How many rows a table function has made of that one.
    copies_made: usize,
    round: Round,
}

/// What the stages before one have done in a round.
pub(super) struct Upstream {
    pub(super) conditions: Conditions,
    pub(super) watermarks: Watermarks,
    /// The earliest input row that any of them has paused at.
    pub(super) paused_at: Option<u64>,
    /// When event time moves among all the input rows, if the plan has a time to live.
    pub(super) ticks: Arc<[Tick]>,
    /// Whether a stage that keeps no state is shared however quick it is.
    pub(super) always_shares: bool,
}

impl RunningStage {
    pub(super) fn new(at: usize, stage: &Stage) -> Self {
        let (restored_copies, paused, watermarks, row_time) = Default::default();
        let exchange = Exchange::new(stage.inputs.len());
        let (last_row, has_large_states) = Default::default();
        Self {
            at,
            exchange,
            restored_copies,
            paused,
            watermarks,
            row_time,
            last_row,
            has_large_states,
        }
    }

    pub(super) fn is_paused(&self) -> bool {
        self.paused.is_some()
    }

    /// Whether it has rows that it has not finished.
    pub(super) fn has_rows(&self) -> bool {
        self.is_paused() || !self.exchange.is_empty()
    }

    /// Those rows, for one port.
    pub(super) fn unfinished_rows(&self, port: usize) -> Result<Batch, wasmill_operators::Error> {
        let taken = self.paused.iter().map(|Paused { ports, at, .. }| {
            let done = ports[port].metas.partition_point(|meta| meta.sequence < *at);
            ports[port].slice(done, ports[port].len() - done)
        });
        let all = taken.chain(self.exchange.waiting(port).iter().cloned());
        Ok(Batch::concat(all.filter(|batch| !batch.is_empty()).collect())?)
    }

    /// For the first of those rows, how many rows a table function has made of each.
    pub(super) fn copies_made(&self) -> Vec<usize> {
        let Some(Paused { ports, at, copies_made, round }) = &self.paused else {
            return self.restored_copies.clone();
        };
        let last = round.begun.last().map_or(*at, |&(sequence, _)| sequence.max(*at));
        let rows = ports[0].metas.iter().map(|meta| meta.sequence);
        let copies = |row| if row == *at { *copies_made } else { round.copies_made(row) };
        rows.filter(|row| (*at..=last).contains(row)).map(copies).collect()
    }

    /// The earliest input row that has caused a row which it has not finished.
    pub(super) fn first_cause(&self) -> Option<u64> {
        let paused_at = self.paused.iter().map(|paused| cause(paused.at));
        paused_at.chain(self.exchange.first_cause()).min()
    }

    /// Runs one round, and notes in `upstream` what the next stage must know. A stage that has paused
    /// goes no further while it `is_blocked`, by a later one that has too or by a commit.
    pub(super) fn run(
        &mut self,
        workers: &mut Workers,
        upstream: &mut Upstream,
        is_blocked: bool,
    ) -> Result<(Batch, Outcome), Error> {
        let StageOutput { rows, watermarks, mut outcome } = match self.paused.take() {
            None => self.take_rows(workers, upstream)?,
            Some(Paused { ports, round, .. }) => {
                let round = Round { conditions: upstream.conditions, time_moves: None, ..round };
                let limit = if is_blocked { Limit::NO_ROWS } else { Limit::NONE };
                let output = match round.is_shared {
                    true => workers.run_shared(self.at, Arc::default(), limit, round.clone())?,
                    false => workers.run_alone(self.at, Vec::new(), limit, &round)?,
                };
                self.note_pause(ports, round, &output.outcome);
                output
            }
        };

        if !self.has_rows() {
            self.watermarks = watermarks;
        }
        upstream.watermarks.clone_from(&self.watermarks);
        upstream.conditions.follows_unfinished |= outcome.unfinished;
        upstream.paused_at = self.first_cause().into_iter().chain(upstream.paused_at).min();
        outcome
            .rejections
            .sort_by_key(|it| (it.origin.input, it.origin.partition, it.origin.offset));
        Ok((rows, outcome))
    }

    fn take_rows(
        &mut self,
        workers: &mut Workers,
        upstream: &Upstream,
    ) -> Result<StageOutput, Error> {
        let stage = &workers.plan().stages[self.at];
        let mut ports = self.exchange.take(upstream.paused_at)?;
        let (rows, is_keyed) =
            (ports.iter().map(Batch::len).sum::<usize>(), stage.distribution != Distribution::Any);
        let can_pause = ports.len() > 1
            || matches!(stage.operators[0], PhysicalOp::Explode(_))
            || stage.head().is_some_and(Stateful::is_process);
        if is_keyed || can_pause {
            self.exchange.renumber(&mut ports);
        }
        let is_worth_sharing =
            is_keyed || rows > 1 && (upstream.always_shares || self.row_time >= WORTH_SHARING);
        let begun = ports[0].metas.iter().zip(std::mem::take(&mut self.restored_copies));
        let begun = begun.filter(|&(_, copies)| copies > 0).map(|(meta, it)| (meta.sequence, it));
        let begun = Vec::from_iter(begun);
        let round = Round {
            begun: if begun.is_empty() { Arc::default() } else { begun.into() },
            conditions: upstream.conditions,
            watermarks: upstream.watermarks.clone(),
            ticks: ticks(stage, &ports, upstream),
            last_sequence: self.exchange.last,
            is_shared: workers.all.len() > 1 && stage.is_parallel() && is_worth_sharing,
            time_moves: self.time_moves(&ports, upstream.conditions.flush),
        };

        let began = Instant::now();
        let (output, kept) = if round.is_shared {
            let ports = Arc::<[Batch]>::from(ports);
            (workers.run_shared(self.at, ports.clone(), Limit::NONE, round.clone())?, ports)
        } else {
            let kept = if can_pause { ports.clone().into() } else { Arc::default() };
            (workers.run_alone(self.at, ports, Limit::NONE, &round)?, kept)
        };
        let threads = if round.is_shared { workers.all.len() as u32 } else { 1 };
        self.row_time =
            (began.elapsed() * threads).checked_div(rows as u32).unwrap_or(self.row_time);
        self.has_large_states |= output.outcome.has_large_states;
        self.note_pause(kept, round, &output.outcome);
        Ok(output)
    }

    /// Where time moves among its next rows, unless its versions are to wait for a flush.
    fn time_moves(&mut self, ports: &[Batch], is_flush: bool) -> Option<TimeMoves> {
        let before = self.last_row.take();
        if is_flush || self.has_large_states {
            return None;
        }
        let last = ports.iter().filter_map(|batch| batch.metas.last()).max_by_key(|it| it.sequence);
        self.last_row = last.copied().or(before);
        TimeMoves::among(before.as_ref(), ports)
    }

    fn note_pause(&mut self, ports: Arc<[Batch]>, round: Round, outcome: &Outcome) {
        let at = outcome.paused_at.or(outcome.is_cut_short.then_some(round.last_sequence + 1));
        self.paused = at.map(|at| Paused { ports, at, copies_made: outcome.copies_made, round });
    }
}

/// When event time moves, for a stage that gives rows as time passes among those that it takes.
fn ticks(stage: &Stage, ports: &[Batch], upstream: &Upstream) -> Arc<[Tick]> {
    match stage.head() {
        Some(head) if head.is_expiry() => {
            let has_come =
                |tick: &&Tick| upstream.paused_at.is_none_or(|it| cause(tick.sequence) <= it);
            upstream.ticks.iter().take_while(has_come).copied().collect()
        }
        Some(head) if head.state(StateRole::Unmatched).is_some() => {
            let metas = ports.iter().flat_map(|batch| &batch.metas);
            Tick::all(metas.filter(|meta| meta.has_value())).into()
        }
        _ => Arc::default(),
    }
}
