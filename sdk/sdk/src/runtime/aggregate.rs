//! Runs an aggregate over a batch: loads the groups' states, applies the steps and saves the
//! states.

use std::fmt::Display;
use std::hint::cold_path;
use std::mem;

use wasmill_abi::SqlType;
use wasmill_abi::wire::{Op, Step, put};

use super::exports::enter_row;
use super::saved::{Migration, restore, tag};
use super::{Batch, Column, Fault, Kernel, Output, Results, Row, put_errors};
use crate::State;
use crate::column::take_buffer;

const STEPS_AT_ONCE: usize = 4;

/// A kernel that hands each batch to `run`, which calls [`Groups::fold`].
pub fn aggregate<S: State + Default + 'static>(
    migrations: &'static [Migration<S>],
    run: impl FnMut(&Batch, &mut Groups<S>, &mut Results) + 'static,
) -> Box<dyn Kernel> {
    Box::new(kernel(migrations, run))
}

pub(super) fn kernel<G: Group>(
    migrations: &'static [Migration<G::State>],
    run: impl FnMut(&Batch, &mut Groups<G>, &mut Results),
) -> impl Kernel {
    Aggregate { run, migrations, groups: Groups { states: Vec::new(), stop: None } }
}

/// What the host keeps for one group.
pub(super) trait Group: Default {
    /// The part that the function's author has declared.
    type State;

    /// The group that these bytes hold, which are empty for a new one.
    fn restore(saved: &[u8], migrations: &[Migration<Self::State>]) -> Result<Self, String>;

    /// Appends its bytes.
    fn put(&self, message: &mut Vec<u8>);
}

impl<S: State + Default> Group for S {
    type State = S;

    #[inline]
    fn restore(saved: &[u8], migrations: &[Migration<S>]) -> Result<S, String> {
        restore(saved, migrations)
    }

    #[inline]
    fn put(&self, message: &mut Vec<u8>) {
        message.extend_from_slice(&const { tag::<S>() });
        self.save(message);
    }
}

/// The method to call on a group's state.
pub enum Action<'a, S> {
    /// `add`
    Add,
    /// `remove`
    Remove,
    /// `merge`, with the other group's state.
    Merge(S),
    /// `result`, with where it goes.
    Result(&'a mut Output),
}

/// What `add`, `remove`, `merge`, `row` and `timer` may return.
#[diagnostic::on_unimplemented(message = "return `()` or `Result<(), E: Display>`, not `{Self}`")]
pub trait Outcome {
    /// The failure, if it is one.
    fn into_result(self) -> Result<(), Fault>;
}

impl Outcome for () {
    #[inline]
    fn into_result(self) -> Result<(), Fault> {
        Ok(())
    }
}

impl<E: Display> Outcome for Result<(), E> {
    #[inline]
    fn into_result(self) -> Result<(), Fault> {
        self.map_err(|cause| Fault::Failed(cause.to_string()))
    }
}

/// The states of the groups that a batch touches.
pub struct Groups<S> {
    states: Vec<S>,
    /// The step that failed, after which nothing is saved.
    stop: Option<(usize, String)>,
}

impl<S: Default> Groups<S> {
    /// Has `act` carry out each step.
    #[inline(always)]
    pub fn fold(
        &mut self,
        batch: &Batch,
        results: &mut Results,
        mut act: impl FnMut(&mut S, Row, Action<S>) -> Result<(), Fault>,
    ) {
        let (states, steps) = (&mut self.states[..], take_buffer(&mut batch.rest.clone()));
        let (steps, is_dense, mut row) = (steps.as_chunks().0, batch.is_dense(), 0);
        loop {
            // While updates are merged, nearly every step is of this kind. Taking several at once
            // spreads the cost of a loop, which includes a check of the fuel.
            while is_dense
                && let Some(some) = steps[row..].first_chunk::<STEPS_AT_ONCE>()
                && let some = some.map(u64::from_le_bytes)
                && Step::are_quiet_adds(&some)
            {
                for group in some {
                    enter_row(row);
                    if let Err(Fault::Failed(cause)) =
                        act(&mut states[group as usize], Row::dense(row), Action::Add)
                    {
                        return self.stop = Some((row, cause));
                    }
                    row += 1;
                }
            }
            let Some(&step) = steps.get(row) else { return };
            enter_row(row);
            let Step { group, op, emit } = Step::decode(u64::from_le_bytes(step));
            let (group, at) = (group as usize, Row::new(row));
            let outcome = match op {
                Op::Add => act(&mut states[group], at, Action::Add),
                Op::Remove => {
                    cold_path();
                    act(&mut states[group], at, Action::Remove)
                }
                Op::Merge { from } => {
                    cold_path();
                    let other = mem::take(&mut states[from as usize]);
                    act(&mut states[group], at, Action::Merge(other))
                }
                Op::Keep => {
                    cold_path();
                    Ok(())
                }
            };
            if let Err(Fault::Failed(cause)) = outcome {
                self.stop = Some((row, cause));
                return;
            }
            if emit
                && let Err(fault) = act(&mut states[group], at, Action::Result(&mut results.output))
            {
                results.fail(row, fault);
            }
            row += 1;
        }
    }
}

struct Aggregate<G: Group<State: 'static>, F> {
    run: F,
    migrations: &'static [Migration<G::State>],
    groups: Groups<G>,
}

impl<G: Group, F: FnMut(&Batch, &mut Groups<G>, &mut Results)> Kernel for Aggregate<G, F> {
    fn load(&mut self, batch: &Batch) -> Result<(), String> {
        let mut message = batch.rest.clone();
        let _steps = take_buffer(&mut message);
        let saved = Column::take(&SqlType::Bytes, &mut message);
        let (states, migrations, mut refusal) = (&mut self.groups.states, self.migrations, None);
        // With no early exit the length is known, so no state needs a check for room.
        states.extend(saved.byte_strings().map(|saved| {
            G::restore(saved, migrations).unwrap_or_else(|cause| refuse(cause, &mut refusal))
        }));
        refusal.map_or(Ok(()), Err)
    }

    fn run(&mut self, batch: &Batch, results: &mut Results) {
        (self.run)(batch, &mut self.groups, results);
    }

    fn reply(&mut self, results: &Results, message: &mut Vec<u8>) {
        let Groups { states, stop } = &mut self.groups;
        put_errors(stop.as_slice(), message);
        if stop.take().is_none() {
            results.put(message);
            put_states(states, message);
        }
        states.clear();
    }
}

/// Notes the first cause, and returns a state that is never used.
#[cold]
#[inline(never)]
fn refuse<S: Default>(cause: String, refusal: &mut Option<String>) -> S {
    refusal.get_or_insert(cause);
    S::default()
}

/// Appends a BYTES column. The states may be large, so they are saved straight into the message.
#[inline(never)]
fn put_states(states: &[impl Group], message: &mut Vec<u8>) {
    let mut offsets = vec![[0; 4]; states.len() + 1];
    put(&[], message);
    put(offsets.as_flattened(), message);
    put(&[], message);
    let start = message.len();
    for (state, offset) in states.iter().zip(&mut offsets[1..]) {
        state.put(message);
        *offset = ((message.len() - start) as u32).to_le_bytes();
    }
    // The offsets, and then the length of the bytes, which is the last of them.
    offsets.push(offsets[states.len()]);
    message[start - size_of_val(&offsets[..])..start].copy_from_slice(offsets.as_flattened());
}
