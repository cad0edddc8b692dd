//! A plan as one HTML page.

use super::{TaskRow, headline, id_width, rows};
use crate::plan::{Stage, StoredPlan};
use crate::report::page::document;
use crate::report::page::markup::{card, dim_paragraph, facts, local_time, text};

pub fn page(stored: &StoredPlan) -> String {
    let state = &stored.state;
    let rows = rows(stored);
    let width = id_width(&rows);
    let graph: Vec<String> =
        rows.iter().map(|row| format!("{}  {:width$}  {}", row.lanes, row.outline.id, row.label)).collect();
    let task = |row: &TaskRow| {
        let run = |(run, stage): &(String, Stage)| {
            tr!("%{run}, %{stage}: supervise report %{run}", run, stage = stage.role())
        };
        let runs = row.progress.runs.iter().map(|it| (tr!("Run"), run(it)));
        let facts = [
            (tr!("Task"), row.outline.summary.clone()),
            (tr!("Outcome"), row.doing_in_full().to_owned()),
            (tr!("Its agent said"), row.progress.message.clone()),
        ];
        let facts = facts.into_iter().filter(|(_, text)| !text.is_empty());
        card(&format!("{}: {}", row.outline.id, row.label), facts.chain(runs))
    };
    let sections = vec![
        (tr!("Graph"), format!("<pre>{}</pre>", text(&graph.join("\n")))),
        (tr!("Tasks"), rows.iter().map(task).collect()),
    ];
    let period = tr!(
        "%{started_at} to %{updated_at}",
        started_at = local_time(state.started_at),
        updated_at = local_time(state.updated_at)
    );
    let about = dim_paragraph(&format!("{period} · {}", state.file.display()));
    document(&headline(stored), &about, &facts(super::facts(stored)), sections)
}
