//! `scope_jump`: the number of changed files grows suddenly. It is reported once in a task.

use super::Finding;
use crate::evidence::is_renaming;
use crate::facts::{Change, Counter, Signal};
use crate::state::State;
use crate::text::list_first;

/// A jump is at least this many more files, and this many times as many, within this many steps.
const MORE_FILES: u64 = 8;
const FACTOR: u64 = 3;
const STEPS: u64 = 2;

#[derive(Default)]
pub struct ScopeJumpDetector {
    /// Each recent step that changed files, with the number of changed files before that step.
    recent_steps: Vec<(u64, u64)>,
    has_reported: bool,
}

impl ScopeJumpDetector {
    /// Call this after the changes are journaled.
    pub fn on_changes(&mut self, state: &State, changes: &[Change], files_before: u64) -> Option<Finding> {
        // Renaming one identifier in many files is one change.
        if self.has_reported || changes.iter().all(is_renaming) {
            self.recent_steps.clear();
            return None;
        }
        let step = state.total(Counter::Steps);
        let files = state.used(Counter::Files);
        self.recent_steps.retain(|(earlier, _)| step - earlier < STEPS);
        if self.recent_steps.last().is_none_or(|(latest, _)| *latest != step) {
            self.recent_steps.push((step, files_before));
        }
        let is_jump = |before: u64| before > 0 && files >= (before + MORE_FILES).max(before * FACTOR);
        let (_, before) = self.recent_steps.iter().find(|(_, before)| is_jump(*before))?;
        self.has_reported = true;
        let latest = list_first(changes.iter().map(|change| &change.path), 3);
        let message = msg!(
            "The change has grown suddenly, from %{before} to %{files} files. The latest: %{latest}.",
            before,
            files,
            latest
        );
        Some(Finding::signal(Signal::ScopeJump, message))
    }
}
