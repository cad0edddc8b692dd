//! Each test runs itself again on a PTY of its own, and watches that from outside through an emulator.

use std::io::{self, Read, Write};
use std::process::Child;
use std::time::Duration;
use std::{env, fs, thread};

use pty_process::blocking::{Command, Pty};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::LocalModes;

use super::*;
use crate::terminal::modes::{KittyFlags, MouseTracking};
use crate::terminal::{Capabilities, Emulator, Modes, Passthrough, Size, View};

/// Set for the run on the PTY.
const INSIDE: &str = "SUPERVISE_TEST_ON_PTY";
const TIMEOUT: Duration = Duration::from_secs(30);
const MODERN: Capabilities =
    Capabilities { kitty_keys: true, foreground: Some([250, 240, 230]), background: Some([1, 2, 3]) };

/// Stands in for the user's terminal.
struct FakeTerminal {
    pty: Pty,
    child: Child,
    emulator: Emulator,
    output: Vec<u8>,
    answers_queries: bool,
    settings_at_start: String,
}

impl FakeTerminal {
    /// Outside, starts the current test on a PTY. There, runs `inside` and returns `None`.
    fn of(inside: impl FnOnce()) -> Option<Self> {
        Self::through_shell(r#"exec "$@""#, inside)
    }

    /// Like `of`, through a shell script that has the test's command line as its arguments.
    fn through_shell(script: &str, inside: impl FnOnce()) -> Option<Self> {
        if env::var_os(INSIDE).is_some() {
            inside();
            return None;
        }
        let (pty, pts) = pty_process::blocking::open().unwrap();
        let settings_at_start = format!("{:?}", termios::tcgetattr(&pty).unwrap());
        let child = Command::new("/bin/sh")
            .args(["-c", script, "sh"])
            .arg(env::current_exe().unwrap())
            .args([thread::current().name().unwrap(), "--exact", "--nocapture", "--test-threads=1"])
            .env_clear()
            .env(INSIDE, "1")
            .spawn(pts)
            .unwrap();
        let emulator = Emulator::new(Size { columns: 200, rows: 50 }, MODERN);
        Some(Self { pty, child, emulator, output: Vec::new(), answers_queries: true, settings_at_start })
    }

    /// Returns false at the end of the output.
    fn read(&mut self) -> bool {
        let timeout = Timespec::try_from(TIMEOUT).unwrap();
        let ready = poll(&mut [PollFd::new(&self.pty, PollFlags::IN)], Some(&timeout)).unwrap();
        assert_eq!(ready, 1, "no more output after:\n{}", self.text());
        let mut buffer = [0; 4096];
        let Ok(length @ 1..) = self.pty.read(&mut buffer) else { return false };
        self.output.extend(&buffer[..length]);
        self.emulator.feed(&buffer[..length]);
        if self.answers_queries {
            self.pty.write_all(&self.emulator.take_replies()).unwrap();
        }
        true
    }

    fn wait_for(&mut self, text: &str) {
        while !self.text().contains(text) {
            assert!(self.read(), "ended without {text:?}:\n{}", self.text());
        }
    }

    fn press_enter(&mut self) {
        self.pty.write_all(b"\n").unwrap();
    }

    fn finish(&mut self, exit_code: i32) {
        while self.read() {}
        assert_eq!(self.child.wait().unwrap().code(), Some(exit_code), "{}", self.text());
        self.assert_restored();
    }

    fn assert_restored(&mut self) {
        assert_eq!(format!("{:?}", termios::tcgetattr(&self.pty).unwrap()), self.settings_at_start);
        assert_eq!(self.emulator.modes(), Modes { alternate_scroll: true, ..Modes::default() });
        let cursor = self.emulator.frame(&mut View::default()).unwrap().header.cursor;
        assert_eq!(cursor.map(|cursor| cursor.shape), Some(None), "visible, in the user's shape");
    }

    fn assert_taken_over(&self, mouse: MouseTracking) {
        let local_modes = termios::tcgetattr(&self.pty).unwrap().local_modes;
        assert!(!local_modes.intersects(LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG));
        let modes = self.emulator.modes();
        assert!(modes.alternate_screen && modes.bracketed_paste && modes.focus_events);
        assert_eq!(
            (modes.mouse_tracking, modes.keyboard.kitty),
            (mouse, KittyFlags(KittyFlags::DISAMBIGUATE))
        );
    }

    fn text(&self) -> String {
        self.emulator.text(usize::MAX)
    }

    fn times_written(&self, sequence: &str) -> usize {
        String::from_utf8_lossy(&self.output).matches(sequence).count()
    }
}

fn show(text: &str) {
    print!("{text}");
    io::stdout().flush().unwrap();
}

fn show_and_wait(text: &str) {
    show(text);
    io::stdin().read_exact(&mut [0]).unwrap();
}

#[test]
fn a_session_takes_the_terminal_and_gives_it_all_back() {
    let Some(mut terminal) = FakeTerminal::of(|| {
        show("\x1b]0;the shell's\x07");
        let mut session = Session::enter(MODERN, true).unwrap();
        session.set_mouse(true, false).unwrap();
        show_and_wait("\x1b]0;the agent's\x07\x1b[?25l\x1b[5 qentered");
        for (capture, motion, step) in [(true, true, "motion"), (true, false, "drags"), (false, true, "free")]
        {
            session.set_mouse(capture, motion).unwrap();
            show_and_wait(step);
        }
    }) else {
        return;
    };
    terminal.wait_for("entered");
    assert_eq!(terminal.times_written("\x1b[?1000h"), 1);
    for (step, mouse) in [
        ("entered", MouseTracking::Drags),
        ("motion", MouseTracking::Motion),
        ("drags", MouseTracking::Drags),
        ("free", MouseTracking::Off),
    ] {
        terminal.wait_for(step);
        terminal.assert_taken_over(mouse);
        terminal.press_enter();
    }
    terminal.finish(0);
    assert_eq!(terminal.emulator.take_passthrough(), [Passthrough::Title("the shell's".into())]);
}

#[test]
fn a_panic_restores_the_terminal_once_and_before_its_message() {
    let Some(mut terminal) = FakeTerminal::of(|| {
        let _session = Session::enter(MODERN, true).unwrap();
        show("\x1b[?25l");
        panic!("first line\nsecond line");
    }) else {
        return;
    };
    terminal.finish(101);
    assert!(terminal.text().contains("\nfirst line\nsecond line\n"), "{}", terminal.text());
    assert_eq!(terminal.times_written("\x1b[?1049l"), 1);
}

#[test]
fn suspending_gives_the_terminal_to_the_shell_until_fg() {
    let script = r#"set -m; "$@"; echo at the prompt; read line; fg"#;
    let Some(mut terminal) = FakeTerminal::through_shell(script, || {
        let mut session = Session::enter(MODERN, false).unwrap();
        session.set_mouse(true, true).unwrap();
        session.suspend().unwrap();
        show_and_wait("resumed");
    }) else {
        return;
    };
    terminal.wait_for("at the prompt");
    terminal.assert_restored();
    terminal.press_enter();
    terminal.wait_for("resumed");
    terminal.assert_taken_over(MouseTracking::Motion);
    terminal.press_enter();
    terminal.finish(0);
}

#[test]
fn suspending_without_a_shell_carries_on() {
    let Some(mut terminal) = FakeTerminal::of(|| {
        let mut session = Session::enter(MODERN, true).unwrap();
        session.suspend().unwrap();
        show_and_wait("still here");
    }) else {
        return;
    };
    terminal.wait_for("still here");
    terminal.assert_taken_over(MouseTracking::Drags);
    terminal.press_enter();
    terminal.finish(0);
}

#[test]
fn a_session_ends_quietly_when_the_terminal_is_gone() {
    let Some(mut terminal) = FakeTerminal::through_shell(r#"trap '' HUP; exec "$@""#, || {
        let session = Session::enter(MODERN, true).unwrap();
        show("entered");
        let _ = io::stdin().read(&mut [0]);
        drop(session);
        // The test harness would fail to print its verdict.
        std::process::exit(0);
    }) else {
        return;
    };
    terminal.wait_for("entered");
    drop(terminal.pty);
    assert_eq!(terminal.child.wait().unwrap().code(), Some(0));
}

#[test]
fn the_probe_reads_the_terminals_answers() {
    if let Some(mut terminal) = FakeTerminal::of(|| assert_eq!(probe(), MODERN)) {
        terminal.finish(0);
    }
}

#[test]
fn the_probe_gives_up_on_a_silent_terminal() {
    if let Some(mut terminal) = FakeTerminal::of(|| assert_eq!(probe(), Capabilities::default())) {
        terminal.answers_queries = false;
        terminal.finish(0);
    }
}

#[test]
fn a_background_job_leaves_the_terminal_alone() {
    let Some(mut terminal) = FakeTerminal::through_shell(r#"set -m; "$@" & wait $!"#, || {
        assert_eq!(probe(), Capabilities::default());
        assert!(SavedTerminal::save().is_none());
    }) else {
        return;
    };
    terminal.finish(0);
    assert_eq!(terminal.times_written("\x1b"), 0);
}

/// Leaves the terminal as a program that was killed after writing `output` would.
fn abandon_after(output: &str) {
    let mut terminal = foreground_terminal().unwrap();
    let mut settings = termios::tcgetattr(&terminal).unwrap();
    settings.make_raw();
    termios::tcsetattr(&terminal, termios::OptionalActions::Now, &settings).unwrap();
    terminal.write_all(output.as_bytes()).unwrap();
}

#[test]
fn a_killed_programs_modes_are_switched_off_but_not_through_stdout() {
    let redirected = tempfile::NamedTempFile::new().unwrap();
    let script = format!(r#"exec "$@" > '{}'"#, redirected.path().display());
    let Some(mut terminal) = FakeTerminal::through_shell(&script, || {
        let saved = SavedTerminal::save().unwrap();
        abandon_after("\x1b[>7u\x1b[?1049h\x1b[>7u\x1b[?1;1003;1006;1004;2004h\x1b[?25l\x1b[5 q\x1b[?2026h");
        saved.restore();
    }) else {
        return;
    };
    terminal.finish(0);
    let stdout = fs::read_to_string(redirected.path()).unwrap();
    assert!(stdout.contains("1 passed") && !stdout.contains('\x1b'), "{stdout:?}");
}

#[test]
fn repairing_after_an_inline_program_keeps_the_cursor_in_place() {
    let Some(mut terminal) = FakeTerminal::of(|| {
        let saved = SavedTerminal::save().unwrap();
        abandon_after("\x1b[1;5r\x1b[9Hbefore ");
        saved.restore();
        show("after\n");
    }) else {
        return;
    };
    terminal.finish(0);
    assert!(terminal.text().contains("\nbefore after\n"), "{}", terminal.text());
}

#[test]
fn nothing_is_written_after_a_program_that_cleaned_up() {
    if let Some(mut terminal) = FakeTerminal::of(|| SavedTerminal::save().unwrap().restore()) {
        terminal.finish(0);
        assert_eq!(terminal.times_written("\x1b"), 0);
    }
}
