//! The steps for what has no state: functions, resources, types, packages and trust.
//!
//! The queries that use one of these see the difference when their own turn comes.

use wasmill_hub::{PublicKey, Request, Standing};
use wasmill_sql::ast::Statement;
use wasmill_sql::{identifier, parse};

use super::plan::Action;
use super::rehearsal::{Rehearsal, replacing};
use crate::effect::Effect;
use crate::error::Fault;

impl Rehearsal<'_> {
    pub(super) fn function(&mut self, statement: &Statement, name: &str) -> Result<(), Fault> {
        let subject = format!("function {name}");
        // A package's function is also listed under its plain name, which it gives up.
        let Some(old) = self.state.catalog.functions.get(name).filter(|old| old.name == name)
        else {
            let has_the_name = self.state.catalog.functions.contains_key(name);
            let statement = if has_the_name { &replacing(statement)? } else { statement };
            return self.take(self.draft(statement)?, Action::Create, subject).map(drop);
        };
        let draft = self.draft(&replacing(statement)?)?;
        let note = match &draft.effects[..] {
            [Effect::Function(_, Some(new))]
                if new.body.is_some()
                    && (&new.body, &new.overloads) != (&old.body, &old.overloads) =>
            {
                "its definition has changed".into()
            }
            [Effect::Function(_, Some(new))] if new.module != old.module => {
                format!("its module is now {}", new.module)
            }
            [Effect::Function(_, Some(new))] if new != old => "its options have changed".into(),
            _ => return Ok(()),
        };
        self.take(draft, Action::Update, subject)?.notes.push(note);
        Ok(())
    }

    pub(super) fn resource(&mut self, statement: &Statement, name: &str) -> Result<(), Fault> {
        let (subject, draft) = (format!("resource {name}"), self.draft(&replacing(statement)?)?);
        match (self.state.catalog.resources.get(name), &draft.effects[..]) {
            (None, _) => _ = self.take(draft, Action::Create, subject)?,
            (Some(old), [Effect::Resource(_, Some(new))]) if new != old => {
                let note = format!("its file is now {}", new.digest);
                self.take(draft, Action::Update, subject)?.notes.push(note);
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn named_type(&mut self, statement: &Statement, name: &str) -> Result<(), Fault> {
        let subject = format!("type {name}");
        let mut without = self.state.clone();
        let old = without.catalog.types.remove(name);
        let draft = self.draft_on(&without, statement, |_| {})?;
        if matches!(&draft.effects[..], [Effect::Type(_, new)] if *new == old) {
            return Ok(());
        } else if old.is_some() {
            let drop = self.draft(&parse(&format!("DROP TYPE {};", identifier(name)))?)?;
            self.take(drop, Action::Drop, subject.clone())?.notes.push("it has changed".into());
        }
        self.take(draft, Action::Create, subject).map(drop)
    }

    pub(super) fn package(&mut self, statement: &Statement, request: Request) -> Result<(), Fault> {
        let Request { name, range } = request;
        let (draft, action) = match self.state.packages.get(&name) {
            None => (self.draft(statement)?, Action::Create),
            // A newer release in the range is no change of the script's. Other limits are refused.
            Some(old) if range.matches(&old.release.version) => {
                let standing = self.executor.library.standing(&self.state, old);
                let Standing { is_yanked, update } = standing.unwrap_or_default();
                let installed = format!("package {name} {}", old.release.version);
                self.plan
                    .warnings
                    .extend(is_yanked.then(|| format!("{installed} has been yanked")));
                self.plan
                    .warnings
                    .extend(update.map(|to| format!("{installed} has an update to {to}")));
                return self.draft(statement).map(drop);
            }
            Some(_) => {
                let upgrade = parse(&format!("UPGRADE PACKAGE '{name}' TO '{range}';"))?;
                let draft = self.draft(&upgrade).map_err(|fault| fault.restated(statement))?;
                (draft, Action::Update)
            }
        };
        let version = draft.command.release.as_ref().map(|it| format!("version {}", it.version));
        self.take(draft, action, format!("package {name}"))?.notes.extend(version);
        self.draft(statement).map(drop)
    }

    pub(super) fn trust(
        &mut self,
        statement: &Statement,
        team: &str,
        key: PublicKey,
    ) -> Result<(), Fault> {
        if !self.state.trust.accepts(team, key) {
            self.take(self.draft(statement)?, Action::Create, trust_in(team, key))?;
        }
        Ok(())
    }
}

pub(super) fn trust_in(team: &str, key: PublicKey) -> String {
    format!("trust in team {team}'s key {key}")
}
