//! The state of a run, folded from its journal. Only `apply` changes the state, live and when a journal is read.

mod apply;
pub mod checkpoint;
mod files;
mod handoff;
mod history;
pub mod ledger;
mod limits;
mod prompts;
mod proof;
mod quota;
pub mod side_effects;
mod spending;
mod stored;
mod task;
mod timeline;
mod writes;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use self::history::History;
use self::ledger::Ledger;
use self::prompts::{OpenRequest, PastPrompt, SincePrompt, Spent};
use self::proof::Proof;
use self::quota::Quota;
use self::task::Task;
use self::timeline::Timeline;
use self::writes::Writes;
use crate::facts::budget::Needs;
use crate::facts::{
    Action, Activity, BlobId, Budget, Call, Change, Checkpoint, Counter, Decided, Decision, Driver, Ending,
    Enforcement, Folder, Item, Launch, Limits, PartOf, Pause, Reason, Relevance, ScopePath, Signal, TreeId,
    Usage, Wait, WarningKind, is_lockfile, push_bounded,
};
use crate::text::{Message, path_text};

pub use self::checkpoint::fill as fill_checkpoint;
pub use self::files::ChangedFiles;
pub use self::handoff::{before_handoff, handoff};
pub use self::ledger::{Attempt, Hypothesis};
pub use self::limits::{LimitKind, is_still_crossed, raises, raises_in_words};
pub use self::prompts::{TaskNumbers, TaskSummary};
pub use self::proof::{CheckResult, Support};
pub use self::quota::WindowStatus;
pub use self::side_effects::Fate;
pub use self::spending::{Period, Spending};
pub use self::stored::{Status, StoredRun, loss};
pub use self::timeline::{CallRecord, CheckOutcome, TimelineItem};

const KEPT_WARNINGS: usize = 100;

#[derive(Debug, Clone, PartialEq)]
pub struct Warning {
    pub kind: WarningKind,
    pub message: Message,
    /// The task and the step in which the warning was given.
    pub task: u32,
    pub step: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct State {
    pub launch: Launch,
    pub budget: Budget,
    /// The limits that are in force now, after any decisions.
    pub limits: Limits,
    pub ceiling: Limits,
    pub started_at: u64,
    pub updated_at: u64,
    pub root: PathBuf,
    pub branch: Option<String>,
    /// Every folder whose files are counted, the root among them.
    pub folders: Vec<Folder>,
    pub tree: Option<TreeId>,
    pub manifest: Option<TreeId>,
    /// The number of the latest restore point.
    pub point: u64,
    pub writes: Writes,
    pub session: Option<String>,
    pub enforcement: Enforcement,
    pub activity: Activity,
    /// The counters that have a source. See [`Self::knows`].
    pub counted: BTreeSet<Counter>,
    pub first_prompt: Option<String>,
    /// The latest prompts, oldest first.
    pub prompts: Vec<PastPrompt>,
    pub since_prompt: SincePrompt,
    pub open_request: Option<OpenRequest>,
    earlier_tasks: Vec<TaskSummary>,
    task_numbers: TaskNumbers,
    pub task: Task,
    pub run: Spent,
    pub spending: Spending,
    pub quota: Quota,
    has_unpriced_tokens: bool,
    /// The most that has counted against each limit at any time.
    pub peaks: BTreeMap<Counter, u64>,
    pub proof: Proof,
    pub history: History,
    pub triaged: BTreeMap<Item, Relevance>,
    /// The command that we are running ourselves.
    pub verifying: Option<String>,
    is_rechecking: bool,
    pub ledger: Ledger,
    pub timeline: Timeline,
    pub last_message: Option<String>,
    pub checkpoint: Option<Checkpoint>,
    /// Why a pause is due, while the agent is asked for its self-report.
    pub asking: Option<Vec<Reason>>,
    pub pauses: Vec<(Pause, Option<Decided>)>,
    wait: Option<Wait>,
    /// The background jobs of the latest pause are frozen.
    pub are_jobs_frozen: bool,
    /// A stop has been decided, and the agent has not ended its turn yet.
    pub is_stopping_turn: bool,
    pub failed_turns: u64,
    /// How many pauses came before the latest resume, which closed any that was open.
    resumed_pauses: usize,
    pub warnings: Vec<Warning>,
    pub skipped_lines: u64,
    pub ending: Option<Ending>,
}

impl State {
    pub fn new(launch: Launch, started_at: u64) -> Self {
        Self {
            budget: launch.budget.clone(),
            limits: launch.budget.limits.clone(),
            ceiling: launch.budget.ceiling.clone(),
            started_at,
            updated_at: started_at,
            root: launch.root.clone(),
            branch: None,
            folders: Vec::new(),
            tree: None,
            manifest: None,
            point: 0,
            writes: Writes::default(),
            session: None,
            enforcement: launch.enforcement,
            activity: if launch.interactive { Activity::Idle } else { Activity::Working },
            counted: Counter::ALL.into_iter().filter(|counter| counter.needs() == Needs::Nothing).collect(),
            first_prompt: None,
            prompts: Vec::new(),
            since_prompt: SincePrompt::default(),
            open_request: None,
            task_numbers: TaskNumbers::default(),
            earlier_tasks: Vec::new(),
            task: Task { goal: launch.budget.task.goal.clone(), ..Task::default() },
            run: Spent::of_run(),
            spending: Spending::default(),
            quota: Quota::default(),
            has_unpriced_tokens: false,
            peaks: BTreeMap::new(),
            proof: Proof::default(),
            history: History::default(),
            triaged: BTreeMap::new(),
            verifying: None,
            is_rechecking: false,
            ledger: Ledger::default(),
            timeline: Timeline::default(),
            last_message: None,
            checkpoint: None,
            asking: None,
            pauses: Vec::new(),
            wait: None,
            are_jobs_frozen: false,
            is_stopping_turn: false,
            failed_turns: 0,
            resumed_pauses: 0,
            warnings: Vec::new(),
            skipped_lines: 0,
            ending: None,
            launch,
        }
    }

    /// What counts against a limit: the use since the person's latest prompt.
    pub fn used(&self, counter: Counter) -> u64 {
        if counter == Counter::Retries {
            self.ledger.retries()
        } else {
            self.since_prompt.spent.amount(counter)
        }
    }

    /// The whole run's use of a counter.
    pub fn total(&self, counter: Counter) -> u64 {
        if counter == Counter::Retries { self.ledger.peak_retries() } else { self.run.amount(counter) }
    }

    /// Whether the counter's amount is known. An unknown amount must not be shown as zero.
    pub fn knows(&self, counter: Counter) -> bool {
        // Each call comes from a response, so calls without any usage mean that the log does not show usage.
        let lacks_usage = self.total(Counter::ToolCalls) > 0 && self.spending.usage == Usage::default();
        self.counted.contains(&counter) && !(counter.needs() == Needs::Usage && lacks_usage)
    }

    /// The machine that runs the agent, if a plan has sent the run to another machine.
    pub fn worker(&self) -> Option<&str> {
        self.launch.worker()
    }

    /// A short name for where the agent works.
    pub fn folder_name(&self) -> String {
        let on_worker = self.launch.part_of.as_ref().and_then(PartOf::place_on_worker);
        on_worker.unwrap_or_else(|| self.root.file_name().unwrap_or_default().to_string_lossy().into_owned())
    }

    /// What a person types to go on with an unfinished run. A run on a worker is resumed only through its plan.
    pub fn command_to_go_on(&self) -> String {
        match &self.launch.part_of {
            Some(PartOf { plan: Some(plan), worker: Some(_), .. }) => format!("supervise plan show {plan}"),
            _ => format!("supervise resume {}", self.launch.run),
        }
    }

    /// The command of the latest test, if the test's result is stale and the command can be run again.
    pub fn stale_test(&self) -> Option<&str> {
        self.proof.latest_test_or_check().filter(|seen| seen.tree != self.tree)?.command.as_deref()
    }

    /// What is used and what is allowed, for the counter's limit and its ceiling, if each is set.
    pub fn standings(&self, counter: Counter) -> impl Iterator<Item = (u64, u64)> {
        LimitKind::BOTH.into_iter().filter_map(move |kind| kind.standing(self, counter))
    }

    pub fn is_limited(&self, counter: Counter) -> bool {
        [&self.limits, &self.ceiling, &self.budget.daily].iter().any(|limits| limits.get(counter).is_some())
    }

    pub fn open_pause(&self) -> Option<&Pause> {
        match self.pauses.last() {
            Some((pause, None)) if self.ending.is_none() && self.pauses.len() > self.resumed_pauses => {
                Some(pause)
            }
            _ => None,
        }
    }

    /// The choices of the open pause that a button can make, which sends no reason.
    pub fn choices_without_text(&self) -> Vec<Decision> {
        let needs_text =
            |choice: &Decision| *choice == Decision::Continue && self.budget.checkpoint.require_reason;
        self.open_pause()
            .into_iter()
            .flat_map(|pause| &pause.choices)
            .copied()
            .filter(|it| !needs_text(it))
            .collect()
    }

    /// The wait for a reset, if that was chosen for the open pause. Nobody needs to answer such a pause.
    pub fn wait(&self) -> Option<Wait> {
        self.open_pause().and(self.wait)
    }

    /// Whether the working clock runs.
    pub fn is_working(&self) -> bool {
        let is_held = self.open_pause().is_some() && self.enforcement != Enforcement::Watch;
        self.activity == Activity::Working && !is_held && self.ending.is_none()
    }

    /// Whether the agent's terminal is ours, and so is shown on the dashboard.
    pub fn has_screen(&self) -> bool {
        let launch = &self.launch;
        !launch.foreground && launch.attached.is_none() && launch.driver.is_none() && launch.part_of.is_none()
    }

    /// Whether this run is one conversation of an agent that we did not start, and began at that agent's hook.
    pub fn is_hooked(&self) -> bool {
        self.launch.attached.is_some() && self.launch.driver.is_some()
    }

    /// Whether the run has nothing that a person could want to see or to go back to.
    pub fn has_done_nothing(&self) -> bool {
        self.total(Counter::ToolCalls) == 0
            && self.spending.usage == Usage::default()
            && self.run.files.count() == 0
            && self.pauses.is_empty()
    }

    /// Whether a stop ends only the turn, because a person or a client still needs the agent's process.
    pub fn outlives_stop(&self) -> bool {
        match self.launch.driver {
            Some(Driver::RelayedClient | Driver::Editor) => true,
            // If nothing can end the turn, only the agent's end keeps the budget.
            Some(Driver::Terminal | Driver::Client) => self.is_held_by_hooks() || self.has_keyboard(),
            Some(Driver::Script) | None => false,
        }
    }

    /// Whether we can end the agent's turn and give the agent a prompt.
    pub fn has_keyboard(&self) -> bool {
        self.launch
            .attached
            .map_or(self.launch.interactive && self.has_screen(), |attached| attached.is_steerable)
    }

    pub fn is_gated(&self) -> bool {
        self.enforcement == Enforcement::Gate
    }

    /// Whether hooks hold the agent and carry our notes, even if they hold no call.
    pub fn is_held_by_hooks(&self) -> bool {
        matches!(self.enforcement, Enforcement::Gate | Enforcement::Requests)
    }

    /// Whether we may end the agent and start it again, without taking a terminal from a person.
    pub fn may_start_agent_again(&self) -> bool {
        !self.launch.interactive && self.launch.attached.is_none() && self.launch.driver.is_none()
    }

    /// How the agent is held when its hooks do not hold it.
    pub fn hold_without_hooks(&self) -> Enforcement {
        match self.launch.enforcement {
            Enforcement::Gate => Enforcement::Freeze,
            weaker => weaker,
        }
    }

    /// How many steps a call would add.
    pub fn steps_for(&self, call: &Call) -> u64 {
        match call.action {
            Action::Plan | Action::Poll => 0,
            Action::Read | Action::Edit => {
                u64::from(self.since_prompt.last_actions.get(&call.thread) != Some(&call.action))
            }
            Action::Test | Action::Run | Action::Delegate => 1,
            Action::EditAndTest => 2,
        }
    }

    pub fn counts_as_file(&self, path: &str) -> bool {
        let ignore = &self.budget.scope.ignore;
        !is_lockfile(path) && (ignore.patterns().is_empty() || !ignore.covers(&self.scope_path(path)))
    }

    pub fn is_out_of_scope(&self, path: &str) -> bool {
        let allow = self.budget.scope.allow.as_ref();
        let is_disallowed = allow.is_some_and(|allow| !allow.permits(&self.scope_path(path)));
        (is_disallowed || self.is_follow_up(path)) && self.counts_as_file(path)
    }

    pub fn needs_confirming(&self, path: &str) -> bool {
        let confirm = &self.budget.scope.confirm;
        !confirm.patterns().is_empty() && confirm.covers(&self.scope_path(path))
    }

    /// Where `done_when` runs: in the folder where the run was started, unless the agent works in another checkout.
    pub fn checking_folder(&self) -> &Path {
        let is_here = self.root == self.launch.root && self.launch.cwd.starts_with(&self.root);
        if is_here { &self.launch.cwd } else { &self.root }
    }

    /// The absolute path of a change.
    pub fn path_of(&self, name: &str) -> PathBuf {
        self.root.join(path_text::unescape(name))
    }

    /// The innermost checkout of the project that holds an absolute path.
    pub fn checkout_of(&self, path: &Path) -> Option<&Path> {
        let holders =
            self.folders.iter().filter(|folder| folder.is_checkout && path.starts_with(&folder.path));
        holders.map(|folder| folder.path.as_path()).max_by_key(|folder| folder.as_os_str().len())
    }

    /// A scope rule means the same in each checkout.
    fn scope_path(&self, name: &str) -> ScopePath {
        let path = self.path_of(name);
        ScopePath::new(self.checkout_of(&path).unwrap_or(&self.root), &path)
    }

    pub fn is_follow_up(&self, path: &str) -> bool {
        self.task.follow_up_paths.contains(path)
    }

    /// What a person has taken out of the task, to be done later.
    pub fn follow_ups(&self) -> impl Iterator<Item = (&Item, Relevance)> {
        self.triaged
            .iter()
            .map(|(item, relevance)| (item, *relevance))
            .filter(|(_, relevance)| *relevance != Relevance::Blocking)
    }

    /// The files and issues that a person can triage.
    pub fn items(&self) -> impl Iterator<Item = Item> {
        let files = self.task.files.iter().map(|(path, _)| Item::File(path.clone()));
        self.task.issues.iter().cloned().map(Item::Issue).chain(files)
    }

    /// Adds a warning that the journal itself has damaged lines.
    pub fn note_damage(&mut self, lines: u64) {
        self.warnings.retain(|warning| warning.kind != WarningKind::Journal);
        let message = msg!(
            "The journal has %{lines}, so these figures may be too low.",
            lines = plural!(lines, "damaged line")
        );
        self.add_warning(WarningKind::Journal, message);
    }

    /// Latest first. Only the latest warning about a missing hypothesis is included.
    pub fn warnings_to_pass_on(&self) -> impl Iterator<Item = &Warning> {
        let mut has_included_one = false;
        let kept = move |warning: &&Warning| {
            warning.kind != WarningKind::Signal(Signal::NoHypothesis)
                || !std::mem::replace(&mut has_included_one, true)
        };
        self.warnings.iter().rev().filter(kept)
    }

    fn add_warning(&mut self, kind: WarningKind, message: Message) {
        let warning = Warning { kind, message, task: self.task.number, step: self.total(Counter::Steps) };
        push_bounded(&mut self.warnings, warning, KEPT_WARNINGS);
    }

    /// The latest pause, if the run has not gone on from it.
    pub fn stopping_pause(&self) -> Option<&Pause> {
        let (pause, decided) = self.pauses[self.resumed_pauses..].last()?;
        let has_ended_run = |decided: &Decided| decided.decision == Decision::Stop && !self.outlives_stop();
        decided.as_ref().is_none_or(has_ended_run).then_some(pause)
    }

    /// Sets the net lines of each change to a file that was changed before. Only the snapshots can give those lines.
    pub fn measure(
        &self,
        changes: &mut [Change],
        lines_between: impl Fn(Option<&BlobId>, Option<&BlobId>) -> Option<(u32, u32)>,
    ) {
        for change in changes {
            let [in_task, in_run] =
                [&self.task.files, &self.run.files].map(|files| files.original_of(change));
            let lines_since = |original: Option<&BlobId>| lines_between(original, change.after.as_ref());
            let of_run = if in_run == in_task { None } else { in_run.and_then(lines_since) };
            (change.net_lines, change.net_lines_of_run) = (in_task.and_then(lines_since), of_run);
        }
    }

    /// The task's goal, or for an agent whose prompts we cannot see, its command.
    pub fn goal_or_command(&self) -> String {
        self.task.goal.clone().unwrap_or_else(|| self.launch.command.join(" "))
    }
}
