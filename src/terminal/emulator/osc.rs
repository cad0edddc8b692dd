//! Reads the agent's output a second time, for the OSC strings and the keyboard mode that the terminal's own
//! parser discards.
//!
//! Most output has neither, and is skipped without parsing.

use alacritty_terminal::vte::{Parser, Perform};
use memchr::memmem::Finder;

use super::ESCAPE;

const OPENERS: [&[u8]; 2] = [b"\x1b]", b"\x1b[>"];

pub(super) struct OscReader {
    parser: Parser,
    openers: [Finder<'static>; 2],
    /// Whether the latest escape began such a sequence, or came so late that it may still begin one.
    may_be_open: bool,
}

impl OscReader {
    pub fn new() -> Self {
        Self { parser: Parser::new(), openers: OPENERS.map(Finder::new), may_be_open: false }
    }

    pub fn read(&mut self, bytes: &[u8], listener: &mut impl Perform) {
        let was_open = self.may_be_open;
        if let Some(escape) = memchr::memrchr(ESCAPE, bytes) {
            self.may_be_open =
                OPENERS.iter().any(|opener| opener.iter().zip(&bytes[escape..]).all(|(a, b)| a == b));
        }
        if was_open || self.may_be_open || self.openers.iter().any(|opener| opener.find(bytes).is_some()) {
            self.parser.advance(listener, bytes);
        }
    }
}
