//! Describes a log format, and detects a log's format from its first bytes.

use std::io::{BufRead, Read};
use std::path::Path;

use serde_json::Value;

use super::document::Document;
use super::lines::{Lines, MAX_LINE_BYTES};
use super::rows::{are_spread, read_all};
use super::{Reader, Recorder};
use crate::agents::catalog::log_formats;
use crate::agents::json;

/// How much of a log is read, in each attempt, to detect its format. The first is nearly always enough.
const HEAD_BYTES: [usize; 3] = [16 << 10, 1 << 20, MAX_LINE_BYTES];
const HEAD_ROWS: usize = 10_000;

pub struct LogFormat {
    /// The name of the agent that writes the format.
    pub agent: &'static str,
    /// The `log_format` of a replay's summary.
    pub name: &'static str,
    /// What a person calls such logs.
    pub description: &'static str,
    pub layout: Layout,
}

pub enum Layout {
    /// A series of JSON objects.
    Rows {
        /// Whether a row can only be of this format.
        is_signature: fn(&Value) -> bool,
        /// Makes the reader for the log at a path.
        reader: fn(&Path) -> Box<dyn Reader>,
        /// Set if the format is what the agent prints when headless, and not a log that its adapter follows.
        stream: Option<StreamTokens>,
    },
    /// Anything else, such as one JSON document.
    Whole {
        /// Whether a log that starts with these bytes is of this format.
        is_signature: fn(&[u8]) -> bool,
        /// Reads a finished log. Returns the agent's name, if the log gives one.
        read: fn(&mut dyn BufRead, &mut Recorder) -> Option<String>,
        /// Whether the agent appends to such a log, so that attach can follow it.
        grows: bool,
    },
}

/// When a stream reports tokens.
#[derive(Clone, Copy, PartialEq)]
pub enum StreamTokens {
    WithEachResponse,
    AtTurnEnd,
}

impl LogFormat {
    /// Reads into `head` as much as it takes to detect the format.
    pub fn detect(input: &mut impl Read, head: &mut Vec<u8>) -> Option<&'static Self> {
        HEAD_BYTES.into_iter().find_map(|bytes| {
            let added = input.take((bytes - head.len()) as u64).read_to_end(head).ok()?;
            if added > 0 { Self::of_head(head) } else { None }
        })
    }

    fn of_head(head: &[u8]) -> Option<&'static Self> {
        let fits = |format: &&Self| matches!(format.layout, Layout::Whole { is_signature, .. } if is_signature(head));
        if let Some(format) = log_formats().find(fits) {
            return Some(format);
        }
        if are_spread(head) {
            let mut document = Document::new(head);
            let rows = std::iter::from_fn(|| document.finds_object().then(|| document.value())?);
            return rows.take(HEAD_ROWS).find_map(|row| Self::of_row(&row));
        }
        let mut lines = Lines::new(head.chain(&b"\n"[..]));
        let of_line =
            |line: &str| if line.starts_with('{') { Self::of_row(&json::parse_str(line)?) } else { None };
        lines.batch(of_line).take(HEAD_ROWS).flatten().next()
    }

    fn of_row(row: &Value) -> Option<&'static Self> {
        log_formats()
            .find(|format| matches!(format.layout, Layout::Rows { is_signature, .. } if is_signature(row)))
    }

    /// All the formats that we read, for a message.
    pub fn descriptions() -> String {
        log_formats().map(|format| format.description).collect::<Vec<_>>().join(", ")
    }

    /// Reads the finished log at `path` from `input`. Returns the agent's name.
    pub fn read(&self, path: &Path, mut input: impl BufRead, recorder: &mut Recorder) -> String {
        let mut agent = None;
        match self.layout {
            Layout::Rows { reader, .. } => read_all(input, &mut *reader(path), recorder),
            Layout::Whole { read, .. } => agent = read(&mut input, recorder),
        }
        agent.unwrap_or_else(|| self.agent.to_owned())
    }
}
