//! Whole lines from a source that may end in the middle of one.

use std::io::BufRead;

use serde_json::Value;

use crate::agents::json;
use crate::text::decode;

/// Bounds our memory. Longer lines hold images or whole files, and nothing that we count.
pub const MAX_LINE_BYTES: usize = 16 << 20;
/// A flood of lines is read in batches, so that the budget is checked in between. An attached agent's history
/// must come in one batch, and has fewer lines than this.
pub const MAX_BATCH_LINES: usize = 250_000;

pub struct Lines<R> {
    source: R,
    /// The start of a line whose end has not been read yet.
    partial: Vec<u8>,
    is_oversized: bool,
}

impl<R: BufRead> Lines<R> {
    pub fn new(source: R) -> Self {
        Self { source, partial: Vec::new(), is_oversized: false }
    }

    /// Parses the next line that is not blank. Returns `None` when no whole line is left, and `Some(None)` for a
    /// line that is too long or that `parse` rejects.
    pub fn next_with<T>(&mut self, mut parse: impl FnMut(&str) -> Option<T>) -> Option<Option<T>> {
        loop {
            let buffer = self.source.fill_buf().ok().filter(|buffer| !buffer.is_empty())?;
            let end = memchr::memchr(b'\n', buffer);
            let piece = &buffer[..end.map_or(buffer.len(), |end| end + 1)];
            self.is_oversized |= self.partial.len() + piece.len() > MAX_LINE_BYTES;
            // Most lines lie whole in the buffer, and need no copy.
            if !self.is_oversized && (end.is_none() || !self.partial.is_empty()) {
                self.partial.extend_from_slice(piece);
            }
            let mut parsed = None;
            if end.is_some() {
                let joined = std::mem::take(&mut self.partial);
                let line = if joined.is_empty() { piece } else { &joined };
                parsed = if self.is_oversized { Some(None) } else { unless_blank(line, &mut parse) };
                self.is_oversized = false;
            }
            let length = piece.len();
            self.source.consume(length);
            if parsed.is_some() {
                return parsed;
            }
        }
    }

    /// Like [`Self::next_with`], for the last line of a finished log if it has no line end.
    pub fn last_with<T>(self, parse: impl FnMut(&str) -> Option<T>) -> Option<Option<T>> {
        if self.is_oversized { Some(None) } else { unless_blank(&self.partial, parse) }
    }

    pub fn next_json(&mut self) -> Option<Option<Value>> {
        self.next_with(json::parse_str)
    }

    /// The lines that a growing log has gained.
    pub fn batch<T>(&mut self, parse: impl Fn(&str) -> Option<T>) -> impl Iterator<Item = Option<T>> {
        std::iter::from_fn(move || self.next_with(&parse)).take(MAX_BATCH_LINES)
    }
}

fn unless_blank<T>(line: &[u8], mut parse: impl FnMut(&str) -> T) -> Option<T> {
    match decode(line).trim_ascii() {
        "" => None,
        line => Some(parse(line)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_read_in_batches_that_lose_nothing() {
        let text: String = (0..=MAX_BATCH_LINES).map(|number| format!("{number}\n")).collect();
        let mut lines = Lines::new(text.as_bytes());
        assert_eq!(lines.batch(json::parse_str).count(), MAX_BATCH_LINES);
        assert_eq!(lines.batch(json::parse_str).collect::<Vec<_>>(), [Some(MAX_BATCH_LINES.into())]);
    }
}
