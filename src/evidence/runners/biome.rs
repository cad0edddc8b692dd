//! Biome.

use super::{Report, starts_with_any, with_rest};

pub fn read(lines: &[&str], report: &mut Report) {
    for (line, rest) in with_rest(lines) {
        // Biome prints this line after a failure too, and then the errors decide.
        report.has_built |= line.starts_with("Checked ") && line.contains(" file") && line.contains(" in ");
        let Some(title) = line.strip_suffix("━━━").map(|title| title.trim_end_matches(['━', ' ']))
        else {
            continue;
        };
        let message = rest.iter().take(2).map(|line| line.trim()).find(|line| !line.is_empty());
        // The closing message has no file in its title.
        if let Some(message) = message.filter(|message| starts_with_any(message, &["× ", "✖ "]))
            && title.contains(' ')
        {
            report.add_error(vec![message.trim_start_matches(['×', '✖', ' ']).to_owned(), title.to_owned()]);
        }
    }
    if let Some(line) = lines.iter().find(|line| line.contains("× Some ") && line.contains(" were emitted"))
    {
        report.add_summary(line);
    }
}
