//! Judges the account's quota: this run's share of each rise, the levels that pause, and the usage limit.

use std::time::Duration;

use super::detectors::Finding;
use super::recorder::Recorder;
use crate::facts::{
    Cause, Counter, POINT, Reason, Record, UsageLimit, WHOLE_WINDOW, WarningKind, Window, WindowUse,
};
use crate::state::State;
use crate::text::Message;

const WARNING_LEVEL: u64 = 90 * POINT;
/// How much more of a window continuing allows.
const RAISE_OF_LEVEL: u64 = 5 * POINT;
/// A prompt that an agent sends itself sooner than this goes on with the same stretch of work.
const SHORTEST_IDLE_TIME: Duration = Duration::from_secs(5);
/// After a command that takes longer than this, a rise is more likely the work of another device.
const LONGEST_GAP_BETWEEN_REQUESTS: Duration = Duration::from_mins(5);
/// A response's quota is reported before the response after the next one.
const RESPONSES_WITHOUT_QUOTA: u64 = 3;

/// Decides how much of each rise of the weekly window is this run's.
///
/// A figure arrives only with a response. So the first figure after a gap includes all that other devices spent
/// in the gap, and that rise is not charged.
#[derive(Default)]
pub struct QuotaMeter {
    /// A figure may come before its response's usage, and an agent without hooks shows no request. So both are counted.
    requests_since_gap: u32,
    responses_since_gap: u32,
    /// On the wall clock, so that the machine's sleep is a gap too.
    latest_response_at: u64,
    /// The tokens of this run, and of the person's other runs of this agent, at the latest rise.
    tokens_at_rise: (u64, u64),
}

impl QuotaMeter {
    /// The agent has made no request for a while.
    pub fn on_gap(&mut self) {
        self.requests_since_gap = 0;
        self.responses_since_gap = 0;
    }

    pub fn on_prompt_while_idle(&mut self, run: &Recorder, is_from_person: bool) {
        if is_from_person || self.silence(run) >= SHORTEST_IDLE_TIME {
            self.on_gap();
        }
    }

    pub fn on_request(&mut self, run: &Recorder) {
        if self.silence(run) >= LONGEST_GAP_BETWEEN_REQUESTS {
            self.on_gap();
        }
        self.requests_since_gap = self.requests_since_gap.saturating_add(1);
    }

    /// Finds that the agent has no subscription, or does not report its quota.
    pub fn on_response(&mut self, run: &Recorder) -> Vec<Finding> {
        self.responses_since_gap = self.responses_since_gap.saturating_add(1);
        self.latest_response_at = run.wall();
        let state = run.state();
        if state.total(Counter::Requests) < RESPONSES_WITHOUT_QUOTA { Vec::new() } else { unreported(state) }
    }

    /// `others_tokens` is what the person's other runs of this agent have spent so far.
    pub fn on_reading(
        &mut self,
        run: &Recorder,
        mut windows: Vec<WindowUse>,
        others_tokens: u64,
    ) -> Vec<Finding> {
        let state = run.state();
        windows.retain(|reading| state.quota.is_news(*reading));
        if windows.is_empty() {
            return Vec::new();
        }
        let weekly = windows.iter().find(|reading| reading.window == Window::Weekly);
        let charged = weekly.map_or(0, |reading| {
            let rise = state.quota.rise_to(*reading).unwrap_or(0);
            self.share_of(rise, state.total(Counter::Tokens), others_tokens)
        });
        let warnings: Vec<Finding> =
            windows.iter().filter_map(|reading| nearly_used_up(run, *reading)).collect();
        [Record::QuotaSeen { windows, charged }.into()].into_iter().chain(warnings).collect()
    }

    fn silence(&self, run: &Recorder) -> Duration {
        Duration::from_millis(run.wall().saturating_sub(self.latest_response_at))
    }

    fn share_of(&mut self, rise: u64, own_tokens: u64, others_tokens: u64) -> u64 {
        let (own_before, others_before) =
            std::mem::replace(&mut self.tokens_at_rise, (own_tokens, others_tokens));
        let own = u128::from(own_tokens.saturating_sub(own_before));
        let others = u128::from(others_tokens.saturating_sub(others_before));
        if self.requests_since_gap.max(self.responses_since_gap) <= 1 {
            0
        } else if others == 0 {
            rise
        } else {
            (u128::from(rise) * own / (own + others)) as u64
        }
    }
}

/// Journals, once, that the agent reports no quota. That is a warning only if the person has set a limit on quota.
pub fn unreported(state: &State) -> Vec<Finding> {
    if state.quota.is_unreported {
        return Vec::new();
    }
    let is_unknown = |window| state.quota.latest(window).is_none();
    let levels = state.budget.quota.keys().filter(|window| is_unknown(**window));
    let mut idle_keys: Vec<String> = levels.map(|window| format!("quota.{}", window.key())).collect();
    if is_unknown(Window::Weekly) {
        if state.limits.get(Counter::Quota).is_some()
            && !state.budget.default_limits.contains(&Counter::Quota)
        {
            idle_keys.push("limits.quota".to_owned());
        }
        if state.ceiling.get(Counter::Quota).is_some() {
            idle_keys.push("ceiling.quota".to_owned());
        }
    }
    let mut findings = Vec::new();
    if Window::ALL.into_iter().all(is_unknown) {
        findings.push(Record::QuotaUnknown.into());
    }
    if !idle_keys.is_empty() {
        let message = msg!(
            "The agent does not report the quota that these keys limit, so they cannot pause the run: %{idle_keys}.",
            idle_keys = idle_keys.join(", ")
        );
        findings.push(Finding::Warning(WarningKind::Uncounted, message));
    }
    findings
}

fn nearly_used_up(run: &Recorder, reading: WindowUse) -> Option<Finding> {
    let earlier = run.state().quota.latest(reading.window).filter(|earlier| !earlier.has_reset(run.wall()));
    let has_warned = earlier.is_some_and(|earlier| earlier.used >= WARNING_LEVEL);
    // A window that is used up gets a pause of its own.
    if has_warned || !(WARNING_LEVEL..WHOLE_WINDOW).contains(&reading.used) {
        return None;
    }
    let used = Counter::Quota.format(reading.used);
    let message = msg!(
        "Quota: the account has used %{used} of its %{window} window.%{reset}",
        used,
        window = reading.window.label(),
        reset = reset(run, reading.resets_at)
    );
    Some(Finding::Warning(WarningKind::Quota, message))
}

/// A reason for each window whose use has reached the budget's level.
pub fn reached_levels(run: &Recorder) -> Vec<Reason> {
    let state = run.state();
    let reached = |(&window, &level): (&Window, &u64)| {
        let reading = state.quota.latest(window).filter(|reading| !reading.has_reset(run.wall()))?;
        let level = level.max(state.quota.raised_level(window, run.wall()).unwrap_or(0));
        if reading.used < level {
            return None;
        }
        let [used, shown_level] = [reading.used, level].map(|amount| Counter::Quota.format(amount));
        let message = msg!(
            "Quota: the account has used %{used} of its %{window} window, and the budget pauses at %{shown_level}.%{reset} \
             Other devices move this figure too.",
            used,
            window = window.label(),
            shown_level,
            reset = reset(run, reading.resets_at)
        );
        // Paid credits can carry an account past a full window, so a raise may pass 100%.
        let raise_to = Some(reading.used + RAISE_OF_LEVEL);
        Some(Reason { resets_at: reading.resets_at, raise_to, ..Reason::new(Cause::Quota(window), message) })
    };
    state.budget.quota.iter().filter_map(reached).collect()
}

/// Fills in what the refusal does not say, from the full window that is reset last.
pub fn completed(state: &State, limit: UsageLimit) -> UsageLimit {
    let readings = Window::ALL.into_iter().filter_map(|window| state.quota.latest(window));
    let is_meant = |reading: &WindowUse| {
        limit.window.map_or(reading.used >= WHOLE_WINDOW, |window| window == reading.window)
    };
    let reading = readings.filter(is_meant).max_by_key(|reading| reading.resets_at);
    UsageLimit {
        window: limit.window.or(reading.map(|reading| reading.window)),
        resets_at: limit.resets_at.or(reading.and_then(|reading| reading.resets_at)),
    }
}

pub fn usage_limit_reason(run: &Recorder) -> Option<Reason> {
    let limit = run.state().quota.usage_limit?;
    let when = match limit.resets_at {
        Some(_) => reset(run, limit.resets_at),
        None => msg!(" The agent does not say when the window is reset."),
    };
    let message = msg!(
        "The account has reached %{name}, so the service refuses requests.%{when}",
        name = limit.name(),
        when
    );
    Some(Reason { resets_at: limit.resets_at, ..Reason::new(Cause::UsageLimit, message) })
}

/// A sentence with a space before it, or nothing.
fn reset(run: &Recorder, at: Option<u64>) -> Message {
    at.map(|at| msg!(" It resets at %{at}.", at = run.moment(at))).unwrap_or_default()
}
