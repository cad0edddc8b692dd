//! A subscription's windows, in words and in JSON.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Row;
use super::clock::{moment, rfc_3339};
use crate::facts::Counter;
use crate::state::{State, WindowStatus};

/// After this many milliseconds, a figure's burn rate says nothing about the present.
const RATE_LIFETIME: u64 = 3_600_000;

/// A line for each window that the run has seen. Empty if the quota is unknown.
pub fn quota_in_words(state: &State, now: u64) -> Vec<String> {
    state.quota.statuses().map(|status| window_in_words(status, now)).collect()
}

/// All windows on one line, or "unknown".
pub(super) fn quota_or_unknown(state: &State, now: u64) -> String {
    let windows = quota_in_words(state, now);
    if windows.is_empty() { tr!("unknown").to_owned() } else { windows.join("; ") }
}

/// For each agent, the latest figure that any of these runs has seen of each window.
pub fn latest_quota(rows: &[Row]) -> BTreeMap<String, Vec<WindowStatus>> {
    let mut latest = BTreeMap::new();
    for row in rows {
        for status in &row.quota {
            let known = latest.entry((&row.agent, status.reading.window)).or_insert(*status);
            if status.seen_at > known.seen_at {
                *known = *status;
            }
        }
    }
    let mut by_agent = BTreeMap::<_, Vec<_>>::new();
    for ((agent, _), status) in latest {
        by_agent.entry(agent.clone()).or_default().push(status);
    }
    by_agent
}

/// "weekly 81%, resets Tue 5 Jan 15:04, +4%/h, runs out 17:20".
pub fn window_in_words(status: WindowStatus, now: u64) -> String {
    let reading = status.reading;
    let name = reading.window.label();
    if let Some(at) = reading.resets_at
        && reading.has_reset(now)
    {
        return tr!("%{name} unknown since its reset at %{moment}", name, moment = moment(at, now));
    }
    let mut parts = vec![format!("{name} {}", Counter::Quota.format(reading.used))];
    parts.extend(reading.resets_at.map(|at| tr!("resets %{moment}", moment = moment(at, now))));
    if is_recent(status, now) {
        parts.extend(status.rate.map(|rate| format!("+{}/h", Counter::Quota.format(rate))));
        parts.extend(runs_out_at(status, now).map(|at| tr!("runs out %{moment}", moment = moment(at, now))));
    } else {
        parts.push(tr!("as of %{moment}", moment = moment(status.seen_at, now)));
    }
    parts.join(", ")
}

/// When the window will be used up, if that is still to come and the rate is recent.
pub fn runs_out_at(status: WindowStatus, now: u64) -> Option<u64> {
    status.runs_out_at().filter(|at| *at > now && is_recent(status, now))
}

fn is_recent(status: WindowStatus, now: u64) -> bool {
    now.saturating_sub(status.seen_at) < RATE_LIFETIME
}

/// The figures as they were reported. Only `has_reset` depends on `now`.
pub(super) fn window_json(status: WindowStatus, now: u64) -> Value {
    let reading = status.reading;
    json!({
        "window": reading.window,
        "used_percent": Counter::Quota.to_json(reading.used),
        "resets_at": reading.resets_at.and_then(rfc_3339),
        "has_reset": reading.has_reset(now),
        "seen_at": rfc_3339(status.seen_at),
        "percent_per_hour": status.rate.map(|rate| Counter::Quota.to_json(rate)),
        "runs_out_at": status.runs_out_at().and_then(rfc_3339),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::facts::{POINT, Window, WindowUse};

    const HOUR: u64 = 3_600_000;
    const SEEN_AT: u64 = 1_800_000_000_000;
    const RESET: u64 = SEEN_AT + 100 * HOUR;
    const STATUS: WindowStatus = WindowStatus {
        reading: WindowUse { window: Window::Weekly, used: 80 * POINT, resets_at: Some(RESET) },
        seen_at: SEEN_AT,
        rate: Some(4 * POINT),
    };

    #[test]
    fn a_window_gives_its_rate_while_recent_and_no_figure_after_its_reset() {
        let [reset, run_out] = [RESET, SEEN_AT + 5 * HOUR].map(|at| moment(at, SEEN_AT));
        assert_eq!(
            window_in_words(STATUS, SEEN_AT),
            format!("weekly 80%, resets {reset}, +4%/h, runs out {run_out}")
        );
        let later = SEEN_AT + 2 * HOUR;
        assert_eq!(
            window_in_words(STATUS, later),
            format!("weekly 80%, resets {reset}, as of {}", moment(SEEN_AT, later))
        );
        assert_eq!(
            window_in_words(STATUS, RESET),
            format!("weekly unknown since its reset at {}", moment(RESET, RESET))
        );
    }

    #[test]
    fn json_has_percentages_and_rfc_3339_times() {
        let expected = json!({
            "window": "weekly",
            "used_percent": 80,
            "resets_at": "2027-01-19T12:00:00Z",
            "has_reset": false,
            "seen_at": "2027-01-15T08:00:00Z",
            "percent_per_hour": 4,
            "runs_out_at": "2027-01-15T13:00:00Z",
        });
        assert_eq!(window_json(STATUS, SEEN_AT), expected);
        assert_eq!(window_json(STATUS, RESET)["has_reset"], true);
    }
}
