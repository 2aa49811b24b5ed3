//! The types of SQL.

use std::fmt;
use std::sync::Arc;

/// The type of a column or an expression. Every type admits NULL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SqlType {
    /// True or false.
    Boolean,
    /// A 32-bit integer.
    Int,
    /// A 64-bit integer.
    BigInt,
    /// A 64-bit float.
    Double,
    /// An exact number. Whatever the precision, a value holds at most 38 digits.
    Decimal {
        /// The number of digits.
        precision: u8,
        /// How many of them follow the point.
        scale: u8,
    },
    /// UTF-8 text.
    String,
    /// Raw bytes.
    Bytes,
    /// Days since 1970-01-01.
    Date,
    /// Milliseconds since midnight.
    Time,
    /// Milliseconds since 1970-01-01T00:00 UTC.
    Timestamp,
    /// A list of one type.
    Array(Box<SqlType>),
    /// Entries of a key type and a value type.
    Map(Box<SqlType>, Box<SqlType>),
    /// Named fields, in order. They are shared, as each use of one field carries the whole type.
    Struct(Arc<[Field]>),
}

/// A name with a type: a column, or a field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// The name, in the letter case that SQL resolved it to.
    pub name: String,
    /// The type.
    pub ty: SqlType,
}

impl Field {
    /// A field of that name and type.
    pub fn new(name: impl Into<String>, ty: SqlType) -> Self {
        Self { name: name.into(), ty }
    }
}

impl SqlType {
    /// The types that have no parameters. The ABI numbers them in this order.
    pub const PLAIN: [Self; 9] = [
        Self::Boolean,
        Self::Int,
        Self::BigInt,
        Self::Double,
        Self::String,
        Self::Bytes,
        Self::Date,
        Self::Time,
        Self::Timestamp,
    ];

    /// `ARRAY<item>`.
    pub fn array(item: Self) -> Self {
        Self::Array(Box::new(item))
    }

    /// `MAP<key, value>`.
    pub fn map(key: Self, value: Self) -> Self {
        Self::Map(Box::new(key), Box::new(value))
    }

    /// The type's name without its parameters, such as `ARRAY`.
    pub fn base_name(&self) -> &'static str {
        match self {
            Self::Boolean => "BOOLEAN",
            Self::Int => "INTEGER",
            Self::BigInt => "BIGINT",
            Self::Double => "DOUBLE",
            Self::Decimal { .. } => "DECIMAL",
            Self::String => "STRING",
            Self::Bytes => "BYTES",
            Self::Date => "DATE",
            Self::Time => "TIME",
            Self::Timestamp => "TIMESTAMP",
            Self::Array(_) => "ARRAY",
            Self::Map(..) => "MAP",
            Self::Struct(_) => "STRUCT",
        }
    }

    /// Whether this type, or any type nested in it, passes `test`.
    pub fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array(item) => item.contains(test),
                Self::Map(key, value) => key.contains(test) || value.contains(test),
                Self::Struct(fields) => fields.iter().any(|field| field.ty.contains(test)),
                _ => false,
            }
    }
}

impl fmt::Display for SqlType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.base_name())?;
        match self {
            Self::Decimal { precision, scale } => write!(f, "({precision}, {scale})"),
            Self::Array(item) => write!(f, "<{item}>"),
            Self::Map(key, value) => write!(f, "<{key}, {value}>"),
            Self::Struct(fields) => {
                let fields: Vec<String> = fields.iter().map(Field::to_string).collect();
                write!(f, "<{}>", fields.join(", "))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {}", self.name.replace('`', "``"), self.ty)
    }
}
