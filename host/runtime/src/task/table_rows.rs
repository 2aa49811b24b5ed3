//! Reads a table's rows, and stores those that its query's first plan only derived.
//!
//! A later plan may filter the rows or compute other columns, and so needs them stored. Before it takes
//! any input they are all written, a page at a time. A key in the store then says so.

use std::sync::Arc;

use wasmill_operators::{DerivedRows, LookupInstances, PROGRESS, Page, RESULTS, Ranges};
use wasmill_plan::RowDerivation;
use wasmill_sandbox::Sandbox;
use wasmill_state::{Family, Store, after};

use crate::Error;
use crate::context::TaskContext;
use crate::job::Job;

/// The key that says that the rows have been stored.
pub(super) const STORED_KEY: &[u8] = b"rows stored";

const PAGE_KEYS: usize = 4096;

/// The first of the rows in `ranges` that a task has committed, in the layout of its plan.
pub(crate) fn page(
    context: &TaskContext,
    job: &Job,
    instances: &LookupInstances,
    ranges: &Ranges,
) -> Result<Page, Error> {
    let page = stored_page(context, job, instances, ranges)?;
    Ok(match job.plan.result_layouts().filter(|layouts| layouts.present() > 0) {
        Some(layouts) => {
            page.converted(|row, out| layouts.read(row).map(|row| out.extend(&*row)))?
        }
        None => page,
    })
}

fn stored_page(
    context: &TaskContext,
    job: &Job,
    instances: &LookupInstances,
    ranges: &Ranges,
) -> Result<Page, Error> {
    let TaskContext { database, sandbox, .. } = context;
    let are_stored = || {
        let key = || job.owner.key(&[&[PROGRESS.0], STORED_KEY]);
        Ok::<_, Error>(!job.plan.derives_rows && database.get(Family::State, &key())?.is_some())
    };
    if let Some(derivation) = &job.row_derivation
        && !are_stored()?
    {
        let derived = DerivedRows { derivation, sandbox, instances: Some(instances) };
        let page = Page::derive(database, job.owner, ranges, derived);
        // The later plan may have begun meanwhile.
        if !are_stored()? {
            return Ok(page?);
        }
    }
    Ok(Page::read(database, job.owner, ranges)?)
}

/// The rows that have yet to be stored.
pub(super) struct UnstoredRows {
    derivation: Arc<RowDerivation>,
    /// The key of the first.
    from: Vec<u8>,
}

impl UnstoredRows {
    /// Those of a job, if it has any.
    pub(super) fn of(job: &Job, store: &mut Store) -> Result<Option<Self>, Error> {
        let Some(derivation) = job.row_derivation.clone().filter(|_| !job.plan.derives_rows) else {
            return Ok(None);
        };
        let stored = store.load_one(PROGRESS, STORED_KEY)?;
        Ok(store.get(stored).is_none().then_some(Self { derivation, from: Vec::new() }))
    }

    /// Stores a page, and returns what is left.
    pub(super) fn advance(
        self,
        sandbox: &Sandbox,
        store: &mut Store,
    ) -> Result<Option<Self>, Error> {
        let derived = DerivedRows { derivation: &self.derivation, sandbox, instances: None };
        let states = store.scan(derived.space(), &self.from, &[], PAGE_KEYS)?;
        let keys = Vec::from_iter(states.iter().map(|&state| store.key(state).to_vec()));
        let rows = store.load(RESULTS, keys.iter().map(Vec::as_slice))?;
        // A task that has taken over from others can have rows that the later plan has written.
        let (states, rows): (Vec<_>, Vec<_>) =
            states.into_iter().zip(rows).filter(|&(_, row)| store.get(row).is_none()).unzip();
        let values = derived.of(states.into_iter().filter_map(|state| store.get(state)))?;
        rows.into_iter().zip(values.iter()).for_each(|(row, value)| store.set(row, value));

        if let Some(last) = keys.get(PAGE_KEYS - 1) {
            return Ok(Some(Self { from: after(last), ..self }));
        }
        let stored = store.load_one(PROGRESS, STORED_KEY)?;
        store.set(stored, &[]);
        Ok(None)
    }
}
