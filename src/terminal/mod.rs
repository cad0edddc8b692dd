//! Terminals: the emulated one that the agent runs in, and the real one that the user sits at.
//!
//! The host feeds the agent's output to an [`Emulator`] and sends each dashboard [`Frame`]s. A dashboard
//! draws them through a [`Screen`], and [`encode`]s input as the agent's [`Modes`] ask. Only `tty` does I/O.
//!
//! No escape sequence of the agent's reaches the user's terminal: frames hold printable text, and the few
//! requests that are forwarded are rebuilt by [`Passthrough`].

mod capabilities;
mod emulator;
mod frame;
mod input;
mod modes;
mod passthrough;
mod screen;
#[cfg(test)]
mod tests;
mod tty;

pub use capabilities::Capabilities;
pub use emulator::{Emulator, View};
pub use frame::{Frame, Size};
#[cfg(test)]
pub use input::Decoder;
pub use input::{Input, encode, encode_escape, encode_paste};
pub use modes::{KeyboardModes, Modes};
pub use passthrough::{Passthrough, through_tmux};
pub use screen::{Damage, Link, Screen};
pub use tty::{Events, SavedTerminal, Session, plain_modes, probe};
