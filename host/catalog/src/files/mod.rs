//! The modules and resources that the catalog holds by their digests, and when it lets go of them.
//!
//! The journal says which files there are, so all servers agree on that at each of its places. Their bytes
//! are kept apart, in [`Copies`], since nothing can leave the journal. Only the modules of release 0.1
//! are in the journal itself, and so stay for good.

mod copies;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wasmill_plan::Plan;
use wasmill_runtime::{Topics, now};
use wasmill_state::{Database, Family, Owner};
use wasmill_types::Damaged;
use wasmill_types::function::Digest;

use self::copies::Copies;
use crate::Error;

/// Where in the database the copies of the journal's own modules are.
pub const MODULE_OWNER: Owner = Owner(0);

/// For how many milliseconds after its last upload a file is kept though nothing uses it: once a
/// statement has named it, and until then.
const KEPT_AFTER_USE: i64 = 30_000;
const KEPT_BEFORE_USE: i64 = 24 * 3_600_000;

/// The entry of the journal that says that a file has been uploaded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Upload {
    digest: String,
    /// The name of its copy. No two uploads of new bytes have the same, so deleting one never hits another.
    copy: String,
    bytes: usize,
    /// Whether that copy is an earlier upload's, so that this counts only if the file is still there.
    is_repeat: bool,
    /// The damaged copy whose place this one takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    replaces: Option<String>,
    /// When, in milliseconds since 1970.
    time: i64,
}

/// The entry that lets go of files. It counts only at this place of the journal, and only for the files
/// that have not been uploaded again since.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Disposal {
    pub(crate) sequence: u64,
    /// Each file's digest, and the time of its last upload.
    files: Vec<(String, i64)>,
}

struct Held {
    upload: Upload,
    /// Whether a statement has named it.
    is_named: bool,
}

#[derive(Default)]
struct Index {
    held: BTreeMap<Digest, Held>,
    in_journal: HashSet<Digest>,
    /// The copies that are no longer needed, and may still exist.
    disposed: BTreeSet<String>,
    /// How many leases there are on each copy, by its file's digest and its name.
    leased: BTreeMap<(Digest, String), usize>,
    has_swept: bool,
}

/// Keeps this server's copies of some files readable until it is dropped, even if the catalog lets go of
/// them. Push and pull queries need that, as the journal knows nothing of them.
pub struct FileLease {
    files: Arc<Files>,
    copies: Vec<(Digest, String)>,
}

impl Drop for FileLease {
    fn drop(&mut self) {
        let leased = &mut self.files.index.lock().leased;
        for copy in self.copies.drain(..) {
            leased.entry(copy).and_modify(|leases| *leases -= 1);
        }
        leased.retain(|_, leases| *leases > 0);
    }
}

/// The files, as of the place in the journal that this server has come to.
pub struct Files {
    index: Mutex<Index>,
    copies: Copies,
    database: Arc<Database>,
}

impl Files {
    /// It knows of none until the journal is read.
    pub fn new(topics: Topics, database: Arc<Database>) -> Self {
        let copies = Copies { topics, folder: database.files_folder() };
        Self { index: Mutex::default(), copies, database }
    }

    /// The bytes of the file that has this digest, if the catalog holds one or it is leased.
    pub fn read(&self, digest: &Digest) -> Result<Option<Vec<u8>>, Error> {
        let index = self.index.lock();
        let leased = || index.leased.keys().find(|(it, _)| it == digest).map(|(_, copy)| copy);
        let copy = index.held.get(digest).map(|held| &held.upload.copy).or_else(leased).cloned();
        drop(index);
        match copy {
            Some(copy) => self.copies.read(&copy, digest).map(Some),
            None => Ok(self.database.get(Family::State, &MODULE_OWNER.key(&[&digest.0]))?),
        }
    }

    /// A lease on the modules and resources that some plans use, if they use any.
    pub fn lease<'a>(self: &Arc<Self>, plans: impl Iterator<Item = &'a Plan>) -> Option<FileLease> {
        let mut copies = Vec::new();
        for call in plans.flat_map(|plan| plan.root.calls()) {
            let Index { held, leased, .. } = &mut *self.index.lock();
            for digest in call.resources.iter().map(|it| it.digest).chain([call.function.module]) {
                let Some(Held { upload, .. }) = held.get(&digest) else { continue };
                *leased.entry((digest, upload.copy.clone())).or_default() += 1;
                copies.push((digest, upload.copy.clone()));
            }
        }
        (!copies.is_empty()).then(|| FileLease { files: self.clone(), copies })
    }

    pub(crate) fn has(&self, digest: &Digest) -> bool {
        let index = self.index.lock();
        index.held.contains_key(digest) || index.in_journal.contains(digest)
    }

    /// The size of a file that was uploaded.
    pub(crate) fn size(&self, digest: &Digest) -> Option<usize> {
        self.index.lock().held.get(digest).map(|held| held.upload.bytes)
    }

    /// Stores a file unless a sound copy is there, and gives the entry for the journal, if it needs one.
    pub(crate) fn store(&self, digest: Digest, file: &[u8]) -> Result<Option<Upload>, Error> {
        let index = self.index.lock();
        if index.in_journal.contains(&digest) {
            return Ok(None);
        }
        let earlier = index.held.get(&digest).map(|held| held.upload.clone());
        drop(index);
        let time = || earlier.as_ref().map_or(now(), |earlier| now().max(earlier.time + 1));
        let (copy, is_repeat, replaces) = match earlier.as_ref().map(|it| it.copy.clone()) {
            Some(copy) if self.copies.restore(&copy, file)? => (copy, true, None),
            damaged => (self.copies.write(file)?, false, damaged),
        };
        let (digest, bytes) = (digest.to_string(), file.len());
        Ok(Some(Upload { digest, copy, bytes, is_repeat, replaces, time: time() }))
    }

    /// Takes in a module that the journal itself has.
    pub(crate) fn add_from_journal(&self, module: &[u8]) -> Result<(), Error> {
        let digest = Digest::of(module);
        let key = MODULE_OWNER.key(&[&digest.0]);
        if self.database.get(Family::State, &key)?.is_none() {
            let mut writes = self.database.writes();
            writes.set(Family::State, &key, Some(module));
            writes.apply()?;
        }
        self.index.lock().in_journal.insert(digest);
        Ok(())
    }

    pub(crate) fn apply_upload(&self, upload: &Upload) -> Result<(), Damaged> {
        let Index { held, disposed, .. } = &mut *self.index.lock();
        let digest = upload.digest.parse().map_err(|_| Damaged)?;
        match held.get_mut(&digest) {
            Some(known) if upload.replaces.as_ref() == Some(&known.upload.copy) => {
                disposed.insert(std::mem::replace(&mut known.upload, upload.clone()).copy);
            }
            Some(known) => {
                known.upload.time = upload.time;
                // Two servers were given the same new file at once.
                disposed.extend((known.upload.copy != upload.copy).then(|| upload.copy.clone()));
            }
            None if upload.is_repeat => {}
            None => _ = held.insert(digest, Held { upload: upload.clone(), is_named: false }),
        }
        Ok(())
    }

    /// Notes that a statement has named a file.
    pub(crate) fn note_use(&self, digest: &Digest) {
        self.index.lock().held.entry(*digest).and_modify(|held| held.is_named = true);
    }

    /// The entry that lets go of the files that are due, if any are, given those that are `in_use` at the
    /// place `sequence`.
    pub(crate) fn disposal(&self, sequence: u64, in_use: &BTreeSet<Digest>) -> Option<Disposal> {
        let is_due = |(digest, Held { upload, is_named }): &(&Digest, &Held)| {
            let kept_for = if *is_named { KEPT_AFTER_USE } else { KEPT_BEFORE_USE };
            !in_use.contains(digest) && now() > upload.time + kept_for
        };
        let index = self.index.lock();
        let due = index.held.iter().filter(is_due);
        let files =
            Vec::from_iter(due.map(|(_, held)| (held.upload.digest.clone(), held.upload.time)));
        (!files.is_empty()).then_some(Disposal { sequence, files })
    }

    pub(crate) fn apply_disposal(&self, Disposal { files, .. }: &Disposal) {
        let Index { held, disposed, .. } = &mut *self.index.lock();
        let is_listed = |_: &Digest, Held { upload, .. }: &mut Held| {
            files.iter().any(|(digest, time)| (digest, *time) == (&upload.digest, upload.time))
        };
        disposed.extend(held.extract_if(.., is_listed).map(|(_, held)| held.upload.copy));
    }

    /// Deletes the copies of the files that have been let go of, and any that an upload left when it failed.
    /// The journal must have been read to its end once.
    pub(crate) fn delete_disposed(&self) -> Result<(), Error> {
        let index = self.index.lock();
        let mut held = BTreeSet::from_iter(index.leased.keys().map(|(_, copy)| copy.clone()));
        let disposed = &index.disposed - &held;
        if index.has_swept && disposed.is_empty() {
            return Ok(());
        }
        held.extend(index.held.values().map(|held| held.upload.copy.clone()));
        drop(index);
        self.copies.delete(|copy, written| {
            disposed.contains(copy) || !held.contains(copy) && now() > written + KEPT_BEFORE_USE
        })?;
        let mut index = self.index.lock();
        index.disposed.retain(|copy| !disposed.contains(copy));
        index.has_swept = true;
        Ok(())
    }
}
