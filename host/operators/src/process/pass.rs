//! Takes a process function through the rows and timers of one span of event time.
//!
//! A call carries, for each of many keys, its timer if that is due and then its next rows. The function
//! defers a row that a new timer must come before, and the next call carries both. So most passes take one
//! call, and the host sees every timer that fires.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int64Array, UInt32Array, new_null_array};
use arrow_select::take::take;
use foldhash::{HashMap, HashMapExt};
use wasmill_sandbox::{Folded, NO_TIMER, Op, Step};
use wasmill_state::{Slot, Timers};
use wasmill_types::row::Packed;
use wasmill_types::{Batch, Origin, RowError, RowKind, RowMeta, SqlType, arrow_type};

use super::Function;
use super::keys::Key;
use super::output::{Cause, Emitted};
use crate::{Context, Error, encode_rows, items_of};

/// The most steps in a call.
const MOST_STEPS: usize = 1 << 14;

/// How many times a key's timer may fire for one move of event time. It then skips what is left of that.
const MOST_OVERDUE_TIMERS: u32 = 100_000;

/// What a timer weighs in bytes of output, so that those which emit nothing also lead to a pause.
const TIMER_WEIGHT: usize = 64;

pub(super) struct Pass<'a, 'b> {
    function: &'a mut Function,
    context: &'a mut Context<'b>,
    rows: Batch,
    /// How far time has come at each row.
    clocks: &'a [i64],
    /// How far it has come for each row's key. A row fires its own key's timer whatever the watermark is.
    key_times: Vec<i64>,
    /// For each row, the next one of its key.
    following: Vec<Option<usize>>,
    /// The last time at which timers fire.
    end: i64,
    /// The sequence number and the clock of what comes after the rows.
    next: (u64, i64),
    keys: Vec<Key>,
    emitted: Emitted,
    timers_fired: usize,
}

/// The steps of one call.
#[derive(Default)]
struct Call {
    /// The position of each group among the pass's keys.
    keys: Vec<usize>,
    /// Each step's group, and its row unless it is the timer.
    steps: Vec<(usize, Option<usize>)>,
}

impl<'a, 'b> Pass<'a, 'b> {
    /// A pass over `rows`, and over the keys of these `due` entries of the index.
    pub(super) fn new(
        function: &'a mut Function,
        (rows, clocks): (Batch, &'a [i64]),
        (end, next): (i64, (u64, i64)),
        due: Vec<Slot>,
        context: &'a mut Context<'b>,
    ) -> Result<Self, Error> {
        let store = &mut *context.store;
        let filter = function.input.len() + function.arguments.len();
        let key = (filter + usize::from(function.is_filtered)..).take(function.key.len());
        let key = Vec::from_iter(key.chain(function.life));
        let encoded = if rows.is_empty() { Packed::default() } else { encode_rows(&rows, &key) };
        let slots = store.load(function.states, encoded.iter())?;
        let woken = Timers::load(store, function.states, &due)?;
        due.into_iter().for_each(|entry| store.delete(entry));
        store.prefetch(&slots);

        let (mut keys, mut last_rows) = (Vec::<Key>::new(), Vec::<Option<usize>>::new());
        let mut positions = HashMap::with_capacity(slots.len() + woken.len());
        let (mut key_times, mut following) = (clocks.to_vec(), vec![None; rows.len()]);
        for (row, slot) in slots.into_iter().chain(woken).enumerate() {
            let at = *positions.entry(slot.index()).or_insert(keys.len());
            if at == keys.len() {
                keys.push(Key::load(slot, store)?);
                last_rows.push(None);
            }
            let passes = || {
                let passes = rows.columns[filter].as_boolean();
                passes.is_valid(row) && passes.value(row)
            };
            match rows.metas.get(row) {
                None => keys[at].indexed = NO_TIMER,
                Some(meta) if meta.kind == RowKind::Filtered => {
                    keys[at].expires_at = Some(meta.time)
                }
                Some(meta) if meta.has_value() && (!function.is_filtered || passes()) => {
                    let last = last_rows[at].replace(row);
                    *last.map_or(&mut keys[at].next_row, |last| &mut following[last]) = Some(row);
                    let before = last.map_or(i64::MIN, |last| key_times[last]);
                    key_times[row] = clocks[row].max(meta.trusted_time()).max(before);
                }
                Some(_) => {}
            }
        }
        let (emitted, timers_fired) = Default::default();
        Ok(Self {
            function,
            context,
            rows,
            clocks,
            key_times,
            following,
            end,
            next,
            keys,
            emitted,
            timers_fired,
        })
    }

    /// The rows that the function emits, and how much work that was, in bytes of output.
    pub(super) fn run(mut self) -> Result<(Batch, usize), Error> {
        let mut waiting = VecDeque::from_iter((0..self.keys.len()).filter(|&at| self.has_work(at)));
        let mut most_steps = MOST_STEPS;
        while !waiting.is_empty() {
            let (call, mut errors) = (self.plan(&waiting, most_steps), Vec::new());
            match self.call(&call, &mut errors)? {
                Ok(folded) => {
                    self.accept(&call, folded, errors)?;
                    most_steps = MOST_STEPS.min(2 * most_steps);
                }
                // The steps before it go again, and no more, so that failures cost no quadratic time.
                Err(failure) => {
                    most_steps = failure.row.max(1);
                    self.refuse(&call, failure);
                }
            }
            waiting.drain(..call.keys.len());
            waiting.extend(call.keys.into_iter().filter(|&at| self.has_work(at)));
        }

        let store = &mut *self.context.store;
        let output = self.emitted.into_rows(self.function, (&self.rows, self.next.0), store)?;
        self.keys.into_iter().try_for_each(|key| key.save(&mut self.function.timers, store))?;
        let weight = output.bytes() + TIMER_WEIGHT * self.timers_fired;
        Ok((output, weight))
    }

    fn has_work(&self, at: usize) -> bool {
        self.keys[at].next_row.is_some() || self.is_due(&self.keys[at])
    }

    fn is_due(&self, key: &Key) -> bool {
        let end = self.end.min(key.expires_at.unwrap_or(i64::MAX));
        key.timer != NO_TIMER && key.timer <= key.next_row.map_or(end, |row| self.key_times[row])
    }

    /// The next steps of the first keys that are `waiting`.
    fn plan(&self, waiting: &VecDeque<usize>, most_steps: usize) -> Call {
        let mut call = Call::default();
        for (group, &at) in waiting.iter().enumerate() {
            let (key, room) = (&self.keys[at], most_steps - call.steps.len());
            if room == 0 {
                break;
            }
            let rows = std::iter::successors(key.next_row, |&row| self.following[row]);
            let steps = self.is_due(key).then_some(None).into_iter();
            let steps = steps.chain(rows.take(key.allowance).map(Some)).take(room);
            call.steps.extend(steps.map(|row| (group, row)));
            call.keys.push(at);
        }
        call
    }

    fn call(
        &mut self,
        call: &Call,
        errors: &mut Vec<RowError>,
    ) -> Result<Result<Folded, RowError>, Error> {
        let Function { instance, input, arguments, .. } = &mut *self.function;
        let mut states = Packed::default();
        call.keys.iter().for_each(|&at| states.push(self.keys[at].state(self.context.store)));
        let steps = call.steps.iter().map(|&(group, row)| Step {
            group: group as u32,
            op: if row.is_some() { Op::Add } else { Op::Remove },
            emit: true,
        });

        let rows =
            UInt32Array::from_iter(call.steps.iter().map(|(_, row)| row.map(|it| it as u32)));
        let argument = |(at, ty): (usize, &SqlType)| match self.rows.is_empty() {
            true => Ok(new_null_array(&arrow_type(ty), rows.len())),
            false => take(&self.rows.columns[at], &rows, None),
        };
        let mut args: Vec<_> =
            (input.len()..).zip(&*arguments).map(argument).collect::<Result<_, _>>()?;
        let times = |of_row: &dyn Fn(usize) -> i64| {
            let times = call.steps.iter().map(|(_, row)| row.map_or(0, of_row));
            Arc::new(Int64Array::from_iter_values(times)) as ArrayRef
        };
        args.extend([
            times(&|row| self.rows.metas[row].trusted_time()),
            times(&|row| self.key_times[row]),
        ]);
        Ok(instance.call(&states, &steps.collect(), &args, errors)?)
    }

    /// Takes in a call that has succeeded. The steps of `errors` lost what they emitted.
    fn accept(&mut self, call: &Call, folded: Folded, errors: Vec<RowError>) -> Result<(), Error> {
        let (lists, mut errors) = (folded.results.as_list::<i32>(), errors.into_iter().peekable());
        let mut steps = call.steps.iter().enumerate().peekable();
        for (group, (&at, state)) in call.keys.iter().zip(folded.states.iter()).enumerate() {
            let (mut fired, mut taken, mut has_deferred) = (None, 0, false);
            while let Some((step, &(_, row))) = steps.next_if(|(_, (of, _))| *of == group) {
                let error = errors.next_if(|error| error.row == step);
                let cause = match row {
                    None => *fired.insert(self.firing(&self.keys[at])),
                    // A function that deferred the first row for no timer would get it for ever.
                    Some(_)
                        if has_deferred
                            || lists.is_null(step)
                                && error.is_none()
                                && (taken > 0 || fired.is_some()) =>
                    {
                        has_deferred = true;
                        continue;
                    }
                    Some(row) => {
                        let key = &mut self.keys[at];
                        (key.next_row, key.taken, key.overdue_timers) =
                            (self.following[row], row + 1, 0);
                        taken += 1;
                        Cause { row, is_row: true, time: 0 }
                    }
                };
                self.emitted.add(cause, self.keys[at].slot, items_of(lists, step));
                error.into_iter().for_each(|error| self.reject(row, error.cause));
            }
            let key = &mut self.keys[at];
            key.set_state(state, self.context.store)?;
            key.allowance = if has_deferred { taken + 1 } else { key.allowance.saturating_mul(2) };
            self.timers_fired += usize::from(fired.is_some());
            fired.filter(|_| taken == 0).into_iter().for_each(|it| self.check_timer(at, it));
        }
        self.emitted.end_call(lists.values());
        Ok(())
    }

    /// When a key's timer fires: before the first row at which time has reached it, and between the key's own.
    fn firing(&self, key: &Key) -> Cause {
        let reached = self.clocks.partition_point(|&now| now < key.timer).max(key.taken);
        Cause {
            row: reached.min(key.next_row.unwrap_or(usize::MAX)),
            is_row: false,
            time: key.timer,
        }
    }

    /// Keeps a timer that has just set another from going on for ever.
    fn check_timer(&mut self, at: usize, Cause { row, time, .. }: Cause) {
        let key = &mut self.keys[at];
        let now = match key.next_row == Some(row) {
            true => self.key_times[row],
            false => self.clocks.get(row).copied().unwrap_or(self.next.1),
        };
        key.overdue_timers = if key.timer <= now { key.overdue_timers + 1 } else { 0 };
        let (timer, cause) = if key.timer <= time {
            (NO_TIMER, format!("the timer at {time} set one that is no later, which is dropped"))
        } else if key.overdue_timers >= MOST_OVERDUE_TIMERS {
            let count = MOST_OVERDUE_TIMERS;
            let cause = format!(
                "a timer has fired {count} times to catch up, and skips from {time} to {now}"
            );
            (now.saturating_add(1), cause)
        } else {
            return;
        };
        key.overdue_timers = 0;
        key.set_timer(timer, self.context.store);
        self.reject(None, cause);
    }

    /// Drops the row or the timer whose step has failed, and with it the whole call.
    fn refuse(&mut self, call: &Call, RowError { row: step, cause }: RowError) {
        let (group, row) = call.steps[step];
        let key = &mut self.keys[call.keys[group]];
        match (row, call.steps[..step].last()) {
            (None, _) => key.set_timer(NO_TIMER, self.context.store),
            (Some(row), Some(&(of, Some(before)))) if of == group => {
                self.following[before] = self.following[row];
            }
            (Some(row), _) => key.next_row = self.following[row],
        }
        self.reject(row, cause);
    }

    fn reject(&mut self, row: Option<usize>, cause: String) {
        let timer = RowMeta { origin: Origin::UNKNOWN, ..RowMeta::default() };
        self.context.reject(&row.map_or(timer, |row| self.rows.metas[row]), cause);
    }
}
