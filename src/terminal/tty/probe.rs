//! Asks the real terminal what it can do.
//!
//! Terminals answer in order, and skip queries that they do not know. Every terminal knows the last query,
//! so its answer ends the wait. The timeout is for a device that answers nothing.

use std::env;
use std::fs::File;
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use alacritty_terminal::vte::{Params, Parser, Perform};
use rustix::termios::{self, OptionalActions, SpecialCodeIndex};

use super::foreground_terminal;
use crate::terminal::Capabilities;

/// Kitty keyboard flags, foreground, background, device attributes.
const QUERIES: &[u8] = b"\x1b[?u\x1b]10;?\x1b\\\x1b]11;?\x1b\\\x1b[c";

/// Long enough for a distant ssh link, since an answer that comes later is read as keys.
const TIMEOUT_DECISECONDS: u8 = 5;
const TIMEOUT: Duration = Duration::from_millis(100 * TIMEOUT_DECISECONDS as u64);

/// Queries the user's terminal, and leaves its settings unchanged. No answer means no support.
///
/// Call this before any event reader exists, since a reader would take the answers. Earlier keys are dropped.
pub fn probe() -> Capabilities {
    if env::var_os("TERM").is_some_and(|name| name == "dumb") {
        return Capabilities::default();
    }
    foreground_terminal().and_then(|terminal| ask(&terminal).ok()).unwrap_or_default()
}

fn ask(mut terminal: &File) -> io::Result<Capabilities> {
    let found = termios::tcgetattr(terminal)?;
    let mut raw = found.clone();
    raw.make_raw();
    // Reads time out by themselves, because macOS cannot poll `/dev/tty`.
    raw.special_codes[SpecialCodeIndex::VMIN] = 0;
    raw.special_codes[SpecialCodeIndex::VTIME] = TIMEOUT_DECISECONDS;
    termios::tcsetattr(terminal, OptionalActions::Now, &raw)?;
    let answers = terminal.write_all(QUERIES).map(|()| read_answers(terminal));
    termios::tcsetattr(terminal, OptionalActions::Now, &found)?;
    answers
}

/// Reads a byte at a time, so that keys typed after the last answer are left for the dashboard.
fn read_answers(mut terminal: impl Read) -> Capabilities {
    let deadline = Instant::now() + TIMEOUT;
    let mut parser = Parser::new();
    let mut answers = Answers::default();
    let mut byte = [0];
    while !answers.complete && Instant::now() < deadline && terminal.read_exact(&mut byte).is_ok() {
        parser.advance(&mut answers, &byte);
    }
    answers.capabilities
}

#[derive(Default)]
struct Answers {
    capabilities: Capabilities,
    complete: bool,
}

impl Perform for Answers {
    fn csi_dispatch(&mut self, _parameters: &Params, intermediates: &[u8], _ignore: bool, action: char) {
        match (intermediates, action) {
            (b"?", 'u') => self.capabilities.kitty_keys = true,
            (b"?", 'c') => self.complete = true,
            _ => {}
        }
    }

    fn osc_dispatch(&mut self, parameters: &[&[u8]], _bell_terminated: bool) {
        match parameters {
            [b"10", colour] => self.capabilities.foreground = parse_colour(colour),
            [b"11", colour] => self.capabilities.background = parse_colour(colour),
            _ => {}
        }
    }
}

/// Reads `rgb:R/G/B`, or `rgba:` with a fourth part, where each part has one to four hexadecimal digits.
fn parse_colour(colour: &[u8]) -> Option<[u8; 3]> {
    let ("rgb" | "rgba", parts) = str::from_utf8(colour).ok()?.split_once(':')? else {
        return None;
    };
    let mut channels = parts.split('/').map(|digits| {
        let full = (1..=4).contains(&digits.len()).then(|| (1 << (4 * digits.len())) - 1)?;
        let value = u32::from_str_radix(digits, 16).ok()?;
        u8::try_from((value * 255 + full / 2) / full).ok()
    });
    Some([channels.next()??, channels.next()??, channels.next()??])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_of_any_precision_become_bytes() {
        assert_eq!(parse_colour(b"rgb:ffff/8080/0000"), Some([255, 128, 0]));
        assert_eq!(parse_colour(b"rgb:f/1e/800"), Some([255, 30, 128]));
        assert_eq!(parse_colour(b"rgba:10/20/30/ff"), Some([16, 32, 48]));
        for broken in ["", "red", "rgb:1/2", "rgb://", "rgb:fffff/0/0", "rgb:g/0/0", "cmy:1/2/3"] {
            assert_eq!(parse_colour(broken.as_bytes()), None, "{broken}");
        }
    }

    #[test]
    fn reading_stops_at_the_device_attributes() {
        let mut input = b"early\x1b]11;rgb:00/00/ff\x07\x1b[?62;4clater".as_slice();
        let expected = Capabilities { background: Some([0, 0, 255]), ..Capabilities::default() };
        assert_eq!(read_answers(&mut input), expected);
        assert_eq!(input, b"later");
    }
}
