//! Calls aggregate functions. The host owns their states, so a trap destroys nothing.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Instant;

use arrow_array::ArrayRef;
use wasmill_types::RowError;
use wasmill_types::row::Packed;

use crate::guest::Cause;
use crate::runner::{Attempt, Runner};
use crate::{Error, Misconduct, Op, Step, Steps};

/// A state is not taken for the reason that a limit was reached unless it has a byte for every so
/// many bytes of memory or units of fuel.
const LIMIT_PER_STATE_BYTE: u64 = 256;
/// Nor is one that is smaller than this.
const LEAST_OVERGROWN_BYTES: u64 = 4096;

/// An aggregate function at one place in a query.
///
/// A process function is called as one too. Its arguments are followed by each step's time and by how
/// far time has come for it. A step that removes fires the timer, and a result is an array of rows.
pub struct AggregateInstance {
    runner: Runner,
    /// The number of the next step in the order of arrival, which lets a merge tell which of two
    /// values came later. Whoever keeps states for longer than the instance must keep this with them.
    pub sequence: u64,
}

/// What a batch of steps came to.
#[derive(Debug)]
pub struct Folded {
    /// The state of every group, in the order in which they were given.
    pub states: Packed,
    /// One row for each step that asked for a result.
    pub results: ArrayRef,
}

/// The outcome of one request: what it came to and which results failed, or the step that failed.
type FoldOutcome = Result<(Folded, Vec<RowError>), RowError>;

impl AggregateInstance {
    pub(crate) fn new(runner: Runner) -> Self {
        Self { runner, sequence: 0 }
    }

    /// Applies `steps` to `states`, in which a new group's is empty. Step `i` reads row `i` of
    /// `args`.
    ///
    /// If an add, remove or merge fails, the inner error names its step, and neither `states` nor
    /// `errors` has changed. A result that fails is NULL, with an entry in `errors`. A state that
    /// has outgrown the function's limits is the outer error, as no later row would do better.
    ///
    /// # Panics
    /// If a step names a group that has no entry in `states`.
    pub fn call(
        &mut self,
        states: &Packed,
        steps: &Steps,
        args: &[ArrayRef],
        errors: &mut Vec<RowError>,
    ) -> Result<Result<Folded, RowError>, Error> {
        let began = Instant::now();
        let outcome = self.fold(states, steps, args);
        match &outcome {
            Ok(Ok((_, failed))) => self.runner.count(began, steps.rows, failed.len()),
            Ok(Err(_)) => self.runner.count(began, 1, 1),
            Err(_) => self.runner.count(began, 0, 1),
        }
        self.sequence += steps.len() as u64;
        Ok(outcome?.map(|(folded, failed)| {
            errors.extend(failed);
            folded
        }))
    }

    fn fold(
        &mut self,
        states: &Packed,
        steps: &Steps,
        args: &[ArrayRef],
    ) -> Result<FoldOutcome, Error> {
        if self.runner.next(0, steps.len()).is_some_and(|next| next.end == steps.len())
            && let Attempt::Done(outcome) = self.attempt(states, steps, args, 0)?
        {
            self.acquit(steps.iter());
            return Ok(outcome);
        }
        self.fold_in_parts(states, &Vec::from_iter(steps.iter()), args)
    }

    /// Sends a few steps at a time, with only the states that they touch.
    fn fold_in_parts(
        &mut self,
        states: &Packed,
        steps: &[Step],
        args: &[ArrayRef],
    ) -> Result<FoldOutcome, Error> {
        let mut states: Vec<Vec<u8>> = states.iter().map(<[u8]>::to_vec).collect();
        let (mut results, mut errors, mut done) = (Vec::new(), Vec::new(), 0);
        // Set while a step that trapped is tried again without its result, to learn which half did.
        let mut suspect = None;
        while let Some(Range { end, .. }) = self.runner.next(done, steps.len()) {
            let end = if suspect.is_some() { done + 1 } else { end };
            let (groups, mut part) = renumber(&steps[done..end]);
            part[0].emit &= suspect.is_none();
            let touched = pack(groups.iter().map(|&group| &states[group]));
            let attempt = self.attempt(&touched, &part.iter().copied().collect(), args, done)?;
            if let Attempt::Trapped(cause) = &attempt {
                self.check_size(&touched, part[0], args, done, cause)?;
            }
            match attempt {
                Attempt::Retry => {}
                Attempt::Trapped(cause) if part[0].emit => suspect = Some(cause),
                Attempt::Trapped(cause) => return self.runner.blame(done, &cause).map(Err),
                Attempt::Done(Err(error)) => return Ok(Err(error)),
                Attempt::Done(Ok((folded, failed))) => {
                    self.runner.release(touched.bytes());
                    for (&group, state) in groups.iter().zip(folded.states.iter()) {
                        state.clone_into(&mut states[group]);
                    }
                    if let Some(cause) = suspect.take() {
                        errors.push(self.runner.blame(done, &cause)?);
                        results.push(self.runner.null());
                    } else {
                        self.acquit(part.into_iter());
                        errors.extend(failed);
                        results.push(folded.results);
                    }
                    done = end;
                }
            }
        }
        Ok(Ok((Folded { states: pack(&states), results: self.runner.join(&results)? }, errors)))
    }

    /// Fails if `step` reached a limit because of the size of its `states`, which is so if they are
    /// large and it stays within the limit without them.
    fn check_size(
        &mut self,
        states: &Packed,
        step: Step,
        args: &[ArrayRef],
        row: usize,
        cause: &Cause,
    ) -> Result<(), Error> {
        let (limit, most) = match *cause {
            Cause::Memory(bytes) => ("MEMORY", bytes as u64),
            Cause::Fuel(fuel) => ("FUEL", fuel),
            Cause::Panic(_) | Cause::Other(_) => return Ok(()),
        };
        let bytes = states.bytes();
        if (bytes as u64) < LEAST_OVERGROWN_BYTES.max(most / LIMIT_PER_STATE_BYTE) {
            return Ok(());
        }
        let new = Packed::from_parts(Vec::new(), vec![0; states.len()]);
        match self.attempt(&new, &Steps::from_iter([step]), args, row)? {
            Attempt::Trapped(Cause::Memory(_) | Cause::Fuel(_)) => Ok(()),
            _ => Err(self.runner.fatal(Misconduct::Overgrown { bytes, limit, most })),
        }
    }

    /// Sends `steps`, the first of which reads row `start` of `args`.
    fn attempt(
        &mut self,
        states: &Packed,
        steps: &Steps,
        args: &[ArrayRef],
        start: usize,
    ) -> Result<Attempt<FoldOutcome>, Error> {
        let (runner, len) = (&mut self.runner, steps.len());
        let mut request = runner.request(args, &(start..start + len), self.sequence + start as u64);
        request.push(steps.buffer());
        request.states(states);
        let attempt = runner.attempt(&request, len, |reply, ty| {
            if let Some(stop) = reply.errors(len)?.into_iter().next() {
                return Ok(Err(stop));
            }
            let failed = reply.errors(len)?;
            let results = reply.column(ty, steps.emits)?;
            Ok(Ok((Folded { states: reply.states(states.len())?, results }, failed)))
        })?;
        let attribute = |error| runner.attribute(error, start);
        Ok(match attempt {
            Attempt::Done(Ok((folded, failed))) => {
                Attempt::Done(Ok((folded, failed.into_iter().map(attribute).collect())))
            }
            Attempt::Done(Err(stop)) => Attempt::Done(Err(attribute(stop))),
            other => other,
        })
    }

    /// Steps that run none of the function's code don't break a series of traps.
    fn acquit(&mut self, mut steps: impl Iterator<Item = Step>) {
        if steps.any(|step| step.op != Op::Keep) {
            self.runner.acquit();
        }
    }
}

/// The groups that `steps` touch, and the steps with each group's position among those.
fn renumber(steps: &[Step]) -> (Vec<usize>, Vec<Step>) {
    let (mut groups, mut positions) = (Vec::new(), HashMap::new());
    let mut position = |group: u32| {
        *positions.entry(group).or_insert_with(|| {
            groups.push(group as usize);
            groups.len() as u32 - 1
        })
    };
    let renumbered = steps.iter().map(|step| {
        let op = match step.op {
            Op::Merge { from } => Op::Merge { from: position(from) },
            op => op,
        };
        Step { group: position(step.group), op, emit: step.emit }
    });
    let renumbered = renumbered.collect();
    (groups, renumbered)
}

fn pack<'a>(states: impl IntoIterator<Item = &'a Vec<u8>>) -> Packed {
    let mut packed = Packed::default();
    states.into_iter().for_each(|state| packed.push(state));
    packed
}
