//! Takes the steps by which a rebuild that has caught up takes its query's place.

use std::time::Duration;

use wasmill_catalog::{Error, Session, StatementExecutor};
use wasmill_sql::{identifier, parse};

use crate::supervisor::Supervisor;

/// How often a server looks whether a step is due, while there is a rebuild.
const LOOK: Duration = Duration::from_millis(10);

/// How long it waits after a step has failed.
const RETRY: Duration = Duration::from_secs(1);

/// Takes the steps that are due, and says whether there were any.
pub(crate) fn take_steps(
    supervisor: &Supervisor,
    executor: &StatementExecutor,
    session: &Session,
) -> Result<bool, Error> {
    supervisor.end_handovers();
    let mut has_stepped = false;
    for id in supervisor.deployment().state.queries.keys() {
        if supervisor.due_step(id).is_some() {
            let statement = parse(&format!("ALTER QUERY {} CONTINUE REBUILD;", identifier(id)))?;
            let done = executor.change(session, &statement).map_err(|it| it.locate(&statement))?;
            tracing::info!("{}", done.message);
            has_stepped = true;
        }
    }
    Ok(has_stepped)
}

/// A turn of the thread that takes the steps. It says how long to wait, unless the catalog changes.
pub(crate) fn turn(
    supervisor: &Supervisor,
    executor: &StatementExecutor,
    session: &Session,
) -> Duration {
    if let Err(error) = take_steps(supervisor, executor, session) {
        tracing::warn!("a rebuild will try its next step again: {error}");
        return RETRY;
    }
    let deployment = supervisor.deployment();
    let mut queries = deployment.state.queries.values();
    match queries
        .any(|it| it.is_being_rebuilt() || it.job.is_rebuilt && it.job.generations().count() > 1)
    {
        true => LOOK,
        false => Duration::MAX,
    }
}
