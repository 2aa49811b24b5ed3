//! Keeps records until they may be written: a few in memory, and more in a file that has no name.

use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use tempfile::SpooledTempFile;
use wasmill_types::Records;

use crate::Error;

const IN_MEMORY: usize = 4 << 20;

/// Batches of records, each after its length in bytes.
pub(super) struct Spool {
    file: SpooledTempFile,
    folder: PathBuf,
    batches: usize,
    records: usize,
}

impl Spool {
    pub fn new(folder: &Path) -> Self {
        let file = tempfile::spooled_tempfile_in(IN_MEMORY, folder);
        Self { file, folder: folder.to_owned(), batches: 0, records: 0 }
    }

    /// The number of records that were pushed.
    pub fn len(&self) -> usize {
        self.records
    }

    pub fn push(&mut self, records: &Records) -> Result<(), Error> {
        if records.is_empty() {
            return Ok(());
        }
        self.batches += 1;
        self.records += records.len();
        let bytes = records.as_bytes();
        let written = self.file.write_all(&bytes.len().to_ne_bytes());
        written.and_then(|()| self.file.write_all(bytes)).map_err(|cause| self.failure(cause))
    }

    /// Gives each batch to `take`, in order.
    pub fn drain(
        &mut self,
        mut take: impl FnMut(Records) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.file.rewind().map_err(|cause| self.failure(cause))?;
        for _ in 0..std::mem::take(&mut self.batches) {
            let bytes = self.read_batch().map_err(|cause| self.failure(cause))?;
            take(Records::from_bytes(bytes)?)?;
        }
        Ok(())
    }

    fn read_batch(&mut self) -> io::Result<Vec<u8>> {
        let mut len = [0; size_of::<usize>()];
        self.file.read_exact(&mut len)?;
        let mut bytes = vec![0; usize::from_ne_bytes(len)];
        self.file.read_exact(&mut bytes).map(|()| bytes)
    }

    fn failure(&self, cause: io::Error) -> Error {
        Error::Spool { folder: self.folder.clone(), cause }
    }
}
