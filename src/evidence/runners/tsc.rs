//! The TypeScript compiler, with or without `--pretty`.

use super::Report;

pub fn read(lines: &[&str], report: &mut Report) {
    for (index, line) in lines.iter().enumerate() {
        let Some((place, code)) = line.split_once("error TS") else { continue };
        let is_placed = place.is_empty() || place.ends_with("): ") || place.ends_with(" - ");
        if is_placed && code.starts_with(|c: char| c.is_ascii_digit()) {
            let file = place.trim().trim_end_matches(|c: char| c.is_ascii_digit() || "(),: -".contains(c));
            let separator = if file.is_empty() { "" } else { ": " };
            let indented = lines[index + 1..].iter().take(8).take_while(|line| line.starts_with("  "));
            let reasons = indented.filter(|line| !line.contains("error TS"));
            let mut error = vec![format!("{file}{separator}error TS{code}")];
            error.extend(reasons.map(|line| line.trim().to_owned()));
            report.add_error(error);
        }
    }
}
