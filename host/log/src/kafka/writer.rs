//! Commits a task's output and changelog in one Kafka transaction.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::producer::Producer;
use wasmill_state::{Owner, Store};
use wasmill_types::Records;

use super::restore::{self, Restore};
use super::sender::{MAX_RECORD_BYTES, Placement, Receipt, Sender};
use super::{Kafka, OrFail, TIMEOUT, changelog};
use crate::{Error, Identity, Log, Partition, Restored, Sink, Writer};

/// The most that Kafka adds to a record that travels alone.
const RECORD_OVERHEAD: usize = 128;

pub(super) struct KafkaWriter {
    sender: Sender,
    record_limit: usize,
    /// What is left to read of the changelog, if anything is.
    restore: Option<Restore>,
    owner: Owner,
    changelog: Arc<Receipt>,
    outputs: Vec<Arc<Receipt>>,
    in_transaction: bool,
}

impl KafkaWriter {
    pub(super) fn open(
        kafka: &Kafka,
        identity: &Identity,
        sink: Option<Sink>,
    ) -> Result<Self, Error> {
        // The client takes a deleted topic for one that is slow to appear, however long it waits.
        let find = |name: &str| kafka.topic(name)?.ok_or_else(|| Error::NoTopic(name.to_owned()));
        let Partition { topic: changelog, number } = &identity.changelog;
        find(changelog)?;
        let (mut outputs, mut limit) = (Vec::new(), None);
        if let Some(Sink { topic, window_bytes }) = sink {
            let placement = if window_bytes > 0 {
                Placement::Windowed { window_bytes }
            } else {
                Placement::ByKey
            };
            outputs.push(Receipt::placed(topic, placement, find(topic)?.partitions));
            limit = kafka.setting(topic, "max.message.bytes")?;
        }
        let limit = limit.map_or(MAX_RECORD_BYTES, |bytes| bytes as usize);
        let sender = Sender::new(&kafka.clients, Some(identity), limit)?;
        Ok(Self {
            sender,
            record_limit: limit.saturating_sub(RECORD_OVERHEAD),
            // Now that nobody else can commit, the changelog's end is past the last commit for good.
            restore: Restore::start(kafka, identity)?,
            owner: identity.owner,
            changelog: Receipt::placed(changelog, Placement::Fixed(*number), 1),
            outputs,
            in_transaction: false,
        })
    }

    fn begin(&mut self) -> Result<(), Error> {
        if !std::mem::replace(&mut self.in_transaction, true) {
            self.sender.producer.begin_transaction().or_fail(|| "begin a transaction".into())?;
        }
        Ok(())
    }
}

impl Writer for KafkaWriter {
    fn restore(&mut self) -> Result<Option<Restored>, Error> {
        let restored = self.restore.as_mut().map(Restore::advance).transpose()?.flatten();
        self.restore.take_if(|_| restored.is_none());
        Ok(restored)
    }

    fn record_limit(&self) -> usize {
        self.record_limit
    }

    fn send(&mut self, topic: &str, records: Records) -> Result<(), Error> {
        self.begin()?;
        let at =
            self.outputs.iter().position(|output| output.topic() == topic).unwrap_or_else(|| {
                self.outputs.push(Receipt::new(topic));
                self.outputs.len() - 1
            });
        let sent = self.sender.send_all(&records, &self.outputs[at]);
        // One failed record fails all later sends, and it is the one that knows the cause.
        sent.or_else(|error| {
            self.outputs.iter().try_for_each(|o| o.wait().map(drop)).and(Err(error))
        })
    }

    fn commit(&mut self, store: &mut Store) -> Result<(), Error> {
        self.begin()?;
        let Self { sender, changelog, .. } = self;
        let sent = changelog::write(store.changes(), |record| sender.send(record, changelog));
        // This takes a while, in which the broker can work.
        let mut writes = store.writes(0);
        sender.flush(self.outputs.iter().chain([&*changelog]));
        self.outputs.iter().try_for_each(|output| output.wait().map(drop))?;
        sent?;
        let last_offset = changelog.wait()?;

        let producer = &sender.producer;
        // The client would sleep for 100 ms if it still counted a delivery report as unserved.
        for _ in 0..100 {
            if producer.in_flight_count() == 0 {
                break;
            }
            std::thread::sleep(Duration::from_micros(100));
        }
        producer.commit_transaction(TIMEOUT).or_fail(|| "commit a transaction".into())?;
        self.in_transaction = false;

        if let Some(last_offset) = last_offset {
            let (position, time) = (last_offset + 1, changelog::now());
            restore::Checkpoint { position, time }.write(self.owner, &mut writes);
        }
        writes.apply()?;
        store.committed();
        Ok(())
    }
}

impl Drop for KafkaWriter {
    /// Lets readers of our topics past an unfinished transaction. If this fails, the next writer or
    /// the transaction's timeout does it.
    fn drop(&mut self) {
        if self.in_transaction {
            let _ = self.sender.producer.abort_transaction(Duration::from_secs(1));
        }
    }
}
