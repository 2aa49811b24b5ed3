//! `DISTINCT`: a function gets the first of a group's rows with equal arguments, and gives it back
//! with the last.
//!
//! Under each group's arguments are how many rows have them, and the number of the first.

use wasmill_sandbox::Op;
use wasmill_state::{Slot, after};

use super::function::{Annex, Line, Script};
use crate::{Error, decode_numbers, encode_numbers};

/// What the keys of the counts start with in an annex.
const COUNTS: &[u8] = b"d";

/// The lines of `script` that the function is to see.
pub(super) fn apply(script: &Script, annex: &mut Annex) -> Result<Script, Error> {
    let key = |annex: &Annex, group, args: &[u8]| {
        let mut key = annex.key(group, COUNTS);
        key.extend_from_slice(args);
        key
    };
    let rows = script.iter().filter(|(line, _)| line.has_row());
    let keys = Vec::from_iter(rows.map(|(line, args)| key(annex, line.step.group, args)));
    let mut slots = annex.store.load(annex.space, keys.iter().map(Vec::as_slice))?.into_iter();

    let mut seen = Script::default();
    for (line, args) in script.iter() {
        let change = match line.step.op {
            Op::Add => 1,
            Op::Remove => -1,
            _ => 0,
        };
        if let Some(slot) = line.has_row().then(|| slots.next()).flatten() {
            count(slot, change, line, annex)?.into_iter().for_each(|line| seen.push(line, args));
        } else if let Op::Merge { from } = line.step.op {
            // The two groups may share values, so their states cannot be merged.
            let prefix = key(annex, from, &[]);
            for old in annex.store.scan(annex.space, &prefix, &after(&prefix), usize::MAX)? {
                let (args, old) = (&old[prefix.len()..], annex.store.load_one(annex.space, &old)?);
                let [rows, _] = decode_numbers(annex.store.get(old))?.unwrap_or_default();
                annex.undo.set(annex.store, old, None);
                let new = annex.store.load_one(annex.space, &key(annex, line.step.group, args))?;
                count(new, rows, line, annex)?.into_iter().for_each(|line| seen.push(line, args));
            }
        }
        if line.step.emit {
            seen.push(line.doing(Op::Keep, true), &[]);
        }
    }
    Ok(seen)
}

/// Changes the count in `slot`, and returns what the function must do if it leaves or reaches 0.
fn count(slot: Slot, change: i64, line: Line, annex: &mut Annex) -> Result<Option<Line>, Error> {
    let [before, number] = decode_numbers(annex.store.get(slot))?.unwrap_or([0, line.number]);
    let rows = before + change;
    let stored = encode_numbers([rows, number]);
    annex.undo.set(annex.store, slot, (rows > 0).then_some(stored.as_flattened()));
    let op = (before == 0).then_some(Op::Add).or((rows == 0).then_some(Op::Remove));
    Ok(op.map(|op| Line { number, ..line.doing(op, false) }))
}
