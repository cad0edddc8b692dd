//! Reads the agent's output a second time, for the OSC strings that the terminal's own parser discards.
//!
//! Most output has no OSC string, and is skipped without parsing.

use alacritty_terminal::vte::{Parser, Perform};
use memchr::memmem::Finder;

use super::ESCAPE;

const OPENER: &[u8] = b"\x1b]";

pub(super) struct OscReader {
    parser: Parser,
    opener: Finder<'static>,
    /// Whether the latest escape began an OSC string, or was the last byte and so may still begin one.
    may_be_open: bool,
}

impl OscReader {
    pub fn new() -> Self {
        Self { parser: Parser::new(), opener: Finder::new(OPENER), may_be_open: false }
    }

    pub fn read(&mut self, bytes: &[u8], listener: &mut impl Perform) {
        let was_open = self.may_be_open;
        if let Some(escape) = memchr::memrchr(ESCAPE, bytes) {
            self.may_be_open = matches!(bytes.get(escape + 1), None | Some(b']'));
        }
        if was_open || self.may_be_open || self.opener.find(bytes).is_some() {
            self.parser.advance(listener, bytes);
        }
    }
}
