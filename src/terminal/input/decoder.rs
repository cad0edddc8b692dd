//! Splits the bytes from the user's terminal into keys, pastes and mouse reports, and keeps the bytes of each.
//!
//! A key reaches the agent as those bytes. So a key that we cannot name still does what it does without us.

use crossterm::event::Event;
use memchr::memmem;

const ESCAPE: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

#[derive(Debug, Clone, PartialEq)]
pub struct Input {
    pub bytes: Vec<u8>,
    /// `None` for a key that we cannot name.
    pub event: Option<Event>,
}

#[derive(Default)]
pub struct Decoder {
    bytes: Vec<u8>,
    /// Where the next input starts.
    start: usize,
    /// How much of an open paste is known not to have its end.
    searched: usize,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.start));
        self.bytes.extend(bytes);
    }

    /// The next complete input.
    pub fn next(&mut self) -> Option<Input> {
        loop {
            let rest = &self.bytes[self.start..];
            let length = if rest.starts_with(PASTE_START) {
                let from = std::mem::replace(&mut self.searched, rest.len().saturating_sub(PASTE_END.len()));
                from + memmem::find(&rest[from..], PASTE_END)? + PASTE_END.len()
            } else {
                length_of(rest)?
            };
            let input = self.take(length);
            // A late answer to one of our own questions is not for the agent.
            if !input.bytes.starts_with(b"\x1b[?") && !input.bytes.starts_with(b"\x1b]") {
                return Some(input);
            }
        }
    }

    /// Whether some bytes may be the start of a sequence, or a whole key such as Alt-[. Only time can tell.
    pub fn is_undecided(&self) -> bool {
        let rest = &self.bytes[self.start..];
        !rest.is_empty() && !rest.starts_with(PASTE_START)
    }

    /// Takes the undecided bytes as a key.
    pub fn give_up(&mut self) -> Input {
        self.take(self.bytes.len() - self.start)
    }

    #[cfg(test)]
    pub fn all_of(typed: &str) -> Vec<Input> {
        let mut decoder = Self::default();
        decoder.feed(typed.as_bytes());
        std::iter::from_fn(|| decoder.next()).collect()
    }

    fn take(&mut self, length: usize) -> Input {
        let bytes = self.bytes[self.start..][..length].to_vec();
        (self.start, self.searched) = (self.start + length, 0);
        Input { event: event_of(&bytes), bytes }
    }
}

/// The length of the first input, or `None` if it is not complete.
fn length_of(bytes: &[u8]) -> Option<usize> {
    let length = match bytes {
        // The oldest form of a mouse report, and a function key of Linux's console.
        [ESCAPE, b'[', b'M', ..] => 6,
        [ESCAPE, b'[', b'[', ..] => 4,
        [ESCAPE, b'[' | b'O', rest @ ..] => {
            match rest.iter().position(|byte| !(0x20..0x40).contains(byte))? {
                end if (0x40..0x7f).contains(&rest[end]) => end + 3,
                end => end + 2,
            }
        }
        [ESCAPE, b']', rest @ ..] => match memchr::memchr2(0x07, ESCAPE, rest)? {
            end if rest[end] == ESCAPE => end + 4,
            end => end + 3,
        },
        // Some terminals send Alt with an arrow as an Esc before the arrow's sequence.
        [ESCAPE, ESCAPE, b'[' | b'O', ..] => 1 + length_of(&bytes[1..])?,
        [ESCAPE] | [ESCAPE, ESCAPE, ..] => 1,
        [ESCAPE, rest @ ..] => 1 + length_of(rest)?,
        [first, rest @ ..] => {
            let wanted = (first.leading_ones() as usize).clamp(1, 4) - 1;
            // A byte that cannot continue this character starts the next input.
            1 + rest.iter().take(wanted).position(|byte| byte.leading_ones() != 1).unwrap_or(wanted)
        }
        [] => return None,
    };
    (length <= bytes.len()).then_some(length)
}

fn event_of(bytes: &[u8]) -> Option<Event> {
    if let Some(pasted) = bytes.strip_prefix(PASTE_START).and_then(|rest| rest.strip_suffix(PASTE_END)) {
        return Some(Event::Paste(String::from_utf8_lossy(pasted).into_owned()));
    }
    // xterm's modifyOtherKeys has the two numbers of the kitty protocol, in the other order.
    let text = String::from_utf8_lossy(bytes);
    let reordered = pattern!(r"^\x1b\[27;(\d+);(\d+)~$")
        .captures(&text)
        .map(|key| format!("\x1b[{};{}u", &key[2], &key[1]));
    let event = terminput::Event::parse_from(reordered.as_ref().map_or(bytes, String::as_bytes)).ok()??;
    terminput_crossterm::to_crossterm(event).ok()
}
