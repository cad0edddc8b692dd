//! Formats a journal's times, which are milliseconds since the epoch.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::text::{timestamp, weekday_name};

pub fn now() -> u64 {
    Timestamp::now().as_millisecond().try_into().unwrap_or(0)
}

/// "15:04" on the day of `now`, and otherwise "Tue 5 Jan 15:04", in the local zone.
pub fn moment(at: u64, now: u64) -> String {
    crate::text::moment(at, now, &TimeZone::system()).to_string()
}

/// Like [`moment`], for a time within a week, of which the weekday is enough: "Tue 15:04".
pub fn short_moment(at: u64, now: u64) -> String {
    let [date, today] =
        [at, now].map(|it| TimeZone::system().to_datetime(timestamp(it).unwrap_or_default()).date());
    let time = local(at, "%H:%M");
    if date == today { time } else { format!("{} {time}", weekday_name(date)) }
}

/// `None` for 0, which means that the log gave no time.
pub fn rfc_3339(at: u64) -> Option<String> {
    if at == 0 { None } else { Some(timestamp(at)?.to_string()) }
}

/// In the local zone, by a `strftime` format.
pub fn local(at: u64, format: &str) -> String {
    timestamp(at).unwrap_or_default().to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}
