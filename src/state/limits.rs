//! How a run stands against its limits and its ceiling, and how far continuing raises them.

use super::State;
use crate::facts::{Cause, Counter, Reason};
use crate::text::capitalized;

/// The two sets of limits: the task's, and the whole run's.
#[derive(Clone, Copy)]
pub enum Level {
    Limit,
    Ceiling,
}

impl Level {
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

    /// "Steps 8/8", to lead a reason with.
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
    let level = if matches!(reason.cause, Cause::Ceiling(_)) { Level::Ceiling } else { Level::Limit };
    let Some(counter) = reason.cause.counter() else { return false };
    level.standing(state, counter).is_some_and(|(used, allowed)| {
        if counter == Counter::Retries { used >= allowed } else { reason.needed.max(used) > allowed }
    })
}

/// A limit that continuing would move.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Raise {
    pub counter: Counter,
    pub is_ceiling: bool,
    pub from: u64,
    pub to: u64,
    /// The least that does not pause again at once.
    pub least: u64,
}

impl std::fmt::Display for Raise {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { counter, from, to, .. } = *self;
        let ceiling = if self.is_ceiling { "the ceiling on " } else { "" };
        write!(formatter, "{ceiling}{} {} -> {}", counter.label(), counter.format(from), counter.format(to))
    }
}

/// The allowance for going on: half the original limit above what is used, and room for the held call.
pub fn raises(state: &State, reasons: &[Reason]) -> Vec<Raise> {
    let crossed_any = reasons.iter().any(|reason| reason.cause.counter().is_some());
    let raise = |level: Level, counter: Counter| {
        let (used, from) = level.standing(state, counter)?;
        let is_ceiling = matches!(level, Level::Ceiling);
        let crossed = reasons.iter().find(|reason| reason.cause == level.cause(counter));
        // A limit with no room left would pause the very next call, or was passed while the run was held.
        let is_full = match counter {
            Counter::Steps | Counter::ToolCalls => crossed_any && !is_ceiling && used >= from,
            _ => false,
        };
        let least = match crossed {
            Some(reason) if counter == Counter::Retries => used.max(reason.needed),
            Some(reason) => reason.needed.max(used),
            None if is_full => used,
            None if counter != Counter::Retries && !is_ceiling && used > from => used,
            None => return None,
        };
        let original = if is_ceiling { &state.budget.ceiling } else { &state.budget.limits };
        let allowance = (original.get(counter).unwrap_or(from) / 2).max(1);
        let to = used.saturating_add(allowance).max(least);
        // A correction of the ledger may have made room already.
        (to > from).then_some(Raise { counter, is_ceiling, from, to, least })
    };
    Level::BOTH
        .into_iter()
        .flat_map(|level| Counter::ALL.into_iter().filter_map(move |counter| raise(level, counter)))
        .collect()
}
