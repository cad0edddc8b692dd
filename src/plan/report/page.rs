//! A plan as one HTML page.

use super::{TaskRow, headline, rows};
use crate::plan::StoredPlan;
use crate::report::page::document;
use crate::report::page::markup::{card, facts, moment, remark, text};

pub fn page(stored: &StoredPlan) -> String {
    let (state, rows) = (&stored.state, rows(stored));
    let width = rows.iter().map(|row| row.outline.id.len()).max().unwrap_or(0);
    let graph: Vec<String> =
        rows.iter().map(|row| format!("{}  {:width$}  {}", row.lanes, row.outline.id, row.label)).collect();
    let task = |row: &TaskRow| {
        let runs = row
            .progress
            .runs
            .iter()
            .map(|(run, stage)| ("Run", format!("{run}, {}: supervise report {run}", stage.label())));
        let told = [
            ("Task", row.outline.summary.clone()),
            ("Outcome", row.doing_in_full().to_owned()),
            ("Its agent said", row.progress.message.clone()),
        ];
        card(
            &format!("{}: {}", row.outline.id, row.label),
            told.into_iter().filter(|(_, text)| !text.is_empty()).chain(runs),
        )
    };
    let sections = vec![
        ("Graph", format!("<pre>{}</pre>", text(&graph.join("\n")))),
        ("Tasks", rows.iter().map(task).collect()),
    ];
    let about = remark(&format!(
        "{} to {} · {}",
        moment(state.started_at),
        moment(state.updated_at),
        state.file.display()
    ));
    document(&headline(stored), &about, &facts(super::facts(stored)), sections)
}
