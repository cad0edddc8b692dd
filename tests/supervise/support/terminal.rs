//! A shell in a terminal of its own, watched by an emulator that is not ours.

use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::thread;

use pty_process::Size;
use pty_process::blocking::{Command, Pty};

use super::{Project, wait_for};

/// Counts bells, keeps notifications and links, and answers the query that ends a probe.
#[derive(Default)]
pub struct Witness {
    pub bells: u32,
    pub notifications: Vec<String>,
    pub links: Vec<String>,
    unsent: Vec<u8>,
}

impl vt100::Callbacks for Witness {
    fn audible_bell(&mut self, _: &mut vt100::Screen) {
        self.bells += 1;
    }

    fn unhandled_osc(&mut self, _: &mut vt100::Screen, parameters: &[&[u8]]) {
        if let [b"8", _, address @ [_, ..]] = parameters {
            self.links.push(String::from_utf8_lossy(address).into_owned());
        } else if let [b"9", text, ..] = parameters {
            self.notifications.push(String::from_utf8_lossy(text).into_owned());
        }
    }

    fn unhandled_csi(
        &mut self,
        _: &mut vt100::Screen,
        first: Option<u8>,
        _: Option<u8>,
        _: &[&[u16]],
        last: char,
    ) {
        if first.is_none() && last == 'c' {
            self.unsent.extend(b"\x1b[?62c");
        }
    }
}

pub struct Terminal {
    pty: Arc<Pty>,
    shell: Child,
    pub parser: Arc<Mutex<vt100::Parser<Witness>>>,
}

impl Terminal {
    /// Types `line` into a new interactive shell.
    pub fn running(project: &Project, (columns, rows): (u16, u16), line: &str) -> Self {
        let (pty, pts) = pty_process::blocking::open().unwrap();
        pty.resize(Size::new(rows, columns)).unwrap();
        let shell = Command::new("bash")
            .args(["--norc", "--noediting"])
            .env_clear()
            .envs(project.env.iter().cloned());
        let shell = shell.env("PS1", "new shell> ").current_dir(&project.root).spawn(pts).unwrap();
        let parser = vt100::Parser::new_with_callbacks(
            rows.try_into().unwrap(),
            columns.try_into().unwrap(),
            0,
            Witness::default(),
        );
        let terminal = Self { pty: Arc::new(pty), shell, parser: Arc::new(Mutex::new(parser)) };
        let (pty, parser) = (terminal.pty.clone(), terminal.parser.clone());
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = (&*pty).read(&mut buffer) {
                let mut parser = parser.lock().unwrap();
                parser.process(&buffer[..length]);
                let _ = (&*pty).write_all(&std::mem::take(&mut parser.callbacks_mut().unsent));
            }
        });
        terminal.see("new shell>");
        terminal.send(&format!("PS1='[exit $?] '; printf '\\033[2J\\033[H'; {line}\r"));
        wait_for("a clear screen", || {
            Some(terminal.screen()).filter(|screen| screen.contains("new shell>")).map_or(Ok(()), Err)
        });
        terminal
    }

    pub fn send(&self, keys: &str) {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&self, (columns, rows): (u16, u16)) {
        self.parser
            .lock()
            .unwrap()
            .screen_mut()
            .set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        self.resize_unseen((columns, rows));
    }

    /// The reference emulator keeps its size, since it does not support the smallest sizes.
    pub fn resize_unseen(&self, (columns, rows): (u16, u16)) {
        self.pty.resize(Size::new(rows, columns)).unwrap();
    }

    pub fn screen(&self) -> String {
        self.parser.lock().unwrap().screen().contents()
    }

    /// Waits for `text`, and returns the screen that has it.
    #[track_caller]
    pub fn see(&self, text: &str) -> String {
        wait_for(&format!("`{text}` on the screen"), || {
            let screen = self.screen();
            if screen.contains(text) { Ok(screen) } else { Err(screen) }
        })
    }

    /// Whether the terminal is as a shell expects it.
    pub fn is_restored(&self) -> bool {
        let modes = rustix::termios::tcgetattr(&*self.pty).unwrap().local_modes;
        let parser = self.parser.lock().unwrap();
        let screen = parser.screen();
        modes.contains(rustix::termios::LocalModes::ICANON | rustix::termios::LocalModes::ECHO)
            && !(screen.alternate_screen() || screen.bracketed_paste() || screen.hide_cursor())
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
    }
}

impl Drop for Terminal {
    /// Hangs up, as a closed window does.
    fn drop(&mut self) {
        let _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.shell),
            rustix::process::Signal::HUP,
        );
        let _ = self.shell.wait();
    }
}
