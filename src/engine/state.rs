//! A run as its journal tells it. Only `apply` changes it, live and when a journal is read.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use super::files::ChangedFiles;
use super::history::History;
use super::ledger::Ledger;
use super::proof::{Proof, Sighting};
use super::timeline::{Finding, Moment, Timeline};
use crate::config::{Budget, Counter, Limits};
use crate::evidence::{Action, Check, Weakening};
use crate::journal::{
    Activity, Author, Bearing, Call, CallId, Checkpoint, Conversation, Decided, Decision, Ending,
    Enforcement, Entry, Field, FieldName, Item, Launch, Pause, PlanItem, Reason, Record, Source, ThreadId,
    Usage,
};
use crate::recent::{Recent, push_bounded};
use crate::workspace::{Change, TreeId, is_lockfile};

const KEPT_WARNINGS: usize = 100;
const KEPT_ISSUES: usize = 20;

/// What has been spent since some moment: the start of the task, or of the run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spent {
    steps: u64,
    tool_calls: u64,
    test_rounds: u64,
    tokens: u64,
    time: u64,
    cost: u64,
    pub files: ChangedFiles,
}

/// What starts afresh when a person gives an idle agent a prompt.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Task {
    pub goal: Option<String>,
    pub spent: Spent,
    pub start_tree: Option<TreeId>,
    /// Paths that a person has let through `drift` or `confirm`.
    pub accepted_paths: BTreeSet<String>,
    /// Paths that a person has taken out of the write scope.
    follow_up_paths: BTreeSet<String>,
    pub steps_at_checkpoint: u64,
    pub extensions: u32,
    pub was_replanned_automatically: bool,
    /// What was last learned, unless a decision or a repeated failure has come since.
    pub new_evidence: Option<String>,
    pub plan: Vec<PlanItem>,
    /// What the agent has said that it came across.
    pub issues: Vec<String>,
    pub weakened: Vec<Weakening>,
    /// The latest run of `done_when`, unless the agent has made a call since.
    pub done_check: Option<DoneCheck>,
    pub hand_backs: u32,
    /// Each thread's latest action that counted, which the next one may share a step with.
    last_actions: HashMap<ThreadId, Action>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DoneCheck {
    pub has_passed: bool,
    pub output: String,
    pub tree: Option<TreeId>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Warning {
    pub kind: String,
    pub message: String,
    /// When it was given.
    pub task: u32,
    pub step: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct State {
    pub launch: Launch,
    pub budget: Budget,
    /// As now in force, after any decisions.
    pub limits: Limits,
    pub ceiling: Limits,
    pub started_at: u64,
    pub updated_at: u64,
    pub root: PathBuf,
    pub branch: Option<String>,
    pub tree: Option<TreeId>,
    pub session: Option<String>,
    pub enforcement: Enforcement,
    pub activity: Activity,
    /// The counters that can be seen. The others are unknown, which is not zero.
    pub counted: BTreeSet<Counter>,
    pub tasks_started: u32,
    pub first_prompt: Option<String>,
    pub task: Task,
    pub run: Spent,
    pub usage: Usage,
    /// Each response's usage and cost so far.
    pub(super) responses: Recent<String, (Usage, u64)>,
    has_unpriced_tokens: bool,
    /// The most that any one task has used at any time.
    pub peaks: BTreeMap<Counter, u64>,
    pub proof: Proof,
    pub history: History,
    pub sorted: BTreeMap<Item, Bearing>,
    /// The command that we are running ourselves.
    pub verifying: Option<String>,
    pub ledger: Ledger,
    pub timeline: Timeline,
    pub last_message: Option<String>,
    pub checkpoint: Option<Checkpoint>,
    /// Why a pause is due, while the agent is asked for its account.
    pub asking: Option<Vec<Reason>>,
    pub pauses: Vec<(Pause, Option<Decided>)>,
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
            tree: None,
            session: None,
            enforcement: launch.enforcement,
            activity: if launch.interactive { Activity::Idle } else { Activity::Working },
            counted: BTreeSet::from([Counter::Files, Counter::Time]),
            tasks_started: 0,
            first_prompt: None,
            task: Task { goal: launch.budget.task.goal.clone(), ..Task::default() },
            run: Spent::default(),
            usage: Usage::default(),
            responses: Recent::default(),
            has_unpriced_tokens: false,
            peaks: BTreeMap::new(),
            proof: Proof::default(),
            history: History::default(),
            sorted: BTreeMap::new(),
            verifying: None,
            ledger: Ledger::default(),
            timeline: Timeline::default(),
            last_message: None,
            checkpoint: None,
            asking: None,
            pauses: Vec::new(),
            resumed_pauses: 0,
            warnings: Vec::new(),
            skipped_lines: 0,
            ending: None,
            launch,
        }
    }

    /// The task's use of a counter.
    pub fn used(&self, counter: Counter) -> u64 {
        self.task.spent.amount(counter, || self.ledger.retries())
    }

    /// The whole run's use of a counter.
    pub fn total(&self, counter: Counter) -> u64 {
        self.run.amount(counter, || self.ledger.peak_retries())
    }

    /// The command of the latest test, if its result no longer holds and it can be run again.
    pub fn stale_test(&self) -> Option<&str> {
        self.proof.weightiest().filter(|seen| seen.tree != self.tree)?.command.as_deref()
    }

    pub fn is_limited(&self, counter: Counter) -> bool {
        self.limits.get(counter).or(self.ceiling.get(counter)).is_some()
    }

    pub fn open_pause(&self) -> Option<&Pause> {
        match self.pauses.last() {
            Some((pause, None)) if self.ending.is_none() && self.pauses.len() > self.resumed_pauses => {
                Some(pause)
            }
            _ => None,
        }
    }

    /// Whether the clock runs.
    pub fn is_working(&self) -> bool {
        self.activity == Activity::Working && self.open_pause().is_none() && self.ending.is_none()
    }

    /// How many steps a call would add.
    pub fn steps_for(&self, call: &Call) -> u64 {
        match call.action {
            Action::Plan | Action::Poll => 0,
            Action::Read | Action::Edit => {
                u64::from(self.task.last_actions.get(&call.thread) != Some(&call.action))
            }
            Action::Test | Action::Run | Action::Delegate => 1,
            Action::EditAndTest => 2,
        }
    }

    pub fn counts_as_file(&self, path: &str) -> bool {
        !is_lockfile(path) && !self.budget.scope.ignore.is_match(path)
    }

    pub fn is_out_of_scope(&self, path: &str) -> bool {
        let is_disallowed = self.budget.scope.allow.as_ref().is_some_and(|allow| !allow.is_match(path));
        self.counts_as_file(path) && (is_disallowed || self.is_follow_up(path))
    }

    pub fn is_follow_up(&self, path: &str) -> bool {
        self.task.follow_up_paths.contains(path)
    }

    /// What a person has taken out of the task, to be done later.
    pub fn follow_ups(&self) -> impl Iterator<Item = (&Item, Bearing)> {
        self.sorted
            .iter()
            .map(|(item, bearing)| (item, *bearing))
            .filter(|(_, bearing)| *bearing != Bearing::Blocking)
    }

    /// All that a person can sort.
    pub fn items(&self) -> impl Iterator<Item = Item> {
        let files = self.task.spent.files.iter().map(|(path, _)| Item::File(path.clone()));
        self.task.issues.iter().cloned().map(Item::Issue).chain(files)
    }

    pub fn apply(&mut self, entry: &Entry) {
        self.updated_at = entry.at;
        self.advance_clock(entry.worked);
        self.history.apply(entry, self.run.steps);
        match &entry.record {
            Record::TreeOpened { root, branch, tree } => {
                self.root.clone_from(root);
                self.branch.clone_from(branch);
                self.tree = Some(tree.clone());
                self.task.start_tree = Some(tree.clone());
            }
            Record::SessionStarted { session } => self.session = Some(session.clone()),
            Record::EnforcementChanged { enforcement } => self.enforcement = *enforcement,
            Record::CountersFound { counters } => self.counted.extend(counters),
            Record::TaskStarted { prompt } => self.start_task(prompt),
            Record::ActivityChanged { activity } => self.activity = *activity,
            Record::CallAdmitted { call, steps } => self.admit(call, *steps, entry.worked),
            Record::CallRefused { call } => self.timeline.push(Moment::Refused(call.title())),
            Record::CallFinished { id, succeeded, .. } => self.timeline.finish(id, *succeeded, entry.worked),
            Record::CallWasted { id, waste } => self.timeline.note_waste(id, *waste),
            Record::CheckPassed { call, check, tests, solves, is_news } => {
                let step = self.see(call, check, Finding::Passed, *tests);
                self.ledger.note_solved(solves);
                if *is_news {
                    self.task.new_evidence = Some(format!("`{}` passed at step {step}", check.label));
                }
            }
            Record::CheckFailed { call, check, failure, placing, is_news } => {
                let retries = if placing.is_investigation { 0 } else { placing.retries };
                let step = self.see(call, check, Finding::Failed { retries }, None);
                self.ledger.note_failure(*placing, step, check, failure);
                self.task.new_evidence = is_news.then(|| format!("a new failure at step {step}"));
            }
            Record::Corrected { hypothesis, correction } => self.ledger.correct(*hypothesis, *correction),
            Record::TestWeakened(weakening) => self.task.weakened.push(weakening.clone()),
            Record::VerificationStarted { command } => self.verifying = Some(command.clone()),
            Record::LimitsChanged { limits, ceiling } => {
                (self.limits, self.ceiling) = (limits.clone(), ceiling.clone());
            }
            Record::VerificationFinished { has_passed, output } => {
                let command = self.verifying.take().unwrap_or_default();
                self.timeline.push(Moment::Mark(format!(
                    "we ran `{command}`: {}",
                    if *has_passed { "passed" } else { "failed" }
                )));
                let check =
                    DoneCheck { has_passed: *has_passed, output: output.clone(), tree: self.tree.clone() };
                self.task.done_check = Some(check)
                    .filter(|_| self.open_pause().is_none() && self.budget.task.done_when.is_some());
            }
            Record::HandedBack => self.task.hand_backs += 1,
            Record::TreeChanged { tree, author, changes } => self.change_tree(tree, *author, changes),
            Record::TokensUsed { response, usage, cost, .. } => self.use_tokens(response, *usage, *cost),
            Record::CostReported { cost } => {
                self.task.spent.cost =
                    self.task.spent.cost.saturating_add(*cost).saturating_sub(self.run.cost);
                self.run.cost = *cost;
                self.counted.insert(Counter::Cost);
            }
            Record::AgentSaid { text, theory, claim, issues } => {
                self.ledger.note_statement(text, theory.as_ref());
                self.proof.claim.clone_from(claim);
                self.last_message = Some(text.clone());
                for issue in issues {
                    self.task.issues.retain(|known| known != issue);
                    push_bounded(&mut self.task.issues, issue.clone(), KEPT_ISSUES);
                }
            }
            Record::CheckpointSaved { checkpoint } => self.save_checkpoint(checkpoint),
            Record::AccountAsked { reasons } => self.asking = Some(reasons.clone()),
            Record::Paused(pause) => {
                self.asking = None;
                self.save_checkpoint(&pause.checkpoint);
                self.pauses.push((pause.clone(), None));
            }
            Record::Decided(decided) => self.decide(decided),
            Record::BudgetChanged { budget } => self.budget = (**budget).clone(),
            Record::Warned { kind, message } => {
                self.add_warning(kind, message.clone());
            }
            Record::LinesSkipped { count } => self.skipped_lines = self.skipped_lines.saturating_add(*count),
            Record::RunEnded(ending) => {
                self.asking = None;
                self.ending = Some(ending.clone());
            }
            Record::Resumed(resumption) => {
                (self.launch.socket, self.launch.foreground) =
                    (resumption.socket.clone(), resumption.foreground);
                (self.ending, self.asking, self.verifying, self.task.done_check) = (None, None, None, None);
                self.activity = Activity::Idle;
                self.resumed_pauses = self.pauses.len();
                self.proof
                    .sightings
                    .iter_mut()
                    .filter(|_| resumption.voids_evidence)
                    .for_each(|seen| seen.tree = None);
                self.timeline.push(Moment::Mark("resumed".to_owned()));
            }
            Record::AgentRestarted(restart) => {
                let launch = &mut self.launch;
                (launch.agent, launch.command) = (restart.agent.clone(), restart.command.clone());
                (launch.interactive, launch.enforcement, launch.has_piped_input) =
                    (restart.interactive, restart.enforcement, false);
                self.enforcement = restart.enforcement;
                self.session.take_if(|_| restart.conversation == Conversation::New);
            }
            Record::AgentBroke { why } => self.timeline.push(Moment::Mark(why.clone())),
            Record::RollbackStarted(rollback) => {
                self.timeline.push(Moment::Mark(format!("rolled back to {}", rollback.target)));
            }
            Record::HeadMoved { .. }
            | Record::ToolSeen { .. }
            | Record::ContextChanged { .. }
            | Record::RollbackFinished
            | Record::RepeatRefused { .. } => {}
            Record::RunStarted(_) | Record::TimePassed | Record::Unknown => {}
        }
        for counter in Counter::ALL {
            let used = self.used(counter);
            self.peaks.entry(counter).and_modify(|peak| *peak = used.max(*peak)).or_insert(used);
        }
    }

    /// Notes a check's result on the tree as it is, and returns its step.
    fn see(&mut self, call: &CallId, check: &Check, finding: Finding, tests: Option<u32>) -> u64 {
        let step = self.timeline.find(call, finding).unwrap_or(self.run.steps);
        let command = self.timeline.command_of(call).or_else(|| self.proof.latest_of(check)?.command.clone());
        self.proof.note(Sighting {
            command,
            check: check.clone(),
            has_passed: finding == Finding::Passed,
            tests,
            step,
            tree: self.tree.clone(),
        });
        step
    }

    /// Tells a reader that the journal itself has lost lines.
    pub fn note_damage(&mut self, lines: u64) {
        self.warnings.retain(|warning| warning.kind != "journal");
        let message = format!(
            "The journal has {}, so these figures may be too low.",
            super::count_of(lines, "damaged line")
        );
        self.add_warning("journal", message);
    }

    /// Latest first. That the agent named no hypothesis is said once, however often it was asked.
    pub fn warnings_to_pass_on(&self) -> impl Iterator<Item = &Warning> {
        let mut is_said = false;
        let kept = move |warning: &&Warning| {
            warning.kind != "no_hypothesis" || !std::mem::replace(&mut is_said, true)
        };
        self.warnings.iter().rev().filter(kept)
    }

    fn add_warning(&mut self, kind: &str, message: String) {
        let warning =
            Warning { kind: kind.to_owned(), message, task: self.tasks_started, step: self.run.steps };
        push_bounded(&mut self.warnings, warning, KEPT_WARNINGS);
    }

    /// Runs ahead of the journal between entries; the next one catches a reader up.
    pub(super) fn advance_clock(&mut self, worked: u64) {
        let passed = worked.saturating_sub(self.run.time);
        self.spend(|spent| spent.time += passed);
    }

    fn spend(&mut self, charge: impl Fn(&mut Spent)) {
        charge(&mut self.task.spent);
        charge(&mut self.run);
    }

    fn start_task(&mut self, prompt: &str) {
        self.tasks_started += 1;
        let goal = self.budget.task.goal.clone().or_else(|| Some(prompt.to_owned()));
        if self.tasks_started == 1 {
            (self.task.goal, self.first_prompt) = (goal, Some(prompt.to_owned()));
            return;
        }
        self.task = Task { goal, start_tree: self.tree.clone(), ..Task::default() };
        self.limits = self.budget.limits.clone();
        self.timeline.push(Moment::Mark("new task".to_owned()));
    }

    fn admit(&mut self, call: &Call, steps: u64, at: u64) {
        self.spend(|spent| {
            spent.steps += steps;
            spent.tool_calls += 1;
            spent.test_rounds += u64::from(call.is_test_round);
        });
        match call.action {
            Action::Plan if !call.plan.is_empty() => self.task.plan.clone_from(&call.plan),
            Action::Plan | Action::Poll => {}
            action => {
                self.task.last_actions.insert(call.thread.clone(), action);
            }
        }
        self.task.done_check = None;
        self.timeline.start(call, self.run.steps, steps > 0, at);
    }

    fn change_tree(&mut self, tree: &TreeId, author: Author, changes: &[Change]) {
        self.tree = Some(tree.clone());
        self.task.weakened.retain(|weakening| !changes.iter().any(|change| weakening.is_undone_by(change)));
        if author == Author::Rollback {
            self.spend(|spent| changes.iter().for_each(|change| spent.files.note_restored(change)));
        } else if author != Author::Person {
            let counted: Vec<&Change> =
                changes.iter().filter(|change| self.counts_as_file(&change.path)).collect();
            self.spend(|spent| spent.files.record(&counted));
            self.ledger.note_edits(&counted);
        }
    }

    fn use_tokens(&mut self, response: &str, usage: Usage, cost: Option<u64>) {
        let (before, cost_before) =
            self.responses.insert(response.to_owned(), (usage, cost.unwrap_or(0))).unwrap_or_default();
        self.usage = self.usage.combine(usage.combine(before, u64::saturating_sub), u64::saturating_add);
        self.spend(|spent| {
            spent.tokens = spent.tokens.saturating_add(usage.charged().saturating_sub(before.charged()));
            spent.cost = spent.cost.saturating_add(cost.unwrap_or(0).saturating_sub(cost_before));
        });
        // Part of a cost would pass for the whole.
        self.has_unpriced_tokens |= cost.is_none();
        if self.has_unpriced_tokens {
            self.counted.remove(&Counter::Cost);
        } else {
            self.counted.insert(Counter::Cost);
        }
    }

    fn save_checkpoint(&mut self, checkpoint: &Checkpoint) {
        self.checkpoint = Some(checkpoint.clone());
        self.task.steps_at_checkpoint = self.task.spent.steps;
    }

    fn decide(&mut self, decided: &Decided) {
        let Some((pause, slot)) = self.pauses.iter_mut().find(|(pause, _)| pause.number == decided.pause)
        else {
            return;
        };
        *slot = Some(decided.clone());
        self.limits = decided.limits.clone();
        self.ceiling = decided.ceiling.clone();
        self.task.new_evidence = None;
        let mut edits = decided.edits.clone();
        match decided.decision {
            Decision::Continue => {
                self.task.accepted_paths.extend(pause.reasons.iter().flat_map(|reason| reason.paths.clone()));
                self.task.extensions += u32::from(decided.automatic);
                let is_offered = pause
                    .checkpoint
                    .get(&FieldName::ReasonToContinue)
                    .is_some_and(|field| field.text == decided.text);
                if !decided.automatic && !decided.text.is_empty() && !is_offered {
                    edits.insert(FieldName::ReasonToContinue, decided.text.clone());
                }
            }
            Decision::Replan | Decision::Rollback => {
                self.task.was_replanned_automatically |= decided.automatic;
                self.ledger.rule_out_retried();
            }
            Decision::TakeOver | Decision::Stop => {}
        }
        for sorted in &decided.sorted {
            self.sorted.insert(sorted.item.clone(), sorted.bearing);
            if let Item::File(path) = &sorted.item {
                let (accepted, later) = (&mut self.task.accepted_paths, &mut self.task.follow_up_paths);
                let (joins, leaves) =
                    if sorted.bearing == Bearing::Blocking { (accepted, later) } else { (later, accepted) };
                leaves.remove(path);
                joins.insert(path.clone());
            }
        }
        if let Some(goal) = edits.get(&FieldName::Goal) {
            self.task.goal = Some(goal.clone());
        }
        let edits = edits.into_iter().map(|(name, text)| (name, Field { text, source: Source::Person }));
        self.checkpoint.get_or_insert_default().extend(edits);
        self.timeline.push(Moment::Decided(decided.pause, decided.decision));
    }
}

impl Spent {
    fn amount(&self, counter: Counter, retries: impl Fn() -> u64) -> u64 {
        match counter {
            Counter::Steps => self.steps,
            Counter::Files => self.files.count(),
            Counter::Retries => retries(),
            Counter::TestRounds => self.test_rounds,
            Counter::ToolCalls => self.tool_calls,
            Counter::Tokens => self.tokens,
            Counter::Time => self.time,
            Counter::Cost => self.cost,
        }
    }
}
