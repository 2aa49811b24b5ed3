//! Waits for the queries that feed a task to get through what they had at some moment.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use wasmill_log::{Log, Partition};

use super::{Feed, Feeds};
use crate::Error;

/// How long to sleep between two looks at other queries, for a task that has waited since then. The
/// longer that is, the less likely they are to move in the next moment.
pub(super) fn patience(since: Instant) -> Duration {
    (since.elapsed() / 4).clamp(Duration::from_millis(2), Duration::from_millis(250))
}

impl Feeds {
    /// A fence for the query `id`, which reads `topics`.
    pub(crate) fn fence<'a>(&self, id: &str, topics: impl IntoIterator<Item = &'a str>) -> Fence {
        let mut unvisited = self.those(|feed| feed.id != id);
        let mut upstream = VecDeque::new();
        topics.into_iter().for_each(|topic| visit(topic, &mut unvisited, &mut upstream));
        Fence { upstream, ends: None }
    }
}

/// Adds the feeds of `topic` to `ordered`, each after those that feed it.
fn visit(topic: &str, unvisited: &mut Vec<Arc<Feed>>, ordered: &mut VecDeque<Weak<Feed>>) {
    while let Some(at) = unvisited.iter().position(|feed| feed.sink.topic == topic) {
        let feed = unvisited.swap_remove(at);
        feed.inputs.iter().for_each(|input| visit(input, unvisited, ordered));
        ordered.push_back(Arc::downgrade(&feed));
    }
}

/// Passed once all that follows from the records written before its making has been committed.
#[derive(Debug)]
pub(crate) struct Fence {
    upstream: VecDeque<Weak<Feed>>,
    /// What the first of those has to reach.
    ends: Option<Vec<(Partition, i64)>>,
}

impl Fence {
    pub(crate) fn is_passed(&mut self, log: &dyn Log) -> Result<bool, Error> {
        while let Some(next) = self.upstream.front() {
            if let Some(feed) = next.upgrade() {
                let Some(committed) = feed.positions() else {
                    return Ok(false);
                };
                if self.ends.is_none() {
                    let partitions: Vec<_> = committed.keys().cloned().collect();
                    let ends = log.high_watermarks(&partitions)?;
                    self.ends = Some(partitions.into_iter().zip(ends).collect());
                }
                let behind = |(partition, end): &(Partition, i64)| {
                    committed.get(partition).is_some_and(|at| at < end)
                };
                if self.ends.iter().flatten().any(behind) {
                    return Ok(false);
                }
            }
            self.upstream.pop_front();
            self.ends = None;
        }
        Ok(true)
    }
}
