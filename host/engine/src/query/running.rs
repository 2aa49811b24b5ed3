//! A task between a recovery and the next failure: its work, its output and its commits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wasmill_format::{Encoder, Encoding};
use wasmill_log::{Partition, Writer};
use wasmill_operators::{Rejection, Stage};
use wasmill_plan::{Source, SourceKind};
use wasmill_types::{Batch, Origin, Record, Records, RowError};

use super::figures::{Figures, Uncounted};
use super::{Progress, Shift, Status};
use crate::Error;
use crate::obstacle::Obstacle;
use crate::task::{Clock, Job, Task};

/// How long a busy task keeps its thread before it lets another have a turn.
pub(crate) const TURN: Duration = Duration::from_millis(50);

pub(super) struct Running {
    job: Arc<Job>,
    task: Task,
    writer: Box<dyn Writer>,
    sink: Option<(Arc<Source>, Encoder)>,
    /// How much output awaits a commit, if anything does.
    uncommitted: Option<usize>,
    committed_at: Option<Instant>,
    /// The positions of the last commit, until the caller takes them.
    committed: Option<Vec<(Partition, i64)>>,
    figures: Figures,
    uncounted: Uncounted,
    /// The task's clock at that commit.
    clock: Clock,
}

impl Running {
    pub(super) fn new(
        job: Arc<Job>,
        mut task: Task,
        writer: Box<dyn Writer>,
        sink: Option<(Arc<Source>, Encoding)>,
    ) -> Self {
        let sink = sink.map(|(sink, encoding)| {
            let encoder = Encoder::new(&sink.schema, &encoding).rekeyed(job.plan.rekeyed);
            (sink, encoder)
        });
        if job.settings.dead_letter_topic().is_some() {
            task.inputs.keep_originals();
        }
        let committed = Some(task.inputs.positions());
        let (uncommitted, committed_at, figures, uncounted, clock) = Default::default();
        Self {
            job,
            task,
            writer,
            sink,
            uncommitted,
            committed_at,
            committed,
            figures,
            uncounted,
            clock,
        }
    }
}

impl Shift for Running {
    fn work(&mut self, timed: bool) -> Result<Progress, Error> {
        let interval = self.job.settings.commit_interval();
        let (began, mut moved) = (Instant::now(), false);
        loop {
            let output = self.task.advance().map_err(|error| self.locate(error))?;
            let idle = output.is_none();
            output.map(|output| self.send(&output)).transpose()?;
            moved |= !idle;

            let until_due = self
                .committed_at
                .map_or(Duration::ZERO, |at| interval.saturating_sub(at.elapsed()));
            let due = if timed { until_due.is_zero() } else { idle };
            if self.uncommitted.is_some_and(|bytes| due || self.task.is_pressed(bytes)) {
                self.commit()?;
            }
            if self.uncommitted.is_none() {
                self.task.renew()?;
            }
            if idle {
                let commit = self.uncommitted.map_or(Duration::MAX, |_| until_due);
                return Ok((moved, self.task.patience().min(commit)));
            } else if began.elapsed() > TURN {
                return Ok((moved, Duration::ZERO));
            }
        }
    }

    fn commit(&mut self) -> Result<(), Error> {
        if self.uncommitted.is_none() {
            return Ok(());
        }
        self.flush().map_err(|error| self.locate(error))?;
        let began = Instant::now();
        self.writer.commit(&mut self.task.store)?;
        self.uncounted.read = std::mem::take(&mut self.task.rows_read);
        let done = std::mem::take(&mut self.uncounted);
        self.figures.add(done, began.elapsed(), self.task.store.bytes());
        self.task.committed();
        (self.committed, self.clock) = (Some(self.task.inputs.publish()), self.task.clock);
        (self.uncommitted, self.committed_at) = (None, Some(Instant::now()));
        Ok(())
    }

    fn is_sound(&self) -> bool {
        self.committed_at.is_some()
    }

    fn inherit(&mut self, status: &Status) {
        self.figures = status.figures;
    }

    fn report(&mut self, status: &mut Status) -> bool {
        let clock = Clock {
            is_idle: self.uncommitted.is_none() && self.task.inputs.is_idle(),
            ..self.clock
        };
        let is_news = self.committed.is_some() || status.clock != clock;
        status.positions = self.committed.take().or(status.positions.take());
        (status.reading, status.clock, status.figures) = (self.job.reading, clock, self.figures);
        is_news
    }
}

impl Running {
    /// Sends what the operators hold back. State that ends before its first commit is never written,
    /// so windows go on closing for as long as that does not make the commit much larger.
    fn flush(&mut self) -> Result<(), Error> {
        let bytes = |it: &Self| it.task.uncommitted_bytes(it.uncommitted.unwrap_or(0));
        let held = self.task.flush()?;
        self.send(&held)?;
        let allowed = bytes(self).saturating_mul(3) / 2;
        while bytes(self) < allowed
            && let Some(closed) = self.task.close_more()?
        {
            self.send(&closed)?;
        }
        Ok(())
    }

    /// Adds rows, and the entries and letters for rejected records, to the open transaction.
    fn send(&mut self, output: &Batch) -> Result<(), Error> {
        self.uncommitted.get_or_insert(0);
        if let Some((topic, records)) = self.encode(output)? {
            self.uncounted.written += records.len() as u64;
            self.write(&topic, records)?;
        }
        let is_fatal = |rejection: &&Rejection| {
            rejection.stage != Stage::Skip
                && self.job.settings.stops_at_rejection(rejection.stage == Stage::Decode)
        };
        if let Some(Rejection { origin, cause, .. }) = self.task.rejections.iter().find(is_fatal) {
            return Err(self.task.inputs.obstacle(*origin, cause));
        }
        self.uncounted.rejected += self.task.rejections.len() as u64;
        let job = self.job.clone();
        if let Some(topic) = job.settings.dead_letter_topic()
            && !self.task.rejections.is_empty()
        {
            let letters = self.task.inputs.dead_letters(&self.task.rejections, topic)?;
            self.write(topic, letters)?;
        }
        self.task.take_log().map_or(Ok(()), |(topic, records)| self.write(&topic, records))
    }

    fn write(&mut self, topic: &str, records: Records) -> Result<(), Error> {
        *self.uncommitted.get_or_insert(0) += records.as_bytes().len();
        Ok(self.writer.send(topic, records)?)
    }

    /// The sink's topic and the records for it, if there are any.
    fn encode(&mut self, output: &Batch) -> Result<Option<(String, Records)>, Error> {
        let Some((sink, encoder)) = self.sink.as_mut().filter(|_| !output.is_empty()) else {
            return Ok(None);
        };
        let (mut records, sink) = (Records::default(), sink.clone());
        let headers = |stamp: &_| self.task.inputs.headers.of(stamp);
        let errors = encoder.encode_with_headers(output, headers, &mut records);

        let limit = self.writer.record_limit();
        if records.as_bytes().len() > limit && records.iter().any(|record| record.size() > limit) {
            let rows = (0..output.len())
                .filter(|row| errors.binary_search_by_key(row, |e| e.row).is_err());
            let mut fitting = Records::default();
            for (record, row) in records.iter().zip(rows) {
                match record.size() > limit {
                    true => self.drop_oversized(&sink, &record, output.stamps[row].origin)?,
                    false => fitting.push(record),
                }
            }
            records = fitting;
        }
        self.task.rejections.extend(errors.into_iter().map(|RowError { row, cause }| Rejection {
            origin: output.stamps[row].origin,
            stage: Stage::Encode,
            cause,
        }));
        Ok(Some((sink.topic.clone(), records)))
    }

    /// Logs a record that the sink would refuse, if it is of a table's row that is being skipped.
    fn drop_oversized(
        &mut self,
        sink: &Source,
        record: &Record,
        origin: Origin,
    ) -> Result<(), Error> {
        let cause = format!(
            "a result of {} bytes is too large for topic '{}', whose max.message.bytes allows {}",
            record.size(),
            sink.topic,
            self.writer.record_limit()
        );
        // A row is too large again at its next change, and no one record is to blame for that.
        let row = Obstacle::row(record.key);
        if self.job.skips.contains(&row) {
            self.task.rejections.push(Rejection { origin, stage: Stage::Skip, cause });
            Ok(())
        } else if sink.kind == SourceKind::Table || origin == Origin::UNKNOWN {
            Err(Error::Obstacle { cause, obstacles: vec![row] })
        } else {
            Err(self.task.inputs.obstacle(origin, &cause))
        }
    }

    /// Names the record that an error is about, where the operators know it.
    fn locate(&self, error: Error) -> Error {
        match &error {
            Error::Operator(wasmill_operators::Error::Aggregate(_, origin)) => {
                self.task.inputs.obstacle(*origin, &error.to_string())
            }
            _ => error,
        }
    }
}
