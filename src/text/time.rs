//! A moment in a person's own time zone.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::{Message, sentences};

/// "15:04" on the day of `now`, and otherwise "Tue 5 Jan 15:04". Both are in milliseconds since the epoch.
pub fn moment(at: u64, now: u64, zone: &TimeZone) -> Message {
    let [at, now] =
        [at, now].map(|milliseconds| zone.to_datetime(timestamp(milliseconds).unwrap_or_default()));
    let time = at.strftime("%H:%M").to_string();
    if at.date() == now.date() { time.into() } else { sentences([day_name(at.date()), time.into()]) }
}

/// "Tue 5 Jan".
pub fn day_name(date: Date) -> Message {
    let mut months = [
        msg!("Jan"),
        msg!("Feb"),
        msg!("Mar"),
        msg!("Apr"),
        msg!("May"),
        msg!("Jun"),
        msg!("Jul"),
        msg!("Aug"),
        msg!("Sep"),
        msg!("Oct"),
        msg!("Nov"),
        msg!("Dec"),
    ]
    .into_iter();
    let month = months.nth(date.month() as usize - 1).unwrap_or_default();
    msg!("%{weekday} %{day} %{month}", weekday = weekday_name(date), day = i32::from(date.day()), month)
}

/// "Tue".
pub fn weekday_name(date: Date) -> Message {
    let mut days =
        [msg!("Mon"), msg!("Tue"), msg!("Wed"), msg!("Thu"), msg!("Fri"), msg!("Sat"), msg!("Sun")]
            .into_iter();
    days.nth(date.weekday().to_monday_zero_offset() as usize).unwrap_or_default()
}

/// The local day that holds `now`, from its first millisecond to the first of the next day.
pub fn day_of(now: u64, zone: &TimeZone) -> Range<u64> {
    let today = zone.to_datetime(timestamp(now).unwrap_or_default()).date();
    let start_of =
        |date: Date| zone.to_timestamp(date.into()).map_or(0, |start| start.as_millisecond().max(0) as u64);
    start_of(today)..start_of(today.tomorrow().unwrap_or(today))
}

pub fn timestamp(milliseconds: u64) -> Option<Timestamp> {
    Timestamp::from_millisecond(milliseconds.try_into().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use jiff::tz::offset;

    use super::*;

    const HOUR: u64 = 3_600_000;

    #[test]
    fn a_day_runs_from_local_midnight_to_local_midnight() {
        assert_eq!(day_of(41 * HOUR, &TimeZone::fixed(offset(8))), 40 * HOUR..64 * HOUR);
        // On 8 March 2026 the clocks went forward there.
        let day = day_of(1_772_992_800_000, &TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap());
        assert_eq!(day.end - day.start, 23 * HOUR);
    }

    #[test]
    fn the_day_is_named_unless_it_is_today_in_that_zone() {
        assert_eq!(moment(17 * HOUR, HOUR, &TimeZone::UTC), "17:00");
        assert_eq!(moment(17 * HOUR, HOUR, &TimeZone::fixed(offset(8))), "Fri 2 Jan 01:00");
    }
}
