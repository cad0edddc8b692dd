//! Reads the parts of a message, which have one shape in opencode's events, its database and its stream.

use std::path::Path;

use regex::Regex;
use serde_json::Value;

use crate::agents::amount::millionths;
use crate::agents::tools::{Caller, Outcome};
use crate::agents::{hook, json, number, text};
use crate::facts::{CallId, Observation, Prompt, ResponseUsage, ThreadId, Usage};

/// What a part of the model's response tells.
pub fn read(
    part: &Value,
    thread: &ThreadId,
    model: &str,
    cwd: &Path,
    test_runners: &[Regex],
) -> Vec<Observation> {
    let state = &part["state"];
    match text(&part["type"]) {
        "text" if part["time"]["end"].is_number() => {
            vec![Observation::Said { thread: thread.clone(), text: text(&part["text"]).to_owned() }]
        }
        "tool" if state["status"] != "pending" => {
            let id = CallId(text(&part["callID"]).to_owned());
            let caller = Caller::new(thread.clone(), cwd, test_runners);
            let call = caller.call(id.clone(), text(&part["tool"]), &state["input"]);
            [Observation::Call(Box::new(call))].into_iter().chain(result(id, state)).collect()
        }
        "step-finish" => {
            vec![Observation::Usage(ResponseUsage {
                thread: thread.clone(),
                model: model.to_owned(),
                ..spending(part)
            })]
        }
        _ => Vec::new(),
    }
}

/// `opencode run` quotes each of its arguments that has a space.
pub fn prompt(said: &str) -> Prompt {
    let quoted = said.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    hook::prompt(&quoted.map_or_else(|| said.to_owned(), |quoted| quoted.replace("\\\"", "\"")))
}

pub fn result(id: CallId, state: &Value) -> Option<Observation> {
    let outcome = outcome(state)?;
    let succeeded = outcome.succeeded.unwrap_or(true);
    Some(Observation::Result(outcome.succeeding(succeeded).into_result(id)))
}

/// `None` for a tool that has not ended.
pub fn outcome(state: &Value) -> Option<Outcome> {
    match text(&state["status"]) {
        "completed" => {
            let shown = text(&state["output"]);
            let noted = shown.split_once("<bash_metadata>").or(shown.split_once("<shell_metadata>"));
            let (output, note) = noted.unwrap_or((shown, ""));
            let outcome = Outcome::plain(if output == "(no output)" { "" } else { output });
            let is_interrupted = note.contains("timeout") || note.contains("aborted");
            Some(Outcome { is_interrupted, ..outcome }.exiting(state["metadata"]["exit"].as_i64()))
        }
        "error" if state["metadata"]["interrupted"] == true => Some(Outcome::default().interrupted()),
        "error" => Some(Outcome::plain(text(&state["error"])).succeeding(false)),
        _ => None,
    }
}

/// The cache and reasoning are reported apart from the rest, and an unknown price as nothing.
pub fn spending(step: &Value) -> ResponseUsage {
    let tokens = &step["tokens"];
    let (cached, cache_written) = (number(&tokens["cache"]["read"]), number(&tokens["cache"]["write"]));
    let usage = Usage {
        input: number(&tokens["input"]).saturating_add(cached).saturating_add(cache_written),
        cached,
        cache_written,
        cache_written_long: 0,
        output: number(&tokens["output"]).saturating_add(number(&tokens["reasoning"])),
    };
    let cost = millionths(json::decimal(&step["cost"]));
    ResponseUsage { response: text(&step["id"]).to_owned(), usage, cost, ..ResponseUsage::default() }
}
