//! The frames of `OVER` that rows enter later than they arrive, or leave again.
//!
//! A partition's rows are numbered as they arrive. Under its state's key is its [`Head`], and under
//! that key and a number is a row that has yet to enter or leave: its position, and its arguments.

use std::ops::Range;

use foldhash::HashSet;
use wasmill_plan::{Frame, FrameUnit};
use wasmill_state::{Slot, Space, Store};
use wasmill_types::row::{self, decode_i64, encode_i64};
use wasmill_types::{ColumnBuilder, ColumnView, SqlType};

use super::fold::{Action, Move};
use super::{Bounds, Moves, Rows};
use crate::undo::Undo;
use crate::{Error, decode_numbers, delete_under, encode_numbers};

pub(super) struct Frames {
    frame: Frame,
    space: Space,
    arg_types: Vec<SqlType>,
    undo: Undo,
    /// The rows of this batch's partitions that a function has refused, by state and number.
    refused: HashSet<(Slot, i64)>,
}

struct Head {
    /// The numbers of the next row to leave, to enter and to arrive.
    leaves: i64,
    enters: i64,
    arrives: i64,
    /// The latest time so far, at which a row that is out of order counts.
    time: i64,
}

/// The moves of some rows, under construction.
struct Planned {
    moves: Moves,
    args: Vec<ColumnBuilder>,
}

impl Frames {
    pub(super) fn new(frame: Frame, space: Space, arg_types: Vec<SqlType>) -> Self {
        Self { frame, space, arg_types, undo: Undo::default(), refused: HashSet::default() }
    }

    /// The moves that give each of these rows its frame, and then its result. `states` has each
    /// row's partition. Either [`confirm`](Self::confirm) or [`refuse`](Self::refuse) follows.
    pub(super) fn plan(
        &mut self,
        rows: &Rows,
        range: Range<usize>,
        states: &[Slot],
        store: &mut Store,
    ) -> Result<Moves, Error> {
        let (args, mut stored) = (ColumnView::all(&rows.args), Vec::new());
        let mut planned =
            Planned { moves: Moves::default(), args: ColumnBuilder::all(&self.arg_types) };
        for row in rows.counted(range) {
            let state = states[row];
            let key = store.key(state).to_vec();
            let slot = store.load_one(self.space, &key)?;
            let [leaves, enters, arrives, time] =
                decode_numbers(store.get(slot))?.unwrap_or_default();
            let time = time.max(rows.batch.stamps[row].time);
            let mut head = Head { leaves, enters, arrives: arrives + 1, time };
            let position = if self.frame.unit == FrameUnit::Rows { arrives } else { time };

            stored.clear();
            encode_i64(position, &mut stored);
            row::encode(&args, row, &mut stored);
            let own = self.row(&key, arrives, store)?;
            self.undo.set(store, own, Some(&stored));
            let cause = Move::new(state, Action::Add, row, Bounds::default());
            self.slide(&mut head, (&key, position), cause, &mut planned, store)?;
            let Head { leaves, enters, arrives: next, time } = head;
            self.undo.set(
                store,
                slot,
                Some(encode_numbers([leaves, enters, next, time]).as_flattened()),
            );

            if !self.refused.contains(&(state, arrives)) || self.frame.nearest > 0 {
                planned
                    .moves
                    .moves
                    .push(Move { row: row as u32, ..Move::keep(state, Bounds::default()) });
                planned.moves.numbers.push(arrives);
                planned.args.iter_mut().for_each(ColumnBuilder::push_null);
            }
        }
        Ok(Moves { args: ColumnBuilder::finish_all(&mut planned.args), ..planned.moves })
    }

    fn row(&self, key: &[u8], number: i64, store: &mut Store) -> Result<Slot, Error> {
        Ok(store.load_one(self.space, &[key, &number.to_be_bytes()].concat())?)
    }

    /// Moves a partition's frame to where it is for a row at `now`.
    fn slide(
        &mut self,
        head: &mut Head,
        (key, now): (&[u8], i64),
        cause: Move,
        planned: &mut Planned,
        store: &mut Store,
    ) -> Result<(), Error> {
        let mut push = |action, number, mut args: &[u8]| {
            planned.moves.moves.push(Move { action, shows: None, ..cause });
            planned.moves.numbers.push(number);
            row::decode(&mut args, &mut planned.args)
        };
        while let Some(farthest) = self.frame.farthest {
            let slot = self.row(key, head.leaves, store)?;
            // One that was refused is gone already.
            if let Some(mut row) = store.get(slot) {
                if decode_i64(&mut row)? >= now - farthest {
                    break;
                } else if head.leaves < head.enters {
                    push(Action::Remove, head.leaves, row)?;
                }
                self.undo.set(store, slot, None);
            }
            head.leaves += 1;
            head.enters = head.enters.max(head.leaves);
        }
        while head.enters < head.arrives {
            let slot = self.row(key, head.enters, store)?;
            let mut row = store.get(slot).unwrap_or_default();
            if decode_i64(&mut row)? > now - self.frame.nearest {
                break;
            }
            let is_refused = self.refused.contains(&(cause.slot, head.enters));
            if !is_refused {
                push(Action::Add, head.enters, row)?;
            }
            if is_refused || self.frame.farthest.is_none() {
                self.undo.set(store, slot, None);
            }
            head.enters += 1;
        }
        Ok(())
    }

    pub(super) fn confirm(&mut self) {
        self.undo = Undo::default();
    }

    /// Takes back the last plan. In the next, the row of this state and number enters no frame.
    pub(super) fn refuse(&mut self, state: Slot, number: i64, store: &mut Store) {
        std::mem::take(&mut self.undo).take_back(store);
        self.refused.insert((state, number));
    }

    /// Ends a batch, in which the partitions of these states have expired.
    pub(super) fn finish(&mut self, expired: &[Slot], store: &mut Store) -> Result<(), Error> {
        self.refused.clear();
        expired.iter().try_for_each(|&state| {
            let key = store.key(state).to_vec();
            delete_under(store, self.space, &key)
        })
    }
}
