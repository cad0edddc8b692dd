//! The files that the agent changed, from the start of the run to its latest snapshot.

use super::markup::{dim_paragraph, text};
use crate::facts::FileDiff;
use crate::state::StoredRun;
use crate::text::mask_secrets;

/// Longer diffs start folded.
const OPEN_LINES: usize = 80;

pub fn html(run: &StoredRun) -> String {
    let paths: Vec<String> = run.state.run.files.iter().map(|(path, _)| path.clone()).collect();
    if paths.is_empty() {
        return dim_paragraph("No file has changed.");
    }
    let store = run.dir.snapshots();
    let why = match run.diff(&run.state.run.files) {
        Ok(files) if files.is_empty() => return dim_paragraph("Every changed file is back as it was."),
        Ok(files) => return files.iter().map(file).collect(),
        Err(_) if !store.exists() => "the snapshot store is missing".to_owned(),
        Err(error) => format!("{error:#}"),
    };
    dim_paragraph(&format!("There are no diffs: {why}. The agent changed {}.", paths.join(", ")))
}

fn file(diff: &FileDiff) -> String {
    // A private key spans lines, so the whole file is masked before it is split into lines.
    let lines: String = mask_secrets(&diff.lines.join("\n")).lines().map(line).collect();
    format!(
        "<details{}><summary>{} <span class=good>+{}</span> <span class=bad>-{}</span></summary>\
         <pre>{lines}</pre></details>\n",
        if diff.lines.len() <= OPEN_LINES { " open" } else { "" },
        text(&diff.path),
        diff.added,
        diff.removed
    )
}

fn line(line: &str) -> String {
    let (sign, content) = line.split_at_checked(1).unwrap_or(("", line));
    let class = match sign {
        "+" => "added",
        "-" => "removed",
        "@" => "dim",
        _ => "same",
    };
    format!("<span class={class}>{}{}</span>", text(sign), text(content))
}
