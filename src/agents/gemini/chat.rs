//! Reads a chat: a session's or a sub-agent's messages, each written again whenever it changes.

use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use crate::agents::hook::prompt;
use crate::agents::log::{Format, timestamp};
use crate::agents::tools::{Caller, Outcome};
use crate::agents::{items, joined_text, number, text};
use crate::facts::{Call, CallId, CallResult, Observation, ResponseUsage, Seen, ThreadId, Usage};

/// Every Gemini model that the CLI offers has it.
const CONTEXT_WINDOW: u64 = 1_048_576;
/// A response's calls are written just after the response itself.
const CALLS_FOLLOW_MILLIS: u64 = 700;

#[derive(Default)]
pub struct Chat {
    thread: ThreadId,
    folder: PathBuf,
    messages: Seen,
    calls: Seen,
    results: Seen,
    /// Calls whose hooks have not come yet.
    scheduled: Vec<Call>,
    /// Its latest row is one that the model has yet to be sent.
    is_about_to_ask: bool,
    last_words: Option<String>,
    /// When the latest row was written, if it is a response with no calls.
    answered_at: Option<u64>,
}

impl Format for Chat {
    fn read(&mut self, row: &Value, test_runners: &[Regex]) -> Option<Vec<Observation>> {
        match text(&row["type"]) {
            "user" => Some(self.read_input(row)),
            // History that a compression keeps is written again under new ids, with no model.
            "gemini" if row["model"].is_null() && row["tokens"].is_null() => Some(self.end_turn()),
            "gemini" => Some(self.read_response(row, test_runners)),
            "error" => Some(self.end_turn()),
            "info" if joined_text(&row["content"]).contains("cancelled") => {
                self.end_turn();
                Some(vec![Observation::Interrupted])
            }
            "info" | "warning" => Some(Vec::new()),
            "" if row["kind"] == "subagent" => {
                self.thread = ThreadId(text(&row["sessionId"]).to_owned());
                Some(Vec::new())
            }
            "" if row["sessionId"].is_string() => Some(vec![
                Observation::SessionLogged(text(&row["sessionId"]).to_owned()),
                Observation::ContextWindow(CONTEXT_WINDOW),
            ]),
            "" => row.as_object()?.keys().all(|key| key.starts_with('$')).then(Vec::new),
            _ => None,
        }
    }
}

impl Chat {
    pub fn in_folder(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), ..Self::default() }
    }

    /// Its thread, once, if the next model request is its own.
    pub fn take_request(&mut self) -> Option<ThreadId> {
        std::mem::take(&mut self.is_about_to_ask).then(|| self.thread.clone())
    }

    pub fn take_scheduled(&mut self, is_wanted: impl Fn(&Call) -> bool) -> Option<Call> {
        Some(self.scheduled.remove(self.scheduled.iter().position(is_wanted)?))
    }

    /// What the main thread's latest response said.
    pub fn take_last_words(&mut self) -> Option<String> {
        self.last_words.take().filter(|_| self.thread.is_main())
    }

    /// No row marks the end of a turn.
    pub fn take_turn_end(&mut self) -> Option<Observation> {
        let now = u64::try_from(jiff::Timestamp::now().as_millisecond()).ok()?;
        self.answered_at.take_if(|at| now.saturating_sub(*at) > CALLS_FOLLOW_MILLIS)?;
        Some(Observation::TurnEnded(Some(self.thread.clone())))
    }

    fn end_turn(&mut self) -> Vec<Observation> {
        self.is_about_to_ask = false;
        self.scheduled.clear();
        vec![Observation::TurnEnded(Some(self.thread.clone()).filter(|thread| !thread.is_main()))]
    }

    fn read_input(&mut self, row: &Value) -> Vec<Observation> {
        let said = joined_text(&row["content"]);
        if !self.messages.insert(text(&row["id"])) || is_bookkeeping(&said) {
            return Vec::new();
        }
        (self.is_about_to_ask, self.answered_at) = (true, None);
        let is_prompt = self.thread.is_main() && !said.is_empty();
        is_prompt.then(|| Observation::Prompt(prompt(&said))).into_iter().collect()
    }

    fn read_response(&mut self, row: &Value, test_runners: &[Regex]) -> Vec<Observation> {
        let (id, thread, said) = (text(&row["id"]), self.thread.clone(), joined_text(&row["content"]));
        let mut told = vec![Observation::Usage(ResponseUsage {
            thread: thread.clone(),
            response: id.to_owned(),
            model: text(&row["model"]).to_owned(),
            usage: usage(&row["tokens"]),
            ..ResponseUsage::default()
        })];
        if self.messages.insert(id) {
            (self.is_about_to_ask, self.last_words) = (false, Some(said.clone()));
            told.push(Observation::Said { thread: thread.clone(), text: said });
        }
        self.answered_at = timestamp(row).filter(|_| items(&row["toolCalls"]).is_empty());
        for logged in items(&row["toolCalls"]) {
            told.extend(self.read_call(logged, test_runners));
        }
        told
    }

    fn read_call(&mut self, logged: &Value, test_runners: &[Regex]) -> Vec<Observation> {
        let (id, tool) = (text(&logged["id"]), text(&logged["name"]));
        if self.results.contains(id) {
            return Vec::new();
        }
        let caller = Caller::new(self.thread.clone(), &self.folder, test_runners);
        let call = caller.call(CallId(id.to_owned()), tool, &logged["args"]);
        let mut told = Vec::new();
        if self.calls.insert(id) {
            self.scheduled.push(call.clone());
            told.push(Observation::Call(Box::new(call.clone())));
        }
        if let Some(outcome) = logged_outcome(logged) {
            self.results.insert(id);
            self.scheduled.retain(|scheduled| scheduled.id != call.id);
            told.push(Observation::Result(result(&call, outcome, false)));
            if tool == "complete_task" && logged["status"] == "success" {
                told.extend(self.end_turn());
            }
        }
        told
    }
}

/// What the CLI writes in the user's name, and slash commands.
pub fn is_bookkeeping(said: &str) -> bool {
    said.starts_with("<session_context>") || said.starts_with("<state_snapshot>") || said.starts_with('/')
}

/// `None` for a call that has not ended.
pub fn logged_outcome(call: &Value) -> Option<Outcome> {
    let response = &call["result"][0]["functionResponse"]["response"];
    outcome(response["output"].as_str().unwrap_or(text(&response["error"])), text(&call["status"]))
}

pub fn outcome(shown: &str, status: &str) -> Option<Outcome> {
    match status {
        "success" => Some(Outcome::of_text(shown)),
        "error" => Some(Outcome::of_text(shown).succeeding(false)),
        "cancelled" => Some(Outcome::of_text(shown).interrupted()),
        _ => None,
    }
}

/// A command that fails is still a tool that succeeded, and has its exit code in its text.
pub fn result(call: &Call, outcome: Outcome, has_tool_failed: bool) -> CallResult {
    let succeeded = !has_tool_failed && outcome.succeeded != Some(false);
    outcome.succeeding(succeeded).into_result(call.id.clone())
}

pub fn usage(tokens: &Value) -> Usage {
    Usage {
        input: number(&tokens["input"]),
        cached: number(&tokens["cached"]),
        output: number(&tokens["output"]).saturating_add(number(&tokens["thoughts"])),
        ..Usage::default()
    }
}
