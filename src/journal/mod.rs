//! The stored form of a run: its folder, and the journal that is the only source of its state.
//!
//! A journal is JSON Lines, appended to by the run's host alone. Readers skip what they do not
//! know and never see a torn last line, so any prefix of a journal loads.

mod exact_commands;
mod file;
mod runs;
#[cfg(test)]
mod tests;

pub use exact_commands::unmask_commands;
pub use file::{Reader, Writer};
pub use runs::{RunDir, RunLock};
