//! How much of its limits and its ceiling a run has used, and how far continuing raises them.

use super::State;
use crate::facts::{Cause, Counter, Reason};
use crate::text::capitalized;

/// The two sets of limits: the task's, and the whole run's.
#[derive(Clone, Copy)]
pub enum LimitKind {
    Limit,
    Ceiling,
}

impl LimitKind {
    pub const BOTH: [Self; 2] = [Self::Limit, Self::Ceiling];

    pub fn cause(self, counter: Counter) -> Cause {
        match self {
            Self::Limit => Cause::Limit(counter),
            Self::Ceiling => Cause::Ceiling(counter),
        }
    }

    /// What is used, and what is allowed, if the counter is limited here.
    pub fn standing(self, state: &State, counter: Counter) -> Option<(u64, u64)> {
        match self {
            Self::Limit => Some((state.used(counter), state.limits.get(counter)?)),
            Self::Ceiling => Some((state.total(counter), state.ceiling.get(counter)?)),
        }
    }

    /// The start of a reason, such as "Steps 8/8".
    pub fn heading(self, counter: Counter, used: u64, allowed: u64) -> String {
        let name = match self {
            Self::Limit => capitalized(counter.label()),
            Self::Ceiling => format!("Ceiling on {}", counter.label()),
        };
        format!("{name} {}/{}", counter.format(used), counter.format(allowed))
    }
}

/// Whether an earlier pause's reason is a limit that would pause the run again.
pub fn is_still_crossed(state: &State, reason: &Reason) -> bool {
    let kind = if matches!(reason.cause, Cause::Ceiling(_)) { LimitKind::Ceiling } else { LimitKind::Limit };
    let Some(counter) = reason.cause.counter() else { return false };
    kind.standing(state, counter).is_some_and(|(used, allowed)| {
        if counter.is_level() { used >= allowed } else { reason.needed.max(used) > allowed }
    })
}

/// A limit that continuing would move.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Raise {
    pub counter: Counter,
    pub is_ceiling: bool,
    pub from: u64,
    pub to: u64,
    /// The lowest limit that does not pause again at once.
    pub least: u64,
}

impl std::fmt::Display for Raise {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { counter, from, to, .. } = *self;
        let ceiling = if self.is_ceiling { "the ceiling on " } else { "" };
        write!(formatter, "{ceiling}{} {} -> {}", counter.label(), counter.format(from), counter.format(to))
    }
}

/// All that continuing raises, for a person to read.
pub fn raises_in_words(state: &State, reasons: &[Reason]) -> Vec<String> {
    let until_reset = reasons.iter().filter_map(|reason| match (reason.cause, reason.raise_to?) {
        (Cause::Daily(counter), to) => {
            Some(format!("today's cap on {} to {}", counter.label(), counter.format(to)))
        }
        (Cause::Quota(window), to) => {
            Some(format!("the {} level to {}", window.label(), Counter::Quota.format(to)))
        }
        _ => None,
    });
    raises(state, reasons).iter().map(Raise::to_string).chain(until_reset).collect()
}

/// The limits that continuing raises. Each new limit is what is used plus half the original limit, or more if the
/// held call needs more.
pub fn raises(state: &State, reasons: &[Reason]) -> Vec<Raise> {
    let crossed_any = reasons.iter().any(|reason| reason.cause.counter().is_some());
    let raise = |kind: LimitKind, counter: Counter| {
        let (used, from) = kind.standing(state, counter)?;
        let is_ceiling = matches!(kind, LimitKind::Ceiling);
        let crossed = reasons.iter().find(|reason| reason.cause == kind.cause(counter));
        // Besides the limits that paused the run, we raise those that would pause the very next call.
        let is_full = match counter {
            Counter::Steps | Counter::ToolCalls | Counter::Requests => {
                crossed_any && !is_ceiling && used >= from
            }
            _ => false,
        };
        let least = match crossed {
            Some(reason) => reason.needed.max(used),
            None if is_full => used,
            None if !counter.is_level() && !is_ceiling && used > from => used,
            None => return None,
        };
        let original = if is_ceiling { &state.budget.ceiling } else { &state.budget.limits };
        let allowance = (original.get(counter).unwrap_or(from) / 2).max(1);
        let to = used.saturating_add(allowance).max(least);
        // A correction of the ledger may have made room already.
        (to > from).then_some(Raise { counter, is_ceiling, from, to, least })
    };
    LimitKind::BOTH
        .into_iter()
        .flat_map(|kind| Counter::ALL.into_iter().filter_map(move |counter| raise(kind, counter)))
        .collect()
}
