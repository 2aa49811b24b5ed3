//! The bytes that cross between the host and a module. `docs/abi.md` is the specification.

use crate::{Field, SqlType};

/// The custom section that holds a module's manifest.
pub const MANIFEST_SECTION: &str = "wasmill";

/// The milliseconds in a day, which a TIME stays below.
pub const DAY: i32 = 86_400_000;

/// What stands in a process function's state for a timer that is not set.
pub const NO_TIMER: i64 = i64::MAX;

/// Reads a message, which is a series of buffers that each follow their length.
#[derive(Clone, Debug)]
pub struct Message<'a>(pub &'a [u8]);

impl<'a> Iterator for Message<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let (len, rest) = self.0.split_first_chunk()?;
        let (buffer, rest) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        self.0 = rest;
        Some(buffer)
    }
}

/// Appends a buffer to a message.
pub fn put(buffer: &[u8], message: &mut Vec<u8>) {
    message.extend_from_slice(&(buffer.len() as u32).to_le_bytes());
    message.extend_from_slice(buffer);
}

/// The first buffer of a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// The number of rows, or of steps.
    pub rows: u64,
    /// The first row's number in the order of arrival.
    pub sequence: u64,
    /// For a volatile function, the milliseconds since 1970.
    pub now: u64,
    /// For a volatile function, random bits.
    pub seed: u128,
}

impl Header {
    /// Its bytes.
    pub fn encode(&self) -> Vec<u8> {
        let words = [self.rows, self.sequence, self.now].map(u64::to_le_bytes);
        [words.as_flattened(), &self.seed.to_le_bytes()].concat()
    }

    /// Reads what [`encode`](Self::encode) wrote.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (words, seed) = bytes.split_last_chunk()?;
        let words: [[u8; 8]; 3] = words.as_chunks().0.try_into().ok()?;
        let [rows, sequence, now] = words.map(u64::from_le_bytes);
        Some(Self { rows, sequence, now, seed: u128::from_le_bytes(*seed) })
    }
}

/// What an aggregate does with one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// The position of the group's state.
    pub group: u32,
    /// What happens to the state.
    pub op: Op,
    /// Whether the group's result is wanted afterwards.
    pub emit: bool,
}

/// A change to a group's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// Takes in the row.
    Add,
    /// Takes back a row that was added.
    Remove,
    /// Takes in another group, which is left as a new one.
    Merge {
        /// The position of that group's state.
        from: u32,
    },
    /// Changes nothing.
    Keep,
}

impl Step {
    /// Its bits.
    #[inline]
    pub fn encode(self) -> u64 {
        let op = match self.op {
            Op::Add => 0,
            Op::Remove => 1,
            Op::Keep => 2,
            Op::Merge { from } => 3 | from << 2,
        };
        u64::from(self.group) | u64::from(op << 1 | u32::from(self.emit)) << 32
    }

    /// Whether these encoded steps all add and ask for no result. The bits of each are then just
    /// its group.
    #[inline]
    pub fn are_quiet_adds(steps: &[u64]) -> bool {
        steps.iter().fold(0, |all, bits| all | bits) >> 32 == 0
    }

    /// Whether an encoded step adds or removes a row.
    #[inline]
    pub fn has_row(bits: u64) -> bool {
        bits >> 34 == 0
    }

    /// Reads what [`encode`](Self::encode) wrote.
    #[inline]
    pub fn decode(bits: u64) -> Self {
        let code = (bits >> 32) as u32;
        let op = match code >> 1 {
            0 => Op::Add,
            1 => Op::Remove,
            2 => Op::Keep,
            merge => Op::Merge { from: merge >> 2 },
        };
        Self { group: bits as u32, op, emit: code & 1 == 1 }
    }
}

const DECIMAL: u8 = 16;
const ARRAY: u8 = 17;
const MAP: u8 = 18;
const STRUCT: u8 = 19;

/// Appends a type.
pub fn encode_type(ty: &SqlType, out: &mut Vec<u8>) {
    match ty {
        &SqlType::Decimal { precision, scale } => out.extend([DECIMAL, precision, scale]),
        SqlType::Array(item) => {
            out.push(ARRAY);
            encode_type(item, out);
        }
        SqlType::Map(key, value) => {
            out.push(MAP);
            encode_type(key, out);
            encode_type(value, out);
        }
        SqlType::Struct(fields) => {
            out.push(STRUCT);
            out.extend((fields.len() as u32).to_le_bytes());
            for field in fields.iter() {
                put(field.name.as_bytes(), out);
                encode_type(&field.ty, out);
            }
        }
        plain => out.push(SqlType::PLAIN.iter().take_while(|ty| *ty != plain).count() as u8),
    }
}

/// Reads a type from the front of `bytes`.
pub fn decode_type(bytes: &mut &[u8]) -> Option<SqlType> {
    Some(match *bytes.split_off_first()? {
        DECIMAL => SqlType::Decimal {
            precision: *bytes.split_off_first()?,
            scale: *bytes.split_off_first()?,
        },
        ARRAY => SqlType::array(decode_type(bytes)?),
        MAP => SqlType::map(decode_type(bytes)?, decode_type(bytes)?),
        STRUCT => {
            let count = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
            let field = |_| {
                let mut rest = Message(bytes);
                let name = str::from_utf8(rest.next()?).ok()?;
                *bytes = rest.0;
                Some(Field::new(name, decode_type(bytes)?))
            };
            SqlType::Struct((0..count).map(field).collect::<Option<_>>()?)
        }
        plain => SqlType::PLAIN.get(usize::from(plain))?.clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_come_back_whole() {
        let money = SqlType::Decimal { precision: 9, scale: 2 };
        let fields = SqlType::PLAIN.map(|ty| Field::new(ty.base_name(), ty));
        let ty = SqlType::map(money, SqlType::array(SqlType::Struct(fields.into())));
        let mut bytes = Vec::new();
        encode_type(&ty, &mut bytes);
        assert_eq!(decode_type(&mut &bytes[..]), Some(ty));
        assert_eq!(decode_type(&mut &bytes[..bytes.len() - 1]), None);
    }

    #[test]
    fn steps_come_back_whole() {
        for op in [Op::Add, Op::Remove, Op::Keep, Op::Merge { from: 0 }, Op::Merge { from: 77 }] {
            for emit in [false, true] {
                let step = Step { group: u32::MAX, op, emit };
                assert_eq!(Step::decode(step.encode()), step);
            }
        }
    }
}
