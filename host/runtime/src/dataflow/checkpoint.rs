//! What a dataflow keeps among its task's own keys. This is a stored format.
//!
//! A commit can come while a stage has paused in a fan-out. The rows that the dataflow has yet to
//! finish are then **in flight**: the task's positions are past them, so they are stored.
//!
//! Under [`IN_FLIGHT`], the number of the task's last reset and a join's first state id are the
//! watermarks from before that join's rows, with their length, and then a batch for each side. A process
//! function's rows are stored in the same way. If their columns have changed, the key ends with the number of
//! their layout.
//!
//! Rows also wait at table functions, at unions and at a fragment's outputs. Those are **plan-bound**,
//! as `CREATE OR REPLACE` may change their columns. Under [`PLAN_BOUND`], the number of the reset and
//! the fragment's number is the plan's [`row_layout`], with its length. For each such place follow the
//! watermarks, a batch for each port, and how many rows each of the first has been made into, as
//! little-endian `u64`s with their length.
//!
//! Under [`ARRIVALS`] and a fragment's number is the number of the next row in the order of arrival.

use std::fmt::Write;

use wasmill_operators::{FIRST_ARRIVAL, PROGRESS, Watermarks};
use wasmill_plan::physical::{PhysicalOp, Port, Stage};
use wasmill_plan::{Op, PhysicalPlan, Plan};
use wasmill_state::{Store, after};
use wasmill_types::row::{self, decode_sized, encode_sized, fixed};
use wasmill_types::{Batch, ColumnBuilder, Damaged, RowLayouts};

use crate::Error;

const IN_FLIGHT: &[u8] = b"in flight ";
const PLAN_BOUND: &[u8] = b"plan-bound ";
const ARRIVALS: &[u8] = b"arrivals ";

/// Which of a task's dataflows one is.
#[derive(Clone, Default)]
pub(crate) struct DataflowName {
    pub(crate) fragment: u8,
    /// The number of the task's last reset.
    pub(crate) reset: u32,
    /// The [`row_layout`] of its query's plan.
    pub(crate) layout: String,
}

/// The rows that wait at one place of a plan: a stage, or after the last stage the outputs.
#[derive(Default)]
pub(super) struct InFlight {
    pub(super) watermarks: Watermarks,
    pub(super) ports: Vec<Batch>,
    /// For the first rows of the first port, how many rows a table function has made of each.
    pub(super) copies_made: Vec<usize>,
}

/// A key of [`PROGRESS`], and its value unless it is to be deleted.
pub(super) type Entry = (Vec<u8>, Option<Vec<u8>>);

/// A text that is the same for two plans if one can finish the other's plan-bound rows.
pub(crate) fn row_layout(plan: &Plan) -> String {
    let mut text = String::new();
    for input in &plan.inputs {
        let fields = input.source.schema.fields();
        let names = input.columns.iter().map(|&at| &*fields[at].name);
        let names = names.chain(input.pseudocolumns.iter().map(|column| column.name()));
        _ = write!(text, "({})", Vec::from_iter(names).join(","));
    }
    let nodes = plan.root.all().into_iter();
    for node in nodes.filter(|node| matches!(*node.op, Op::Explode(..) | Op::Union(_))) {
        for input in node.children() {
            input.types.iter().for_each(|ty| _ = write!(text, " {ty}"));
            for below in input.all() {
                let Op::Project(_, outputs) = &*below.op else { continue };
                let copied = outputs.iter().map(|it| it.expr.as_column().map_or(0, |at| at + 1));
                copied.for_each(|column| _ = write!(text, " {column}"));
            }
            text.push(';');
        }
    }
    text
}

/// The ports of a place in a plan.
pub(super) fn ports_at(plan: &PhysicalPlan, place: usize) -> &[Port] {
    plan.stages.get(place).map_or(&plan.outputs, |stage| &stage.inputs)
}

/// Whether the rows that wait at a stage are plan-bound.
pub(super) fn is_plan_bound(stage: &Stage) -> bool {
    matches!(stage.operators[0], PhysicalOp::Explode(_) | PhysicalOp::Union)
}

/// The places where plan-bound rows can wait.
fn plan_bound_places(plan: &PhysicalPlan) -> impl Iterator<Item = usize> {
    let stages = (0..plan.stages.len()).filter(|&at| is_plan_bound(&plan.stages[at]));
    stages.chain((plan.outputs.len() > 1).then_some(plan.stages.len()))
}

/// The layouts of the rows that the stateful operator at this place takes on each port.
fn input_layouts(plan: &PhysicalPlan, place: usize) -> Vec<&RowLayouts> {
    let inputs = plan.stages[place].head().into_iter().flat_map(|head| head.node.children());
    inputs.map(|input| &input.layouts).collect()
}

/// The key of a join's rows in each of their layouts, up to the present one.
fn keys_by_layout(first: &[u8], layouts: &RowLayouts) -> impl DoubleEndedIterator<Item = Vec<u8>> {
    let suffixes = (0..=layouts.present() as u8).map(|layout| (layout > 0).then_some(layout));
    suffixes.map(move |suffix| [first, suffix.as_slice()].concat())
}

impl DataflowName {
    /// The place of each join and each process function, with the key of its rows.
    fn joins(&self, plan: &PhysicalPlan) -> impl Iterator<Item = (usize, Vec<u8>)> {
        plan.stages.iter().enumerate().filter_map(|(at, stage)| {
            let join = stage
                .head()
                .filter(|head| matches!(*head.node.op, Op::Join(_) | Op::Process(_)))?;
            Some((at, [IN_FLIGHT, &self.reset.to_be_bytes(), &[join.states[0].1.0]].concat()))
        })
    }

    fn plan_bound_key(&self) -> Vec<u8> {
        [PLAN_BOUND, &self.reset.to_be_bytes(), &[self.fragment]].concat()
    }

    /// Its rows in flight, by place, given a way to `get` the value of a key.
    pub(super) fn load(
        &self,
        plan: &PhysicalPlan,
        mut get: impl FnMut(&[u8]) -> Result<Option<Vec<u8>>, Error>,
    ) -> Result<Vec<(usize, InFlight)>, Error> {
        let mut all = Vec::new();
        for (place, key) in self.joins(plan) {
            let layouts = input_layouts(plan, place);
            for (layout, key) in keys_by_layout(&key, layouts[0]).enumerate() {
                let Some(stored) = get(&key)? else { continue };
                let read = |port: usize, bytes: &mut &[u8], columns: &mut [ColumnBuilder]| {
                    layouts[port].decode_unmarked(layout, bytes, columns)
                };
                all.push((place, InFlight::decode(&mut &stored[..], ports_at(plan, place), read)?));
            }
        }
        let Some(stored) = get(&self.plan_bound_key())? else { return Ok(all) };
        let bytes = &mut &stored[..];
        if decode_sized(bytes)? != self.layout.as_bytes() {
            return Err(Error::Refused(
                "it was replaced in the middle of a fan-out, and the rows that it \
                 has yet to finish do not fit its new statement. Replace it with one that has the \
                 table functions and unions of the old one and reads the same columns, and let it \
                 catch up"
                    .into(),
            ));
        }
        for place in plan_bound_places(plan) {
            let mut rows = InFlight::decode(bytes, ports_at(plan, place), |_, bytes, columns| {
                row::decode(bytes, columns)
            })?;
            let mut copies = decode_sized(bytes)?;
            while !copies.is_empty() {
                rows.copies_made.push(u64::from_le_bytes(fixed(&mut copies)?) as usize);
            }
            all.extend((!rows.is_empty()).then_some((place, rows)));
        }
        Ok(all)
    }

    /// What to store, given the rows in flight by place.
    pub(super) fn entries(&self, plan: &PhysicalPlan, all: &[(usize, InFlight)]) -> Vec<Entry> {
        let at = |place| all.iter().find(|(at, it)| *at == place && !it.is_empty()).map(|it| &it.1);
        let mut entries = Vec::new();
        for (place, key) in self.joins(plan) {
            let mut value = at(place).map(|rows| rows.encode(ports_at(plan, place).len()));
            let keys = keys_by_layout(&key, input_layouts(plan, place)[0]);
            entries.extend(keys.rev().map(|key| (key, value.take())));
        }
        let value = plan_bound_places(plan).any(|place| at(place).is_some()).then(|| {
            let (mut bytes, none) = (Vec::new(), InFlight::default());
            encode_sized(self.layout.as_bytes(), &mut bytes);
            for place in plan_bound_places(plan) {
                let rows = at(place).unwrap_or(&none);
                bytes.append(&mut rows.encode(ports_at(plan, place).len()));
                let copies = rows.copies_made.iter().flat_map(|&it| (it as u64).to_le_bytes());
                encode_sized(&Vec::from_iter(copies), &mut bytes);
            }
            bytes
        });
        entries.extend(plan_bound_places(plan).next().map(|_| (self.plan_bound_key(), value)));
        entries
    }
}

impl InFlight {
    fn is_empty(&self) -> bool {
        self.ports.iter().all(Batch::is_empty)
    }

    /// Keeps the rows for which `keeps` holds, given each one's port, batch and position.
    pub(super) fn retain(
        &mut self,
        mut keeps: impl FnMut(usize, &Batch, usize) -> bool,
    ) -> Result<(), wasmill_operators::Error> {
        for (port, batch) in self.ports.iter_mut().enumerate() {
            let kept = Vec::from_iter((0..batch.len()).map(|row| keeps(port, batch, row)));
            if port == 0 {
                let mut kept = kept.iter();
                self.copies_made.retain(|_| kept.next() == Some(&true));
            }
            *batch = std::mem::take(batch).retain(|row, _| kept[row])?;
        }
        Ok(())
    }

    fn encode(&self, ports: usize) -> Vec<u8> {
        let (mut watermarks, mut bytes, none) = (Vec::new(), Vec::new(), Batch::default());
        self.watermarks.encode(&mut watermarks);
        encode_sized(&watermarks, &mut bytes);
        (0..ports).for_each(|port| self.ports.get(port).unwrap_or(&none).encode(&mut bytes));
        bytes
    }

    /// `read` takes the columns of one row of the port at some position.
    fn decode(
        bytes: &mut &[u8],
        ports: &[Port],
        read: impl Fn(usize, &mut &[u8], &mut [ColumnBuilder]) -> Result<(), Damaged>,
    ) -> Result<Self, Damaged> {
        let watermarks = Watermarks::decode(&mut decode_sized(bytes)?)?;
        let ports = ports.iter().enumerate().map(|(at, port)| {
            Batch::decode_with(bytes, &port.types, |bytes, columns| read(at, bytes, columns))
        });
        Ok(Self { watermarks, ports: ports.collect::<Result<_, _>>()?, copies_made: Vec::new() })
    }
}

/// The number of the next row, which no row of any fragment has had.
pub(super) fn load_arrivals(store: &mut Store) -> Result<u64, Error> {
    let slots = store.scan(PROGRESS, ARRIVALS, &after(ARRIVALS), usize::MAX)?;
    Ok(latest_arrival(slots.into_iter().filter_map(|slot| store.get(slot)))?)
}

pub(super) fn save_arrivals(store: &mut Store, fragment: u8, next: u64) -> Result<(), Error> {
    let slot = store.load_one(PROGRESS, &[ARRIVALS, &[fragment]].concat())?;
    if next > FIRST_ARRIVAL && store.get(slot) != Some(&next.to_be_bytes()) {
        store.set(slot, &next.to_be_bytes());
    }
    Ok(())
}

fn latest_arrival<'a>(mut stored: impl Iterator<Item = &'a [u8]>) -> Result<u64, Damaged> {
    stored.try_fold(FIRST_ARRIVAL, |latest, mut it| {
        Ok(latest.max(u64::from_be_bytes(fixed(&mut it)?)))
    })
}

/// When the number of a query's tasks changes: what a new task stores under `key` of [`PROGRESS`],
/// given the `values` that the old tasks have there, if that key counts arrivals.
pub(crate) fn hand_over_arrivals(key: &[u8], values: &[Vec<u8>]) -> Result<Option<Vec<u8>>, Error> {
    let latest =
        key.starts_with(ARRIVALS).then(|| latest_arrival(values.iter().map(Vec::as_slice)));
    Ok(latest.transpose()?.map(|it| it.to_be_bytes().into()))
}
