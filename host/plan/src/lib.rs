//! Statements and catalog to a typed plan. It does no I/O and runs no function.

mod aggregate;
mod catalog;
mod columns;
mod declare;
mod delete;
mod explain;
pub mod expr;
mod from;
mod insert;
mod join;
mod lookup;
mod merging;
mod names;
mod node;
mod persistent;
mod properties;
mod query;
mod schemas;
mod select;
mod separable;
mod settings;
mod upgrade;

pub use catalog::{Catalog, Declared, Source, TimeColumn, plain_name};
pub use delete::Deletion;
pub use insert::Values;
pub use lookup::KeyRange;
pub use merging::Interval;
pub use node::{
    Aggregate, Application, Cadence, Input, Join, Node, Op, Output, Plan, Pseudocolumn, Side,
    Strategy, Window,
};
pub use properties::Properties;
pub use query::{Access, Transient};
pub use schemas::{Lookup, Registration, Resolved};
pub use settings::{BadSetting, Settings, Start};
pub use wasmill_sql::ast::{JoinKind, SourceKind, WindowShape, Within};

/// Plans statements against one catalog under one set of properties.
#[derive(Clone, Copy, Debug)]
pub struct Planner<'a> {
    /// What the statements can refer to.
    pub catalog: &'a Catalog,
    /// The properties in force.
    pub settings: &'a Settings,
}

impl<'a> Planner<'a> {
    /// The binder of expressions and types.
    pub fn binder(&self) -> expr::Binder<'a> {
        let Catalog { functions, types, .. } = self.catalog;
        expr::Binder { functions, types, settings: self.settings.values() }
    }
}
