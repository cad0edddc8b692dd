//! Waits for the user's keys, clicks and resizes.
//!
//! crossterm's own event stream uses a second thread, so each key would have to wake two threads.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::time::Duration;

use crossterm::event::{self, Event};
use crossterm::terminal;
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
use tokio::io::Interest;
use tokio::net::unix::pipe::Receiver;
use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Events {
    /// Used only to wait for input. crossterm does the reading.
    keyboard: Receiver,
    resizes: Signal,
}

impl Events {
    pub fn new() -> io::Result<Self> {
        let keyboard = Receiver::from_owned_fd_unchecked(io::stdin().as_fd().try_clone_to_owned()?)?;
        Ok(Self { keyboard, resizes: signal(SignalKind::window_change())? })
    }

    /// Cancel safe: no event is lost if the future is dropped.
    pub async fn next(&mut self) -> io::Result<Event> {
        loop {
            let ready = tokio::select! {
                ready = self.keyboard.ready(Interest::READABLE) => ready?,
                _ = self.resizes.recv() => return terminal::size().map(|(columns, rows)| Event::Resize(columns, rows)),
            };
            if ready.is_read_closed() {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            let read = || if is_event_ready()? { event::read() } else { Err(ErrorKind::WouldBlock.into()) };
            match self.keyboard.try_io(read) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                read => return read,
            }
        }
    }
}

fn is_event_ready() -> io::Result<bool> {
    if event::poll(Duration::ZERO)? {
        return Ok(true);
    }
    if rustix::io::ioctl_fionread(io::stdin())? == 0 {
        return Ok(false);
    }
    // crossterm reads 1 kB each time that the terminal wakes it, and would leave the rest of a burst until the
    // next key. Setting the terminal's modes wakes it too.
    tcsetattr(io::stdin(), OptionalActions::Now, &tcgetattr(io::stdin())?)?;
    event::poll(Duration::ZERO)
}
