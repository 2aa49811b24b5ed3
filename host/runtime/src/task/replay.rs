//! Reads the dead letters that a task has been told to take again. Its position among them commits with
//! their results, so each is replayed once.

use std::collections::BTreeMap;
use std::task::Waker;

use serde::{Deserialize, Serialize};
use wasmill_log::RangeReader;
use wasmill_operators::{Rejection, Stage};
use wasmill_state::Store;
use wasmill_types::{Origin, Records};

use super::dead_letters::Letter;
use super::repartition::Stored;
use crate::Error;
use crate::job::Job;
use crate::topics::Topics;

/// How far a task has come in a topic of dead letters.
#[derive(Serialize, Deserialize)]
struct LetterPositions {
    topic: String,
    incarnation: u64,
    offsets: Vec<i64>,
}

impl Stored for LetterPositions {
    type Id = ();

    fn key((): ()) -> String {
        "dead letters".into()
    }
}

pub(super) struct LetterReader {
    reader: RangeReader,
    topic: String,
    incarnation: u64,
}

impl LetterReader {
    /// The reader of the letters that `job` has yet to replay, if there are any.
    pub(super) fn open(
        topics: &Topics,
        job: &Job,
        store: &mut Store,
        waker: Waker,
    ) -> Result<Option<Self>, Error> {
        let Some(replay) = &job.replay else { return Ok(None) };
        let stored = LetterPositions::load(store, ())?
            .filter(|it| (&it.topic, it.incarnation) == (&replay.topic, replay.incarnation));
        let known = [stored.map(|it| it.offsets).unwrap_or_default(), replay.from.clone()];
        let from = |at: usize| known.iter().filter_map(|it| it.get(at).copied()).max().unwrap_or(0);
        let is_done = replay.to.iter().enumerate().all(|(at, &to)| from(at) >= to);
        if is_done
            || topics.log.topic(&replay.topic)?.is_none()
            || topics.log.incarnation(&replay.topic)? != replay.incarnation
        {
            return Ok(None);
        }
        let partitions = topics.partitions(&replay.topic)?;
        let offsets = topics.log.starts(&partitions)?.into_iter().zip(&replay.to).enumerate();
        let offsets = offsets.map(|(at, (kept, &to))| from(at).max(kept).min(to)..to);
        let reader =
            RangeReader::open(&*topics.log, partitions.into_iter().zip(offsets).collect(), waker)?;
        Ok(Some(Self { reader, topic: replay.topic.clone(), incarnation: replay.incarnation }))
    }

    pub(super) fn is_done(&self) -> bool {
        (0..self.reader.ranges().len()).all(|at| self.reader.is_done(at))
    }

    pub(super) fn save(&self, store: &mut Store) -> Result<(), Error> {
        let offsets = self.reader.ranges().iter().map(|(_, left)| left.start).collect();
        LetterPositions { topic: self.topic.clone(), incarnation: self.incarnation, offsets }
            .save(store, ())
    }

    /// The records of the next letters, by the input and the partition that they came from, unless none
    /// have arrived. Those that cannot be replayed go to `rejections`.
    pub(super) fn next(
        &mut self,
        job: &Job,
        rejections: &mut Vec<Rejection>,
    ) -> Result<Option<Vec<(Origin, Records)>>, Error> {
        let polls = (0..self.reader.ranges().len()).map(|at| self.reader.poll(at));
        let Some(records) = polls.filter_map(Result::transpose).next().transpose()? else {
            return Ok(None);
        };
        let letters = records.iter().filter_map(Letter::read);
        let own = letters.filter(|it| it.query == job.id && job.has_partition(it.partition));
        let by_place = BTreeMap::from_iter(own.map(|it| ((it.topic, it.partition, it.offset), it)));

        let (mut found, mut buffer) = (BTreeMap::<_, Records>::new(), Vec::new());
        for ((at, input), lookback) in (0..).zip(&job.plan.inputs).zip(job.plan.lookbacks()) {
            for letter in by_place.values().filter(|it| it.topic == input.source.topic) {
                let why = match letter.original(&mut buffer) {
                    None => "its dead letter has no copy of it",
                    _ if input.feeds_table => "it could take the place of a later row of its key",
                    _ if letter.was_processed && lookback != Some(0) => {
                        "it may count twice in the state"
                    }
                    Some(record) => {
                        found.entry((at, letter.partition)).or_default().push(record);
                        continue;
                    }
                };
                let origin =
                    Origin { input: at, partition: letter.partition, offset: letter.offset };
                let cause = format!("it was not replayed, as {why}. RESET STATE reads it again");
                rejections.push(Rejection { origin, stage: Stage::Skip, cause });
            }
        }
        let located =
            |((input, partition), records)| (Origin { input, partition, offset: 0 }, records);
        Ok(Some(found.into_iter().map(located).collect()))
    }
}
