//! The catalog and settings that all planning reads.

use wasmill_sql::{Error, ast};
use wasmill_types::SqlType;

use crate::expr::{Binder, Expr, Scope};
use crate::{Catalog, Settings};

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
    pub fn binder(&self) -> Binder<'a> {
        let Catalog { functions, resources, types, .. } = self.catalog;
        Binder { functions, resources, types, settings: self.settings.values() }
    }

    /// An expression that uses no column, as a value for a column of type `ty`.
    pub fn constant(&self, value: &ast::Expr, ty: &SqlType) -> Result<Expr, Error> {
        struct NoColumns;
        impl Scope for NoColumns {
            fn resolve(&mut self, _: &ast::Expr) -> Result<Option<Expr>, Error> {
                Ok(None)
            }
        }

        self.binder().assign(value, ty, &mut NoColumns)
    }
}
