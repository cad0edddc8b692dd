//! ESLint's default format.

use super::{Report, count, is_number};

pub fn read(lines: &[&str], report: &mut Report) {
    let mut file = "";
    for &line in lines {
        if !line.starts_with(' ') {
            file = if line.contains(' ') { "" } else { line };
        } else if let Some((position, message)) = line.split_once("  error  ")
            && let Some((row, column)) = position.trim().split_once(':')
            && is_number(row)
            && is_number(column)
        {
            report.add_line(&format!("{} {file}", message.trim()));
        }
        if line.starts_with("✖ ") && line.contains(" problem") {
            match count(line, "error errors") {
                0 => report.has_built = true,
                _ => report.add_summary(line),
            }
        }
    }
}
