//! The bar that shows how far a `COPY` or a backtest has come.

use std::sync::Mutex;

use indicatif::{ProgressBar, ProgressStyle};
use wasmill_engine::CopyProgress;

const READING: &str = "reading {prefix} {wide_bar} {percent}% of {total_bytes}";
const LOADING: &str = "loading {prefix} {wide_bar} {percent}% of {human_len} rows";
pub const COMPARING: &str = "comparing {prefix} {wide_bar} {percent}%, {eta} left";

/// The bar that is on the terminal, and its template.
static SHOWN: Mutex<Option<(&str, ProgressBar)>> = Mutex::new(None);

pub fn show(progress: CopyProgress) {
    match progress {
        CopyProgress::Reading { file, done, total } => draw(READING, file, done, total),
        CopyProgress::Loading { file, done, total } => draw(LOADING, file, done, total),
        CopyProgress::Done => clear(),
    }
}

/// Draws on standard error, if that is a terminal.
pub fn draw(template: &'static str, subject: &str, done: u64, total: u64) {
    let mut shown = SHOWN.lock().expect("drawing doesn't panic");
    shown.take_if(|(shown, _)| *shown != template);
    let (_, bar) = shown.get_or_insert_with(|| {
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        (template, ProgressBar::new(total).with_style(style).with_prefix(subject.to_owned()))
    });
    bar.set_position(done);
}

/// Leaves nothing of the bar, which clears its line when it is dropped.
pub fn clear() {
    *SHOWN.lock().expect("drawing doesn't panic") = None;
}
