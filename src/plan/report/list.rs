//! The rows of plans, for the list of runs.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::{TEXT_CHARS, gauges, is_cost_estimated, rows, standing, tally};
use crate::facts::Counter;
use crate::plan::{PlanDir, StoredPlan, TaskStanding};
use crate::report::{Row, RunSpending, RunStanding};
use crate::text::{excerpt, list_first};

/// Each plan's journal is read once, and then followed as it grows.
#[derive(Default)]
pub struct PlanIndex(HashMap<String, (StoredPlan, Row)>);

impl PlanIndex {
    /// Adds the plans' rows to the runs' `rows`, newest first. A damaged plan does not hide the others.
    pub fn add_rows(&mut self, mut rows: Vec<Row>, state: &Path) -> Result<Vec<Row>> {
        let mut before = std::mem::take(&mut self.0);
        let current = |dir: PlanDir| {
            let Some((mut plan, known)) = before.remove(&dir.id) else {
                let plan = StoredPlan::open(dir).ok()?;
                let row = row(&plan);
                return Some((row.id.clone(), (plan, row)));
            };
            let is_unchanged = plan.refresh().ok()?.is_empty() && !plan.is_live && !known.standing.is_live();
            let row = if is_unchanged { known } else { row(&plan) };
            Some((dir.id.clone(), (plan, row)))
        };
        self.0 = PlanDir::all(state)?.into_iter().filter_map(current).collect();
        rows.extend(self.0.values().map(|(_, row)| row.clone()));
        rows.sort_by_key(|row| Reverse(row.started_at));
        Ok(rows)
    }
}

fn row(plan: &StoredPlan) -> Row {
    let state = &plan.state;
    let rows = rows(plan);
    let busy =
        rows.iter().filter(|row| row.needs_a_person() || matches!(row.standing, TaskStanding::Active(_)));
    let busy = list_first(busy.map(|row| format!("{} {}", row.outline.id, row.label)), 4);
    let standing = standing(plan, &rows);
    let doing = match &state.ending {
        Some(ending) => ending.message.clone(),
        None if !plan.is_live => tr!("Its scheduler died before the plan ended.").to_owned(),
        None if standing == RunStanding::Waiting => {
            rows.iter().find(|row| row.waits_for_reset()).map(|row| row.doing.clone()).unwrap_or_default()
        }
        None => format!("{}; {busy}", tally(plan)),
    };
    Row {
        id: plan.dir.id.clone(),
        standing,
        agent: "plan".to_owned(),
        started_at: state.started_at,
        // A plan works in its own worktrees, so it must not count as sharing the person's checkout with a run.
        root: plan.dir.path.join(state.start.root.file_name().unwrap_or_default()),
        launch_root: state.start.root.clone(),
        goal: state.goal.clone(),
        doing: excerpt(&doing, TEXT_CHARS).into(),
        totals: Vec::new(),
        tasks: Vec::new(),
        gauges: gauges(plan),
        tokens: state.total(Counter::Tokens),
        cost: state.total(Counter::Cost),
        is_cost_estimated: is_cost_estimated(plan),
        // The plan's runs have rows of their own, which hold these.
        quota: Vec::new(),
        spending: RunSpending::default(),
    }
}
