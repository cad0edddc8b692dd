//! Repairs the user's terminal after a program that ran directly on it was killed.
//!
//! If the settings are unchanged, the program is assumed to have cleaned up, and nothing is written.

use std::io::Write;

use rustix::termios::{self, OptionalActions, Termios};

use super::{MOUSE_OFF, PASTE_AND_FOCUS_OFF, PLAIN_LOOK, foreground_terminal};

/// Empties the current screen's stack of kitty modes.
const KITTY_OFF: &str = "\x1b[<99u";
/// Resets application cursor keys, the application keypad and xterm's `modifyOtherKeys`.
const PLAIN_KEYS: &str = "\x1b[?1l\x1b>\x1b[>4m";
/// Saves the cursor first: if the program never left the primary screen, it would jump to a stale place.
const PRIMARY_SCREEN: &str = "\x1b7\x1b[?1049l";
const NO_SCROLL_REGION: &str = "\x1b7\x1b[r\x1b8";

/// The terminal's settings from before a program ran on it.
pub struct SavedTerminal {
    settings: Termios,
}

impl SavedTerminal {
    /// `None` when there is no terminal, or this process is not in its foreground.
    pub fn save() -> Option<Self> {
        Some(Self { settings: termios::tcgetattr(foreground_terminal()?).ok()? })
    }

    /// If the settings were left changed, puts them back and switches off the modes of a full-screen program.
    ///
    /// This writes to the terminal, never to stdout, and only while this process is in the foreground.
    pub fn restore(&self) {
        let Some(mut terminal) = foreground_terminal() else { return };
        if termios::tcgetattr(&terminal).is_ok_and(|now| differ(&now, &self.settings)) {
            // These calls fail only if the terminal has gone, and then there is nothing to repair.
            let _ = terminal.write_all(plain_modes().as_bytes());
            let _ = termios::tcsetattr(&terminal, OptionalActions::Now, &self.settings);
        }
    }
}

/// The escape sequences that switch off the modes of a full-screen program.
pub fn plain_modes() -> String {
    let screen = [KITTY_OFF, PRIMARY_SCREEN, KITTY_OFF, NO_SCROLL_REGION].concat();
    let input = [PLAIN_KEYS, MOUSE_OFF, PASTE_AND_FOCUS_OFF].concat();
    screen + &input + PLAIN_LOOK
}

fn differ(a: &Termios, b: &Termios) -> bool {
    // The kernel sets `PENDIN` by itself on macOS, when a program returns to line editing.
    let modes = |t: &Termios| {
        (t.input_modes, t.output_modes, t.control_modes, t.local_modes - termios::LocalModes::PENDIN)
    };
    modes(a) != modes(b)
}
