//! A run as one row of a list. A row is small, and needs no journal.

use std::cmp::Reverse;
use std::path::PathBuf;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Gauge, RunSpending, clock, estimate_mark};
use crate::facts::{Activity, Counter, Outcome, PartOf, Pause};
use crate::state::{State, Status, StoredRun, TaskSummary, TimelineItem, WindowStatus, loss};
use crate::text::{Message, excerpt, sentences};

const TEXT_CHARS: usize = 240;
const TASKS_KEPT: usize = 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub id: String,
    pub standing: RunStanding,
    pub agent: String,
    pub started_at: u64,
    #[serde(with = "crate::text::path_text")]
    pub root: PathBuf,
    /// Differs from `root` if the agent moved to a working tree of its own.
    #[serde(with = "crate::text::path_text")]
    pub launch_root: PathBuf,
    pub goal: String,
    /// What the run is doing, why it waits, or how it ended.
    pub doing: Message,
    /// Since the latest prompt.
    pub gauges: Vec<Gauge>,
    /// For the whole run. Empty if the run has had one prompt, so that `gauges` cover it all.
    pub totals: Vec<Gauge>,
    /// The latest tasks, oldest first. Empty if the run has had only one.
    pub tasks: Vec<TaskLine>,
    /// For the whole run, where they are known.
    pub tokens: Option<u64>,
    pub cost: Option<u64>,
    pub is_cost_estimated: bool,
    /// The account's windows, as the run last saw them.
    pub quota: Vec<WindowStatus>,
    pub spending: RunSpending,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskLine {
    pub number: u32,
    pub goal: String,
    pub result: Message,
}

/// A finer [`Status`], which shows a person which run needs attention.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunStanding {
    Paused,
    /// The agent is asking for a permission, at its own prompt.
    Asking,
    Running,
    /// The run is paused until a reset, and then goes on with no help.
    Waiting,
    Idle,
    Lost,
    Ended(Outcome),
}

impl RunStanding {
    pub fn of(state: &State, status: Status) -> Self {
        match (&state.ending, status, state.activity) {
            (Some(ending), ..) => Self::Ended(ending.outcome),
            (None, Status::Lost, _) => Self::Lost,
            (None, Status::Paused, _) if state.wait().is_some() => Self::Waiting,
            (None, Status::Paused, _) => Self::Paused,
            (None, _, Activity::AskingPermission) => Self::Asking,
            (None, _, Activity::Idle) => Self::Idle,
            (None, ..) => Self::Running,
        }
    }

    pub fn key(self) -> &'static str {
        match self {
            Self::Ended(outcome) => outcome.key(),
            other => other.into(),
        }
    }

    pub fn label(self) -> String {
        match self {
            Self::Paused => tr!("paused"),
            Self::Asking => tr!("asking"),
            Self::Running => tr!("running"),
            Self::Waiting => tr!("waiting"),
            Self::Idle => tr!("idle"),
            Self::Lost => tr!("lost"),
            Self::Ended(outcome) => return outcome.label().to_string(),
        }
        .to_owned()
    }

    pub fn needs_a_person(self) -> bool {
        matches!(self, Self::Paused | Self::Asking)
    }

    pub fn is_live(self) -> bool {
        !matches!(self, Self::Lost | Self::Ended(_))
    }

    /// A sort key: first the runs that need a person, then the other live runs.
    pub fn rank(self) -> impl Ord {
        Reverse((self.needs_a_person(), self.is_live()))
    }
}

impl StoredRun {
    pub fn row(&self) -> Row {
        let mut row = Row::of(&self.dir.id, &self.state, self.status);
        if let Some(worker) = self.state.worker()
            && self.status.is_live()
            && let Some(alert) = self.contact.alert(worker)
        {
            row.doing = alert;
        }
        row
    }
}

impl Row {
    pub fn of(id: &str, state: &State, status: Status) -> Self {
        let standing = RunStanding::of(state, status);
        let total = |counter| state.knows(counter).then(|| state.total(counter));
        let goal = state.goal_or_command();
        let task_line = |task: TaskSummary| TaskLine {
            number: task.number,
            goal: excerpt(&task.goal, TEXT_CHARS),
            result: task.result(),
        };
        let mut tasks: Vec<_> = state
            .tasks()
            .rev()
            .take(if state.task.number > 1 { TASKS_KEPT } else { 0 })
            .map(task_line)
            .collect();
        tasks.reverse();
        let totals = Gauge::all(state).filter(|_| state.since_prompt.number > 1);
        Self {
            id: id.to_owned(),
            standing,
            agent: state.launch.agent.clone(),
            started_at: state.started_at,
            root: state.root.clone(),
            launch_root: state.launch.root.clone(),
            goal: excerpt(&goal, TEXT_CHARS),
            doing: doing(state, standing).map_text(&|text| excerpt(text, TEXT_CHARS)),
            gauges: Gauge::all(state).collect(),
            totals: totals.map(|gauge| Gauge::of_run(state, gauge.counter)).collect(),
            tasks,
            tokens: total(Counter::Tokens),
            cost: total(Counter::Cost),
            is_cost_estimated: state.spending.is_cost_estimated,
            quota: state.quota.statuses().collect(),
            spending: RunSpending::of(state),
        }
    }

    pub fn gauge(&self, counter: Counter) -> Option<&Gauge> {
        self.gauges.iter().find(|gauge| gauge.counter == counter)
    }

    /// The whole run's use of a counter. It has a limit only if that limit counted the whole run.
    pub fn total(&self, counter: Counter) -> Option<&Gauge> {
        self.totals.iter().chain(&self.gauges).find(|gauge| gauge.counter == counter)
    }

    /// Whether each word of `filter` is somewhere in the row, in any case.
    pub fn matches(&self, filter: &str) -> bool {
        let (label, root) = (self.standing.label(), self.root.to_string_lossy());
        let texts = [&self.id, self.standing.key(), &label, &self.agent, &root, &self.goal];
        let text = texts
            .into_iter()
            .chain(self.tasks.iter().map(|task| task.goal.as_str()))
            .join("\n")
            .to_lowercase();
        filter.to_lowercase().split_whitespace().all(|word| text.contains(word))
    }

    /// The gauge that is nearest its limit.
    pub fn gauge_nearest_limit(&self) -> Option<&Gauge> {
        let limited = self.gauges.iter().rev().filter(|gauge| gauge.limit.is_some());
        limited.max_by(|a, b| a.share().total_cmp(&b.share()))
    }

    /// Dollars, or else tokens.
    pub fn spend(&self) -> Option<String> {
        let tokens =
            || self.tokens.map(|tokens| tr!("%{tokens} tok", tokens = Counter::Tokens.format(tokens)));
        let mark = estimate_mark(self.is_cost_estimated);
        self.cost.map(|cost| format!("{mark}{}", Counter::Cost.format(cost))).or_else(tokens)
    }

    pub fn folder(&self) -> String {
        if let Some(place) = self.spending.part_of.as_ref().and_then(PartOf::place_on_worker) {
            return place;
        }
        self.root.file_name().unwrap_or(self.root.as_os_str()).to_string_lossy().into_owned()
    }

    /// The start time, in the local zone.
    pub fn started(&self) -> String {
        clock::local(self.started_at, tr!("%b %d %H:%M"))
    }
}

fn doing(state: &State, standing: RunStanding) -> Message {
    if let Some(ending) = &state.ending {
        return ending.message.clone();
    }
    match standing {
        RunStanding::Lost => loss(state),
        RunStanding::Paused => state.open_pause().map(Pause::why).unwrap_or_default(),
        RunStanding::Waiting => {
            // The time comes first, so that a narrow column has room for it.
            let until = state.wait().map(|wait| clock::short_moment(wait.until, clock::now()));
            let wait = until.map(|until| msg!("Until %{until}, it waits for the reset.", until));
            sentences(wait.into_iter().chain(state.open_pause().map(Pause::why)))
        }
        RunStanding::Asking => msg!("Waiting for a permission"),
        RunStanding::Idle => msg!("Waiting for a prompt"),
        _ if state.spending.returned_loan.is_some() => msg!("Waiting for its share of the budget"),
        _ if state.activity == Activity::Suspended => msg!("Suspended"),
        _ if state.asking.is_some() => msg!("Saying where it stands, before a pause"),
        _ => work(state),
    }
}

fn work(state: &State) -> Message {
    if let Some(command) = &state.verifying {
        return msg!("Checking the work with `%{command}`…", command);
    }
    let latest_call = state.timeline.items.iter().rev().find_map(|item| match item {
        TimelineItem::Call(record) => Some(record),
        _ => None,
    });
    latest_call.map_or(msg!("Working"), |record| {
        let call = sentences([record.call.verb(), record.call.title().into()]);
        if record.finished_at.is_some() { msg!("Thinking, after %{call}", call) } else { call }
    })
}
