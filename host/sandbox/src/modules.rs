//! Keeps users' modules in memory for as long as they are in use.
//!
//! A compiled module takes hundreds of kilobytes and a file descriptor. It lives while the catalog
//! has a function of it or an instance runs it, and is read from the store if it is needed again.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use wasmill_types::function::{Digest, FileKind};

use crate::{Error, Module};

/// Gives the bytes of the stored module or resource that has this digest, if one has.
pub type FileSource = Box<dyn Fn(&Digest) -> Result<Option<Vec<u8>>, String> + Send + Sync>;

pub(crate) struct Modules {
    /// With none, a module could not be had again, and so every one is retained.
    store: Option<FileSource>,
    loaded: Mutex<Loaded>,
}

#[derive(Default)]
struct Loaded {
    alive: BTreeMap<Digest, Weak<Module>>,
    /// Those that stay even with no instance. Each is `None` until it is first needed.
    retained: BTreeMap<Digest, Option<Arc<Module>>>,
    /// Stays until the next, so that the statement that follows an upload need not compile it again.
    last_added: Option<Arc<Module>>,
}

impl Modules {
    pub fn new(store: Option<FileSource>) -> Self {
        Self { store, loaded: Mutex::default() }
    }

    /// The module with this digest, if it is in memory.
    pub fn find(&self, digest: &Digest) -> Option<Arc<Module>> {
        self.loaded.lock().alive.get(digest)?.upgrade()
    }

    /// The module with this digest. One that comes from the store is not yet compiled.
    pub fn get(&self, digest: &Digest) -> Result<Arc<Module>, Error> {
        if let Some(module) = self.find(digest) {
            return Ok(module);
        }
        let bytes = self.read(FileKind::Module, digest)?;
        let module = Module::inspect(bytes.ok_or(Error::NotLoaded(*digest))?.into())?;
        Ok(self.loaded.lock().share(module))
    }

    /// The bytes of a stored file.
    pub fn read(&self, kind: FileKind, digest: &Digest) -> Result<Option<Vec<u8>>, Error> {
        let stored = self.store.as_ref().map_or(Ok(None), |store| store(digest));
        stored.map_err(|cause| Error::Unreadable { kind, digest: *digest, cause })
    }

    /// Takes in a module that may not have reached the store yet.
    pub fn add(&self, module: Module) -> Arc<Module> {
        let mut loaded = self.loaded.lock();
        let module = loaded.share(module);
        match self.store {
            Some(_) => loaded.last_added = Some(module.clone()),
            None => _ = loaded.retained.insert(module.digest(), Some(module.clone())),
        }
        module
    }

    /// Retains these modules, in place of those that were retained before.
    pub fn retain(&self, digests: impl Iterator<Item = Digest>) {
        if self.store.is_some() {
            let Loaded { alive, retained, last_added } = &mut *self.loaded.lock();
            *retained = digests.map(|it| (it, alive.get(&it).and_then(Weak::upgrade))).collect();
            last_added.take_if(|module| retained.contains_key(&module.digest()));
        }
    }
}

impl Loaded {
    /// The one copy of `module`, which another thread may have brought first.
    fn share(&mut self, module: Module) -> Arc<Module> {
        let digest = module.digest();
        self.alive.retain(|_, module| module.strong_count() > 0);
        let known = self.alive.get(&digest).and_then(Weak::upgrade);
        let module = known.unwrap_or_else(|| Arc::new(module));
        self.alive.insert(digest, Arc::downgrade(&module));
        self.retained.entry(digest).and_modify(|kept| *kept = Some(module.clone()));
        module
    }
}
