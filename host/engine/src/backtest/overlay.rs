//! The log as one side of a backtest sees it: topics of its own, over the real ones.
//!
//! Nothing that is written reaches the real log. Both sides find the real topics' ends where the first to
//! ask found them, so they read the same records.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;
use wasmill_log::{
    Bulk, Embedded, Error, Fetched, Limits, Log, NewTopic, Partition, Purpose, Reader, Sink, Topic,
    Writer,
};
use wasmill_state::{Budget, Database};
use wasmill_types::Records;

/// The ends of the real partitions, as far as they have been asked for.
pub(super) type Ends = Arc<Mutex<BTreeMap<Partition, i64>>>;

pub(super) struct Overlay {
    real: Arc<dyn Log>,
    ends: Ends,
    /// It has the `hidden` topics, in a folder that goes when this is dropped.
    own: Embedded,
    hidden: BTreeSet<String>,
}

impl Overlay {
    /// One that has empty topics in place of those that are `hidden`.
    pub(super) fn new(
        real: Arc<dyn Log>,
        ends: Ends,
        hidden: BTreeSet<String>,
        budget: &Budget,
    ) -> Result<Self, Error> {
        let own = Embedded::open(Database::temporary(budget)?)?;
        hidden
            .iter()
            .try_for_each(|name| own.create_topic(NewTopic { name, ..NewTopic::default() }))?;
        Ok(Self { real, ends, own, hidden })
    }

    fn log_of(&self, topic: &str) -> &dyn Log {
        if self.hidden.contains(topic) { &self.own } else { &*self.real }
    }

    /// What `ask` gives for each partition, in one call for each run of a topic's.
    fn by_topic<T>(
        &self,
        partitions: &[Partition],
        ask: impl Fn(&dyn Log, &[Partition]) -> Result<Vec<T>, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut answers = Vec::new();
        for of_topic in partitions.chunk_by(|a, b| a.topic == b.topic) {
            answers.extend(ask(self.log_of(&of_topic[0].topic), of_topic)?);
        }
        Ok(answers)
    }
}

impl Log for Overlay {
    fn is_local(&self) -> bool {
        true
    }

    fn topics(&self) -> Result<Vec<Topic>, Error> {
        self.real.topics()
    }

    fn topic(&self, name: &str) -> Result<Option<Topic>, Error> {
        self.log_of(name).topic(name)
    }

    fn incarnation(&self, name: &str) -> Result<u64, Error> {
        self.log_of(name).incarnation(name)
    }

    fn retention(&self, name: &str) -> Result<Option<i64>, Error> {
        self.log_of(name).retention(name)
    }

    fn tombstone_retention(&self, name: &str) -> Result<Option<i64>, Error> {
        self.log_of(name).tombstone_retention(name)
    }

    fn limits(&self, name: &str) -> Result<Limits, Error> {
        self.log_of(name).limits(name)
    }

    fn starts(&self, partitions: &[Partition]) -> Result<Vec<i64>, Error> {
        self.by_topic(partitions, |log, partitions| log.starts(partitions))
    }

    fn ends(&self, partitions: &[Partition]) -> Result<Vec<i64>, Error> {
        let (ends, mut first) =
            (self.by_topic(partitions, |log, it| log.ends(it))?, self.ends.lock());
        let end =
            |(partition, end): (&Partition, i64)| match self.hidden.contains(&*partition.topic) {
                true => end,
                false => *first.entry(partition.clone()).or_insert(end),
            };
        Ok(partitions.iter().zip(ends).map(end).collect())
    }

    fn high_watermarks(&self, partitions: &[Partition]) -> Result<Vec<i64>, Error> {
        self.by_topic(partitions, |log, partitions| log.high_watermarks(partitions))
    }

    fn offsets_at(&self, partitions: &[Partition], time: i64) -> Result<Vec<i64>, Error> {
        self.by_topic(partitions, |log, partitions| log.offsets_at(partitions, time))
    }

    fn group_offsets(
        &self,
        group: &str,
        partitions: &[Partition],
    ) -> Result<Vec<Option<i64>>, Error> {
        self.by_topic(partitions, |log, partitions| log.group_offsets(group, partitions))
    }

    fn reader(
        &self,
        from: &[(Partition, i64)],
        _: Option<&str>,
        waker: Waker,
    ) -> Result<Box<dyn Reader>, Error> {
        let (mut readers, mut places) = (Vec::new(), Vec::new());
        for of_topic in from.chunk_by(|(a, _), (b, _)| a.topic == b.topic) {
            places.extend((0..of_topic.len()).map(|at| (readers.len(), at)));
            readers.push(self.log_of(&of_topic[0].0.topic).reader(
                of_topic,
                None,
                waker.clone(),
            )?);
        }
        Ok(Box::new(Readers { readers, places }))
    }

    /// What is for any other topic, such as the processing log, is dropped.
    fn append(&self, topic: &str, records: Records) -> Result<(), Error> {
        if self.hidden.contains(topic) { self.own.append(topic, records) } else { Ok(()) }
    }

    fn append_to(&self, partition: &Partition, records: Records) -> Result<(), Error> {
        self.own.append_to(partition, records)
    }

    fn append_all(&self, topic: &str, bulk: Bulk) -> Result<(), Error> {
        self.own.append_all(topic, bulk)
    }

    fn create_topic(&self, topic: NewTopic) -> Result<(), Error> {
        self.own.create_topic(topic)
    }

    fn create_internal(&self, topic: NewTopic, purpose: Purpose) -> Result<(), Error> {
        self.own.create_internal(topic, purpose)
    }

    fn check_internal(&self, name: &str, purpose: Purpose) -> Result<(), Error> {
        self.own.check_internal(name, purpose)
    }

    fn adopt_internal(&self, name: &str, purpose: Purpose) -> Result<(), Error> {
        self.own.adopt_internal(name, purpose)
    }

    fn delete_topic(&self, name: &str) -> Result<(), Error> {
        self.own.delete_topic(name)
    }

    fn delete_before(&self, offsets: &[(Partition, i64)]) -> Result<(), Error> {
        self.own.delete_before(offsets)
    }

    fn writer(&self, id: &str, sink: Option<Sink>) -> Result<Box<dyn Writer>, Error> {
        self.own.writer(id, sink)
    }

    fn fence(&self, id: &str) -> Result<(), Error> {
        self.own.fence(id)
    }

    fn delete_group(&self, group: &str) {
        self.own.delete_group(group);
    }
}

/// A reader for each topic, and for each partition the position of its reader and its own in that.
struct Readers {
    readers: Vec<Box<dyn Reader>>,
    places: Vec<(usize, usize)>,
}

impl Reader for Readers {
    fn read(&mut self, at: usize) -> Result<Fetched, Error> {
        let (reader, at) = self.places[at];
        self.readers[reader].read(at)
    }
}
