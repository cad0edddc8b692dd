//! The stored form of a run: its folder, and the journal that is the only source of its state.
//!
//! A journal is JSON Lines, appended to by the run's host alone. Readers skip what they do not
//! know and never see a torn last line, so any prefix of a journal loads.

mod call;
mod exact_commands;
mod file;
mod pause;
mod record;
mod recovery;
mod runs;
mod side_effect;
#[cfg(test)]
mod tests;
mod verdict;

pub use call::{Call, CallId, PlanItem, ThreadId};
pub use exact_commands::unmask_commands;
pub use file::{Reader, Writer};
pub use pause::{
    Bearing, Cause, Checkpoint, Decided, Decision, Field, FieldName, Item, Pause, Reason, Sorted, Source,
};
pub use record::{
    Activity, Attached, Author, Ending, Enforcement, Entry, FORMAT, Folder, Launch, Outcome, PartOf, Record,
    Usage,
};
pub use recovery::{Conversation, Phase, Restart, Resumption, Rollback};
pub use runs::{RunDir, RunLock};
pub use side_effect::{Likeness, SideEffect};
pub use verdict::{Correction, Placing, Waste};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
