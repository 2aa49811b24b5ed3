//! Puts a table's rows in the order of their marks, and writes the queries that read them.

use std::sync::Arc;

use tokio_postgres::types::{FromSql, Type};
use tokio_postgres::{Column as Described, Transaction};
use wasmill_types::SqlType;

use super::cells::{Numbers, Wire};
use super::layout::Layout;
use super::position::Mark;
use super::relation::{Relation, find_column, reference};
use super::{Config, ID_COLUMN};
use crate::Trouble;

/// How much earlier than the clock a new row's time can be, as its column may round it down.
const ROUNDING_MICROS: i64 = 1_000_000;

/// The session's time zone, unless that is the same as UTC in winter and in summer.
const OTHER_ZONE: &str = "
    SELECT current_setting('TimeZone')
    WHERE extract(timezone FROM now()) <> 0 OR extract(timezone FROM now() + '6 months') <> 0";

/// A relation as its columns are now.
pub(super) struct Table {
    pub(super) layout: Arc<Layout>,
    from: String,
    /// The expressions for the layout's columns.
    cells: Vec<String>,
    time: Option<Time>,
    /// The expression for the id in a mark.
    id: String,
    /// Whether that is a hash, which no index has.
    pub(super) is_hashed: bool,
    /// Those of the time and the id that could be NULL, which would put a row in no order.
    nullable: Vec<String>,
}

struct Time {
    expression: String,
    /// Whether it is a `timestamptz`.
    is_zoned: bool,
}

/// What a table holds at a moment.
pub(super) struct Survey {
    /// The highest mark that is visible, and is not in the future.
    pub(super) highest: Mark,
    /// The highest that no transaction which begins later can come below.
    pub(super) final_mark: Mark,
}

impl Table {
    pub(super) async fn describe(
        relation: &Relation,
        config: &Config,
        session: &Transaction<'_>,
    ) -> Result<Self, Trouble> {
        let from = format!("{} AS t", relation.from);
        let statement = session.prepare(&format!("SELECT * FROM {from}")).await?;
        let (columns, mut nullable) = (statement.columns(), Vec::new());
        let can_be_null =
            |it: &Described| !relation.never_null.iter().any(|name| name == it.name());

        let times = config.time_columns.iter().map(|name| find_column(columns, name));
        let times = times.collect::<Result<Vec<_>, _>>()?;
        let time = Time::of(&times)?;
        if let Some(Time { is_zoned: false, .. }) = time
            && config.zone.is_none()
            && let Some(row) = session.query_typed_opt(OTHER_ZONE, &[]).await?
        {
            // A wrong guess would settle the position hours ahead, past rows that are yet to come.
            let zone: &str = row.try_get(0)?;
            return Err(Trouble(format!(
                "its timestamps have no time zone, and the database's is not UTC: set \
                 'db.timezone' to the one that they are in, such as '{zone}' or 'UTC'"
            )));
        }
        if times.iter().copied().all(can_be_null) {
            nullable.extend(time.as_ref().map(|time| time.expression.clone()));
        }

        let integer_key = match &relation.primary_key[..] {
            [only] => Some(find_column(columns, only)?).filter(|key| is_integer(key)),
            _ => None,
        };
        let id = match &config.id_column {
            Some(name) => {
                let named = name.as_ref().map(|name| find_column(columns, name)).transpose()?;
                let no_id = || Trouble(format!("'{ID_COLUMN}' must name a column of integers"));
                let id = named.or(integer_key).filter(|id| is_integer(id)).ok_or_else(no_id)?;
                if time.is_none() && relation.cached.iter().any(|name| name == id.name()) {
                    let cause = "so they do not rise: give it CACHE 1, or use a timestamp mode";
                    return Err(Trouble(format!("its sequence hands out ids in blocks, {cause}")));
                }
                nullable.extend(can_be_null(id).then(|| reference(id.name())));
                reference(id.name())
            }
            None => {
                integer_key.map_or_else(|| hash(&relation.primary_key), |it| reference(it.name()))
            }
        };
        if !config.refuses_nulls {
            nullable.clear();
        }
        let order = [time.as_ref().map_or("", |time| &time.expression), &id].join(", ");
        let order = if config.is_bulk() { format!("all by {id}") } else { order };
        let (layout, cells) = Layout::new(relation, columns, config, &order)?;
        let is_hashed = config.id_column.is_none() && integer_key.is_none();
        Ok(Self { layout: layout.into(), from, cells, time, id, is_hashed, nullable })
    }

    pub(super) fn has_time(&self) -> bool {
        self.time.is_some()
    }

    /// The mark that `timestamp.initial` stands for, if it applies.
    pub(super) async fn initial(
        &self,
        config: &Config,
        session: &Transaction<'_>,
    ) -> Result<Option<Mark>, Trouble> {
        let Some((time, millis)) = self.time.as_ref().zip(config.initial) else { return Ok(None) };
        let instant = match millis {
            -1 => "clock_timestamp()".to_owned(),
            _ => format!("to_timestamp({millis} / 1000.0)"),
        };
        let query = format!("SELECT {}", time.at(&instant, config));
        let Bits(time) = session.query_typed_one(&query, &[]).await?.try_get(0)?;
        Ok(Some(Mark { time, id: i64::MIN }))
    }

    /// Looks for its highest mark. It has none if it is empty.
    pub(super) async fn survey(
        &self,
        config: &Config,
        session: &Transaction<'_>,
    ) -> Result<Option<Survey>, Trouble> {
        let Self { from, id, .. } = self;
        for expression in &self.nullable {
            let query = format!("SELECT FROM {from} WHERE {expression} IS NULL LIMIT 1");
            if session.query_typed_opt(&query, &[]).await?.is_some() {
                return Err(Trouble(format!(
                    "a row would never be read, as {} is NULL: give it a value, or set \
                     'validate.non.null' = 'false' to leave such rows out",
                    expression.replace("t.\"", "\"")
                )));
            }
        }
        let Some(time) = &self.time else {
            let query = format!("SELECT max({id})::int8 FROM {from}");
            let row = session.query_typed_one(&query, &[]).await?;
            let highest = row.try_get::<_, Option<i64>>(0)?.map(|id| Mark { time: 0, id });
            return Ok(highest.map(|highest| Survey { highest, final_mark: highest }));
        };
        // A local clock goes back an hour when daylight saving ends. In the hour before, its times
        // will come again. In the hour after, those that it has shown look like the future.
        let clock = |hours: i8| {
            let shift = format!("interval '{hours} hours'");
            format!("{} - {shift}", time.at(&format!("(statement_timestamp() + {shift})"), config))
        };
        let floor = format!("least({}, {})", clock(0), clock(1));
        let ceiling = format!("greatest({}, {})", clock(0), clock(-1));
        let time = &time.expression;
        let query = format!("SELECT max({time}), {floor} FROM {from} WHERE {time} <= {ceiling}");
        let row = session.query_typed_one(&query, &[]).await?;
        let (latest, Bits(floor)): (Option<Bits>, _) = (row.try_get(0)?, row.try_get(1)?);
        let behind = floor - ROUNDING_MICROS - config.delay.as_micros() as i64;
        let mark = |time| Mark { time, id: i64::MAX };
        Ok(latest.map(|Bits(it)| Survey { highest: mark(it), final_mark: mark(it.min(behind)) }))
    }

    /// The `COPY` of the first `limit` rows whose marks are `after` one and `up_to` another. Each
    /// row is its time if there is one, its id, and its cells.
    pub(super) fn copy(&self, after: Option<Mark>, up_to: Option<Mark>, limit: &str) -> String {
        let Self { from, id, cells, .. } = self;
        let mut conditions = Vec::from_iter((!self.is_hashed).then(|| format!("{id} IS NOT NULL")));
        let (marks, order) = match &self.time {
            Some(time @ Time { expression, .. }) => {
                conditions.extend(after.map(|after| match (time.literal(after.time), after.id) {
                    (time, i64::MAX) => format!("{expression} > {time}"),
                    (time, last) => {
                        format!(
                            "{expression} >= {time} AND ({expression} > {time} OR {id} > {last})"
                        )
                    }
                }));
                conditions
                    .extend(up_to.map(|it| format!("{expression} <= {}", time.literal(it.time))));
                (format!("{expression}, {id}::int8"), format!("{expression}, {id}"))
            }
            None => {
                conditions.extend(after.map(|after| format!("{id} > {}", after.id)));
                conditions.extend(up_to.map(|up_to| format!("{id} <= {}", up_to.id)));
                (format!("{id}::int8"), id.clone())
            }
        };
        conditions.push("true".into());
        format!(
            "COPY (SELECT {marks}, {} FROM {from} WHERE {} ORDER BY {order} LIMIT {limit}) \
             TO STDOUT (FORMAT binary)",
            cells.join(", "),
            conditions.join(" AND ")
        )
    }
}

fn is_integer(column: &Described) -> bool {
    let wire = Wire::of(column.type_(), column.type_modifier(), Numbers::Integers, false);
    matches!(wire.ty, SqlType::Int | SqlType::BigInt)
}

/// An expression that puts rows in a fixed order, by their key or else by all that they hold.
fn hash(key: &[String]) -> String {
    let columns = Vec::from_iter(key.iter().map(|name| reference(name))).join(", ");
    let columns = if key.is_empty() { "t.*" } else { &columns };
    format!("hashtextextended(ROW({columns})::text COLLATE \"C\", 0)")
}

impl Time {
    fn of(columns: &[&Described]) -> Result<Option<Self>, Trouble> {
        let is_other =
            |it: &&&Described| ![Type::TIMESTAMP, Type::TIMESTAMPTZ].contains(it.type_());
        if let Some(other) = columns.iter().find(is_other) {
            return Err(Trouble(format!("column '{}' is not a timestamp", other.name())));
        }
        let is_zoned = columns.iter().any(|column| *column.type_() == Type::TIMESTAMPTZ);
        let references = Vec::from_iter(columns.iter().map(|column| reference(column.name())));
        Ok(match &references[..] {
            [] => None,
            [only] => Some(Self { expression: only.clone(), is_zoned }),
            _ => {
                Some(Self { expression: format!("coalesce({})", references.join(", ")), is_zoned })
            }
        })
    }

    /// What the column would hold at an instant.
    fn at(&self, instant: &str, config: &Config) -> String {
        match (self.is_zoned, &config.zone) {
            (true, _) => instant.to_owned(),
            (false, Some(_)) => format!("{instant}::timestamp"),
            (false, None) => format!("({instant} AT TIME ZONE 'UTC')"),
        }
    }

    fn literal(&self, micros: i64) -> String {
        const HOUR: i64 = 3_600_000_000;
        let ty = if self.is_zoned { "timestamptz" } else { "timestamp" };
        if micros == i64::MIN {
            return format!("{ty} '-infinity'");
        }
        let (hours, rest) = (micros.div_euclid(HOUR), micros.rem_euclid(HOUR));
        let seconds = format!("{}.{:06}", rest / 1_000_000, rest % 1_000_000);
        format!("({ty} '2000-01-01 00:00+00' + interval '{hours} hours +{seconds} seconds')")
    }
}

/// A timestamp of either kind, as its microseconds.
struct Bits(i64);

impl FromSql<'_> for Bits {
    fn from_sql(ty: &Type, raw: &[u8]) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        i64::from_sql(ty, raw).map(Self)
    }

    fn accepts(ty: &Type) -> bool {
        [Type::TIMESTAMP, Type::TIMESTAMPTZ].contains(ty)
    }
}
