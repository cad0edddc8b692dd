//! Reads the user's input, and gives the agent the bytes that it expects from a terminal.
//!
//! The user's terminal is put in the agent's keyboard modes, so keys pass unchanged. Mouse reports, pastes and
//! changes of focus are written again, since we ask for those whether the agent does or not.

mod decoder;
mod mouse;
#[cfg(test)]
mod tests;

use crossterm::event::Event;
use ratatui::layout::Rect;

use super::modes::{KittyFlags, Modes};
use super::passthrough::pastable;

pub use self::decoder::{Decoder, Input};

/// The bytes that a real terminal in these modes would send; `None` when it would send none.
///
/// `area` is where the screen is drawn: mouse positions are made relative to it, and ignored outside it.
pub fn encode(input: &Input, modes: Modes, area: Rect) -> Option<Vec<u8>> {
    match &input.event {
        None | Some(Event::Key(_)) => Some(input.bytes.clone()),
        Some(Event::Mouse(mouse)) => mouse::encode(*mouse, modes, area),
        Some(Event::Paste(text)) => Some(encode_paste(text, modes)).filter(|bytes| !bytes.is_empty()),
        Some(Event::FocusGained | Event::FocusLost) => modes.focus_events.then(|| input.bytes.clone()),
        Some(Event::Resize(..)) => None,
    }
}

/// Pastes `text` as one bracketed block. Control characters are dropped, so the text cannot end the block
/// early. For a program that has not asked for brackets, the text is typed, with Enter for each line end.
pub fn encode_paste(text: &str, modes: Modes) -> Vec<u8> {
    let text = pastable(text);
    if modes.bracketed_paste {
        format!("\x1b[200~{text}\x1b[201~").into_bytes()
    } else {
        text.replace("\r\n", "\r").replace('\n', "\r").into_bytes()
    }
}

/// The Esc key, which interrupts most agents.
pub fn encode_escape(modes: Modes) -> Vec<u8> {
    let is_kitty = modes.keyboard.kitty.has_any(KittyFlags::DISAMBIGUATE | KittyFlags::ALL_KEYS);
    if is_kitty { b"\x1b[27u".to_vec() } else { b"\x1b".to_vec() }
}
