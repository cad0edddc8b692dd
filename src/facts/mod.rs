//! The data that all other modules share, and all that a journal stores. Nothing here does I/O.
//!
//! A stored field is never renamed on disk, and a new field needs a default.

pub mod budget;
mod call;
mod change;
pub mod check;
mod exit_code;
mod intent;
mod loan;
mod observation;
mod pause;
pub mod places;
mod quota;
mod recent;
mod record;
mod recovery;
mod side_effect;
mod step;
mod target;
mod verdict;
mod warning;

pub use budget::{
    Amounts, AtUsageLimit, Budget, Counter, Globs, Limits, Patterns, Response, ScopePath, Signal,
    UnattendedAction,
};
pub use call::{Call, CallId, PlanItem, ThreadId};
pub use change::{
    BlobId, Change, Clues, FileDiff, FileVersions, GitEvent, GitEventKind, Hunk, Origin, Snapshot,
    Strictness, TreeId, repository_name,
};
pub use check::{Check, CheckKind, Failure};
pub use exit_code::ExitCode;
pub use intent::Intent;
pub use loan::{Loan, ReturnedLoan};
pub use observation::{
    AgentFeatures, CallResult, Finality, HookPoint, Observation, Prompt, Reply, ResponseUsage,
    longest_safe_hold,
};
pub use pause::{
    Allowance, Cause, Checkpoint, Decided, Decision, Field, FieldName, Item, Pause, Reason, Relevance,
    Source, Triaged, Wait,
};
pub use places::{Place, Surroundings, is_lockfile};
pub use quota::{POINT, QuotaLevels, UsageLimit, WHOLE_WINDOW, Window, WindowUse};
pub use recent::{Recent, Seen, hash, push_bounded};
pub use record::{
    Activity, Attached, Author, Charge, Driver, Ending, Enforcement, Entry, FORMAT, Folder, Launch, Outcome,
    PartOf, Record, Usage,
};
pub use recovery::{
    Conversation, HunkChoice, Phase, Restart, Restoration, Resumption, Reversal, Reverted, Rollback,
};
pub use side_effect::{SideEffect, Similarity};
pub use step::{Action, Pace, Step};
pub use target::{Certainty, Effect, Loss, Matcher, Target};
pub use verdict::{Correction, LedgerPosition, Waste, Weakening};
pub use warning::WarningKind;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
