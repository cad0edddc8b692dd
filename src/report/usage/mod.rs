//! What all runs have spent in the latest days, by day, project, agent and task.

mod json;
mod run_spending;
#[cfg(test)]
mod tests;
mod text;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;

pub use self::run_spending::RunSpending;
use super::figures::Figures;
use super::{Row, latest_quota};
use crate::facts::{Counter, Limits, PartOf};
use crate::state::WindowStatus;
use crate::text::{day_of, timestamp};

/// The latest few local days, today included.
pub struct Days {
    count: u32,
    now: u64,
    zone: TimeZone,
}

pub struct UsageReport {
    days: Days,
    /// The person's daily caps, with today's raises.
    caps: Limits,
    quota: BTreeMap<String, Vec<WindowStatus>>,
    total: Group,
    by_day: BTreeMap<Date, Group>,
    by_project: BTreeMap<PathBuf, Group>,
    by_agent: BTreeMap<String, Group>,
    by_task: BTreeMap<Task, Group>,
}

/// One line of the report.
#[derive(Debug, Clone, Copy, Default)]
struct Group {
    figures: Figures,
    runs: u64,
    /// The position of the run that was added last, so that no run counts twice.
    latest_run: Option<usize>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Task {
    owner: Owner,
    /// The goal, or the id of a plan's task.
    name: String,
    project: PathBuf,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    /// A run's id, and the task's position in the run.
    Run(String, usize),
    /// All the runs of a plan's task are one task.
    Plan(String),
}

impl Days {
    pub fn new(count: u32, now: u64, zone: TimeZone) -> Self {
        Self { count, now, zone }
    }

    /// The first millisecond of the first day.
    pub fn start(&self) -> u64 {
        let start = self.zone.to_timestamp(self.first().into());
        start.map_or(0, |start| start.as_millisecond().max(0) as u64)
    }

    fn first(&self) -> Date {
        let earlier_days = jiff::Span::new().try_days(self.count.saturating_sub(1));
        let first = earlier_days.and_then(|days| self.today().checked_sub(days));
        first.unwrap_or(Date::MIN).max(self.date_of(0))
    }

    fn today(&self) -> Date {
        self.date_of(self.now)
    }

    fn all(&self) -> impl Iterator<Item = Date> {
        let today = self.today();
        self.first().series(1.day()).take_while(move |date| *date <= today)
    }

    /// After the clock was set back, an entry can lie in the future. The daily cap counts that entry as today's.
    fn date_of(&self, at: u64) -> Date {
        self.zone.to_datetime(timestamp(at.min(self.now)).unwrap_or_default()).date()
    }
}

impl UsageReport {
    pub fn new(rows: &[Row], days: Days, caps: Limits, mut project_of: impl FnMut(&Row) -> PathBuf) -> Self {
        let start = days.start();
        let mut report = Self {
            caps: with_raises(caps, rows, day_of(days.now, &days.zone).start),
            days,
            quota: latest_quota(rows),
            total: Group::default(),
            by_day: BTreeMap::new(),
            by_project: BTreeMap::new(),
            by_agent: BTreeMap::new(),
            by_task: BTreeMap::new(),
        };
        for (position, row) in rows.iter().enumerate() {
            report.add(position, row, &project_of(row), start);
        }
        report
    }

    fn add(&mut self, position: usize, row: &Row, project: &Path, start: u64) {
        for (number, task) in row.spending.tasks.iter().enumerate() {
            let mut periods = task.periods.iter().filter(|(starts_at, _)| *starts_at >= start).peekable();
            if periods.peek().is_none() {
                continue;
            }
            let mut sum = Figures::default();
            for &(starts_at, figures) in periods {
                self.by_day.entry(self.days.date_of(starts_at)).or_default().add(position, figures);
                sum += figures;
            }
            let (owner, name) = match &row.spending.part_of {
                Some(PartOf { plan: Some(plan), task, .. }) => (Owner::Plan(plan.clone()), task.clone()),
                _ => (Owner::Run(row.id.clone(), number), task.goal.clone()),
            };
            let groups = [
                &mut self.total,
                self.by_project.entry(project.to_owned()).or_default(),
                self.by_agent.entry(row.agent.clone()).or_default(),
                self.by_task.entry(Task { owner, name, project: project.to_owned() }).or_default(),
            ];
            for group in groups {
                group.add(position, sum);
            }
        }
    }

    fn on(&self, date: Date) -> Group {
        self.by_day.get(&date).copied().unwrap_or_default()
    }
}

impl Group {
    fn add(&mut self, run: usize, figures: Figures) {
        self.figures += figures;
        self.runs += u64::from(self.latest_run.replace(run) != Some(run));
    }
}

fn with_raises(mut caps: Limits, rows: &[Row], start_of_today: u64) -> Limits {
    let todays_runs = rows.iter().filter(|row| row.spending.updated_at >= start_of_today);
    for (counter, raised) in todays_runs.flat_map(|row| row.spending.raised_caps.iter()) {
        caps.set(counter, caps.get(counter).map(|cap| cap.max(raised)));
    }
    caps
}

/// The highest cost first, and then the most tokens.
fn ranked<Key>(groups: &BTreeMap<Key, Group>) -> Vec<(&Key, &Group)> {
    let mut ranked: Vec<_> = groups.iter().collect();
    ranked.sort_by_key(|(_, group)| Reverse((group.figures.cost.amount, group.figures.tokens.amount)));
    ranked
}

/// The figure that a daily cap on `counter` counts.
fn capped(figures: &Figures, counter: Counter) -> super::figures::Figure {
    if counter == Counter::Cost { figures.cost } else { figures.tokens }
}
