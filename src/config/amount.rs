//! Counts, times and prices, as people write them.
//!
//! What could be read in two ways (`45` for a time, `200.000` for a count) is refused. Each kind has a
//! maximum, which catches a slip of the unit and keeps all later arithmetic far from overflow.

use std::time::Duration;

use jiff::SpanRelativeTo;
use jiff::fmt::friendly::SpanParser;
use toml::de::DeValue;

use super::ConfigError;
use super::entry::Entry;
use crate::facts::budget::{MICROS_PER_DOLLAR, Unit};
use crate::facts::{Counter, POINT};

pub(super) const MAX_COUNT: u64 = 1_000_000;
const MAX_TOKENS: u64 = 100_000_000_000;
pub(super) const MAX_DOLLARS: u64 = 1_000_000;
const MAX_DAYS: u64 = 365;

/// A limit in its counter's unit, or `None` for `"off"`.
pub(super) fn limit(entry: &Entry, counter: Counter) -> Result<Option<u64>, ConfigError> {
    let amount = entry.unless("off", |entry| match counter.unit() {
        Unit::Count => count(entry, MAX_COUNT),
        Unit::Tokens => count(entry, MAX_TOKENS),
        Unit::Milliseconds => duration(entry).map(|time| time.as_millis() as u64),
        Unit::Microdollars => cost(entry),
        Unit::Points => points(entry),
    });
    amount.map_err(|mut error| {
        error.help.push_str(tr!(r#"; "off" means no limit"#));
        error
    })
}

/// A whole number, which may end in `k` or `M`.
pub(super) fn count(entry: &Entry, max: u64) -> Result<u64, ConfigError> {
    let help = if max > MAX_COUNT {
        tr!(r#"write a whole number, such as 200000, "200k" or "1.5M""#)
    } else {
        tr!("write a whole number, such as 20")
    };
    let text = spelling(entry).ok_or_else(|| entry.wrong_type(tr!("a number"), help))?;
    let (digits, unit) = [('k', 1e3), ('m', 1e6)]
        .into_iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))
        .unwrap_or((&text, 1.0));
    let count = number(entry, digits, help)? * unit;
    if count > max as f64 {
        return Err(entry.invalid(tr!("is too large: the most is %{max}", max), help));
    }
    // In much of the world "200.000" is two hundred thousand.
    let dot_groups_thousands = text.ends_with(".000");
    if (count - count.round()).abs() > 1e-4 || dot_groups_thousands {
        return Err(entry.invalid(tr!("is not a whole number"), help));
    }
    Ok(count.round() as u64)
}

/// A length of time, which always has a unit.
pub(super) fn duration(entry: &Entry) -> Result<Duration, ConfigError> {
    let help = tr!(r#"write a time such as "90s", "45m" or "1h 30m""#);
    let text = spelling(entry).ok_or_else(|| entry.wrong_type(tr!("a length of time"), help))?;
    if text.parse::<u32>().is_ok() {
        let help = tr!(r#"write "%{text}m" for minutes or "%{text}s" for seconds"#, text);
        return Err(entry.invalid(tr!("has no unit"), help));
    }
    if text.split(',').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
        return Err(entry.invalid(tr!("has a comma, which could mark thousands or a fraction"), help));
    }
    let time = SpanParser::new()
        .parse_span(&text)
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .map_err(|_| entry.invalid(tr!("is not a length of time"), help))?;
    let time = Duration::try_from(time).map_err(|_| entry.invalid(tr!("cannot be negative"), help))?;
    if time > Duration::from_hours(24 * MAX_DAYS) {
        return Err(
            entry.invalid(tr!("is too long: the most is %{max_days} days", max_days = MAX_DAYS), help)
        );
    }
    Ok(time)
}

/// A price in millionths of a dollar.
fn cost(entry: &Entry) -> Result<u64, ConfigError> {
    let help = tr!(r#"write US dollars, such as 5 or 0.50"#);
    let text = spelling(entry).ok_or_else(|| entry.wrong_type(tr!("a number"), help))?;
    let dollars = number(entry, text.strip_prefix('$').unwrap_or(&text), help)?;
    if dollars > MAX_DOLLARS as f64 {
        return Err(
            entry.invalid(tr!("is too large: the most is %{max_dollars}", max_dollars = MAX_DOLLARS), help)
        );
    }
    Ok((dollars * MICROS_PER_DOLLAR as f64).round() as u64)
}

/// A share of a quota's window, in hundredths of a percent.
fn points(entry: &Entry) -> Result<u64, ConfigError> {
    let help = tr!("write a percentage of the window, such as 80");
    let text = spelling(entry).ok_or_else(|| entry.wrong_type(tr!("a number"), help))?;
    let digits = text.strip_suffix(['%', '％']);
    let percent = number(entry, digits.unwrap_or(&text), help)?;
    if percent > 100.0 {
        return Err(entry.invalid(tr!("is too large: the most is 100"), help));
    }
    if digits.is_none() && 0.0 < percent && percent < 1.0 {
        let help = tr!(
            r#"write %{round} for that share of the window, or "%{text}%""#,
            round = (percent * 100.0).round(),
            text
        );
        return Err(entry.invalid(tr!("could be a fraction or a percentage"), help));
    }
    Ok((percent * POINT as f64).round() as u64)
}

/// A number or a string in lower case, so that quotes around a number change nothing.
fn spelling(entry: &Entry) -> Option<String> {
    let text = match &entry.value {
        DeValue::String(text) => text.to_string(),
        DeValue::Float(float) => float.to_string(),
        DeValue::Integer(integer) => i128::from_str_radix(integer.as_str(), integer.radix())
            .map_or_else(|_| integer.to_string(), |decimal| decimal.to_string()),
        _ => return None,
    };
    Some(text.trim().replace('_', "").to_lowercase())
}

fn number(entry: &Entry, digits: &str, help: &str) -> Result<f64, ConfigError> {
    match digits.trim().parse::<f64>() {
        Ok(number) if number < 0.0 => Err(entry.invalid(tr!("cannot be negative"), help)),
        Ok(number) if !number.is_nan() => Ok(number),
        _ => Err(entry.invalid(tr!("is not a number"), help)),
    }
}
