//! Pairs a log's calls with their results, and keeps count of its tokens.
//!
//! Logs list parallel calls first and their results afterwards. A call waits here until the one before it
//! is answered, so that each is followed by its own result, as it is under a gate.

use std::collections::VecDeque;
use std::mem::take;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use super::Event;
use super::project::Project;
use super::source::Refusal;
use crate::agents::amount::millionths;
use crate::agents::hook::prompt;
use crate::agents::json::decimal;
use crate::agents::tools::edit::MAX_PATH_BYTES;
use crate::agents::tools::{Act, Caller, Outcome};
use crate::facts::{Action, Call, Observation, Recent, ResponseUsage, Seen, ThreadId, Usage, hash};
use crate::text::{clip, pattern};

const MAX_UNREADABLE_ROWS: u64 = 100_000;
const MAX_WAITING: usize = 256;
const MAX_WAITING_BYTES: usize = 12 << 20;
const MAX_JOB_OUTPUT_BYTES: usize = 1 << 20;

pub struct Recorder<'a> {
    /// Who makes the next calls, and from where.
    pub caller: Caller<'a>,
    pub is_cut_off: bool,
    pub refusal: Refusal,
    /// The threads whose logs have been read.
    pub threads: Seen,
    project: Project<'a>,
    waiting: VecDeque<Entry>,
    call_ids: Seen,
    responses: Recent<u64, Usage>,
    spent: Usage,
    unnamed_responses: u64,
    unreadable_rows: u64,
    model: String,
    now: u64,
}

/// One of the log's tool calls, with those of its acts that have no result yet.
#[derive(Default)]
struct Entry {
    id: String,
    acts: Vec<Act>,
    is_begun: bool,
    /// The name by which polls know it, once it has yielded.
    job: Option<String>,
    output: String,
    bytes: usize,
}

impl<'a> Recorder<'a> {
    pub fn new(test_runners: &'a [Regex], sink: &'a mut dyn FnMut(Event)) -> Self {
        Self {
            caller: Caller::new(ThreadId::MAIN, Path::new(""), test_runners),
            is_cut_off: false,
            refusal: Refusal::default(),
            threads: Seen::default(),
            project: Project::new(sink),
            waiting: VecDeque::new(),
            call_ids: Seen::default(),
            responses: Recent::default(),
            spent: Usage::default(),
            unnamed_responses: 0,
            unreadable_rows: 0,
            model: String::new(),
            now: 0,
        }
    }

    /// Gives the project's root.
    pub fn finish(mut self) -> Option<PathBuf> {
        self.release();
        self.project.finish()
    }

    pub fn time(&mut self, time: Option<u64>) {
        if let Some(time) = time.filter(|&time| time > self.now) {
            self.now = time;
            self.project.tell(Event::Time(time));
        }
    }

    /// Notes the agent's working folder.
    pub fn enter(&mut self, cwd: &str) {
        if cwd.starts_with('/') && cwd.len() <= MAX_PATH_BYTES {
            self.caller.cwd = cwd.into();
            self.project.note_working_folder(cwd);
        }
    }

    /// For a live log, whose events cannot wait for its root to show.
    pub fn settle_in(&mut self, root: &str) {
        self.caller.cwd = root.into();
        self.project.settle_in(root);
    }

    pub fn observe(&mut self, observation: Observation) {
        match observation {
            Observation::Prompt(_) | Observation::TurnEnded(_) => self.release(),
            Observation::Unreadable if self.unreadable_rows == MAX_UNREADABLE_ROWS => self.refusal.give(format!(
                "over {MAX_UNREADABLE_ROWS} of its lines are unreadable; keep the agent's own with `grep '^{{'`"
            )),
            Observation::Unreadable => self.unreadable_rows += 1,
            _ => {}
        }
        self.project.tell(Event::Observed(observation));
    }

    pub fn prompt(&mut self, text: &str) {
        if self.caller.thread.is_main() && !text.trim().is_empty() {
            self.observe(Observation::Prompt(prompt(text)));
        }
    }

    pub fn say(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.observe(Observation::Said { thread: self.caller.thread.clone(), text: text.to_owned() });
        }
    }

    pub fn end_turn(&mut self) {
        self.observe(Observation::TurnEnded(Some(self.caller.thread.clone())));
    }

    pub fn use_model(&mut self, model: &str) {
        if !model.is_empty() && model != self.model && self.caller.thread.is_main() {
            model.clone_into(&mut self.model);
            self.observe(Observation::Model(model.to_owned()));
        }
    }

    /// Fills in the thread, and the model and the response's id if they are empty.
    pub fn spend(&mut self, mut spending: ResponseUsage) {
        if spending.usage == Usage::default() {
            return;
        }
        if spending.response.is_empty() {
            self.unnamed_responses += 1;
            spending.response = format!("response-{}", self.unnamed_responses);
        }
        if spending.model.is_empty() {
            spending.model.clone_from(&self.model);
        }
        spending.thread = self.caller.thread.clone();
        let response = hash(&spending.response);
        let known = self.responses.get(&response).copied().unwrap_or_default();
        let growth = spending.usage.combine(known, u64::saturating_sub);
        self.responses.insert(response, known.combine(spending.usage, u64::max));
        self.spent = self.spent.combine(growth, u64::saturating_add);
        self.observe(Observation::Usage(spending));
    }

    /// Spends whatever the run's `total` holds beyond the responses so far.
    pub fn spend_up_to(&mut self, total: Usage) {
        let usage = total.combine(self.spent, u64::saturating_sub);
        self.spend(ResponseUsage { usage, is_sum: true, ..ResponseUsage::default() });
    }

    pub fn total_cost(&mut self, dollars: &Value) {
        if let Some(cost) = millionths(decimal(dollars)) {
            self.observe(Observation::TotalCost(cost));
        }
    }

    pub fn has_call(&self, id: &str) -> bool {
        self.call_ids.contains(id)
    }

    /// A call that the log repeats counts once.
    pub fn call(&mut self, id: &str, tool: &str, input: &Value) {
        if !self.has_call(id) {
            let acts = self.caller.acts(id, tool, input);
            self.open(id, acts);
        }
    }

    pub fn open(&mut self, id: &str, acts: Vec<Act>) {
        if !self.call_ids.insert(id) {
            return;
        }
        let bytes = id.len() + acts.iter().map(Act::bytes).sum::<usize>();
        let mut entry = Entry { id: id.to_owned(), acts, bytes, ..Entry::default() };
        // A sub-agent's calls come before the result of the call that started it.
        let delegates = |entry: &Entry| entry.acts.iter().any(|act| act.call.action == Action::Delegate);
        if delegates(&entry) || self.waiting.iter().all(|other| other.job.is_some() || delegates(other)) {
            self.announce(&mut entry, 1);
        }
        self.keep(entry);
    }

    pub fn result(&mut self, id: &str, outcome: Outcome) {
        if let Some(entry) = self.take(|entry| entry.id == id && entry.job.is_none()) {
            self.conclude(entry, outcome);
        }
    }

    /// Answers the oldest waiting act that `matches`, even in a script. Gives `outcome` back if none does.
    pub fn result_of(&mut self, matches: impl Fn(&Call) -> bool, outcome: Outcome) -> Option<Outcome> {
        let find = |entry: &Entry| entry.acts.iter().position(|act| matches(&act.call));
        let Some(at) = self.waiting.iter().position(|entry| find(entry).is_some()) else {
            return Some(outcome);
        };
        let mut entry = self.waiting.remove(at)?;
        let index = find(&entry)?;
        self.announce(&mut entry, index + 1);
        self.answer(entry.acts.remove(index), outcome);
        if !entry.acts.is_empty() {
            self.waiting.insert(at.min(self.waiting.len()), entry);
        }
        None
    }

    /// Whether a call's commands are still without a result.
    pub fn awaits_command(&self, id: &str) -> bool {
        self.waiting.iter().any(|entry| entry.id == id && entry.acts.iter().any(|act| act.call.is_shell))
    }

    /// Tells the calls that were waiting for their turn.
    fn release(&mut self) {
        let mut waiting = take(&mut self.waiting);
        waiting.iter_mut().for_each(|entry| self.announce(entry, usize::MAX));
        self.waiting = waiting;
    }

    fn take(&mut self, matches: impl Fn(&Entry) -> bool) -> Option<Entry> {
        self.waiting.remove(self.waiting.iter().rposition(matches)?)
    }

    fn keep(&mut self, entry: Entry) {
        let bytes = |all: &VecDeque<Entry>| all.iter().map(|e| e.bytes + e.output.len()).sum::<usize>();
        while (self.waiting.len() >= MAX_WAITING || bytes(&self.waiting) > MAX_WAITING_BYTES)
            && let Some(mut oldest) = self.waiting.pop_front()
        {
            self.announce(&mut oldest, usize::MAX);
        }
        self.waiting.push_back(entry);
    }

    /// Tells an entry's first `count` acts, unless they have been told.
    fn announce(&mut self, entry: &mut Entry, count: usize) {
        if !std::mem::replace(&mut entry.is_begun, true) {
            self.project.tell(Event::Entry);
        }
        for act in entry.acts.iter_mut().take(count).filter(|act| !act.is_told) {
            act.is_told = true;
            self.project.tell_call(act);
        }
    }

    fn conclude(&mut self, mut entry: Entry, mut outcome: Outcome) {
        if !entry.output.is_empty() {
            outcome.output.insert_str(0, &take(&mut entry.output));
        }
        let has_command = entry.acts.iter().any(|act| act.call.is_shell);
        if has_command && outcome.job.is_some() {
            return self.park(entry, outcome);
        }
        self.announce(&mut entry, 0);
        for share in outcome.shared_among(&entry.acts) {
            self.announce(&mut entry, 1);
            self.answer(entry.acts.remove(0), share);
        }
    }

    /// Keeps a command that runs on, until a poll brings its end.
    fn park(&mut self, mut entry: Entry, outcome: Outcome) {
        while entry.acts.first().is_some_and(|act| !act.call.is_shell) {
            self.announce(&mut entry, 1);
            self.answer(entry.acts.remove(0), Outcome::success());
        }
        self.announce(&mut entry, usize::MAX);
        entry.acts.iter_mut().for_each(|act| self.project.change(take(&mut act.edits)));
        let output = clip(&outcome.output, MAX_JOB_OUTPUT_BYTES).into_owned();
        self.keep(Entry { job: outcome.job, output, ..entry });
    }

    fn answer(&mut self, act: Act, mut outcome: Outcome) {
        let Act { call, edits, polls, .. } = act;
        if call.action == Action::Poll && !call.is_shell {
            if let Some(job) = self.take(|entry| entry.job.is_some() && entry.job == polls) {
                // A poll that fails without an exit code has lost its job.
                outcome.is_interrupted |= outcome.succeeded == Some(false) && outcome.exit_code.is_none();
                // Not every report of a running job repeats its name.
                outcome.job = outcome.job.and_then(|name| if name.is_empty() { polls } else { Some(name) });
                self.conclude(job, outcome);
            }
            outcome = Outcome::success();
        }
        // `edit && test` has edited, however the test went.
        let went_on = call.is_shell
            && outcome.exit_code.is_some()
            && !matches!(call.action, Action::Edit | Action::Read);
        let was_stopped = call.is_shell && outcome.is_interrupted;
        if outcome.succeeded != Some(false) || went_on || was_stopped {
            self.project.change(edits);
        }
        let exit_code = outcome.exit_code.filter(|_| call.is_shell);
        self.observe(Observation::Result(Outcome { exit_code, ..outcome }.into_result(call.id)));
    }

    /// Reads as the sub-agent `thread`, then returns to the present one.
    pub fn as_thread<T>(&mut self, thread: ThreadId, read: impl FnOnce(&mut Self) -> T) -> T {
        let parent = self.caller.clone();
        self.caller.thread = thread;
        let read = read(self);
        self.caller = parent;
        read
    }
}

/// Whether a message in the user's name is only the agent's own description of its surroundings.
pub fn is_context(message: &str) -> bool {
    pattern!(concat!(
        r#"^\s*(?:# AGENTS\.md instructions|(?:\{"type": "text", "text": ")?Base directory for this skill"#,
        r"|<(?:environment_context|user_instructions|session_context|recommended_plugins|turn_aborted",
        r"|user_shell_command|skill)>)"
    ))
    .is_match(message)
}
