//! Gives the rows of a log to its format's reader.

use std::io::BufRead;

use super::Recorder;
use super::document::Document;
use super::lines::Lines;
use crate::agents::json;
use crate::facts::Observation;

/// Reads a format that is a series of JSON objects.
pub trait Reader: Send {
    /// Records what one row says. Returns `None`, and records nothing, if the row cannot be parsed.
    fn read(&mut self, row: &str, recorder: &mut Recorder) -> Option<()>;

    /// Records what is left at the end of a finished log.
    fn finish(&mut self, _recorder: &mut Recorder) {}
}

/// Returns `None` if the row is not a JSON object.
pub fn read_row(row: &str, reader: &mut (impl Reader + ?Sized), recorder: &mut Recorder) -> Option<()> {
    if !row.starts_with('{') {
        return None;
    }
    json::with_repair(row, |row| reader.read(row, recorder))
}

/// Whether the rows are not one to a line: `--output-format json` puts them in a list, `jq` indents them, and an
/// editor may end them with a carriage return alone.
pub fn are_spread(head: &[u8]) -> bool {
    match head.trim_ascii_start() {
        [b'[', rest @ ..] => rest.trim_ascii_start().starts_with(b"{"),
        [b'{', b'\n' | b'\r', ..] => true,
        head => memchr::memchr2(b'\n', b'\r', head).is_some_and(|end| head[end..].starts_with(b"\r{")),
    }
}

/// Reads a finished log.
pub fn read_all(mut input: impl BufRead, reader: &mut dyn Reader, recorder: &mut Recorder) {
    if input.fill_buf().is_ok_and(are_spread) {
        let mut document = Document::new(input);
        while !recorder.is_cut_off && document.finds_object() {
            match document.text() {
                Some(row) if read_row(&row, reader, recorder).is_some() => {}
                Some(_) => recorder.observe(Observation::Unreadable),
                None => recorder.is_cut_off = true,
            }
        }
    } else {
        let mut lines = Lines::new(input);
        while let Some(read) = lines.next_with(|row| read_row(row, reader, recorder)) {
            if read.is_none() {
                recorder.observe(Observation::Unreadable);
            }
        }
        if lines.last_with(|row| read_row(row, reader, recorder)) == Some(None) {
            recorder.is_cut_off = true;
        }
    }
    reader.finish(recorder);
}
