//! The latest result of each check, with the tree that it ran on. This tells verified, stale and claimed apart.

use serde::Serialize;

use crate::evidence::{is_about_all_tests, is_document};
use crate::facts::{Change, Check, CheckKind, Place, TreeId, push_bounded};
use crate::text::Message;

const KEPT_RESULTS: usize = 25;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Support {
    /// Seen on the files as they are now.
    Verified,
    /// Seen, but files have changed since.
    Stale,
    /// The agent says so, and we have not seen it.
    Claimed,
}

impl Support {
    pub fn label(self) -> &'static str {
        match self {
            Self::Verified => tr!("verified"),
            Self::Stale => tr!("stale"),
            Self::Claimed => tr!("only claimed"),
        }
    }
}

/// The latest result of one check.
#[derive(Debug, Clone, PartialEq)]
pub struct CheckResult {
    pub check: Check,
    /// The call's command, if the command only runs this check.
    pub command: Option<String>,
    pub has_passed: bool,
    pub tests: Option<u32>,
    pub step: u64,
    /// The files on which the result was seen.
    pub seen_on: Option<TreeId>,
    /// The same files, with any later changes to documents alone.
    pub tree: Option<TreeId>,
    /// The number of the task in which the result was seen.
    pub task: u32,
}

impl CheckResult {
    pub fn support(&self, tree: Option<&TreeId>) -> Support {
        if self.tree.as_ref() == tree { Support::Verified } else { Support::Stale }
    }

    /// "`pytest` passed (4 tests)".
    pub fn result(&self) -> Message {
        let check = &self.check.label;
        match (self.has_passed, self.tests) {
            (true, Some(tests)) => {
                msg!("`%{check}` passed (%{tests})", check, tests = plural!(tests, "test"))
            }
            (true, None) => msg!("`%{check}` passed", check),
            (false, _) => msg!("`%{check}` failed", check),
        }
    }

    /// "`pytest` passed at step 5 (4 tests)".
    pub fn describe(&self) -> Message {
        let (check, step) = (&self.check.label, self.step);
        match (self.has_passed, self.tests) {
            (true, Some(tests)) => {
                msg!(
                    "`%{check}` passed at step %{step} (%{tests})",
                    check,
                    step,
                    tests = plural!(tests, "test")
                )
            }
            (true, None) => msg!("`%{check}` passed at step %{step}", check, step),
            (false, _) => msg!("`%{check}` failed at step %{step}", check, step),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Proof {
    /// Oldest first.
    pub results: Vec<CheckResult>,
    /// The sentence of the agent's latest message that says that the tests pass.
    pub claim: Option<String>,
}

impl Proof {
    pub fn latest_of(&self, check: &Check) -> Option<&CheckResult> {
        self.results.iter().find(|result| result.check.is_same(check))
    }

    /// The latest test, or if there is no test, the latest check of any kind.
    pub fn latest_test_or_check(&self) -> Option<&CheckResult> {
        self.results.iter().rfind(|result| result.check.kind == CheckKind::Test).or(self.results.last())
    }

    /// The same within one task.
    pub fn latest_in_task(&self, task: u32) -> Option<&CheckResult> {
        let mut results = self.results.iter().rev().filter(|result| result.task == task);
        results.clone().find(|result| result.check.kind == CheckKind::Test).or_else(|| results.next())
    }

    /// How well the results support a claim that the tests pass.
    pub fn support_for_claim(&self, tree: Option<&TreeId>) -> Support {
        let is_about_all_tests = self.claim.as_deref().is_some_and(is_about_all_tests);
        let has_current_pass = |seen: &CheckResult| {
            seen.has_passed && seen.check.kind == CheckKind::Test && seen.support(tree) == Support::Verified
        };
        if !is_about_all_tests && self.results.iter().any(has_current_pass) {
            return Support::Verified;
        }
        self.latest_test_or_check()
            .filter(|result| result.has_passed)
            .map_or(Support::Claimed, |result| result.support(tree))
    }

    /// The files have gone from `old` to `new` by these changes. An edit to documents alone makes no result stale.
    ///
    /// One snapshot can be journaled as several records, one for each author, and each has the same `new`.
    pub fn follow_changes(&mut self, old: Option<&TreeId>, new: &TreeId, changes: &[Change]) {
        let changes_code = changes
            .iter()
            .filter(|change| change.place == Place::Project)
            .flat_map(Change::paths)
            .any(|path| !is_document(path));
        for result in &mut self.results {
            if changes_code {
                result.tree.clone_from(&result.seen_on);
            } else if !changes.is_empty() && result.tree.is_some() && result.tree.as_ref() == old {
                result.tree = Some(new.clone());
            }
        }
    }

    pub fn note(&mut self, result: CheckResult) {
        self.results.retain(|earlier| !earlier.check.is_same(&result.check));
        push_bounded(&mut self.results, result, KEPT_RESULTS);
    }
}
