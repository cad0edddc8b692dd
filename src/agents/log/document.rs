//! Walks a JSON document that is too large to hold, one value at a time.
//!
//! Every method gives `None` where the document ends early or is malformed.

use std::io::BufRead;

use serde_json::Value;

use super::lines::MAX_LINE_BYTES;
use crate::agents::json;
use crate::text::decode;

pub struct Document<R> {
    input: R,
}

impl<R: BufRead> Document<R> {
    pub fn new(input: R) -> Self {
        Self { input }
    }

    /// Visits each field of the object that comes next. `visit` must consume the field's value.
    pub fn fields(&mut self, mut visit: impl FnMut(&mut Self, &str) -> Option<()>) -> Option<()> {
        self.members(b'{', b'}', |document| {
            let key = document.value()?;
            document.skip(b':')?;
            visit(document, key.as_str()?)
        })
    }

    /// Visits each element of the array that comes next. `visit` must consume the element.
    pub fn elements(&mut self, visit: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.members(b'[', b']', visit)
    }

    /// The next value, which is null if it is too large or is not JSON.
    pub fn value(&mut self) -> Option<Value> {
        Some(json::parse_str(&self.text()?).unwrap_or_default())
    }

    /// Steps over the brackets and commas around a list's objects, and says whether anything is left.
    pub fn finds_object(&mut self) -> bool {
        while matches!(self.peek(), Some(b'[' | b',' | b']')) {
            self.input.consume(1);
        }
        self.peek().is_some()
    }

    /// The text of the next value, which is empty if the value is too large.
    pub fn text(&mut self) -> Option<String> {
        self.peek()?;
        let mut bytes = Vec::new();
        let mut length = 0;
        let mut extent = Extent::default();
        loop {
            let buffer = self.input.fill_buf().ok().filter(|buffer| !buffer.is_empty())?;
            let end = extent.end_in(buffer);
            let taken = end.unwrap_or(buffer.len());
            length += taken;
            if length <= MAX_LINE_BYTES {
                bytes.extend_from_slice(&buffer[..taken]);
            }
            self.input.consume(taken);
            match end {
                None => {}
                Some(_) if length == 0 => return None,
                Some(_) if length > MAX_LINE_BYTES => return Some(String::new()),
                Some(_) => return Some(decode(&bytes).into_owned()),
            }
        }
    }

    fn members(&mut self, open: u8, close: u8, mut visit: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        if self.peek()? == b'n' {
            return self.value().map(drop);
        }
        self.skip(open)?;
        while self.skip(close).is_none() {
            visit(self)?;
            self.skip(b',');
        }
        Some(())
    }

    fn skip(&mut self, expected: u8) -> Option<()> {
        if self.peek()? != expected {
            return None;
        }
        self.input.consume(1);
        Some(())
    }

    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.input.fill_buf().ok()?.first()? {
                byte if byte.is_ascii_whitespace() => self.input.consume(1),
                byte => return Some(byte),
            }
        }
    }
}

/// Whether `head` starts a document with a field `list`, which either comes after a field that `is_header` or has an
/// element that `is_element`.
pub fn has_list(
    head: &[u8],
    list: &str,
    is_header: fn(&str, &Value) -> bool,
    is_element: fn(&Value) -> bool,
) -> bool {
    let mut has_header = false;
    let mut is_found = false;
    Document::new(head).fields(|document, key| {
        if key != list {
            has_header |= is_header(key, &document.value()?);
            return Some(());
        }
        is_found = has_header;
        document.elements(|document| {
            is_found = is_found || is_element(&document.value()?);
            (!is_found).then_some(())
        })
    });
    is_found
}

/// Finds where a value ends, across buffers.
#[derive(Default)]
struct Extent {
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Extent {
    fn end_in(&mut self, buffer: &[u8]) -> Option<usize> {
        for (index, &byte) in buffer.iter().enumerate() {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' if self.is_in_string && self.depth == 0 => return Some(index + 1),
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => self.is_escaped = byte == b'\\',
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' | b',' if self.depth == 0 => return Some(index),
                b'}' | b']' if self.depth == 1 => return Some(index + 1),
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
        }
        None
    }
}
