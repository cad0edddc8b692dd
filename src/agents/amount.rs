//! Counts and costs as logs write them.

/// Also accepts numbers as people write them: 1,200 and 1.2k.
pub fn parse(written: &str) -> Option<f64> {
    let written = written.trim().replace(',', "").to_lowercase();
    let scaled = [("k", 1e3), ("m", 1e6)]
        .into_iter()
        .find_map(|(unit, scale)| Some((written.strip_suffix(unit)?, scale)));
    let (digits, scale) = scaled.unwrap_or((&written, 1.0));
    digits.parse::<f64>().ok().map(|number| number * scale)
}

/// Agents write a cost that they do not know as 0.
pub fn millionths(dollars: Option<f64>) -> Option<u64> {
    dollars.filter(|dollars| *dollars > 0.0).map(|dollars| (dollars * 1e6).round() as u64)
}
