//! Runs two versions of one query abreast, and tells of the rows that they differ in.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::value::RawValue;
use wasmill_catalog::reconcile::QueryChange;
use wasmill_catalog::{Definition, new_owner};
use wasmill_format::Encoder;
use wasmill_plan::{Source, SourceKind};
use wasmill_runtime::{Job, TaskContext};
use wasmill_types::{Batch, Damaged, Field, Records};

use super::differences::Differences;
use super::event::{BacktestEvent, BacktestOptions, Cost, Difference, RowChange, Summary};
use super::side::Side;
use crate::cursor::{Rejected, Rows, TopicRows};
use crate::{Error, Turn};

pub(super) struct Comparison {
    name: String,
    /// The deployed version, and the script's.
    versions: [Option<Version>; 2],
    differences: Differences,
    options: BacktestOptions,
    /// How many rows have been found to be removed, and added.
    counts: [u64; 2],
}

/// One version of the query.
struct Version {
    context: Arc<TaskContext>,
    sink: Arc<Source>,
    fields: Vec<Field>,
    /// Absent once it has been through its input.
    rows: Option<TopicRows>,
    /// Whether it is a table whose last rows have yet to be counted.
    has_uncounted_rows: bool,
    encoder: Option<Encoder>,
    rejected: Arc<Rejected>,
    /// How many offsets it has read, of how many.
    progress: (i64, i64),
    cost: Cost,
}

impl Comparison {
    pub(super) fn open(
        queries: &QueryChange,
        sides: &[Side; 2],
        options: BacktestOptions,
    ) -> Result<Self, Error> {
        let open = |side: usize| {
            queries[side].as_deref().map(|it| Version::open(it, &sides[side])).transpose()
        };
        let either = queries.iter().flatten().next().expect("a change has a query");
        let (job, since) = (
            Job { owner: new_owner(), ..Job::clone(&either.job) },
            options.since.unwrap_or(i64::MIN),
        );
        Ok(Self {
            name: either.name().to_owned(),
            versions: [open(0)?, open(1)?],
            differences: Differences::new(&sides[0].context, job, since),
            options,
            counts: [0; 2],
        })
    }

    pub(super) fn progress(&self) -> BacktestEvent {
        let both = self.versions.iter().flatten().map(|version| version.progress);
        let (done, total) = both.fold((0, 0), |sum, (done, total)| (sum.0 + done, sum.1 + total));
        BacktestEvent::Progress { query: self.name.clone(), done, total }
    }

    /// Works for a short while, and says whether there is more to do.
    pub(super) fn advance(&mut self, events: &mut Vec<BacktestEvent>) -> Result<bool, Error> {
        let versions = self
            .versions
            .iter_mut()
            .enumerate()
            .filter_map(|(side, it)| Some((side, it.as_mut()?)));
        let unfinished = versions.filter(|(_, it)| it.rows.is_some() || it.has_uncounted_rows);
        let turn = |it: &Version| {
            (
                it.rows.is_none(),
                (i128::from(it.progress.0) << 32) / i128::from(it.progress.1.max(1)),
            )
        };
        let Some((side, version)) = unfinished.min_by_key(|(_, it)| turn(it)) else {
            return self.report(events);
        };
        if version.rows.is_none() {
            version.has_uncounted_rows = self.differences.count_table(side, &version.fields)?;
            return Ok(true);
        }
        let (rows, is_table) = (version.next_rows()?, version.sink.kind == SourceKind::Table);
        let BacktestOptions { since, until, .. } = self.options;
        let rows = rows.retain(|_, meta| {
            until.is_none_or(|until| meta.time < until)
                && (is_table || meta.has_value() && since.is_none_or(|since| meta.time >= since))
        });
        match rows.map_err(wasmill_operators::Error::from)? {
            rows if rows.is_empty() => {}
            rows if is_table => {
                self.differences.apply(side, &version.sink.schema.key_fields(), &rows)?
            }
            rows => self.differences.count(side, &version.fields, &rows)?,
        }
        Ok(true)
    }

    fn report(&mut self, events: &mut Vec<BacktestEvent>) -> Result<bool, Error> {
        let (mut shown, most) = (Vec::new(), self.options.samples.unwrap_or(u64::MAX));
        let has_more = self.differences.visit(|row, count| {
            let (change, times) = (
                if count < 0 { RowChange::Removed } else { RowChange::Added },
                count.unsigned_abs(),
            );
            let found = &mut self.counts[change as usize];
            shown.extend((*found < most).then(|| (change, times.min(most - *found), row.to_vec())));
            *found += times;
        })?;
        for (change, times, row) in shown {
            let row = String::from_utf8(row)
                .ok()
                .and_then(|row| RawValue::from_string(row).ok())
                .ok_or(Damaged)?;
            events.push(BacktestEvent::Row {
                times,
                difference: Difference { query: self.name.clone(), change, row },
            });
        }
        if !has_more {
            let [deployed, script] =
                self.versions.each_ref().map(|it| it.as_ref().map(|it| it.cost));
            let ([removed, added], query) = (self.counts, self.name.clone());
            events.push(BacktestEvent::Summary(Summary {
                query,
                added,
                removed,
                deployed,
                script,
            }));
        }
        Ok(has_more)
    }
}

impl Version {
    fn open(query: &Definition, side: &Side) -> Result<Self, Error> {
        let (sink, rejected) =
            (query.sink.clone().expect("it writes rows"), Arc::<Rejected>::default());
        let rows =
            TopicRows::open(&side.context, side.job(query)?, &Arc::default(), rejected.clone())?;
        Ok(Self {
            context: side.context.clone(),
            fields: sink.schema.fields(),
            has_uncounted_rows: sink.kind == SourceKind::Table,
            sink,
            progress: rows.task.progress(),
            rows: Some(rows),
            encoder: side.encoder(query),
            rejected,
            cost: Cost::default(),
        })
    }

    /// Its next rows, which may be none. Any query that reads them gets them too.
    fn next_rows(&mut self) -> Result<Batch, Error> {
        let (Some(rows), began) = (&mut self.rows, Instant::now()) else {
            return Ok(Batch::default());
        };
        let turn = rows.next()?;
        self.progress = rows.task.progress();
        self.cost.read = rows.task.rows_read;
        self.cost.rejected = self.rejected.all();
        self.cost.seconds += began.elapsed().as_secs_f64();
        match turn {
            Turn::Rows(batch) => {
                self.cost.written += batch.len() as u64;
                if let Some(encoder) = self.encoder.as_mut().filter(|_| !batch.is_empty()) {
                    let mut records = Records::default();
                    encoder.encode_with_headers(
                        &batch,
                        |meta| rows.task.headers().of(meta),
                        &mut records,
                    );
                    self.context.topics.log.append(&self.sink.topic, records)?;
                }
                return Ok(batch);
            }
            Turn::Wait(timeout) => std::thread::sleep(timeout.min(Duration::from_millis(1))),
            Turn::End => self.rows = None,
        }
        Ok(Batch::default())
    }
}
