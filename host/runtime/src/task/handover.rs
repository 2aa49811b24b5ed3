//! Gives a task of a new generation its share of the state that the last one left.
//!
//! It fences and restores every old task, and then copies the keys of its own key groups, a page in
//! each commit. The last commit has its positions and times, and says that it is done. Nothing of the
//! old generation is changed, so a task that is killed goes on from its last page, and every task
//! sees the same.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasmill_operators::{KeyGroup, KeyGroups, PROGRESS, RESULTS, earliest_expiry_clock};
use wasmill_plan::PhysicalPlan;
use wasmill_plan::physical::StateRole;
use wasmill_state::{Committer, Family, Restored, Space, Store, after};

use super::in_flight::{self, RowDetail};
use super::partition_reader::partition_of_key;
use super::repartition::{
    ChannelId, ChannelPosition, CutId, Inheritance, ReceivedTime, SentKeys, Stored,
};
use super::table_rows::STORED_KEY;
use super::{reset, time};
use crate::context::TaskContext;
use crate::generation::{Generation, Route};
use crate::job::Job;
use crate::predecessor::Predecessor;
use crate::{Error, dataflow};

/// How many keys one page looks at, and how many bytes it copies at most.
const PAGE_KEYS: usize = 65_536;
const PAGE_BYTES: usize = 4 << 20;

/// How far a task has come in taking over.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum HandoverStage {
    /// It has yet to copy the state of this old task from this key on, and that of all later ones.
    Copying {
        old_task: i32,
        from: Vec<u8>,
    },
    Copied,
    /// It is its query's only task, and has emptied its channels. It now runs the plan uncut.
    Rejoined,
}

impl Stored for HandoverStage {
    type Id = ();

    fn key((): ()) -> String {
        "handover".into()
    }
}

/// Takes over the state of a job's predecessor, once the job's own has been restored.
pub(crate) struct Handover {
    context: Arc<TaskContext>,
    job: Arc<Job>,
    predecessor: Arc<Predecessor>,
    plan: PhysicalPlan,
}

/// For each key of the old tasks' progress, the values that they have there.
type OldProgress = BTreeMap<Vec<u8>, Vec<Vec<u8>>>;

impl Handover {
    /// That of `job`, if it has a predecessor.
    pub(crate) fn of(context: &Arc<TaskContext>, job: &Arc<Job>) -> Option<Self> {
        let predecessor = job.predecessor.clone()?;
        let plan = PhysicalPlan::new(&job.plan);
        Some(Self { context: context.clone(), job: job.clone(), predecessor, plan })
    }

    /// Does a part of the work, and says how far that part has come unless all is done.
    pub(crate) fn advance(&self, committer: &mut Committer) -> Result<Option<Restored>, Error> {
        let TaskContext { topics, database, budget, .. } = &*self.context;
        let (old_task, from) = match HandoverStage::read(database, self.job.owner, ())? {
            None => (0, vec![RESULTS.0]),
            Some(HandoverStage::Copying { old_task, from }) => (old_task, from),
            Some(HandoverStage::Copied | HandoverStage::Rejoined) => return Ok(None),
        };
        let needs_state = !self.job.is_rebuilt || self.job.replaced_table.is_some();
        if needs_state
            && !topics.log.is_local()
            && let Some(progress) = self.predecessor.restore(topics, database, &self.job.id)?
        {
            return Ok(Some(progress));
        } else if self.job.is_rebuilt {
            return Ok(None);
        }

        self.check_predecessor()?;
        let mut store = Store::open(database.clone(), self.job.owner, budget.clone())?;
        let stage = self.copy_page(old_task, from, &mut store)?;
        if stage == HandoverStage::Copied {
            self.copy_progress(&mut store)?;
        }
        stage.save(&mut store, ())?;
        committer.commit(&mut [&mut store])?;
        let (done, total) = (old_task.into(), self.old().split.tasks.into());
        Ok((stage != HandoverStage::Copied).then_some(Restored { done, total }))
    }

    /// Its own predecessor's topics could have been deleted before it had taken all from them.
    fn check_predecessor(&self) -> Result<(), Error> {
        for owner in self.old().owners().filter(|_| self.old().number > 0) {
            let stage = HandoverStage::read(&self.context.database, owner, ())?;
            if !matches!(stage, Some(HandoverStage::Copied | HandoverStage::Rejoined)) {
                let changelog = self.old().changelog(&self.context.topics, &self.job.id);
                return Err(wasmill_state::state_lost(
                    &changelog,
                    "was left before it had been filled",
                )
                .into());
            }
        }
        Ok(())
    }

    fn old(&self) -> &Generation {
        &self.predecessor.generation
    }

    fn is_own(&self, group: KeyGroup) -> bool {
        self.job.generation.split.task_of(group) == self.job.task
    }

    /// The old tasks that may have some of its key groups. Without a cut, that is any of them.
    fn givers(&self) -> impl Iterator<Item = i32> {
        let (old, new) = (self.old().split, self.job.generation.split);
        (0..old.tasks).filter(move |&it| old.cuts == 0 || new.overlaps(self.job.task, old, it))
    }

    fn copy_page(
        &self,
        first: i32,
        mut from: Vec<u8>,
        store: &mut Store,
    ) -> Result<HandoverStage, Error> {
        let (groups, mut seen, mut bytes) = (KeyGroups::new(&self.plan.states), 0, 0);
        for old_task in self.givers().filter(|&it| it >= first) {
            let prefix = self.old().owner(old_task).key(&[]);
            let start = [&prefix[..], &std::mem::replace(&mut from, vec![RESULTS.0])].concat();
            let (mut page, mut rest) = (Vec::new(), None);
            self.context.database.scan(Family::State, &start, &after(&prefix), |key, value| {
                let key = &key[prefix.len()..];
                if seen >= PAGE_KEYS || bytes >= PAGE_BYTES {
                    rest = Some(key.to_vec());
                    return ControlFlow::Break(());
                }
                seen += 1;
                if groups.of_stored(Space(key[0]), &key[1..]).is_some_and(|it| self.is_own(it)) {
                    bytes += key.len() + value.len();
                    page.push((key.to_vec(), value.to_vec()));
                }
                ControlFlow::Continue(())
            })?;
            for of_space in page.chunk_by(|(a, _), (b, _)| a[0] == b[0]) {
                let keys = of_space.iter().map(|(key, _)| &key[1..]);
                let slots = store.load(Space(of_space[0].0[0]), keys)?;
                slots
                    .into_iter()
                    .zip(of_space)
                    .for_each(|(slot, (_, value))| store.set(slot, value));
            }
            if let Some(from) = rest {
                return Ok(HandoverStage::Copying { old_task, from });
            }
        }
        Ok(HandoverStage::Copied)
    }

    fn copy_progress(&self, store: &mut Store) -> Result<(), Error> {
        let (job, progress) = (&*self.job, self.old_progress()?);
        let have_all =
            |key: &[u8]| progress.get(key).map(Vec::len) == Some(self.old().split.tasks as usize);
        if have_all(STORED_KEY) {
            set(store, PROGRESS, STORED_KEY, &[])?;
        }
        // If only some old tasks had deleted their state, all the new ones do, and read from the start.
        let done = reset::done_key(job.reset);
        if job.reset > 0 {
            if !have_all(&done) {
                return Ok(());
            }
            set(store, PROGRESS, &done, &[])?;
        }
        for (key, values) in &progress {
            let value = match partition_of_key(key, job.reading) {
                Some(number) => job.has_partition(number).then(|| values[0].clone()),
                None => dataflow::hand_over_arrivals(key, values)?,
            };
            value.map(|value| set(store, PROGRESS, key, &value)).transpose()?;
        }
        self.copy_rows_in_flight(store)?;
        self.copy_expiry_clocks(store)?;
        self.copy_refreshes(store)?;

        let mut source_times = Vec::new();
        for reader in 0..self.old().split.readers {
            source_times.push(time::read(&self.context.database, self.old().owner(reader), job)?);
        }
        let source_time =
            earliest(source_times.into_iter().map(|(watermarks, has_roaming_keys)| ReceivedTime {
                watermarks,
                has_roaming_keys,
            }));
        time::write(store, job, &source_time.watermarks, source_time.has_roaming_keys)?;
        match self.old().split.cuts {
            // The later fragments learn their time from their first markers.
            0 => source_time.save(store, CutId { reading: job.reading, cut: 0 }),
            cuts => (0..cuts).try_for_each(|cut| self.inherit_cut(cut, store)),
        }
    }

    /// Copies its share of the rows in flight, with their headers and merge keys.
    fn copy_rows_in_flight(&self, store: &mut Store) -> Result<(), Error> {
        let get = |old_task, key: &[u8]| {
            let key = self.old().owner(old_task).key(&[&[PROGRESS.0], key]);
            Ok(self.context.database.get(Family::State, &key)?)
        };
        let inherited = dataflow::hand_over(&self.job, self.old().split, get)?;
        for (key, value) in inherited.entries {
            value.map(|value| set(store, PROGRESS, &key, &value)).transpose()?;
        }
        for (fragment, causes) in inherited.causes.into_iter().map(Vec::from_iter).enumerate() {
            for detail in [RowDetail::Headers, RowDetail::MergeKey] {
                let mut entries = Vec::new();
                for causes in causes.chunk_by(|a, b| a.old_task == b.old_task) {
                    let stored = get(causes[0].old_task, &detail.key(causes[0].old_fragment))?;
                    let old = in_flight::decode(stored.as_deref().unwrap_or_default())?;
                    entries.extend(causes.iter().filter_map(|cause| {
                        let at = old.binary_search_by_key(&cause.old_sequence, |it| it.0).ok()?;
                        Some((cause.sequence, old[at].1.to_vec()))
                    }));
                }
                detail.save(store, fragment, entries.into_iter())?;
            }
        }
        Ok(())
    }

    fn old_progress(&self) -> Result<OldProgress, Error> {
        let mut progress = OldProgress::new();
        for owner in self.old().owners() {
            self.context.database.scan_space((owner, PROGRESS), &[], &[], |key, value| {
                progress.entry(key.to_vec()).or_default().push(value.to_vec());
                ControlFlow::Continue(())
            })?;
        }
        Ok(progress)
    }

    /// What each old task that may have some of its key groups has under a key that is in none.
    fn givers_values(&self, space: Space, key: &[u8]) -> Result<Vec<Option<Vec<u8>>>, Error> {
        let keys = self.givers().map(|it| self.old().owner(it).key(&[&[space.0], key]));
        Ok(keys
            .map(|key| self.context.database.get(Family::State, &key))
            .collect::<Result<_, _>>()?)
    }

    /// After `CREATE OR REPLACE`, a query gives its results again. The new task starts that anew unless
    /// the old ones had all come equally far, as they have once they are done.
    fn copy_refreshes(&self, store: &mut Store) -> Result<(), Error> {
        let key = self.job.plan.revision.to_be_bytes();
        for state in self.plan.states.iter().filter(|state| state.role == StateRole::Refresh) {
            let mut values = self.givers_values(Space(state.id.0), &key)?;
            values.dedup();
            if let [Some(value)] = &values[..] {
                set(store, Space(state.id.0), &key, value)?;
            }
        }
        Ok(())
    }

    /// The clock of a time to live belongs to no key. It must not be ahead of any row that is to come.
    fn copy_expiry_clocks(&self, store: &mut Store) -> Result<(), Error> {
        let expiries =
            self.plan.stages.iter().filter_map(|it| it.head().filter(|it| it.is_expiry()));
        for space in expiries.filter_map(|it| it.state(StateRole::Main)).map(|id| Space(id.0)) {
            let clocks = self.givers_values(space, &[])?;
            let slot = store.load_one(space, &[])?;
            store.put(slot, earliest_expiry_clock(&clocks)?);
        }
        Ok(())
    }

    fn inherit_cut(&self, cut: usize, store: &mut Store) -> Result<(), Error> {
        let (TaskContext { topics, database, .. }, old) = (&*self.context, self.old());
        let (id, mut inheritance) =
            (CutId { reading: self.job.reading, cut }, Inheritance::default());
        let (senders, givers) = (0..old.split.senders(cut), BTreeSet::from_iter(self.givers()));
        for sender in senders.clone() {
            let sent = SentKeys::read(database, old.owner(sender), id)?.unwrap_or_default();
            inheritance.sent.push(sent.greatest);
        }
        for receiver in 0..old.split.tasks {
            let time = ReceivedTime::read(database, old.owner(receiver), id)?;
            inheritance
                .received
                .push(time.filter(|_| givers.contains(&receiver)).unwrap_or_default());
        }
        earliest(givers.iter().map(|&it| inheritance.received[it as usize].clone()))
            .save(store, id)?;

        let to = |&receiver: &i32| senders.clone().map(move |sender| Route { sender, receiver });
        let routes = Vec::from_iter(givers.iter().flat_map(to));
        let channels = routes.iter().map(|&route| old.channel(topics, &self.job.id, cut, route));
        let ends = topics.log.high_watermarks(&Vec::from_iter(channels))?;
        for (route, end) in routes.into_iter().zip(ends) {
            let channel = ChannelId { generation: old.number, cut, route };
            let position = ChannelPosition::read(database, old.owner(route.receiver), channel)?;
            let position = position.unwrap_or_default();
            // One offset alone can hold no message, as its transaction's end takes another.
            if position.offset + 1 < end {
                position.save(store, channel)?;
                inheritance.leftovers.push((route, end));
            }
        }
        inheritance.save(store, id)
    }
}

fn earliest(times: impl Iterator<Item = ReceivedTime>) -> ReceivedTime {
    let earlier = |a: ReceivedTime, b: ReceivedTime| ReceivedTime {
        watermarks: a.watermarks.min(&b.watermarks),
        has_roaming_keys: a.has_roaming_keys || b.has_roaming_keys,
    };
    times.reduce(earlier).unwrap_or_default()
}

fn set(store: &mut Store, space: Space, key: &[u8], value: &[u8]) -> Result<(), Error> {
    let slot = store.load_one(space, key)?;
    store.set(slot, value);
    Ok(())
}
