//! The kinds of warnings. Their names are in the journal and in the JSON summary, so they never change.

use serde::{Deserialize, Serialize};

use super::{Cause, Signal};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WarningKind {
    /// A file that the run should follow could not be used, so another one applies.
    Config,
    /// The person has said several times in a row that the work is wrong.
    Complaints,
    /// The agent ended after a change that needed a confirmation.
    Confirm,
    Disk,
    /// The agent is held less exactly than before.
    Enforcement,
    /// A turn has changed code, and ended with its latest check failing.
    FailingCheck,
    /// A repository has lost commits.
    History,
    /// The journal has damaged lines.
    Journal,
    /// The command for notifications has failed.
    Notify,
    /// The agent has written outside the project.
    Outside,
    /// The agent passed a limit, and ended before it could be held.
    OverBudget,
    /// The account has nearly used up a window of its quota.
    Quota,
    Resume,
    /// A rollback has left a file unchanged.
    Rollback,
    /// A file is left out of the snapshots.
    Snapshot,
    StaleEvidence,
    UncommittedWork,
    /// Something that the agent spends cannot be counted.
    Uncounted,
    /// `done_when` fails at the end of a turn.
    Unverified,
    UnverifiedClaim,
    #[serde(untagged)]
    #[strum(transparent)]
    Signal(Signal),
    /// Written by a later version.
    #[serde(untagged)]
    #[strum(transparent)]
    Unknown(String),
}

impl WarningKind {
    /// Whether the warning is worth a line in the agent's own interface, or in an editor.
    pub fn is_shown_in_chat(&self) -> bool {
        *self != Self::Signal(Signal::NoHypothesis)
    }

    /// The warning for a pause that was due when the agent ended.
    pub fn for_missed_pause(cause: Cause) -> Self {
        match cause {
            Cause::Signal(signal) => Self::Signal(signal),
            Cause::Limit(_) | Cause::Ceiling(_) | Cause::PlanCeiling(_) | Cause::Daily(_) => Self::OverBudget,
            Cause::Quota(_) | Cause::UsageLimit => Self::Quota,
            Cause::Confirm | Cause::Checkpoint | Cause::Manual | Cause::Resume => Self::Confirm,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_is_read_and_written_unchanged() {
        for (name, kind) in [
            ("over_budget", WarningKind::OverBudget),
            ("no_hypothesis", WarningKind::Signal(Signal::NoHypothesis)),
            ("from_a_later_version", WarningKind::Unknown("from_a_later_version".to_owned())),
        ] {
            assert_eq!(serde_json::from_value::<WarningKind>(name.into()).unwrap(), kind);
            assert_eq!(serde_json::to_value(&kind).unwrap(), name);
            assert_eq!(kind.to_string(), name);
        }
    }
}
