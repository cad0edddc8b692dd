//! A plan in Markdown, for a CI job's summary.

use super::{TaskRow, facts, headline, rows};
use crate::plan::StoredPlan;
use crate::report::markdown::{code, fact};

pub fn markdown(stored: &StoredPlan) -> String {
    let facts: String = facts(stored).iter().map(|(label, text)| fact(label, text)).collect();
    let task =
        |row: &TaskRow| format!("- {} **{}** {}\n", code(&row.outline.id), row.label, code(&row.doing));
    let tasks: String = rows(stored).iter().map(task).collect();
    format!("## {}\n\n{facts}\n### {}\n\n{tasks}", code(&headline(stored)), tr!("Tasks"))
}
