//! MSBuild, which runs `dotnet build`, and the compilers and the restore under it.

use std::collections::BTreeSet;

use super::compiler::starts_with_rule;
use super::{Report, starts_with_any};

pub fn read(lines: &[&str], report: &mut Report) {
    // An error is printed for each target framework, and again in the summary.
    let mut seen = BTreeSet::new();
    for line in lines.iter().map(|line| line.trim_start()) {
        report.has_built |= line == "Build succeeded."
            || starts_with_any(line, &["Build succeeded in ", "Build succeeded with "]);
        let Some((place, error)) = line.split_once(": error ") else { continue };
        // tsc has the same form, and its own reader.
        if !starts_with_rule(error) || error.starts_with("TS") {
            continue;
        }
        let error = without_project(error);
        if seen.insert((place, error)) {
            // The path is absolute, and would leave no room for the message in a headline.
            let file = place.rsplit(['/', '\\']).next().unwrap_or(place);
            let file = file.split('(').next().unwrap_or(file).trim_end();
            report.add_line(&format!("{file}: error {error}"));
        }
    }
}

/// Drops a trailing `[/src/Calc.csproj]` or `[/src/Calc.csproj::TargetFramework=net8.0]`.
fn without_project(error: &str) -> &str {
    let is_project = |tag: &str| ["proj]", "proj::", ".sln]", ".slnx]"].iter().any(|end| tag.contains(end));
    error.rsplit_once(" [").filter(|(_, tag)| is_project(tag)).map_or(error, |(error, _)| error)
}
