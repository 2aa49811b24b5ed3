//! Where the bytes of modules and resources are. This is a stored format.
//!
//! A copy's name is the time at which it was written and a random number, in hex, with `-` between them. It
//! is a file of that name in the data folder. On Kafka it is also a topic of one partition, whose records'
//! values are its pieces in order, and a server makes the file when it first needs the bytes.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use wasmill_log::{Partition, Purpose};
use wasmill_runtime::{Topics, now};
use wasmill_types::function::Digest;
use wasmill_types::{Record, Records};

use crate::Error;

const PIECE_BYTES: usize = 512 << 10;

/// How much is sent to Kafka at a time.
const SENT_BYTES: usize = 16 * PIECE_BYTES;

pub(super) struct Copies {
    pub(super) topics: Topics,
    pub(super) folder: PathBuf,
}

impl Copies {
    fn partition(&self, name: &str) -> Partition {
        Partition { topic: self.topics.internal_name(&format!("file_{name}")).into(), number: 0 }
    }

    /// Makes a durable copy, and gives its name.
    pub(super) fn write(&self, file: &[u8]) -> Result<String, Error> {
        let name = format!("{:x}-{:016x}", now(), rand::random::<u64>());
        self.write_locally(&name, file)?;
        if self.topics.is_on_kafka {
            let partition = self.partition(&name);
            self.topics.create_internal(&partition.topic, 1, Purpose::Journal)?;
            for part in file.chunks(SENT_BYTES) {
                let record =
                    |piece| Record { value: Some(piece), timestamp: now(), ..Record::default() };
                let records: Records = part.chunks(PIECE_BYTES).map(record).collect();
                self.topics.log.append_to(&partition, records)?;
            }
        }
        Ok(name)
    }

    fn write_locally(&self, name: &str, file: &[u8]) -> Result<(), wasmill_state::Error> {
        fs::create_dir_all(&self.folder)?;
        // Under this name, what a crash leaves of it is deleted with the copy.
        let mut written =
            tempfile::Builder::new().prefix(&format!("{name}.")).tempfile_in(&self.folder)?;
        written.write_all(file)?;
        written.as_file().sync_all()?;
        written.persist(self.folder.join(name)).map_err(io::Error::from)?;
        let mut folders = self.folder.ancestors().take(2);
        Ok(folders.try_for_each(|folder| fs::File::open(folder)?.sync_all())?)
    }

    /// Makes sure that the data folder has `file` as this copy, and says whether other servers can
    /// have the copy too.
    pub(super) fn restore(&self, name: &str, file: &[u8]) -> Result<bool, Error> {
        if self.topics.is_on_kafka && !self.is_in_topic(name, file)? {
            return Ok(false);
        }
        if !fs::read(self.folder.join(name)).is_ok_and(|local| local == file) {
            self.write_locally(name, file)?;
        }
        Ok(true)
    }

    /// Whether a copy's topic holds exactly `file`.
    fn is_in_topic(&self, name: &str, file: &[u8]) -> Result<bool, Error> {
        let (partition, log) = (self.partition(name), &self.topics.log);
        let partitions = std::slice::from_ref(&partition);
        if !log.topics()?.iter().any(|topic| topic.name == *partition.topic) {
            return Ok(false);
        }
        let (offsets, mut rest) =
            (log.starts(partitions)?[0]..log.high_watermarks(partitions)?[0], Some(file));
        log.read_range(&partition, offsets, |records| {
            for record in records.iter() {
                rest = rest.and_then(|rest| rest.strip_prefix(record.value.unwrap_or_default()));
            }
        })?;
        Ok(rest.is_some_and(<[u8]>::is_empty))
    }

    /// The bytes of a copy, which must have this digest.
    pub(super) fn read(&self, name: &str, digest: &Digest) -> Result<Vec<u8>, Error> {
        let (path, is_sound) = (self.folder.join(name), |file: &[u8]| Digest::of(file) == *digest);
        let cause = match fs::read(&path) {
            Ok(file) if is_sound(&file) => return Ok(file),
            Ok(_) => "it is damaged".to_owned(),
            Err(error) => error.to_string(),
        };
        if !self.topics.is_on_kafka {
            return Err(Error::File { path, cause });
        }
        let (partition, log, mut file) = (self.partition(name), &self.topics.log, Vec::new());
        let end = log.high_watermarks(std::slice::from_ref(&partition))?[0];
        log.read_range(&partition, 0..end, |records| {
            records.iter().for_each(|record| file.extend(record.value.unwrap_or_default()));
        })?;
        if !is_sound(&file) {
            let (topic, problem) =
                (partition.topic.to_string(), format!("no longer holds {digest}"));
            let remedy = "Upload the file again".into();
            return Err(wasmill_log::Error::Altered { topic, problem, remedy }.into());
        }
        self.write_locally(name, &file)?;
        Ok(file)
    }

    /// Deletes the copies for which `is_doomed` holds, given each one's name and when it was written.
    pub(super) fn delete(&self, is_doomed: impl Fn(&str, i64) -> bool) -> Result<(), Error> {
        let is_doomed = |name: &str| {
            let written =
                name.split_once('-').and_then(|(time, _)| i64::from_str_radix(time, 16).ok());
            written.is_some_and(|written| is_doomed(name, written))
        };
        for path in fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|it| it.path()) {
            if path.file_stem().and_then(|name| name.to_str()).is_some_and(is_doomed) {
                fs::remove_file(path).map_err(wasmill_state::Error::from)?;
            }
        }
        let topics = if self.topics.is_on_kafka { self.topics.log.topics()? } else { Vec::new() };
        let prefix = self.partition("").topic;
        for topic in
            topics.iter().filter(|it| it.name.strip_prefix(&*prefix).is_some_and(is_doomed))
        {
            self.topics.log.delete_topic(&topic.name)?;
        }
        Ok(())
    }
}
