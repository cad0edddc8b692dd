//! A subscription's quota: the windows in which its use is counted, and what the agent reports about them.
//!
//! Every amount is in hundredths of a percent of a window, and every time in milliseconds since the epoch.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::text::Message;

/// One percent of a window.
pub const POINT: u64 = 100;
pub const WHOLE_WINDOW: u64 = 100 * POINT;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Window {
    FiveHour,
    Weekly,
}

/// For each window that has one, the level of the account's use at which a run pauses.
pub type QuotaLevels = BTreeMap<Window, u64>;

impl Window {
    pub const ALL: [Self; 2] = [Self::FiveHour, Self::Weekly];

    /// The name in TOML and JSON.
    pub fn key(self) -> &'static str {
        self.into()
    }

    /// The name in a sentence, before "quota" or "window".
    pub fn label(self) -> Message {
        match self {
            Self::FiveHour => msg!("5-hour"),
            Self::Weekly => msg!("weekly"),
        }
    }

    pub fn length(self) -> Duration {
        match self {
            Self::FiveHour => Duration::from_hours(5),
            Self::Weekly => Duration::from_hours(7 * 24),
        }
    }
}

/// How much of one window the whole account has used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct WindowUse {
    pub window: Window,
    pub used: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub resets_at: Option<u64>,
}

impl WindowUse {
    /// `None` if `percent` is not a share of a window.
    pub fn from_percent(window: Window, percent: f64, resets_at: Option<u64>) -> Option<Self> {
        let used = (percent * POINT as f64).round();
        (used.is_finite() && used >= 0.0).then(|| Self {
            window,
            used: (used as u64).min(WHOLE_WINDOW),
            resets_at,
        })
    }

    /// Whether the figure is about a window that has ended.
    pub fn has_reset(self, now: u64) -> bool {
        self.resets_at.is_some_and(|at| at <= now)
    }
}

/// The service has refused a request, because a window is used up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsageLimit {
    #[serde(default, skip_serializing_if = "is_default")]
    pub window: Option<Window>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub resets_at: Option<u64>,
}

impl UsageLimit {
    /// "the 5-hour usage limit".
    pub fn name(self) -> Message {
        self.window.map_or(msg!("the usage limit"), |window| {
            msg!("the %{window} usage limit", window = window.label())
        })
    }
}
