//! The user's real terminal: asking what it can do, setting it up, and always restoring it.

mod events;
mod probe;
mod saved;
mod session;
#[cfg(test)]
mod tests;

use std::fs::File;

use rustix::{process, termios};

pub use events::Events;
pub use probe::probe;
pub use saved::{SavedTerminal, plain_modes};
pub use session::Session;

const MOUSE_OFF: &str = "\x1b[?1003l\x1b[?1002l\x1b[?1000l\x1b[?1006l";
const PASTE_AND_FOCUS_OFF: &str = "\x1b[?2004l\x1b[?1004l";
/// Ends a synchronized update, then resets the text's style and the cursor's shape and visibility.
const PLAIN_LOOK: &str = "\x1b[?2026l\x1b[0m\x1b[0 q\x1b[?25h";

/// Opens the controlling terminal, wherever stdout points.
///
/// A background job gets `None`: the terminal's settings then belong to another program, and changing them
/// would stop this process.
fn foreground_terminal() -> Option<File> {
    let terminal = File::options().read(true).write(true).open("/dev/tty").ok()?;
    (termios::tcgetpgrp(&terminal).ok()? == process::getpgrp()).then_some(terminal)
}
