//! Reads the subscription's quota, which a rollout repeats with each count of tokens.

use std::time::Duration;

use serde::Deserialize;

use crate::agents::json::{Field, Object};
use crate::facts::{UsageLimit, Window, WindowUse};

/// The id of the account's own limit. A model may have a further limit, under another id.
const ACCOUNT_LIMIT: &str = "codex";
/// The service rounds a window's length, so a 5-hour window may come as 299 minutes.
const LENGTH_TOLERANCE: Duration = Duration::from_mins(5);

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct RateLimits<'a> {
    limit_id: Field<'a>,
    primary: Object<Slot<'a>>,
    secondary: Object<Slot<'a>>,
}

/// Either slot can hold either window: a plan with no 5-hour window has its week in the first slot.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Slot<'a> {
    used_percent: Field<'a>,
    window_minutes: Field<'a>,
    resets_at: Field<'a>,
}

impl RateLimits<'_> {
    /// The account's windows. Empty if these figures are about another limit.
    pub fn windows(&self) -> Vec<WindowUse> {
        let reading = |slot: &Slot| {
            WindowUse::from_percent(slot.window()?, slot.used_percent.decimal()?, slot.resets_at.time())
        };
        if self.is_of_account() { self.slots().filter_map(reading).collect() } else { Vec::new() }
    }

    /// What a refusal means if it comes with these figures. The full window that is reset last decides.
    pub fn usage_limit(&self) -> UsageLimit {
        let is_full = |slot: &&Slot| slot.used_percent.count() >= 100;
        let Some(full) = self.slots().filter(is_full).max_by_key(|slot| slot.resets_at.time()) else {
            return UsageLimit::default();
        };
        let window = if self.is_of_account() { full.window() } else { None };
        UsageLimit { window, resets_at: full.resets_at.time() }
    }

    /// An older Codex knows only the account's limit, and logs no id.
    fn is_of_account(&self) -> bool {
        self.limit_id.as_str().is_none_or(|id| id == ACCOUNT_LIMIT)
    }

    fn slots(&self) -> impl Iterator<Item = &Slot<'_>> {
        [&*self.primary, &*self.secondary].into_iter()
    }
}

impl Slot<'_> {
    fn window(&self) -> Option<Window> {
        let length = Duration::from_secs(self.window_minutes.count().saturating_mul(60));
        Window::ALL.into_iter().find(|window| window.length().abs_diff(length) <= LENGTH_TOLERANCE)
    }
}
