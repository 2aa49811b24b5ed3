//! `CREATE RESOURCE` and `DROP RESOURCE`.

use wasmill_sql::Error;
use wasmill_sql::ast::Name;
use wasmill_types::function::Resource;

use super::Drafter;
use crate::effect::{Change, Effect};
use crate::error::Fault;

impl Drafter<'_> {
    pub(super) fn create_resource(
        &self,
        &Name { text: ref name, span }: &Name,
        or_replace: bool,
        if_not_exists: bool,
    ) -> Result<Change, Fault> {
        let change =
            |message, effects| Ok(Change::new("resource", name, "create", message, effects));
        let old = self.state.catalog.resources.get(name);
        if old.is_some() && !or_replace {
            let error = Error::new(span, format!("resource {name} already exists"));
            return match if_not_exists {
                true => change(format!("Resource {name} already exists"), Vec::new()),
                false => Err(error.with_hint("use CREATE OR REPLACE").into()),
            };
        }
        let file = self.command.digest().zip(self.command.resource_bytes);
        let (digest, bytes) =
            file.ok_or_else(|| Fault::at(span, "its file was not uploaded as a resource"))?;
        let new = Resource { name: name.clone(), digest, bytes };
        let (mut message, users) =
            (format!("Resource {name} created"), self.state.resource_users(name));
        if !users.is_empty() && old != Some(&new) {
            message += ". These queries keep their version until ALTER QUERY … UPGRADE FUNCTIONS: ";
            message += &users.join(", ");
        }
        change(message, vec![Effect::Resource(name.clone(), Some(new))])
    }

    pub(super) fn drop_resource(
        &self,
        &Name { text: ref name, span }: &Name,
        if_exists: bool,
    ) -> Result<Change, Fault> {
        let (resources, mut users) =
            (&self.state.catalog.resources, self.state.resource_users(name));
        users.extend(self.resource_users_in_sql(name));
        let (outcome, effects) = match resources.contains_key(name) {
            false if if_exists => ("does not exist", Vec::new()),
            false => {
                let error = Error::new(span, format!("no resource {name}"));
                return Err(error.suggesting(name, resources.keys().map(String::as_str)).into());
            }
            true if users.is_empty() => ("dropped", vec![Effect::Resource(name.clone(), None)]),
            true => {
                return Err(Fault::at(span, format!("{name} is in use by {}", users.join(", "))));
            }
        };
        Ok(Change::new("resource", name, "drop", format!("Resource {name} {outcome}"), effects))
    }
}
