//! Copies of rejected records, byte for byte, with their origin and cause in added headers.

use std::collections::BTreeMap;

use wasmill_log::Partition;
use wasmill_operators::{Rejection, Stage};
use wasmill_types::{Headers, Origin, Record, Records};

use super::originals::Originals;
use super::partition_reader::PartitionReader;
use crate::job::Job;
use crate::topics::Topics;
use crate::{Error, processing_log};

const QUERY_HEADER: &str = "wasmill.query";

/// How many headers a letter has after those of its record.
const ADDED_HEADERS: usize = 7;

/// What a dead letter says.
pub(super) struct Letter<'a> {
    pub(super) query: &'a str,
    pub(super) topic: &'a str,
    pub(super) partition: i32,
    pub(super) offset: i64,
    /// Whether its record gave a row, which may have changed the query's state.
    pub(super) was_processed: bool,
    /// The record's timestamp, unless the letter has no copy of the record.
    timestamp: Option<i64>,
    letter: Record<'a>,
}

impl<'a> Letter<'a> {
    /// What a record says, if it is a letter.
    pub(super) fn read(letter: Record<'a>) -> Option<Self> {
        let header = |name: &str| {
            let (_, value) = letter.headers.iter().filter(|it| it.0 == name).last()?;
            str::from_utf8(value?).ok()
        };
        Some(Self {
            query: header(QUERY_HEADER)?,
            topic: header("wasmill.topic")?,
            partition: header("wasmill.partition")?.parse().ok()?,
            offset: header("wasmill.offset")?.parse().ok()?,
            was_processed: !matches!(header("wasmill.stage")?, "decode" | "skip"),
            timestamp: match letter.headers.iter().last()? {
                ("wasmill.timestamp", _) => header("wasmill.timestamp")?.parse().ok(),
                _ => None,
            },
            letter,
        })
    }

    /// The record that it is about, if it has a copy. Its headers are put in `buffer`.
    pub(super) fn original<'b>(&self, buffer: &'b mut Vec<u8>) -> Option<Record<'b>>
    where
        'a: 'b,
    {
        let own = self.letter.headers.iter().count().saturating_sub(ADDED_HEADERS);
        let headers = Headers::pack(self.letter.headers.iter().take(own), buffer);
        Some(Record { offset: self.offset, timestamp: self.timestamp?, headers, ..self.letter })
    }
}

/// One letter for each record among `rejections`, for the topic `to`. Of those that were skipped, only
/// the `skipped` ones are records.
pub(super) fn letters(
    topics: &Topics,
    job: &Job,
    (readers, replayed): (&[PartitionReader], &[(Origin, Records)]),
    rejections: &[Rejection],
    skipped: &[Origin],
    to: &str,
) -> Result<Records, Error> {
    let mut by_partition = BTreeMap::<_, BTreeMap<_, _>>::new();
    for rejection in rejections.iter().rev().filter(|it| it.origin != Origin::UNKNOWN) {
        let Origin { input, partition, offset } = rejection.origin;
        by_partition.entry((usize::from(input), partition)).or_default().insert(offset, rejection);
    }
    let (log, largest) =
        (processing_log::topic(&topics.service_id), topics.log.limits(to)?.record_bytes());
    let mut letters = Records::default();
    for ((input, number), wanted) in by_partition {
        let topic = job.plan.inputs[input].source.topic.as_str();
        // A letter about a letter, or about an entry of the log, could go on for ever.
        if [to, &log].contains(&topic) {
            continue;
        }
        let partition = &Partition { topic: topic.into(), number };
        let mut post = Post { query: &job.id, partition, largest, wanted, letters: &mut letters };
        let reader = readers.iter().find(|it| (it.input, it.partition.number) == (input, number));
        if let Some(Originals(originals)) = reader.and_then(|it| it.originals.as_ref()) {
            let first = post.wanted.keys().next().copied().unwrap_or(i64::MAX);
            let runs = originals.range(originals.partition_point(|(end, _)| *end <= first)..);
            runs.for_each(|(_, records)| post.copy(records));
        }
        let is_here = |from: &Origin| (usize::from(from.input), from.partition) == (input, number);
        replayed.iter().filter(|(from, _)| is_here(from)).for_each(|(_, it)| post.copy(it));
        post.wanted.retain(|_, it| it.stage != Stage::Skip || skipped.contains(&it.origin));
        post.read_again(topics)?;
    }
    Ok(letters)
}

/// Makes the letters for one partition.
struct Post<'a> {
    query: &'a str,
    partition: &'a Partition,
    largest: usize,
    /// The first rejection of each record that has yet to be found, by its offset.
    wanted: BTreeMap<i64, &'a Rejection>,
    letters: &'a mut Records,
}

impl Post<'_> {
    fn copy(&mut self, records: &Records) {
        let has_been_here = |record: &Record| {
            record.headers.iter().any(|it| it == (QUERY_HEADER, Some(self.query.as_bytes())))
        };
        let found = Vec::from_iter(records.iter().filter_map(|record| {
            let rejection = self.wanted.remove(&record.offset)?;
            (!has_been_here(&record)).then_some((record, rejection))
        }));
        for (record, rejection) in found {
            self.write(Ok(record), rejection);
        }
    }

    /// A row that waited in the state, as an outer join's does, can fail long after it was read. One
    /// that has crossed a cut was read by another task.
    fn read_again(mut self, topics: &Topics) -> Result<(), Error> {
        let mut offsets = self.wanted.keys().copied();
        let Some(first) = offsets.next() else { return Ok(()) };
        let (log, last) = (&topics.log, offsets.next_back().unwrap_or(first));
        let partition = std::slice::from_ref(self.partition);
        let (start, end) = (log.starts(partition)?[0], log.ends(partition)?[0]);
        let offsets = start.max(first)..end.min(last + 1);
        log.read_range(self.partition, offsets, |records| self.copy(records))?;
        for rejection in std::mem::take(&mut self.wanted).into_values() {
            self.write(Err("the record is no longer in its topic"), rejection);
        }
        Ok(())
    }

    /// Adds a letter that has the original's bytes, or says why it has not.
    fn write(&mut self, original: Result<Record, &str>, rejection: &Rejection) {
        let Rejection { origin, stage, cause } = rejection;
        let stage = match stage {
            Stage::Decode => "decode",
            Stage::Process => "process",
            Stage::Encode => "encode",
            Stage::Skip => "skip",
        };
        let added: [_; ADDED_HEADERS] = [
            (QUERY_HEADER, self.query.to_owned()),
            ("wasmill.topic", self.partition.topic.to_string()),
            ("wasmill.partition", origin.partition.to_string()),
            ("wasmill.offset", origin.offset.to_string()),
            ("wasmill.stage", stage.to_owned()),
            ("wasmill.cause", processing_log::shortened(cause).to_owned()),
            match original {
                Ok(record) => ("wasmill.timestamp", record.timestamp.to_string()),
                Err(why) => ("wasmill.omitted", why.to_owned()),
            },
        ];
        let (record, mut buffer) = (original.unwrap_or_default(), Vec::new());
        let added = added.iter().map(|(name, value)| (*name, Some(value.as_bytes())));
        let headers = Headers::pack(record.headers.iter().chain(added), &mut buffer);
        // With the original's timestamp, the topic's retention could delete the letter at once.
        let letter = Record { headers, timestamp: crate::now(), ..record };
        match letter.size() > self.largest && original.is_ok() {
            true => self.write(Err("the record is too large"), rejection),
            false => self.letters.push(letter),
        }
    }
}
