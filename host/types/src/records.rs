//! Records as a topic holds them: bytes, not yet given a meaning.

use crate::Damaged;
use crate::row::{decode_sized, encode_sized, fixed};

/// One record of a topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record<'a> {
    /// The key, unless it is null.
    pub key: Option<&'a [u8]>,
    /// The value, unless it is null.
    pub value: Option<&'a [u8]>,
    /// The headers.
    pub headers: Headers<'a>,
    /// Milliseconds since 1970.
    pub timestamp: i64,
    /// Its place in its partition. Ignored in a record that is being written.
    pub offset: i64,
}

impl Record<'_> {
    /// How many bytes its key, value and headers take.
    pub fn size(&self) -> usize {
        [self.key, self.value, Some(self.headers.0)].into_iter().flatten().map(<[u8]>::len).sum()
    }
}

/// A record's headers: an iterator of names with their values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Headers<'a>(&'a [u8]);

impl<'a> Headers<'a> {
    /// Packs these headers into `buffer`, replacing what it held.
    pub fn pack<'b>(
        headers: impl IntoIterator<Item = (&'b str, Option<&'b [u8]>)>,
        buffer: &'a mut Vec<u8>,
    ) -> Self {
        buffer.clear();
        for (name, value) in headers {
            encode_sized(name.as_bytes(), buffer);
            buffer.push(value.is_some().into());
            encode_sized(value.unwrap_or_default(), buffer);
        }
        Self(buffer)
    }

    /// The packed headers.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.0
    }

    /// The headers that [`as_bytes`](Self::as_bytes) gave these bytes for.
    pub fn from_bytes(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The names and values, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, Option<&'a [u8]>)> + use<'a> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let name = str::from_utf8(decode_sized(&mut rest).ok()?).ok()?;
            let present = fixed(&mut rest).ok()? != [0];
            let value = decode_sized(&mut rest).ok()?;
            Some((name, present.then_some(value)))
        })
    }
}

/// Records packed into one buffer. Embedded topics store that buffer, so it is a stored format.
///
/// A record is its offset, its timestamp, the lengths of its key, value and headers (all
/// little-endian, with `u32::MAX` for null), and then those three.
#[derive(Clone, Debug, Default)]
pub struct Records {
    bytes: Vec<u8>,
    len: usize,
}

const NULL: u32 = u32::MAX;

impl Records {
    /// No records, and room for this many bytes of them as they are packed.
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), len: 0 }
    }

    /// Makes room for this many more bytes of records.
    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve(bytes);
    }

    /// Adds a copy of `record`.
    #[inline]
    pub fn push(&mut self, record: Record) {
        let parts = [record.key, record.value, Some(record.headers.0)];
        self.bytes.extend_from_slice(&record.offset.to_le_bytes());
        self.bytes.extend_from_slice(&record.timestamp.to_le_bytes());
        for part in parts {
            self.bytes.extend_from_slice(&part.map_or(NULL, |p| p.len() as u32).to_le_bytes());
        }
        for part in parts.into_iter().flatten() {
            self.bytes.extend_from_slice(part);
        }
        self.len += 1;
    }

    /// The records, in order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        let mut rest = self.bytes.as_slice();
        std::iter::from_fn(move || read(&mut rest).ok())
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Gives the records consecutive offsets, starting with `first`.
    pub fn number_from(&mut self, first: i64) {
        let mut start = 0;
        for offset in first..first + self.len as i64 {
            self.bytes[start..][..size_of::<i64>()].copy_from_slice(&offset.to_le_bytes());
            let mut rest = &self.bytes[start..];
            read(&mut rest).expect("records are checked as they are added");
            start = self.bytes.len() - rest.len();
        }
    }

    /// The packed records.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Adds records that were packed by [`as_bytes`](Self::as_bytes).
    pub fn extend_from_bytes(&mut self, bytes: &[u8]) -> Result<(), Damaged> {
        self.len += count(bytes)?;
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    /// The records that [`as_bytes`](Self::as_bytes) gave these bytes for.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, Damaged> {
        Ok(Self { len: count(&bytes)?, bytes })
    }
}

fn count(mut packed: &[u8]) -> Result<usize, Damaged> {
    let mut count = 0;
    while !packed.is_empty() {
        read(&mut packed)?;
        count += 1;
    }
    Ok(count)
}

impl<'a> FromIterator<Record<'a>> for Records {
    fn from_iter<I: IntoIterator<Item = Record<'a>>>(records: I) -> Self {
        let mut packed = Self::default();
        records.into_iter().for_each(|record| packed.push(record));
        packed
    }
}

#[inline(always)]
fn read<'a>(bytes: &mut &'a [u8]) -> Result<Record<'a>, Damaged> {
    let offset = i64::from_le_bytes(fixed(bytes)?);
    let timestamp = i64::from_le_bytes(fixed(bytes)?);
    let lengths = [fixed(bytes)?, fixed(bytes)?, fixed(bytes)?].map(u32::from_le_bytes);
    let mut part = |len| match len {
        NULL => Ok(None),
        len => bytes.split_off(..len as usize).map(Some).ok_or(Damaged),
    };
    let (key, value) = (part(lengths[0])?, part(lengths[1])?);
    let headers = Headers(part(lengths[2])?.unwrap_or_default());
    Ok(Record { key, value, headers, timestamp, offset })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_keep_null_apart_from_empty() {
        let mut buffer = Vec::new();
        let pairs = [("a", Some(&b""[..])), ("b", None)];
        let headers = Headers::pack(pairs, &mut buffer);
        let given = [
            Record { key: None, value: Some(b""), headers, timestamp: -1, offset: 7 },
            Record { key: Some(b"k"), ..Record::default() },
        ];
        let packed: Records = given.into_iter().collect();

        let mut copy = Records::default();
        copy.extend_from_bytes(packed.as_bytes()).unwrap();
        assert!(copy.iter().eq(given));
        assert!(headers.iter().eq(pairs));
        assert!(copy.extend_from_bytes(&packed.as_bytes()[..30]).is_err());
        assert_eq!(copy.len(), 2);
    }
}
