//! A run as its journal tells it. Only `apply` changes it, live and when a journal is read.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use super::files::ChangedFiles;
use super::ledger::Ledger;
use super::timeline::{Finding, Timeline};
use crate::config::{Budget, Counter, Limits};
use crate::evidence::Action;
use crate::journal::{
    Activity, Author, Call, Checkpoint, Decided, Decision, Ending, Enforcement, Entry, Field, FieldName,
    Launch, Pause, PlanItem, Reason, Record, Source, ThreadId, Usage,
};
use crate::workspace::{Change, TreeId, is_lockfile};

/// What has been spent since some moment: the start of the task, or of the run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spent {
    steps: u64,
    tool_calls: u64,
    test_rounds: u64,
    tokens: u64,
    time: u64,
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
    pub steps_at_checkpoint: u64,
    pub extensions: u32,
    pub was_replanned_automatically: bool,
    /// What was last learned, unless a decision or a repeated failure has come since.
    pub new_evidence: Option<String>,
    pub plan: Vec<PlanItem>,
    /// Each thread's latest action that counted, which the next one may share a step with.
    last_actions: HashMap<ThreadId, Action>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Warning {
    pub kind: String,
    pub message: String,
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
    pub task: Task,
    pub run: Spent,
    pub usage: Usage,
    pub responses: HashMap<String, Usage>,
    pub peak_retries: u64,
    pub ledger: Ledger,
    pub timeline: Timeline,
    pub last_message: Option<String>,
    pub checkpoint: Option<Checkpoint>,
    /// Why a pause is due, while the agent is asked for its account.
    pub asking: Option<Vec<Reason>>,
    pub pauses: Vec<(Pause, Option<Decided>)>,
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
            task: Task { goal: launch.budget.task.goal.clone(), ..Task::default() },
            run: Spent::default(),
            usage: Usage::default(),
            responses: HashMap::new(),
            peak_retries: 0,
            ledger: Ledger::default(),
            timeline: Timeline::default(),
            last_message: None,
            checkpoint: None,
            asking: None,
            pauses: Vec::new(),
            warnings: Vec::new(),
            skipped_lines: 0,
            ending: None,
            launch,
        }
    }

    /// The task's use of a counter.
    pub fn used(&self, counter: Counter) -> u64 {
        self.task.spent.amount(counter, self.ledger.retries())
    }

    /// The whole run's use of a counter.
    pub fn total(&self, counter: Counter) -> u64 {
        self.run.amount(counter, self.peak_retries)
    }

    pub fn open_pause(&self) -> Option<&Pause> {
        match self.pauses.last() {
            Some((pause, None)) if self.ending.is_none() => Some(pause),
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
        self.counts_as_file(path)
            && self.budget.scope.allow.as_ref().is_some_and(|allow| !allow.is_match(path))
    }

    pub fn apply(&mut self, entry: &Entry) {
        self.updated_at = entry.at;
        self.advance_clock(entry.worked);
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
            Record::CallAdmitted { call, steps } => self.admit(call, *steps, entry.at),
            Record::CallRefused { call } => self.timeline.refuse(call),
            Record::CallFinished { id, succeeded, .. } => self.timeline.finish(id, *succeeded, entry.at),
            Record::CheckPassed { call, check, tests, solves } => {
                let is_news = !solves.is_empty() || !self.timeline.has_passed(check);
                let step = self.timeline.find(call, Finding::Passed { tests: *tests });
                self.ledger.note_solved(solves, step);
                if is_news {
                    self.task.new_evidence = Some(format!("`{}` passed at step {step}", check.label));
                }
            }
            Record::CheckFailed { call, check, failure, hypothesis, retries } => {
                let step = self.timeline.find(call, Finding::Failed { retries: *retries });
                self.ledger.note_failure(*hypothesis, *retries, step, check, failure);
                self.peak_retries = self.peak_retries.max(*retries);
                self.task.new_evidence = (*retries == 0).then(|| format!("a new failure at step {step}"));
            }
            Record::TreeChanged { tree, author, changes } => self.change_tree(tree, *author, changes),
            Record::TokensUsed { response, usage, .. } => self.use_tokens(response, *usage),
            Record::AgentSaid { text } => {
                self.ledger.note_statement(text);
                self.last_message = Some(text.clone());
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
                self.warnings.push(Warning { kind: kind.clone(), message: message.clone() });
            }
            Record::LinesSkipped { count } => self.skipped_lines = self.skipped_lines.saturating_add(*count),
            Record::RunEnded(ending) => {
                self.asking = None;
                self.ending = Some(ending.clone());
            }
            Record::RunStarted(_) | Record::TimePassed | Record::Unknown => {}
        }
    }

    /// Tells a reader that the journal itself has lost lines.
    pub fn note_damage(&mut self, lines: u64) {
        self.warnings.retain(|warning| warning.kind != "journal");
        let message = format!(
            "The journal has {}, so these figures may be too low.",
            super::count_of(lines, "damaged line")
        );
        self.warnings.push(Warning { kind: "journal".to_owned(), message });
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
            self.task.goal = goal;
            return;
        }
        self.task = Task { goal, start_tree: self.tree.clone(), ..Task::default() };
        self.limits = self.budget.limits.clone();
        self.timeline.mark("new task".to_owned());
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
        self.timeline.start(call, self.run.steps, at);
    }

    fn change_tree(&mut self, tree: &TreeId, author: Author, changes: &[Change]) {
        self.tree = Some(tree.clone());
        if author != Author::Person {
            let counted: Vec<&Change> =
                changes.iter().filter(|change| self.counts_as_file(&change.path)).collect();
            self.spend(|spent| spent.files.record(&counted));
            self.ledger.note_edits(&counted);
        }
    }

    fn use_tokens(&mut self, response: &str, usage: Usage) {
        let before = self.responses.insert(response.to_owned(), usage).unwrap_or_default();
        self.usage = self.usage.combine(usage.combine(before, u64::saturating_sub), u64::saturating_add);
        let more = usage.charged().saturating_sub(before.charged());
        self.spend(|spent| spent.tokens = spent.tokens.saturating_add(more));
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
            Decision::Replan => self.task.was_replanned_automatically |= decided.automatic,
            Decision::TakeOver | Decision::Stop => {}
        }
        if let Some(goal) = edits.get(&FieldName::Goal) {
            self.task.goal = Some(goal.clone());
        }
        let edits = edits.into_iter().map(|(name, text)| (name, Field { text, source: Source::Person }));
        self.checkpoint.get_or_insert_default().extend(edits);
        self.timeline.mark(format!("pause {}: {}", decided.pause, decided.decision.past_tense()));
    }
}

impl Spent {
    fn amount(&self, counter: Counter, retries: u64) -> u64 {
        match counter {
            Counter::Steps => self.steps,
            Counter::Files => self.files.count(),
            Counter::Retries => retries,
            Counter::TestRounds => self.test_rounds,
            Counter::ToolCalls => self.tool_calls,
            Counter::Tokens => self.tokens,
            Counter::Time => self.time,
            Counter::Cost => 0,
        }
    }
}
