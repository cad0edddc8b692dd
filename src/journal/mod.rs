//! The stored form of a run: its folder, and the journal that is the only source of its state.
//!
//! A journal is JSON Lines, and only the run's host appends to it. Readers skip what they do not
//! know and ignore an incomplete last line, so any prefix of a journal loads.

mod exact_commands;
mod file;
mod mirrored;
mod runs;
#[cfg(test)]
mod tests;

pub use exact_commands::unmask_commands;
pub use file::{Reader, Writer};
pub use mirrored::{Contact, MirrorStatus, OpenLoan, SideFile};
pub use runs::{RunDir, RunLock};
