//! What a run knows about the account's quota: the latest figures, how fast they rise, and the usage limit.

use std::collections::{BTreeMap, VecDeque};

use crate::facts::{POINT, UsageLimit, WHOLE_WINDOW, Window, WindowUse};

const HOUR: u64 = 3_600_000;
/// The burn rate is measured over about this long.
const RATE_SPAN: u64 = HOUR;
/// The services round their figures, so a smaller rise or a shorter time would give a wild rate.
const LEAST_RISE_FOR_RATE: u64 = POINT;
const LEAST_SPAN_FOR_RATE: u64 = 60_000;
/// How far a figure that arrives late may be behind the latest one.
const LARGEST_LAG: u64 = 5 * POINT;
/// The reset times of one window may differ by a little from one response to the next.
const RESET_TOLERANCE: u64 = 10 * 60_000;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Quota {
    windows: BTreeMap<Window, Readings>,
    /// The agent reports no quota.
    pub is_unreported: bool,
    /// The service's latest refusal, until the agent is at work again.
    pub usage_limit: Option<UsageLimit>,
    /// When the window of the latest refusal is reset. Until then, the agent may be waiting by itself.
    pub refused_until: Option<u64>,
    /// The levels that a person has raised, each with the reset at which the raise ends.
    raised_levels: BTreeMap<Window, (u64, Option<u64>)>,
}

#[derive(Debug, Clone, PartialEq)]
struct Readings {
    latest: WindowUse,
    /// When each recent figure of the present window was first seen, oldest first.
    recent: VecDeque<(u64, u64)>,
}

/// One window, as it was last reported.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct WindowStatus {
    pub reading: WindowUse,
    /// When the figure was first seen.
    pub seen_at: u64,
    /// How much the account's use has lately risen in an hour.
    pub rate: Option<u64>,
}

impl WindowStatus {
    /// When the window will be used up at the present rate, if that comes before its reset.
    pub fn runs_out_at(self) -> Option<u64> {
        let left = WHOLE_WINDOW.saturating_sub(self.reading.used);
        let at = self.seen_at.saturating_add((left * HOUR).checked_div(self.rate?)?);
        (left > 0 && !self.reading.has_reset(at)).then_some(at)
    }
}

impl Quota {
    /// The latest figure of a window. The window may have been reset since.
    pub fn latest(&self, window: Window) -> Option<WindowUse> {
        self.windows.get(&window).map(|readings| readings.latest)
    }

    /// The windows that have been reported. A window may have been reset since.
    pub fn statuses(&self) -> impl Iterator<Item = WindowStatus> {
        self.windows.values().filter_map(Readings::status)
    }

    /// How far the account's use has risen since the latest figure. `None` if there is no figure to compare with.
    pub fn rise_to(&self, new: WindowUse) -> Option<u64> {
        let old = self.latest(new.window)?;
        Some(if is_later_window(new, old) { new.used } else { new.used.saturating_sub(old.used) })
    }

    /// Whether a figure says something new.
    ///
    /// With several threads, an older figure can arrive after a newer one. But a figure that is far lower shows that
    /// the service has given quota back, or that the person has changed accounts.
    pub fn is_news(&self, new: WindowUse) -> bool {
        self.latest(new.window).is_none_or(|old| {
            let is_far_lower = new.used + LARGEST_LAG < old.used;
            is_later_window(new, old) || is_far_lower || (!is_later_window(old, new) && new.used > old.used)
        })
    }

    /// The level that a person has raised for a window, unless the window has been reset since.
    pub fn raised_level(&self, window: Window, now: u64) -> Option<u64> {
        let (level, until) = self.raised_levels.get(&window)?;
        until.is_none_or(|until| now < until).then_some(*level)
    }

    pub(super) fn add(&mut self, reading: WindowUse, at: u64) {
        self.is_unreported = false;
        let fresh = || Readings { latest: reading, recent: VecDeque::new() };
        let readings = self.windows.entry(reading.window).or_insert_with(fresh);
        if is_later_window(reading, readings.latest) || reading.used < readings.latest.used {
            readings.recent.clear();
        }
        readings.latest = reading;
        readings.recent.push_back((at, reading.used));
        while readings.recent.len() > 2 && readings.recent[0].0.saturating_add(RATE_SPAN) < at {
            readings.recent.pop_front();
        }
    }

    pub(super) fn raise_level(&mut self, window: Window, to: u64, until: Option<u64>) {
        self.raised_levels.insert(window, (to, until));
    }
}

impl Readings {
    fn status(&self) -> Option<WindowStatus> {
        let (first_at, first_used) = *self.recent.front()?;
        let (seen_at, used) = *self.recent.back()?;
        let rise = used.saturating_sub(first_used);
        let span = seen_at.saturating_sub(first_at);
        let is_measurable = rise >= LEAST_RISE_FOR_RATE && span >= LEAST_SPAN_FOR_RATE;
        let rate = is_measurable.then(|| rise.saturating_mul(HOUR) / span);
        Some(WindowStatus { reading: self.latest, seen_at, rate })
    }
}

/// Whether the window was reset between the two figures.
fn is_later_window(new: WindowUse, old: WindowUse) -> bool {
    new.resets_at.zip(old.resets_at).is_some_and(|(new, old)| new > old.saturating_add(RESET_TOLERANCE))
}
