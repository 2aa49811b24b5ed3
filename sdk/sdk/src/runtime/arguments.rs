//! What a function is given: once for its place in a query, and then for each batch.

use std::fmt::Display;
use std::hash::{DefaultHasher, Hash};
use std::iter;
use std::str::FromStr;

use wasmill_abi::SqlType;
use wasmill_abi::wire::{Header, Message, decode_type};

use super::Fault;
use crate::column::{Column, take_buffer};
use crate::{FromSql, Timestamp, Value};

/// A function's place in a query: its types, settings and constant arguments.
#[derive(Debug)]
pub struct Site {
    pub(super) output: &'static SqlType,
    params: &'static [SqlType],
    settings: Column<'static>,
    constants: Vec<Option<Column<'static>>>,
    /// The bytes of each resource that it names.
    resources: Message<'static>,
}

impl Site {
    pub(super) fn new(mut message: Message<'static>) -> Self {
        let mut types = take_buffer(&mut message);
        let types = Vec::leak(iter::from_fn(|| decode_type(&mut types)).collect());
        let (output, params) = types.split_first().expect("the host names the result's type");
        let flags = take_buffer(&mut message);
        let settings = Column::take(&SqlType::String, &mut message);
        let constants = iter::zip(params, flags)
            .map(|(ty, &is_constant)| (is_constant != 0).then(|| Column::take(ty, &mut message)));
        Self { output, params, settings, constants: constants.collect(), resources: message }
    }

    /// The number of arguments.
    pub fn arity(&self) -> usize {
        self.params.len()
    }

    /// What `parse` makes of its `nth` resource, which the argument at this position names.
    pub fn resource<T, E: Display>(
        &self,
        nth: usize,
        argument: usize,
        parse: impl FnOnce(&'static [u8]) -> Result<T, E>,
    ) -> Result<T, String> {
        let bytes = self.resources.clone().nth(nth).expect("the host sends each resource");
        let name = self.text(argument).unwrap_or_default();
        parse(bytes).map_err(|cause| format!("it cannot read resource '{name}': {cause}"))
    }

    /// The value of a STRING argument, if that is a constant.
    fn text(&self, argument: usize) -> Option<&'static str> {
        <&str>::read(self.constants.get(argument)?.as_ref()?, 0)
    }

    /// The value of the function's setting at this position, if it is set.
    pub fn setting<T: FromStr<Err: Display>>(
        &self,
        at: usize,
        name: &str,
    ) -> Result<Option<T>, String> {
        let parse =
            |text: &str| text.parse().map_err(|cause| format!("{name} is '{text}': {cause}"));
        <&str>::read(&self.settings, at).map(parse).transpose()
    }
}

/// One request from the host.
#[derive(Debug)]
pub struct Batch<'a> {
    /// The arguments, in order.
    pub arguments: Vec<Argument<'a>>,
    header: Header,
    /// For a process function: each row's event time, and how far time has come for its key.
    times: [&'a [[u8; 8]]; 2],
    /// What follows the arguments.
    pub(super) rest: Message<'a>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(site: &Site, mut message: Message<'a>) -> Self {
        let header = Header::decode(take_buffer(&mut message)).expect("the host sends a header");
        let arguments =
            iter::zip(site.params, &site.constants).map(|(ty, constant)| match constant {
                Some(column) => Argument { column: column.clone(), mask: 0 },
                None => Argument { column: Column::take(ty, &mut message), mask: usize::MAX },
            });
        Self { arguments: arguments.collect(), header, times: [&[]; 2], rest: message }
    }

    /// The same request, read as one to a process function.
    pub(super) fn with_times(&self) -> Self {
        let mut rest = self.rest.clone();
        let times = [(); 2].map(|()| {
            let _validity = take_buffer(&mut rest);
            take_buffer(&mut rest).as_chunks().0
        });
        Self { arguments: self.arguments.clone(), header: self.header, times, rest }
    }

    #[inline(always)]
    pub(super) fn times(&self, row: Row) -> [Timestamp; 2] {
        self.times.map(|times| Timestamp(i64::from_le_bytes(times[row.at])))
    }

    /// What a row's random bits follow from: the host's seed if it has sent one, or else the arguments.
    pub(super) fn seed(&self, row: usize) -> DefaultHasher {
        let mut seed = DefaultHasher::new();
        match self.header.seed {
            0 => (self.arguments.iter().filter(|argument| argument.mask != 0))
                .for_each(|argument| Value::read(&argument.column, row).hash(&mut seed)),
            fresh => (fresh, row).hash(&mut seed),
        }
        seed
    }

    pub(super) fn rows(&self) -> usize {
        self.header.rows as usize
    }

    /// Whether every argument has a value of its own in every row.
    pub(super) fn is_dense(&self) -> bool {
        self.arguments.iter().all(|argument| argument.mask != 0 && !argument.column.has_nulls())
    }

    /// The row's number in the order of arrival.
    #[inline]
    pub fn sequence(&self, row: Row) -> u64 {
        self.header.sequence + row.at as u64
    }

    /// The host's time, which is the same for the whole batch.
    #[inline]
    pub fn now(&self, _row: Row) -> Timestamp {
        Timestamp(self.header.now as i64)
    }

    /// The row's random bits: SplitMix64 on each half of the seed.
    pub fn random(&self, row: Row) -> u128 {
        let mix = |seed: u128| {
            let z = (seed as u64).wrapping_add((row.at as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
            let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            u128::from(z ^ z >> 31)
        };
        mix(self.header.seed >> 64) << 64 | mix(self.header.seed)
    }
}

/// A row of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    at: usize,
    /// It is a constant in each loop, so the checks that it spares are not compiled into that one.
    is_dense: bool,
}

impl Row {
    #[inline(always)]
    pub(super) fn new(at: usize) -> Self {
        Self { at, is_dense: false }
    }

    /// A row of a batch that [is dense](Batch::is_dense).
    #[inline(always)]
    pub(super) fn dense(at: usize) -> Self {
        Self { at, is_dense: true }
    }
}

/// The values of one argument.
#[derive(Clone, Debug)]
pub struct Argument<'a> {
    column: Column<'a>,
    /// Zero for a constant, so that every row reads the column's only one.
    mask: usize,
}

impl<'a> Argument<'a> {
    /// The value that the parameter `name` takes in this row.
    #[inline(always)]
    pub fn get<T: FromSql<'a>>(&self, row: Row, name: &str) -> Result<T, Fault> {
        if row.is_dense {
            return T::read_present(&self.column, row.at).ok_or_else(|| self.fault(row.at, name));
        }
        let at = row.at & self.mask;
        T::read(&self.column, at).ok_or_else(|| self.fault(at, name))
    }

    #[cold]
    fn fault(&self, row: usize, name: &str) -> Fault {
        if self.column.is_null(row) {
            return Fault::Skipped;
        }
        Fault::Failed(format!("`{name}` holds a NULL, which the function does not accept there"))
    }
}

/// What was made from an argument's text, such as a compiled pattern.
pub struct Prepared<T> {
    prepare: fn(&str) -> Result<T, String>,
    is_constant: bool,
    last: Option<(String, Result<T, String>)>,
}

impl<T> Prepared<T> {
    /// A constant is prepared at once, so that no row pays for it.
    pub fn new(site: &Site, argument: usize, prepare: fn(&str) -> Result<T, String>) -> Self {
        let last = site.text(argument).map(|text| (text.to_owned(), prepare(text)));
        Self { prepare, is_constant: last.is_some(), last }
    }

    /// What `text` stands for.
    #[inline]
    pub fn get(&mut self, text: &str) -> Result<&T, Fault> {
        if !self.is_constant {
            self.last.take_if(|(last, _)| last != text);
        }
        let (_, made) = self.last.get_or_insert_with(|| (text.to_owned(), (self.prepare)(text)));
        made.as_ref().map_err(|cause| Fault::Failed(cause.clone()))
    }
}
