//! Turns what a reader finds in a log into observations, and keeps count of the log's tokens.

mod calls;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io::{BufReader, Read};
use std::path::Path;

use self::calls::Entry;
use super::Reader;
use super::rows::read_all;
use crate::agents::amount::millionths;
use crate::agents::hook::prompt;
use crate::agents::tools::edit::{Edit, MAX_PATH_BYTES};
use crate::agents::tools::{Caller, ParsedCall};
use crate::facts::{Observation, Recent, ResponseUsage, Seen, ThreadId, Usage, hash};

/// A replay judges a longer silence by the call that was running, so the replay must know of that call.
const LONG_GAP_MS: u64 = 60_000;

/// Receives a finished log, with the details that only a replay needs.
pub trait Replay: Send {
    /// The log's clock has advanced to this time, in milliseconds since the epoch.
    fn set_time(&mut self, time: u64);

    fn set_working_folder(&mut self, folder: &str);

    /// One entry of the log's own list of tool calls begins.
    fn begin_entry(&mut self);

    fn call(&mut self, call: &ParsedCall);

    /// What a call has done to files. It comes after the call and before its result.
    fn edit(&mut self, edits: Vec<Edit>);

    fn observe(&mut self, observation: Observation);

    /// Opens the log of a sub-agent.
    fn open(&self, path: &Path) -> Option<Box<dyn Read>>;
}

enum Destination<'a> {
    /// Observations wait here until their row has been read.
    Live(Vec<Observation>),
    Replay(&'a mut dyn Replay),
}

pub struct Recorder<'a> {
    /// Who makes the next calls, and from where.
    pub caller: Caller<'a>,
    pub is_cut_off: bool,
    /// The threads whose logs have been read.
    pub threads: Seen,
    destination: Destination<'a>,
    /// The calls that have no result yet.
    waiting: VecDeque<Entry>,
    call_ids: Seen,
    responses: Recent<u64, Usage>,
    spent: Usage,
    model: String,
    /// Keeps the ids that we make up for one live log apart from those for another.
    id_prefix: u64,
    made_up_ids: u64,
    /// In a replay, the latest time in the log. In a live log, the time of the current row.
    time: Option<u64>,
    /// Live rows from before this time are history, which the run did not spend.
    since: u64,
}

impl<'a> Recorder<'a> {
    pub fn for_replay(test_runners: &'a [regex::Regex], replay: &'a mut dyn Replay) -> Self {
        let mut caller = Caller::new(ThreadId::MAIN, Path::new(""), test_runners);
        caller.finds_edits = true;
        Self::new(caller, Destination::Replay(replay))
    }

    /// For a log that is followed as it grows.
    pub fn live(log: &Path, since: u64, folder: &Path) -> Self {
        Self {
            since,
            id_prefix: hash((log, since)),
            ..Self::for_event(Caller::new(ThreadId::MAIN, folder, &[]))
        }
    }

    /// For one live event that is complete in itself.
    pub fn for_event(caller: Caller<'a>) -> Self {
        Self::new(caller, Destination::Live(Vec::new()))
    }

    fn new(caller: Caller<'a>, destination: Destination<'a>) -> Self {
        Self {
            caller,
            is_cut_off: false,
            threads: Seen::default(),
            destination,
            waiting: VecDeque::new(),
            call_ids: Seen::default(),
            responses: Recent::default(),
            spent: Usage::default(),
            model: String::new(),
            id_prefix: 0,
            made_up_ids: 0,
            time: None,
            since: 0,
        }
    }

    pub fn is_live(&self) -> bool {
        matches!(self.destination, Destination::Live(_))
    }

    fn replay(&mut self) -> Option<&mut (dyn Replay + 'a)> {
        if let Destination::Replay(replay) = &mut self.destination { Some(*replay) } else { None }
    }

    /// Takes the observations of a live row. Of a row that is history, only the session's id matters.
    pub fn end_row(&mut self) -> Vec<Observation> {
        let Destination::Live(observations) = &mut self.destination else { return Vec::new() };
        if self.time.take().is_some_and(|time| time < self.since) {
            observations.retain(|observation| matches!(observation, Observation::SessionLogged(_)));
        }
        std::mem::take(observations)
    }

    pub fn set_time(&mut self, time: Option<u64>) {
        let Some(time) = time.filter(|time| self.time.is_none_or(|known| *time > known)) else { return };
        if self.time.replace(time).is_some_and(|known| time - known > LONG_GAP_MS) && !self.is_live() {
            self.announce_next();
        }
        if time > 0
            && let Some(replay) = self.replay()
        {
            replay.set_time(time);
        }
    }

    pub fn set_working_folder(&mut self, folder: &str) {
        if folder.starts_with('/') && folder.len() <= MAX_PATH_BYTES {
            self.caller.cwd = folder.into();
            if let Some(replay) = self.replay() {
                replay.set_working_folder(folder);
            }
        }
    }

    /// Names the session that a live log belongs to. In a replay, a sub-agent's log that is named on the command
    /// line is a run of its own, and any other is read by [`Self::read_subagent`].
    pub fn set_session(&mut self, id: &str, is_subagent: bool) {
        if self.is_live() && is_subagent {
            self.caller.thread = ThreadId(id.to_owned());
        } else if self.is_live() && self.caller.thread.is_main() && !id.is_empty() {
            self.observe(Observation::SessionLogged(id.to_owned()));
        }
    }

    pub fn set_model(&mut self, model: &str) {
        if !model.is_empty() && model != self.model && (self.is_live() || self.caller.thread.is_main()) {
            model.clone_into(&mut self.model);
            if self.caller.thread.is_main() {
                self.observe(Observation::Model(model.to_owned()));
            }
        }
    }

    pub fn observe(&mut self, observation: Observation) {
        if matches!(
            observation,
            Observation::Prompt(_) | Observation::TurnEnded(_) | Observation::Interrupted
        ) {
            self.announce_all();
        }
        match &mut self.destination {
            Destination::Live(observations) => observations.push(observation),
            Destination::Replay(replay) => replay.observe(observation),
        }
    }

    /// Live, rows of unknown kinds may mean that the agent has changed its format. Past logs come from any
    /// version, and have many such rows.
    pub fn skip_unknown_row(&mut self) {
        if self.is_live() {
            self.observe(Observation::Unreadable);
        }
    }

    pub fn prompt(&mut self, text: &str) {
        if self.caller.thread.is_main() && !text.trim().is_empty() {
            self.observe(Observation::Prompt(prompt(text)));
        }
    }

    /// A person's prompt for which the agent runs no hook.
    pub fn unhooked_prompt(&mut self, text: &str) {
        if self.caller.has_hooks && self.caller.thread.is_main() {
            self.observe(Observation::UnhookedPrompt(prompt(text)));
        } else {
            self.prompt(text);
        }
    }

    pub fn say<'t>(&mut self, text: impl Into<Cow<'t, str>>) {
        let text = text.into();
        if !text.trim().is_empty() {
            self.observe(Observation::Said { thread: self.caller.thread.clone(), text: text.into_owned() });
        }
    }

    pub fn end_turn(&mut self) {
        self.observe(Observation::TurnEnded(Some(self.caller.thread.clone())));
    }

    /// The person has ended the turn. A live log may be behind the hooks of the next turn, which must go on waiting.
    pub fn interrupt_turn(&mut self) {
        if self.is_live() || !self.caller.thread.is_main() {
            self.end_turn();
        } else {
            self.observe(Observation::Interrupted);
        }
    }

    /// An id for a call or a response that the log gives none.
    pub fn make_up_id(&mut self) -> String {
        self.made_up_ids += 1;
        format!("{:x}-{}", self.id_prefix, self.made_up_ids)
    }

    /// Fills in the thread, and also the model and the response's id if they are empty.
    pub fn spend(&mut self, mut spending: ResponseUsage) {
        // Live, the gate waits for each response's usage, even if that is zero.
        let is_awaited = self.is_live() && !spending.response.is_empty();
        if spending.usage == Usage::default() && !is_awaited {
            return;
        }
        if spending.response.is_empty() {
            spending.response = self.make_up_id();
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

    /// Spends what several responses have used together.
    pub fn spend_sum(&mut self, usage: Usage) {
        self.spend(ResponseUsage { usage, is_sum: true, ..ResponseUsage::default() });
    }

    /// Spends whatever the run's `total` holds beyond the responses so far.
    pub fn spend_up_to(&mut self, total: Usage) {
        self.spend_sum(total.combine(self.spent, u64::saturating_sub));
    }

    pub fn set_total_cost(&mut self, dollars: Option<f64>) {
        if let Some(cost) = millionths(dollars) {
            self.observe(Observation::TotalCost(cost));
        }
    }

    /// Calls `read` as the sub-agent `thread`, and then returns to the current thread.
    pub fn as_thread<T>(&mut self, thread: ThreadId, read: impl FnOnce(&mut Self) -> T) -> T {
        let parent = self.caller.clone();
        self.caller.thread = thread;
        let value = read(self);
        self.caller = parent;
        value
    }

    /// Reads a sub-agent's log into its parent's replay. A live adapter follows each log by itself.
    pub fn read_subagent(&mut self, thread: ThreadId, path: &Path, reader: &mut dyn Reader) {
        match self.replay().map(|replay| replay.open(path)) {
            Some(Some(log)) => {
                self.as_thread(thread, |recorder| read_all(BufReader::new(log), reader, recorder));
            }
            Some(None) => self.observe(Observation::Unreadable),
            None => {}
        }
    }
}
