//! The side effects that a run has had, and what is known of each.

use crate::facts::{Call, CallId, SideEffect, Similarity, push_bounded};

const KEPT_EFFECTS: usize = 200;
/// A tool reports its failure in its last lines.
const CLOSING_LINES: usize = 3;

#[derive(Debug, Clone, PartialEq)]
pub enum Fate {
    Running,
    /// With what the call printed.
    Succeeded(String),
    /// The call has ended, and its result does not show whether this command succeeded.
    Unknown,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PastEffect {
    pub effect: SideEffect,
    call: CallId,
    /// The whole call's key.
    pub key: String,
    pub step: u64,
    pub fate: Fate,
    is_over: bool,
    is_before_break: bool,
    pub was_refused: bool,
    /// The agent has changed a file or HEAD since.
    pub has_new_work: bool,
    pub has_new_commit: bool,
}

/// Oldest first. An effect that is known to have failed is not kept.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SideEffects(Vec<PastEffect>);

impl SideEffects {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &PastEffect> {
        self.0.iter()
    }

    /// The effect from before the last break that `effect` may repeat.
    pub fn most_like(&self, effect: &SideEffect, branch: Option<&str>) -> Option<(&PastEffect, Similarity)> {
        let alike = self.0.iter().map(|past| (past, past.effect.similarity(effect, branch)));
        let alike = alike.filter(|(_, similarity)| *similarity != Similarity::Different);
        // If a person has allowed the command since the break, that run replaces the earlier runs.
        alike.max_by_key(|(_, similarity)| *similarity).filter(|(past, _)| past.is_before_break)
    }

    pub fn note_call(&mut self, call: &Call, step: u64) {
        for effect in &call.side_effects {
            let past = PastEffect {
                effect: effect.clone(),
                call: call.id.clone(),
                key: call.key.clone(),
                step,
                fate: Fate::Running,
                is_over: false,
                is_before_break: false,
                was_refused: false,
                has_new_work: false,
                has_new_commit: false,
            };
            push_bounded(&mut self.0, past, KEPT_EFFECTS);
        }
    }

    pub fn note_result(&mut self, call: &CallId, succeeded: Option<bool>, output: &str) {
        let count = self.0.iter().filter(|past| past.call == *call && !past.is_over).count();
        self.0.retain_mut(|past| {
            if past.call != *call || std::mem::replace(&mut past.is_over, true) {
                return true;
            }
            let SideEffect { shares_success, shares_failure, .. } = past.effect;
            past.fate = match succeeded {
                None => Fate::Running,
                Some(true) if shares_success => Fate::Succeeded(output.to_owned()),
                Some(false) if shares_failure => return false,
                // A pipe has hidden the exit code, and the output can only be this command's.
                Some(true) if count == 1 && ends_with_error(output) => return false,
                Some(_) => Fate::Unknown,
            };
            true
        });
    }

    pub fn note_refusal(&mut self, command: &str) {
        let calls: Vec<CallId> = self
            .0
            .iter()
            .filter(|past| past.effect.command == command)
            .map(|past| past.call.clone())
            .collect();
        for past in &mut self.0 {
            past.was_refused |= calls.contains(&past.call);
        }
    }

    /// The changes that a call makes while it runs are no reason to run that call again.
    pub fn note_work(&mut self, is_commit: bool) {
        for past in self.0.iter_mut().filter(|past| past.is_over || past.is_before_break) {
            past.has_new_work = true;
            past.has_new_commit |= is_commit;
        }
    }

    pub fn note_break(&mut self) {
        for past in &mut self.0 {
            past.is_before_break = true;
            past.was_refused = false;
        }
    }
}

fn ends_with_error(output: &str) -> bool {
    let error = pattern!(
        r"(?i)^\W*(?:npm )?(?:error|err!|fatal|failed|denied|错误|失败)(?:[: !：\]]|$)|^make.*\*\*\*"
    );
    let closing: Vec<&str> =
        output.lines().rev().filter(|line| !line.trim().is_empty()).take(CLOSING_LINES).collect();
    let says_success = pattern!(r"(?i)success|deployed|published|done|complete|成功");
    closing.iter().any(|line| error.is_match(line)) && !closing.iter().any(|line| says_success.is_match(line))
}
