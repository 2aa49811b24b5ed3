//! Has event time run on with the clock while a task's streams are quiet, if the task asked for that.
//!
//! It does not jump to the end of the open windows: when live rows come again, those are the
//! windows that they belong to.

use std::time::{Duration, Instant};

use super::Job;
use super::fence::Fence;
use super::lane::Lane;
use super::writers::writers_of;
use crate::{Error, Services};

/// Each tick costs a commit. So the time between two is this part of how long it has been quiet,
/// within these bounds.
const TICKS: u32 = 32;
const TICK: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(10)];

pub(super) struct Quiet {
    timeout: Duration,
    spell: Option<Spell>,
}

/// A time in which no stream has had a record.
struct Spell {
    began: Instant,
    /// How long after that the next tick is.
    tick_after: Duration,
    /// The time that holds once this fence is passed.
    fence: Option<(Fence, i64)>,
}

impl Quiet {
    pub(super) fn new(timeout: Duration) -> Self {
        Self { timeout, spell: None }
    }

    /// How far time has run on from `latest`, if a tick is due.
    pub(super) fn tick(
        &mut self,
        services: &Services,
        job: &Job,
        lanes: &[Lane],
        latest: i64,
    ) -> Result<Option<i64>, Error> {
        let streams = || lanes.iter().filter(|lane| !lane.is_table);
        let drained: Option<Vec<_>> = streams().map(Lane::drained_since).collect();
        let began = drained.into_iter().flatten().max().filter(|_| latest > i64::MIN);
        self.spell.take_if(|spell| Some(spell.began) != began);
        let Some(began) = began else { return Ok(None) };
        let spell =
            self.spell.get_or_insert(Spell { began, tick_after: self.timeout, fence: None });
        let elapsed = began.elapsed();
        if elapsed < spell.tick_after {
            return Ok(None);
        }
        let run = elapsed - self.timeout;
        spell.tick_after = elapsed + (run / TICKS).clamp(TICK[0], TICK[1]);

        // A stream is not quiet if a query that feeds it is behind, or its broker is out of reach.
        let (fence, time) = spell.fence.get_or_insert_with(|| {
            let topics = streams().map(|lane| &*lane.partition.topic);
            (services.feeds.fence(&job.id, topics), latest.saturating_add(run.as_millis() as i64))
        });
        if !fence.is_passed(&*services.log)? {
            return Ok(None);
        }
        // Nor may time pass the rows that such a query holds back.
        let writers = writers_of(services, job, streams());
        let clocks = writers.iter().filter_map(|(feed, source)| feed.clock(source));
        let time = clocks.filter(|it| it.delay > 0).fold(*time, |time, it| time.min(it.time));
        spell.fence = None;

        let partitions = Vec::from_iter(streams().map(|lane| lane.partition.clone()));
        let ends = services.log.high_watermarks(&partitions)?;
        Ok(streams().zip(ends).all(|(lane, end)| lane.position >= end).then_some(time))
    }

    /// How long it is until the next tick, if the streams are quiet.
    pub(super) fn patience(&self) -> Option<Duration> {
        self.spell.as_ref().map(|spell| spell.tick_after.saturating_sub(spell.began.elapsed()))
    }
}
