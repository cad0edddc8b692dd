//! What the agent changed, task by task.

use anyhow::Result;

use super::markup::{dim_paragraph, text};
use crate::facts::FileDiff;
use crate::recovery::{FileChange, Outline, Part};
use crate::report::syntax::{ColouredDiff, DiffLine, LineKind, Token};
use crate::state::StoredRun;
use crate::text::{list_first, mask_secrets};

/// Longer diffs start folded.
const OPEN_LINES: usize = 80;

pub fn html(run: &StoredRun) -> String {
    match by_task(run) {
        Ok(html) if !html.is_empty() => html,
        Ok(_) if run.state.run.files.count() == 0 => dim_paragraph(tr!("No file has changed.")),
        Ok(_) => dim_paragraph(tr!("Every changed file is back as it was.")),
        Err(error) => {
            let paths = list_first(run.state.run.files.iter().map(|(path, _)| path), usize::MAX);
            dim_paragraph(&tr!(
                "There are no diffs: %{error}. The agent changed %{paths}.",
                error = format!("{error:#}"),
                paths
            ))
        }
    }
}

fn by_task(run: &StoredRun) -> Result<String> {
    let outline = Outline::read(&run.dir)?;
    let has_one_task = outline.tasks().len() == 1;
    let mut html = String::new();
    for task in outline.tasks().iter().filter(|task| task.has_changes) {
        let changes = outline.changes_of(if has_one_task { Part::Run } else { Part::Task(task.number) });
        if !has_one_task && !changes.is_empty() {
            html += &format!(
                "<h3>{}</h3>\n",
                text(&tr!("Task %{number}: %{goal}", number = task.number, goal = task.goal))
            );
        }
        for diff in outline.diff(&changes)? {
            let change = changes.binary_search_by_key(&&diff.path, |change| &change.versions.path);
            html += &file(&diff, change.ok().map(|index| &changes[index]).and_then(FileChange::remark));
        }
    }
    Ok(html)
}

fn file(diff: &FileDiff, remark: Option<&str>) -> String {
    // A private key spans lines, so the whole file is masked before it is split into lines.
    let lines = diff.lines.join("\n");
    let mut coloured = ColouredDiff::new(&diff.path, mask_secrets(&lines).lines());
    let lines: String = coloured.coloured(usize::MAX).iter().map(line).collect();
    format!(
        "<details{}><summary>{} <span class=good>+{}</span> <span class=bad>-{}</span> {}</summary>\
         <pre>{lines}</pre></details>\n",
        if diff.lines.len() <= OPEN_LINES { " open" } else { "" },
        text(&diff.path),
        diff.added,
        diff.removed,
        remark.unwrap_or_default()
    )
}

fn line(line: &DiffLine) -> String {
    let (class, sign) = match line.kind {
        LineKind::Added => ("added", "+"),
        LineKind::Removed => ("removed", "-"),
        LineKind::Same => ("same", " "),
        LineKind::HunkStart | LineKind::Remark => ("dim", ""),
    };
    let word = |(token, word): &(Token, String)| match token {
        Token::Plain => text(word),
        token => format!("<i class={}>{}</i>", <&str>::from(token), text(word)),
    };
    format!("<span class={class}>{sign}{}</span>", line.words.iter().map(word).collect::<String>())
}
