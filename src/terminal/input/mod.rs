//! Turns the user's input back into the bytes that the agent expects from a terminal.
//!
//! The encoding follows the agent's modes, whichever protocol the real terminal used to report the event.

mod keys;
mod mouse;
#[cfg(test)]
mod tests;

use crossterm::event::{Event, KeyCode};
use ratatui::layout::Rect;

use super::Modes;
use super::passthrough::pastable;

/// The bytes that a real terminal in these modes would send; `None` when it would send none.
///
/// `area` is where the screen is drawn: mouse positions are made relative to it, and ignored outside it.
pub fn encode(event: &Event, modes: Modes, area: Rect) -> Option<Vec<u8>> {
    match event {
        Event::Key(key) => keys::encode(*key, modes),
        Event::Mouse(mouse) => mouse::encode(*mouse, modes, area),
        Event::Paste(text) => Some(encode_paste(text, modes)).filter(|bytes| !bytes.is_empty()),
        Event::FocusGained => modes.focus_events.then(|| b"\x1b[I".to_vec()),
        Event::FocusLost => modes.focus_events.then(|| b"\x1b[O".to_vec()),
        Event::Resize(..) => None,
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
    keys::encode(KeyCode::Esc.into(), modes).expect("every mode reports a press of Esc")
}
