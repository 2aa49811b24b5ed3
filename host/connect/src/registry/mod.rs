//! Schemas by their ids and subjects, from Confluent's Schema Registry or from the data folder.

mod embedded;
mod remote;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use wasmill_format::{Import, Reference, Registered, SchemaText, WireSchema};
use wasmill_state::Database;

use self::embedded::Embedded;
use self::remote::Remote;
use crate::Endpoint;

/// How long a chain of references may be.
const MAX_REFERENCE_DEPTH: usize = 100;

/// Why a registry gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server has none.
    #[error("this format needs a Schema Registry: set 'ksql.schema.registry.url' for the server")]
    Absent,
    /// It is down, or does not let us in, and may answer later.
    #[error("the Schema Registry at {address} is unavailable: {cause}")]
    Unavailable {
        /// Its URL, without any login.
        address: String,
        /// What went wrong.
        cause: String,
    },
    /// It will not do what was asked.
    #[error("the Schema Registry refuses to {action}: {cause}")]
    Refused {
        /// What was asked.
        action: String,
        /// Why not.
        cause: String,
    },
    /// The data folder failed.
    #[error(transparent)]
    State(#[from] wasmill_state::Error),
    /// The data folder's schemas are not what wasmill writes.
    #[error(transparent)]
    Damaged(#[from] wasmill_types::Damaged),
}

enum Store {
    Absent,
    Embedded(Embedded),
    Remote(Remote),
}

/// A registry, with a cache of what can never change there.
pub struct Registry {
    store: Store,
    by_id: Mutex<HashMap<u32, Arc<WireSchema>>>,
    /// What was last registered under each subject.
    registered: Mutex<HashMap<String, Registered>>,
}

impl Registry {
    /// What the names of ksqlDB's properties for a registry start with.
    pub const PREFIX: &str = "ksql.schema.registry.";

    fn of(store: Store) -> Self {
        Self { store, by_id: Mutex::default(), registered: Mutex::default() }
    }

    /// One that answers every question with [`Error::Absent`].
    pub fn absent() -> Self {
        Self::of(Store::Absent)
    }

    /// The one in a data folder, which takes any schema as a subject's next version.
    pub fn embedded(database: Arc<Database>) -> Result<Self, Error> {
        Ok(Self::of(Store::Embedded(Embedded::open(database)?)))
    }

    /// A client of Confluent's API. Nothing is asked until it is needed.
    pub fn remote(config: &Endpoint) -> Self {
        Self::of(Store::Remote(Remote::new(config)))
    }

    /// The schema of this id, or none if the registry itself says that it has none.
    pub fn by_id(&self, id: u32) -> Result<Option<Arc<WireSchema>>, Error> {
        let remote = match &self.store {
            Store::Absent => return Err(Error::Absent),
            Store::Embedded(embedded) => return Ok(embedded.by_id(id)),
            Store::Remote(remote) => remote,
        };
        if let Some(schema) = self.by_id.lock().get(&id) {
            return Ok(Some(schema.clone()));
        }
        remote.by_id(id)?.map(|text| Ok(self.complete(remote, id, text)?.schema)).transpose()
    }

    /// The same, with the id.
    pub fn registered(&self, id: u32) -> Result<Option<Registered>, Error> {
        Ok(self.by_id(id)?.map(|schema| Registered { id, schema }))
    }

    /// The latest version under a subject, if there is one.
    pub fn latest(&self, subject: &str) -> Result<Option<Registered>, Error> {
        match &self.store {
            Store::Absent => Err(Error::Absent),
            Store::Embedded(embedded) => Ok(embedded.latest(subject)),
            Store::Remote(remote) => {
                let version = remote.version(subject, "latest")?;
                version.map(|it| self.complete(remote, it.id, it.text)).transpose()
            }
        }
    }

    /// Makes `schema` a version under a subject, unless it is one.
    pub fn register(&self, subject: &str, schema: &Arc<WireSchema>) -> Result<Registered, Error> {
        // A subject can be deleted and made anew, but by then its source is another, with its own copy.
        let is_this = |last: &&Registered| Arc::ptr_eq(&last.schema, schema);
        if let Some(last) = self.registered.lock().get(subject).filter(is_this) {
            return Ok(last.clone());
        }
        let id = match &self.store {
            Store::Absent => return Err(Error::Absent),
            Store::Embedded(embedded) => embedded.put(Some(subject), None, schema)?,
            Store::Remote(remote) => remote.register(subject, schema.text())?,
        };
        let registered = Registered { id, schema: schema.clone() };
        self.registered.lock().insert(subject.to_owned(), registered.clone());
        Ok(registered)
    }

    /// Adds a schema with the id that it has elsewhere to an embedded registry, perhaps under a subject.
    pub fn import(&self, subject: Option<&str>, registered: &Registered) -> Result<(), Error> {
        let Store::Embedded(embedded) = &self.store else {
            let cause = "only an embedded one lets a schema bring its id".into();
            return Err(Error::Refused { action: format!("take schema {}", registered.id), cause });
        };
        embedded.put(subject, Some(registered.id), &registered.schema).map(drop)
    }

    /// Deletes a subject, if it exists. Its schemas can still be had by their ids.
    pub fn delete(&self, subject: &str) -> Result<(), Error> {
        self.registered.lock().remove(subject);
        match &self.store {
            Store::Absent => Err(Error::Absent),
            Store::Embedded(embedded) => embedded.delete(subject),
            Store::Remote(remote) => remote.delete(subject),
        }
    }

    /// Fetches all that a schema refers to, and keeps the whole.
    fn complete(&self, remote: &Remote, id: u32, text: SchemaText) -> Result<Registered, Error> {
        let mut imports = Vec::new();
        follow(remote, &text.references, 0, &mut HashSet::new(), &mut imports)?;
        let schema = WireSchema::new(text, imports);
        Ok(Registered { id, schema: self.by_id.lock().entry(id).or_insert(schema).clone() })
    }
}

/// Adds to `imports` what `references` lead to, once for each name, and each after those that it needs.
fn follow(
    remote: &Remote,
    references: &[Reference],
    depth: usize,
    seen: &mut HashSet<String>,
    imports: &mut Vec<Import>,
) -> Result<(), Error> {
    for Reference { name, subject, version } in references {
        let refuse = |cause: &str| Error::Refused {
            action: format!("give version {version} of '{subject}', which a schema refers to"),
            cause: cause.to_owned(),
        };
        if depth == MAX_REFERENCE_DEPTH {
            return Err(refuse("the references go too deep"));
        } else if seen.insert(name.clone()) {
            let found = remote.version(subject, &format!("{version}?deleted=true"))?;
            let text = found.ok_or_else(|| refuse("it does not exist"))?.text;
            follow(remote, &text.references, depth + 1, seen, imports)?;
            imports.push(Import { name: name.clone(), schema: text.schema });
        }
    }
    Ok(())
}
