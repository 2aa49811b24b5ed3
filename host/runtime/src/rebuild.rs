//! Builds a query's next state from history, while the query goes on.
//!
//! A rebuild is a task with a state and a changelog of its own, and no output. It reads up to a point that
//! the query has committed, and then recovers to read up to the next. Once it is close behind, the query is
//! told to stop. The rebuild reads to exactly there, and the query's next job goes on from its state.

use std::fmt;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wasmill_sandbox::Deadline;
use wasmill_state::{Committer, Identity};

use crate::Error;
use crate::context::TaskContext;
use crate::job::Job;
use crate::query::Running;
use crate::spec::{Activity, RunningTask, TaskSpec};
use crate::status::{InputPoint, RebuildProgress, RebuildStage, Status};
use crate::task::Task;

/// A rebuild is close behind if it has reached its last point within this time.
const CLOSE_BEHIND: Duration = Duration::from_secs(2);

/// It is allowed this much more for each point that it has reached no sooner than an earlier one. Otherwise
/// a rebuild would never end where every recovery is slow, as with a distant broker or a busy server.
const STALL_ALLOWANCE: Duration = Duration::from_secs(1);

/// How long it then waits for the query to stop before it goes on to a later point.
const STOP_WAIT: Duration = Duration::from_millis(500);

/// How often it looks how far the query has come, while it waits for that.
const LOOK: Duration = Duration::from_millis(10);

/// The task of a rebuild.
#[derive(Clone)]
pub struct RebuildTask {
    context: Arc<TaskContext>,
    job: Arc<Job>,
    pace: Arc<Mutex<Pace>>,
}

/// How a rebuild has gained on its query, on this server.
#[derive(Default)]
struct Pace {
    /// The least time in which it has reached a point.
    shortest: Option<Duration>,
    allowance: Duration,
}

impl Pace {
    /// Notes how long the rebuild took to reach a point, and says whether it is close behind.
    fn arrive(&mut self, took: Duration) -> bool {
        if took < CLOSE_BEHIND + self.allowance {
            return true;
        }
        match self.shortest {
            Some(shortest) if took >= shortest => self.allowance += STALL_ALLOWANCE,
            _ => self.shortest = Some(took),
        }
        false
    }
}

impl RebuildTask {
    /// The task that builds the state of `job`, which is to take the place of the query that has its id.
    pub fn new(context: Arc<TaskContext>, job: Arc<Job>) -> Self {
        Self { context, job, pace: Arc::default() }
    }

    /// The point that the query has reached, if that is known.
    fn target(&self) -> Option<InputPoint> {
        let mut point = self.context.upstreams.point(&self.job.id)?;
        // It may have stopped for an earlier rebuild, and have gone on since.
        point.stopped_for.take_if(|owner| *owner != self.job.owner.0);
        Some(point)
    }
}

impl fmt::Display for RebuildTask {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the rebuild of {}", self.job)
    }
}

impl TaskSpec for RebuildTask {
    fn committer(&self, identity: &Identity) -> Result<Committer, Error> {
        self.job.check_state()?;
        Ok(Committer::open(&self.context.topics.log, &self.context.database, identity, None)?)
    }

    fn open(
        &self,
        committer: Committer,
        waker: Waker,
        deadline: &Deadline,
    ) -> Result<Box<dyn RunningTask>, Error> {
        let until = self.target();
        let run = |until: InputPoint| {
            let job = Arc::new(Job { until: Some(until), ..Job::clone(&self.job) });
            let task = Task::open(&self.context, &job, waker, deadline)?;
            Ok::<_, Error>(Running::new(
                self.context.topics.log.clone(),
                job,
                task,
                committer,
                None,
            ))
        };
        Ok(Box::new(Rebuilding {
            running: until.clone().map(run).transpose()?,
            spec: self.clone(),
            until,
            began: Instant::now(),
            arrived_at: None,
            is_close_behind: false,
        }))
    }
}

/// A rebuild on its way to one point.
struct Rebuilding {
    spec: RebuildTask,
    /// Both are absent until the query has said where it is.
    until: Option<InputPoint>,
    running: Option<Running>,
    began: Instant,
    /// When it committed all up to that point.
    arrived_at: Option<Instant>,
    is_close_behind: bool,
}

impl Rebuilding {
    fn stage(&self) -> RebuildStage {
        match (&self.until, self.arrived_at) {
            (None, _) => RebuildStage::Waiting,
            (Some(until), Some(_)) if until.stopped_for.is_some() => RebuildStage::Ready,
            _ if self.is_close_behind => RebuildStage::CaughtUp,
            _ => RebuildStage::Reading,
        }
    }
}

impl RunningTask for Rebuilding {
    fn work(&mut self, timed: bool) -> Result<Activity, Error> {
        let Some(running) = self.running.as_mut().filter(|_| self.arrived_at.is_none()) else {
            return Ok(Activity::idle(LOOK));
        };
        let activity = running.work(timed)?;
        if !running.task.is_finished() {
            return Ok(activity);
        } else if !activity.moved {
            running.commit()?;
            self.arrived_at = running.task.is_finished().then(Instant::now);
            self.is_close_behind =
                self.arrived_at.is_some_and(|at| self.spec.pace.lock().arrive(at - self.began));
        }
        Ok(Activity::BUSY)
    }

    fn commit(&mut self) -> Result<(), Error> {
        self.running.as_mut().map_or(Ok(()), Running::commit)
    }

    fn finish(&mut self, timeout: Duration) -> Result<(), Error> {
        self.running.as_mut().map_or(Ok(()), |running| running.finish(timeout))
    }

    fn is_sound(&self) -> bool {
        self.running.as_ref().is_none_or(Running::is_sound)
    }

    fn needs_recovery(&self) -> bool {
        if self.until.is_some() && self.arrived_at.is_none() {
            return false;
        }
        let target = self.spec.target();
        match self.stage() {
            RebuildStage::Waiting => target.is_some(),
            RebuildStage::Reading => true,
            RebuildStage::CaughtUp => target.is_some_and(|target| {
                let has_waited = self.arrived_at.is_some_and(|at| at.elapsed() > STOP_WAIT);
                target.stopped_for.is_some() || has_waited && Some(target) != self.until
            }),
            RebuildStage::Ready => false,
        }
    }

    /// It tells of no positions, which the other servers would take for the query's once that has its owner.
    fn report(&mut self, status: &mut Status) -> bool {
        let (done, total) = self.running.as_ref().map(|it| it.task.progress()).unwrap_or_default();
        let progress = RebuildProgress { stage: self.stage(), done, total };
        status.rebuild.replace(progress) != Some(progress)
    }
}

#[test]
fn a_rebuild_is_close_behind_once_it_gains_no_more_unless_it_falls_back() {
    let first_close = |seconds: &[u64]| {
        let mut pace = Pace::default();
        seconds.iter().position(|&it| pace.arrive(Duration::from_secs(it)))
    };
    assert_eq!(first_close(&[600, 60, 6, 3, 1]), Some(4));
    assert_eq!(first_close(&[60, 3, 3, 3, 3, 3]), Some(4));
    assert_eq!(first_close(&[4, 6, 9, 14, 21, 32]), None);
}
