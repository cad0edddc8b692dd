//! Sets the user's terminal up for a full-screen view, and restores it.
//!
//! Each setup is undone exactly once, by a drop, a suspension or a panic. Undoing it twice would move the
//! cursor back over a panic's message, and pop a keyboard mode that is the shell's.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::panic;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use rustix::process::{self, Signal};
use signal_hook::consts::SIGCONT;
use signal_hook::low_level;

use super::{MOUSE_OFF, PASTE_AND_FOCUS_OFF, PLAIN_LOOK};
use crate::terminal::modes::MouseTracking;
use crate::terminal::{Capabilities, KeyboardModes};

const SAVE_TITLE: &str = "\x1b[22;0t";
const RESTORE_TITLE: &str = "\x1b[23;0t";
const ALTERNATE_SCREEN: &str = "\x1b[?1049h";
const PRIMARY_SCREEN: &str = "\x1b[?1049l";
const PASTE_AND_FOCUS_ON: &str = "\x1b[?2004h\x1b[?1004h";
const PUSH_KITTY: &str = "\x1b[>1u";
const POP_KITTY: &str = "\x1b[<u";

/// How long to wait to be stopped. Without a shell to return to, the kernel discards the signal.
const STOP_TIMEOUT: Duration = Duration::from_millis(500);

/// What to write to undo the setup in force. It is global because the panic hook needs it.
static UNDO: Mutex<Option<String>> = Mutex::new(None);

/// The terminal in raw mode and on its alternate screen, until this is dropped. There is one at a time.
pub struct Session {
    kitty_keys: bool,
    mouse: MouseTracking,
    keyboard: KeyboardModes,
}

impl Session {
    /// Sets the terminal up through stdout, and sees that a panic restores it before printing its message.
    pub fn enter(capabilities: Capabilities, mouse: bool) -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let print_message = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                let _ = restore();
                print_message(panic);
            }));
        });
        let mut session = Self {
            kitty_keys: capabilities.kitty_keys,
            mouse: tracking(mouse, false),
            keyboard: KeyboardModes::OURS,
        };
        session.set_up()?;
        Ok(session)
    }

    /// Captures or releases the mouse. With `motion`, a captured mouse also reports moves without a button.
    pub fn set_mouse(&mut self, capture: bool, motion: bool) -> io::Result<()> {
        let mouse = tracking(capture, motion);
        if mouse != self.mouse {
            write(&[MOUSE_OFF, mouse_on(mouse)].concat())?;
            self.mouse = mouse;
        }
        Ok(())
    }

    /// Makes the terminal's keys send what they would send in these modes.
    pub fn set_keyboard(&mut self, modes: KeyboardModes) -> io::Result<()> {
        if modes != self.keyboard {
            let switch = std::mem::replace(&mut self.keyboard, modes).switch_to(modes, self.kitty_keys);
            self.prepare_undo();
            write(&switch)?;
        }
        Ok(())
    }

    /// Gives the terminal back and stops this job, as Ctrl-Z would. It returns after `fg`, to a blank screen.
    pub fn suspend(&mut self) -> io::Result<()> {
        restore()?;
        let stopped = stop_job();
        self.set_up()?;
        stopped
    }

    fn set_up(&mut self) -> io::Result<()> {
        // Each screen has its own kitty modes, so ours is pushed and popped on the alternate one.
        let push = if self.kitty_keys { PUSH_KITTY } else { "" };
        enable_raw_mode()?;
        self.keyboard = KeyboardModes::OURS;
        self.prepare_undo();
        write(&[SAVE_TITLE, ALTERNATE_SCREEN, PASTE_AND_FOCUS_ON, mouse_on(self.mouse), push].concat())
    }

    fn prepare_undo(&self) {
        let pop = if self.kitty_keys { POP_KITTY } else { "" };
        let keys = self.keyboard.switch_to(KeyboardModes::default(), false);
        *undo() = Some(
            [&keys, pop, MOUSE_OFF, PASTE_AND_FOCUS_OFF, PRIMARY_SCREEN, PLAIN_LOOK, RESTORE_TITLE].concat(),
        );
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // This fails only if the terminal has gone, and then the error cannot be shown.
        let _ = restore();
    }
}

/// Stops the whole process group, and returns once it is continued.
fn stop_job() -> io::Result<()> {
    let (mut continued, on_signal) = UnixStream::pair()?;
    continued.set_read_timeout(Some(STOP_TIMEOUT))?;
    let handler = low_level::pipe::register(SIGCONT, on_signal)?;
    let sent = process::kill_current_process_group(Signal::TSTP);
    // Another thread may take the signal. Without this wait, this thread could set the terminal up again first.
    let _ = continued.read_exact(&mut [0]);
    low_level::unregister(handler);
    Ok(sent?)
}

fn restore() -> io::Result<()> {
    let Some(sequences) = undo().take() else { return Ok(()) };
    let written = write(&sequences);
    disable_raw_mode().and(written)
}

fn undo() -> MutexGuard<'static, Option<String>> {
    UNDO.lock().unwrap_or_else(PoisonError::into_inner)
}

fn write(sequences: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(sequences.as_bytes())?;
    stdout.flush()
}

fn tracking(capture: bool, motion: bool) -> MouseTracking {
    match (capture, motion) {
        (false, _) => MouseTracking::Off,
        (true, false) => MouseTracking::Drags,
        (true, true) => MouseTracking::Motion,
    }
}

/// Also enables the lower levels, for terminals that lack the higher levels.
fn mouse_on(tracking: MouseTracking) -> &'static str {
    match tracking {
        MouseTracking::Off => "",
        MouseTracking::Clicks | MouseTracking::Drags => "\x1b[?1000h\x1b[?1002h\x1b[?1006h",
        MouseTracking::Motion => "\x1b[?1000h\x1b[?1002h\x1b[?1003h\x1b[?1006h",
    }
}
