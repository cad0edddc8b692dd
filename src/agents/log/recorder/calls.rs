//! Pairs a log's calls with their results.
//!
//! To announce a call is to pass it on as an observation. A live call is announced as soon as it is logged. Logs
//! list parallel calls first and their results afterwards, so in a replay a call is announced only when the call
//! before it has its result. Each call is then followed by its own result, as it is under a gate.

use std::collections::VecDeque;
use std::mem::take;

use serde_json::Value;

use super::{Destination, Recorder};
use crate::agents::tools::{ParsedCall, ToolResult, Toolset};
use crate::facts::{Action, Call, CallId, CallResult, Finality, Observation};
use crate::text::clip;

const MAX_WAITING: usize = 256;
const MAX_WAITING_BYTES: usize = 12 << 20;
const MAX_JOB_OUTPUT_BYTES: usize = 1 << 20;

/// One entry of the log's own list of tool calls. It holds one call, or each of the calls in a script.
#[derive(Default)]
pub struct Entry {
    id: String,
    /// The calls that have no result yet.
    calls: Vec<ParsedCall>,
    has_begun: bool,
    /// The name by which polls refer to the entry, once its command has gone into the background.
    job: Option<String>,
    /// What that job has printed so far.
    output: String,
    bytes: usize,
}

impl Recorder<'_> {
    pub fn has_call(&self, id: &str) -> bool {
        self.call_ids.contains(id)
    }

    /// The calls of the entry `id` that have no result yet.
    pub fn waiting_calls(&self, id: &str) -> impl Iterator<Item = &Call> {
        let entries = self.waiting.iter().filter(move |entry| entry.id == id);
        entries.flat_map(|entry| &entry.calls).map(|parsed| &parsed.call)
    }

    /// A call that the log repeats counts once.
    pub fn call(&mut self, tools: &Toolset, id: &str, name: &str, input: &Value) {
        if !self.has_call(id) {
            let mut calls = self.caller.parse_entry(tools, id, name, input);
            for index in 0..calls.len() {
                if calls[index].call.is_typed && self.is_typed_into_shell(&calls[index], &calls[..index]) {
                    self.caller.retype_as_command(&mut calls[index]);
                }
            }
            self.add_entry(id, calls);
        }
    }

    /// A script may compute the job's name. The job is then taken to be the latest one.
    fn is_typed_into_shell(&self, typed: &ParsedCall, earlier_in_script: &[ParsedCall]) -> bool {
        let is_meant = |entry: &&Entry| {
            entry.job.is_some() && (typed.polled_job.is_none() || entry.job == typed.polled_job)
        };
        let jobs = self.waiting.iter().filter(is_meant).flat_map(|entry| &entry.calls);
        let in_script = if typed.polled_job.is_none() { earlier_in_script } else { &[] };
        let job = jobs.chain(in_script).rfind(|parsed| parsed.call.starts_command());
        job.is_some_and(|parsed| parsed.call.opens_shell())
    }

    pub fn add_entry(&mut self, id: &str, calls: Vec<ParsedCall>) {
        if !self.call_ids.insert(id) {
            return;
        }
        let bytes = id.len() + calls.iter().map(ParsedCall::bytes).sum::<usize>();
        let mut entry = Entry { id: id.to_owned(), calls, bytes, ..Entry::default() };
        // A sub-agent's calls come before the result of the call that started the sub-agent.
        let delegates =
            |entry: &Entry| entry.calls.iter().any(|parsed| parsed.call.action == Action::Delegate);
        if self.is_live() {
            // If the log reports each call of a script as it ends, the call waits for the id in that report.
            if !self.caller.logs_script_calls || !entry.calls.iter().any(|parsed| parsed.has_made_up_id) {
                self.announce(&mut entry, usize::MAX);
            }
        } else if delegates(&entry)
            || self.waiting.iter().all(|other| other.job.is_some() || delegates(other))
        {
            self.announce(&mut entry, 1);
        }
        self.keep_waiting(entry);
    }

    pub fn result(&mut self, id: &str, result: ToolResult) {
        if let Some(entry) = self.take_entry(|entry| entry.id == id && entry.job.is_none()) {
            self.finish_entry(entry, result);
        }
    }

    /// Gives a result to the oldest waiting call that `matches`, even within a script. `id` is the id by which
    /// hooks know that call. Returns the result if no call matches.
    pub fn result_of(
        &mut self,
        id: &str,
        matches: impl Fn(&Call) -> bool,
        result: ToolResult,
    ) -> Option<ToolResult> {
        let find = |entry: &Entry| entry.calls.iter().position(|parsed| matches(&parsed.call));
        let Some(place) = self.waiting.iter().position(|entry| find(entry).is_some()) else {
            return Some(result);
        };
        let mut entry = self.waiting.remove(place)?;
        let index = find(&entry)?;
        let parsed = &mut entry.calls[index];
        if parsed.has_made_up_id && !parsed.is_announced {
            parsed.call.id = CallId(id.to_owned());
            parsed.has_made_up_id = false;
        }
        self.announce(&mut entry, index + 1);
        self.finish_call(entry.calls.remove(index), result);
        if !entry.calls.is_empty() {
            self.waiting.insert(place.min(self.waiting.len()), entry);
        }
        None
    }

    /// Announces every call that is still waiting, as at the end of a turn or of the log.
    pub fn announce_all(&mut self) {
        let mut waiting = take(&mut self.waiting);
        for entry in &mut waiting {
            self.announce(entry, usize::MAX);
        }
        self.waiting = waiting;
    }

    /// Announces the oldest entry that has not begun.
    pub(super) fn announce_next(&mut self) {
        let mut waiting = take(&mut self.waiting);
        if let Some(entry) = waiting.iter_mut().find(|entry| !entry.has_begun) {
            self.announce(entry, 1);
        }
        self.waiting = waiting;
    }

    /// Announces the first `count` calls of an entry, unless that has been done.
    fn announce(&mut self, entry: &mut Entry, count: usize) {
        if !entry.has_begun
            && let Some(replay) = self.replay()
        {
            replay.begin_entry();
        }
        entry.has_begun = true;
        for parsed in entry.calls.iter_mut().take(count).filter(|parsed| !parsed.is_announced) {
            let is_reported = !parsed.has_no_hook
                && (self.caller.has_hooks || (self.caller.logs_script_calls && parsed.call.is_shell));
            match &mut self.destination {
                // We have only guessed this call from a script. If it runs, it is reported under its own id.
                Destination::Live(_) if parsed.has_made_up_id && is_reported => continue,
                Destination::Live(observations) => {
                    observations.push(Observation::Call(Box::new(parsed.call.clone())));
                }
                Destination::Replay(replay) => replay.call(parsed),
            }
            parsed.is_announced = true;
        }
    }

    fn take_entry(&mut self, matches: impl Fn(&Entry) -> bool) -> Option<Entry> {
        self.waiting.remove(self.waiting.iter().rposition(matches)?)
    }

    fn keep_waiting(&mut self, entry: Entry) {
        let bytes =
            |all: &VecDeque<Entry>| all.iter().map(|entry| entry.bytes + entry.output.len()).sum::<usize>();
        while (self.waiting.len() >= MAX_WAITING || bytes(&self.waiting) > MAX_WAITING_BYTES)
            && let Some(mut oldest) = self.waiting.pop_front()
        {
            self.announce(&mut oldest, usize::MAX);
        }
        self.waiting.push_back(entry);
    }

    fn finish_entry(&mut self, mut entry: Entry, mut result: ToolResult) {
        result.output.insert_str(0, &take(&mut entry.output));
        if result.job.is_some() && entry.calls.iter().any(|parsed| parsed.call.starts_command()) {
            return self.keep_as_job(entry, result);
        }
        self.announce(&mut entry, 0);
        for share in result.split_among(&entry.calls) {
            self.announce(&mut entry, 1);
            self.finish_call(entry.calls.remove(0), share);
        }
    }

    /// Keeps a command that runs on in the background, until a poll reports its end.
    fn keep_as_job(&mut self, mut entry: Entry, result: ToolResult) {
        while entry.calls.first().is_some_and(|parsed| !parsed.call.is_shell) {
            self.announce(&mut entry, 1);
            self.finish_call(entry.calls.remove(0), ToolResult::success());
        }
        self.announce(&mut entry, usize::MAX);
        for parsed in &mut entry.calls {
            match &mut self.destination {
                Destination::Live(observations) => observations.push(Observation::Result(CallResult {
                    finality: Finality::Backgrounded,
                    ..CallResult::of(parsed.call.id.clone(), String::new(), Some(true))
                })),
                Destination::Replay(replay) => replay.edit(take(&mut parsed.edits)),
            }
        }
        let output = clip(&result.output, MAX_JOB_OUTPUT_BYTES).into_owned();
        self.keep_waiting(Entry { job: result.job, output, ..entry });
    }

    fn finish_call(&mut self, parsed: ParsedCall, mut result: ToolResult) {
        let ParsedCall { call, edits, polled_job, asks_person, .. } = parsed;
        if (asks_person || result.is_cancelled) && !self.is_live() {
            self.observe(Observation::PermissionAnswered);
        }
        if call.is_typed || (call.action == Action::Poll && !call.is_shell) {
            let mut own_result = ToolResult::success();
            if call.is_typed {
                // An exit code is the job's, and says nothing of the typed text.
                let was_typed = result.succeeded != Some(false) || result.exit_code.is_some();
                own_result = ToolResult::plain(&result.output).with_success(was_typed);
            }
            // A poll that fails without an exit code does not show that its job has ended. A live job waits for
            // its own report. A replay cannot see running processes, so it takes the job as interrupted.
            let has_failed = result.succeeded == Some(false) && result.exit_code.is_none();
            if !(has_failed && self.is_live())
                && let Some(job) = self.take_entry(|entry| entry.job.is_some() && entry.job == polled_job)
            {
                result.is_interrupted |= has_failed;
                // A check that has ended gives its own verdict on this output, and one failure is one try.
                if result.job.is_none() && job.calls.iter().any(|parsed| parsed.call.is_test_round) {
                    own_result.output.clear();
                }
                // Not every report of a running job repeats the job's name.
                result.job =
                    result.job.and_then(|name| if name.is_empty() { polled_job } else { Some(name) });
                self.finish_entry(job, result);
            }
            result = own_result;
        }
        // `edit && test` has edited, even if the test failed or was stopped.
        let has_run_more = result.exit_code.is_some() && !matches!(call.action, Action::Edit | Action::Read);
        let has_edited =
            result.succeeded != Some(false) || (call.is_shell && (has_run_more || result.is_interrupted));
        if has_edited
            && !result.is_cancelled
            && let Some(replay) = self.replay()
        {
            replay.edit(edits);
        }
        if !call.is_shell {
            result.exit_code = None;
        }
        self.observe(Observation::Result(result.into_call_result(call.id)));
    }
}
