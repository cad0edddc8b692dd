//! The user's terminal for the list, the review and a plan's dashboard: whole frames out, one key at a time in.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use crossterm::event::{self, KeyEvent, KeyEventKind};
use ratatui::Frame;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::canvas::Canvas;
use crate::terminal::{Capabilities, Session};

/// Fails once the terminal has closed. Where SIGHUP is ignored, crossterm would otherwise read that terminal for ever.
fn has_event(timeout: Duration) -> io::Result<bool> {
    let has_event_after = |wait: Duration| {
        let mut input = [PollFd::from_borrowed_fd(rustix::stdio::stdin(), PollFlags::IN)];
        match poll(&mut input, Timespec::try_from(wait).ok().as_ref()) {
            Ok(_) if input[0].revents().contains(PollFlags::HUP) => Err(Errno::IO.into()),
            // A resize interrupts the wait.
            Ok(_) | Err(Errno::INTR) => event::poll(Duration::ZERO),
            Err(error) => Err(error.into()),
        }
    };
    // crossterm may hold keys that it has read already.
    Ok(has_event_after(Duration::ZERO)? || has_event_after(timeout)?)
}

/// Dropping this restores the terminal.
pub struct FullScreen {
    // The canvas must be dropped before the session, since it writes to the terminal when dropped.
    canvas: Canvas,
    session: Session,
}

impl FullScreen {
    pub fn enter() -> Result<Self> {
        let session = Session::enter(Capabilities::default(), false)?;
        Ok(Self { canvas: Canvas::new()?, session })
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.canvas.paint(draw)?;
        self.canvas.finish(None)
    }

    /// The bytes are written with the next frame.
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.canvas.output().write_all(bytes)
    }

    /// `None` after `timeout`, or after any other event, such as a resize.
    pub fn next_key(&self, timeout: Duration) -> io::Result<Option<KeyEvent>> {
        if !has_event(timeout)? {
            return Ok(None);
        }
        Ok(event::read()?.as_key_event().filter(|key| key.kind != KeyEventKind::Release))
    }

    /// Keys that were meant for this screen must not reach an agent.
    pub fn discard_typed_keys(&self) -> io::Result<()> {
        while has_event(Duration::ZERO)? {
            event::read()?;
        }
        Ok(())
    }

    /// Stops this job as Ctrl-Z would, and returns after `fg`.
    pub fn suspend(&mut self) -> Result<()> {
        self.session.suspend()?;
        self.canvas = Canvas::new()?;
        Ok(())
    }
}
