//! How much of its limits and its ceiling a run has used, and how far continuing raises them.

use super::State;
use crate::facts::{Allowance, Cause, Counter, Reason};
use crate::text::{Message, sentences};

/// With one more try, the next failure would pause the run again.
const FEWEST_MORE_TRIES: u64 = 2;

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
    pub fn heading(self, counter: Counter, used: u64, allowed: u64) -> Message {
        let name = match self {
            Self::Limit => counter.label().capitalized(),
            Self::Ceiling => msg!("Ceiling on %{counter}", counter = counter.label()),
        };
        sentences([name, format!("{}/{}", counter.format(used), counter.format(allowed)).into()])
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
    /// `None` switches the limit off.
    pub to: Option<u64>,
    /// The lowest limit that does not pause again at once.
    pub least: u64,
}

impl std::fmt::Display for Raise {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { counter, from, to, .. } = *self;
        let (name, from) = (counter.label(), counter.format(from));
        let to = to.map_or(tr!("no limit").to_owned(), |to| counter.format(to));
        if self.is_ceiling {
            write!(formatter, "{}", tr!("the ceiling on %{name} %{from} → %{to}", name, from, to))
        } else {
            write!(formatter, "{name} {from} → {to}")
        }
    }
}

/// All that continuing raises, for a person to read.
pub fn raises_in_words(state: &State, reasons: &[Reason], allowance: Allowance) -> Vec<String> {
    let until_reset = reasons.iter().filter_map(|reason| match (reason.cause, reason.raise_to?) {
        (Cause::Daily(counter), to) => Some(tr!(
            "today's cap on %{counter} to %{to}",
            counter = counter.label(),
            to = counter.format(to)
        )),
        (Cause::Quota(window), to) => {
            Some(tr!("the %{window} level to %{to}", window = window.label(), to = Counter::Quota.format(to)))
        }
        _ => None,
    });
    raises(state, reasons, allowance).iter().map(Raise::to_string).chain(until_reset).collect()
}

/// The limits that continuing raises. Each new limit is what is used plus the allowance, or more if the held call
/// needs more.
pub fn raises(state: &State, reasons: &[Reason], allowance: Allowance) -> Vec<Raise> {
    let first_crossed = reasons.iter().find_map(|reason| reason.cause.counter());

    let raise = |kind: LimitKind, counter: Counter| {
        let (used, from) = kind.standing(state, counter)?;
        let is_ceiling = matches!(kind, LimitKind::Ceiling);
        let crossed = reasons.iter().find(|reason| reason.cause == kind.cause(counter));
        // Besides the limits that paused the run, we raise those that would pause the very next call.
        let is_full = match counter {
            Counter::Steps | Counter::ToolCalls | Counter::Requests => {
                first_crossed.is_some() && !is_ceiling && used >= from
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
        let half = (original.get(counter).unwrap_or(from) / 2).max(1);
        let more = match allowance {
            Allowance::Half => Some(half),
            Allowance::More(amount) if first_crossed == Some(counter) => Some(amount.max(1)),
            // A ceiling is for the whole run, so the end of a task does not bound it.
            Allowance::RestOfTask if !is_ceiling => None,
            _ => Some(if counter.is_level() { half.max(FEWEST_MORE_TRIES) } else { half }),
        };
        let to = more.map(|more| used.saturating_add(more).max(least));
        // A correction of the ledger may have made room already.
        to.is_none_or(|to| to > from).then_some(Raise { counter, is_ceiling, from, to, least })
    };
    LimitKind::BOTH
        .into_iter()
        .flat_map(|kind| Counter::ALL.into_iter().filter_map(move |counter| raise(kind, counter)))
        .collect()
}
