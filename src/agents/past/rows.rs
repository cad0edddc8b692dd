//! Gives a format's reader the rows of a log.

use std::io::{BufRead, BufReader};
use std::path::Path;

use serde_json::Value;

use super::document::Document;
use super::recorder::Recorder;
use super::source::Source;
use crate::agents::json::{self, Wanted};
use crate::agents::lines::Lines;
use crate::agents::log::timestamp;
use crate::facts::Observation;

/// A format that is a series of JSON objects.
pub trait Rows {
    /// All that `read` looks at, and `timestamp`. Most of a log is neither.
    const WANTED: Wanted = Wanted::All;

    fn read(&mut self, row: &Value, recorder: &mut Recorder);

    fn finish(&mut self, _recorder: &mut Recorder) {}
}

/// Whether the rows are not one to a line: `--output-format json` leaves them in a list, `jq` indented, and an
/// editor may end them with a carriage return alone.
pub fn are_spread(head: &[u8]) -> bool {
    match head.trim_ascii_start() {
        [b'[', rest @ ..] => rest.trim_ascii_start().starts_with(b"{"),
        [b'{', b'\n' | b'\r', ..] => true,
        head => memchr::memchr2(b'\n', b'\r', head).is_some_and(|end| head[end..].starts_with(b"\r{")),
    }
}

pub fn read_rows<F: Rows>(mut input: impl BufRead, mut format: F, recorder: &mut Recorder) {
    let mut read = |row: Option<Value>, recorder: &mut Recorder| match row.filter(Value::is_object) {
        Some(row) => {
            recorder.time(timestamp(&row));
            format.read(&row, recorder);
        }
        None => recorder.observe(Observation::Unreadable),
    };
    if input.fill_buf().is_ok_and(are_spread) {
        let mut document = Document::new(input);
        while !recorder.is_cut_off && document.finds_object() {
            match document.part(&F::WANTED) {
                None => recorder.is_cut_off = true,
                row => read(row, recorder),
            }
        }
    } else {
        let (mut lines, parse) = (Lines::new(input), |line: &[u8]| json::parse_part(line, &F::WANTED));
        while let Some(row) = lines.next_read_as(parse) {
            read(row, recorder);
        }
        match lines.last_read_as(parse) {
            Some(None) => recorder.is_cut_off = true,
            Some(row) => read(row, recorder),
            None => {}
        }
    }
    format.finish(recorder);
}

/// Reads a sub-agent's log into its parent's run.
pub fn read_child(path: &Path, format: impl Rows, recorder: &mut Recorder) {
    let mut no_progress = |_| {};
    // Opening a pipe would block.
    match path.is_file().then(|| Source::open(path, &mut no_progress, recorder.refusal.clone())) {
        Some(Ok(source)) => read_rows(BufReader::new(source), format, recorder),
        _ => recorder.observe(Observation::Unreadable),
    }
}
