//! Waits for the user's keys, clicks and resizes.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::time::Duration;

use crossterm::event::Event;
use crossterm::terminal;
use tokio::io::Interest;
use tokio::net::unix::pipe::Receiver;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, sleep_until};

use crate::terminal::input::{Decoder, Input};

/// The rest of a sequence arrives within this time, also over a slow link.
const SEQUENCE_TIME: Duration = Duration::from_millis(100);

pub struct Events {
    /// Used only to wait for input, since stdin is not ours to make non-blocking.
    keyboard: Receiver,
    resizes: Signal,
    decoder: Decoder,
    read_at: Instant,
}

impl Events {
    pub fn new() -> io::Result<Self> {
        let keyboard = Receiver::from_owned_fd_unchecked(io::stdin().as_fd().try_clone_to_owned()?)?;
        let resizes = signal(SignalKind::window_change())?;
        Ok(Self { keyboard, resizes, decoder: Decoder::default(), read_at: Instant::now() })
    }

    /// Cancel safe: no input is lost if the future is dropped.
    pub async fn next(&mut self) -> io::Result<Input> {
        loop {
            if let Some(input) = self.decoder.next() {
                return Ok(input);
            }
            let ready = tokio::select! {
                            // A key that follows a resize must reach the agent after that resize.
            biased;
                                            _ = self.resizes.recv() => {
                                let (columns, rows) = terminal::size()?;
                                return Ok(Input { bytes: Vec::new(), event: Some(Event::Resize(columns, rows)) });
                            }
                            ready = self.keyboard.ready(Interest::READABLE) => ready?,
            () = sleep_until(self.read_at + SEQUENCE_TIME), if self.decoder.is_undecided() => {
                                return Ok(self.decoder.give_up());
                            }
                        };
            if ready.is_read_closed() {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            // All that has arrived is read first, so that an Esc at the end is the key, and no cut sequence.
            loop {
                match self.keyboard.try_io(read_available) {
                    Ok(bytes) => self.decoder.feed(&bytes),
                    Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                    Err(error) => return Err(error),
                }
                self.read_at = Instant::now();
            }
        }
    }
}

fn read_available() -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; rustix::io::ioctl_fionread(io::stdin())? as usize];
    if bytes.is_empty() {
        return Err(ErrorKind::WouldBlock.into());
    }
    let length = rustix::io::read(io::stdin(), &mut bytes[..])?;
    bytes.truncate(length);
    Ok(bytes)
}
