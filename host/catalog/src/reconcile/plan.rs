//! The steps that bring the catalog to a script.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasmill_sql::ast::{History, Statement};

use crate::Error;
use crate::definition::Definition;
use crate::session::Session;

/// What it takes to bring the catalog to a script.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// The place in the journal that it starts from.
    pub sequence: u64,
    /// The changes, in order.
    pub steps: Vec<ApplyStep>,
    /// What the script does not declare, and the steps leave alone.
    pub undeclared: Vec<String>,
    /// What deserves a look, though it is no change of the script's.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// How each step is taken.
    #[serde(skip)]
    pub(super) orders: Vec<Order>,
    /// The queries that the steps make, change or end.
    #[serde(skip)]
    pub changes: Vec<QueryChange>,
}

/// A query as it is and as a script would have it. It can be missing from either.
pub type QueryChange = [Option<Arc<Definition>>; 2];

/// One change.
#[derive(Serialize, Deserialize)]
pub struct ApplyStep {
    /// What is done.
    pub action: Action,
    /// To what, such as `table TOTALS`.
    pub subject: String,
    /// Why, and what is kept or lost.
    pub notes: Vec<String>,
    /// What has to be allowed for it.
    pub needs: Option<Consent>,
}

/// What a step does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// It makes something.
    Create,
    /// It changes something in place.
    Update,
    /// It removes something, which a later step may make anew.
    Drop,
}

/// Leave to do what cannot be undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Consent {
    /// To give up a query's state, where it can be neither kept nor rebuilt in full.
    DiscardState,
    /// To drop what the script does not declare.
    Prune,
}

/// The statement of a step, and all that it runs with.
pub(super) struct Order {
    pub(super) statement: Statement,
    pub(super) session: Session,
    pub(super) route: Route,
    /// Which of the script's statements it is, if it is one.
    pub(super) origin: Option<usize>,
}

/// Where a step is taken.
pub(super) enum Route {
    /// In the journal, in place of any `INSERT INTO` query that is named here, and perhaps by a rebuild.
    Journal { replaces: Option<String>, rebuild: Option<History> },
    /// In Kafka Connect, whose connector of this name gets these options.
    Connect(String, BTreeMap<String, String>),
}

/// Why a script was refused, or a plan stopped.
#[derive(Debug)]
pub struct ApplyError {
    /// The cause.
    pub error: Box<Error>,
    /// Which of the script's statements is at fault, if one is.
    pub statement: Option<usize>,
    /// How many steps had been taken.
    pub taken: usize,
}

impl ApplyError {
    /// The fault of the script's statement at this position, before any step.
    pub fn at(statement: usize, error: impl Into<Error>) -> Self {
        Self { statement: Some(statement), ..error.into().into() }
    }
}

impl From<Error> for ApplyError {
    fn from(error: Error) -> Self {
        Self { error: error.into(), statement: None, taken: 0 }
    }
}

impl Plan {
    /// The statements that the steps run.
    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.orders.iter().map(|order| &order.statement)
    }

    /// What its steps need beyond `given`.
    pub fn lacks(&self, given: &[Consent]) -> Vec<Consent> {
        let is_needed = |consent| self.steps.iter().any(|step| step.needs == Some(consent));
        let all = [Consent::DiscardState, Consent::Prune].into_iter();
        all.filter(|&consent| is_needed(consent) && !given.contains(&consent)).collect()
    }
}
