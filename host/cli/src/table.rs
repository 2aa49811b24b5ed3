//! Lays rows of text out as a table that fits the terminal.

use comfy_table::{ColumnConstraint, ContentArrangement, Table, Width, presets};

/// What a column takes beside its text: a space on each side, and a line.
const FRAME: usize = 3;

/// Text that is wrapped more narrowly than this cannot be read.
const NARROWEST: usize = 8;

/// How wide a column is made for text that has yet to come, if there is room.
const ROOMY: usize = 60;

/// A terminal is shown no more characters of a value than this.
const LONGEST_CELL: usize = 10_000;

pub struct Layout {
    names: Vec<String>,
    /// The terminal's width. Anywhere else, a table is as wide as it needs.
    width: Option<u16>,
    columns: Columns,
}

enum Columns {
    /// They suit the rows that are drawn together.
    Open,
    /// They have these widths, so rows can be added below those that were drawn.
    Fixed(Vec<usize>),
    /// There is no room for such columns.
    Stacked,
}

impl Layout {
    pub fn new(names: Vec<String>, width: Option<u16>) -> Self {
        Self { names, width, columns: Columns::Open }
    }

    pub fn is_fixed(&self) -> bool {
        !matches!(self.columns, Columns::Open)
    }

    /// Chooses the columns' widths by their SQL types, and gives the table's head.
    pub fn fix(&mut self, types: &[String]) -> String {
        let mut usual = Vec::from_iter(types.iter().map(|ty| usual_width(ty)));
        // Text can be wrapped at its spaces, so it gets the room that the other types leave.
        let taken = usual.iter().flatten().sum::<usize>() + FRAME * usual.len() + 1;
        let texts = usual.iter().filter(|width| width.is_none()).count().max(1);
        let left = self.width.map_or(usize::MAX, usize::from).saturating_sub(taken);
        // In `PRINT`, a record's value needs more room than its key and its headers.
        let value =
            self.names.iter().position(|it| it == "value").filter(|&at| usual[at].is_none());
        let for_text = (left / (texts + usize::from(value.is_some()))).clamp(NARROWEST, ROOMY);
        if let Some(at) = value {
            usual[at] = Some(left.saturating_sub(for_text * (texts - 1)).clamp(NARROWEST, ROOMY));
        }

        let for_names = self.table(Vec::new()).column_max_content_widths().into_iter();
        let wanted = for_names.zip(usual).map(|(name, it)| it.unwrap_or(for_text).max(name.into()));
        self.columns = self.share(wanted.collect()).map_or(Columns::Stacked, Columns::Fixed);
        let mut lines = self.empty_frame();
        lines.pop();
        joined(&lines)
    }

    /// The text for some rows. Unless the columns are fixed, it is a whole table.
    pub fn draw(&self, mut rows: Vec<Vec<String>>) -> String {
        if self.width.is_some() {
            rows.iter_mut().flatten().for_each(shorten);
        }
        match &self.columns {
            Columns::Fixed(_) if rows.is_empty() => String::new(),
            Columns::Fixed(widths) => {
                let mut table = framed();
                let lines = held_to(table.add_rows(rows), widths);
                joined(&lines[1..lines.len() - 1])
            }
            Columns::Stacked => rows.into_iter().map(|row| self.stack(row)).collect(),
            Columns::Open => {
                let mut table = self.table(rows);
                let wanted = table.column_max_content_widths().into_iter().map(usize::from);
                match (self.width, self.share(wanted.collect())) {
                    (None, _) => format!("{table}\n"),
                    (_, Some(widths)) => joined(&held_to(&mut table, &widths)),
                    _ if table.is_empty() => self.stack(vec![String::new(); self.names.len()]),
                    _ => {
                        let rows =
                            table.row_iter().map(|row| row.cell_iter().map(|it| it.content()));
                        rows.map(|row| self.stack(row.collect())).collect()
                    }
                }
            }
        }
    }

    /// What ends a table whose columns are fixed.
    pub fn foot(&self) -> String {
        joined(self.empty_frame().pop().as_slice())
    }

    fn table(&self, rows: Vec<Vec<String>>) -> Table {
        let mut table = framed();
        table.set_header(&self.names).add_rows(rows);
        table
    }

    fn empty_frame(&self) -> Vec<String> {
        match &self.columns {
            Columns::Fixed(widths) => held_to(&mut self.table(Vec::new()), widths),
            _ => Vec::new(),
        }
    }

    /// One row as a table of its own, with a line for each column.
    fn stack(&self, row: Vec<String>) -> String {
        let mut table = framed();
        table.add_rows(self.names.iter().zip(&row).map(|(name, value)| [name, value]));
        table.set_content_arrangement(ContentArrangement::Dynamic);
        format!("{}\n", table.set_width(self.width.unwrap_or(u16::MAX)))
    }

    /// Narrows the widest columns until all fit, unless that leaves them unreadable.
    fn share(&self, mut widths: Vec<usize>) -> Option<Vec<usize>> {
        let Some(total) = self.width else { return Some(widths) };
        let mut room = usize::from(total).checked_sub(FRAME * widths.len() + 1)?;
        let mut narrowest_first = Vec::from_iter(&mut widths);
        narrowest_first.sort();
        for (others, width) in (0..narrowest_first.len()).rev().zip(narrowest_first) {
            let fair = room / (others + 1);
            if fair < NARROWEST.min(*width).max(1) {
                return None;
            }
            *width = fair.min(*width).max(1);
            room -= *width;
        }
        Some(widths)
    }
}

/// How wide a type's values mostly are at most, if that can be said.
fn usual_width(ty: &str) -> Option<usize> {
    Some(match ty {
        "BOOLEAN" => 5,
        "TIME" => 8,
        "DATE" => 10,
        "INTEGER" => 11,
        "BIGINT" => 13,
        "TIMESTAMP" => 23,
        _ if ty == "DOUBLE" || ty.starts_with("DECIMAL") => 20,
        _ => return None,
    })
}

fn framed() -> Table {
    let mut table = Table::new();
    table.load_preset(presets::UTF8_FULL_CONDENSED);
    table
}

/// The lines of a table whose text is wrapped at these widths.
fn held_to(table: &mut Table, widths: &[usize]) -> Vec<String> {
    let padded = widths.iter().map(|&width| u16::try_from(width + 2).unwrap_or(u16::MAX));
    table.set_constraints(padded.map(|width| ColumnConstraint::Absolute(Width::Fixed(width))));
    table.lines().collect()
}

fn joined(lines: &[String]) -> String {
    lines.iter().flat_map(|line| [line.as_str(), "\n"]).collect()
}

fn shorten(cell: &mut String) {
    if let Some((end, _)) = cell.char_indices().nth(LONGEST_CELL) {
        let more = cell.len() - end;
        cell.replace_range(end.., &format!("… and {more} bytes more"));
    }
}
