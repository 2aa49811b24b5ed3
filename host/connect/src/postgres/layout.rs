//! The topic, columns and formats that a table's rows are written in.

use tokio_postgres::Column as Described;
use wasmill_format::{Encoding, Format, Half};
use wasmill_types::{Column, Role, Schema};

use super::Config;
use super::cells::Wire;
use super::relation::{Relation, find_column, reference};
use crate::Trouble;
use crate::converter::Converter;

/// Where a table's rows go, and in what form.
#[derive(Debug, PartialEq)]
pub struct Layout {
    /// The table's name.
    pub table: String,
    /// What its position is kept under. It means nothing for other rows, or another topic or order.
    pub bookmark: String,
    /// Its topic.
    pub topic: String,
    /// Its columns, which make the value, and then a copy of the one that is the key.
    pub schema: Schema,
    /// The formats, with no schemas yet.
    pub encoding: Encoding,
    pub(super) wires: Vec<Wire>,
}

impl Layout {
    /// The layout, and the expression for each of its columns.
    pub(super) fn new(
        relation: &Relation,
        columns: &[Described],
        config: &Config,
        order: &str,
    ) -> Result<(Self, Vec<String>), Trouble> {
        let declared = config.declared.get(&relation.topic).map(|source| &**source);
        let [key, value] = Half::BOTH.map(|half| {
            config.converters[half].clone().unwrap_or_else(|| Converter::usual(half, declared))
        });
        let wire = |it: &Described| {
            Wire::of(it.type_(), it.type_modifier(), config.numbers, config.zone.is_some())
        };
        let mut all = Vec::from_iter(columns.iter().map(|it| (it.name(), wire(it), Role::Value)));
        let mut encoding = Encoding::new(Format::None, value.format());
        if let Some(name) = &config.key_column {
            let column = find_column(columns, name)?;
            encoding.key = key.format();
            let wire = match key {
                Converter::Primitive(ty) => Wire::primitive(ty),
                Converter::Structured(_) => wire(column),
            };
            all.push((column.name(), wire, Role::Key));
        }
        let cells = all.iter().map(|(name, wire, _)| format!("{}::{}", reference(name), wire.cast));
        let cells = cells.collect();
        let (columns, wires) = (all.into_iter())
            .map(|(name, wire, role)| {
                (Column { name: name.into(), ty: wire.ty.clone(), role }, wire)
            })
            .unzip();
        let (table, topic) = (relation.name.clone(), relation.topic.clone());
        let bookmark = [config.address.database(), &relation.from, &topic, order].join("\0");
        Ok((
            Self {
                table,
                bookmark,
                topic,
                schema: Schema { columns, window: None },
                encoding,
                wires,
            },
            cells,
        ))
    }
}
