//! What one run has spent, and when. It is small enough for the run's digest.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::facts::{Amounts, Counter, PartOf};
use crate::report::figures::Figures;
use crate::report::is_demo;
use crate::state::{Period, State};
use crate::text::excerpt;

const GOAL_CHARS: usize = 100;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunSpending {
    pub part_of: Option<PartOf>,
    pub(super) tasks: Vec<TaskSpending>,
    /// The time of the run's latest entry, and the daily caps that a person had raised for that day.
    pub(super) updated_at: u64,
    pub(super) raised_caps: Amounts,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct TaskSpending {
    pub goal: String,
    /// Each with the start of its period. Days are made of these by the reader, whose time zone may change.
    pub periods: Vec<(u64, Figures)>,
}

impl RunSpending {
    pub fn of(state: &State) -> Self {
        let spending = &state.spending;
        let tasks: Vec<_> = state.tasks().collect();
        let mut by_task = BTreeMap::<usize, Vec<(u64, Figures)>>::new();
        let mut add = |period: Period, figures| {
            let index = tasks.partition_point(|task| task.first_prompt <= period.prompt).saturating_sub(1);
            by_task.entry(index).or_default().push((period.starts_at, figures));
        };
        let mut periods: BTreeMap<Period, Amounts> =
            spending.input.keys().map(|period| (*period, Amounts::default())).collect();
        // The agent's own report of its cost can come in a period with no response.
        let with_cost_or_input = spending.periods.iter().filter(|(period, amounts)| {
            amounts.get(Counter::Cost) > 0 || spending.input.contains_key(period)
        });
        periods.extend(with_cost_or_input.map(|(period, amounts)| (*period, amounts.clone())));
        for (period, amounts) in &periods {
            add(*period, Figures::of_part(state, amounts, spending.input.get(period).copied().unwrap_or(0)));
        }
        // A run that reports no usage has still spent something, so its figures appear as unknown.
        if periods.is_empty() && !state.knows(Counter::Tokens) && !is_demo(&state.launch) {
            add(
                Period { starts_at: state.updated_at, prompt: state.since_prompt.number.max(1) },
                Figures::of_run(state),
            );
        }
        let task = |(index, periods): (usize, _)| TaskSpending {
            goal: excerpt(&tasks[index].goal, GOAL_CHARS),
            periods,
        };
        Self {
            part_of: state.launch.part_of.clone(),
            tasks: by_task.into_iter().map(task).collect(),
            updated_at: state.updated_at,
            raised_caps: spending.raised_daily_caps(state.updated_at),
        }
    }
}
