//! Formats a journal's times, which are milliseconds since the epoch.

use jiff::tz::TimeZone;

use crate::text::timestamp;

/// `None` for 0, which means that the log gave no time.
pub fn rfc_3339(at: u64) -> Option<String> {
    if at == 0 { None } else { Some(timestamp(at)?.to_string()) }
}

/// In the local zone, by a `strftime` format.
pub fn local(at: u64, format: &str) -> String {
    timestamp(at).unwrap_or_default().to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}
