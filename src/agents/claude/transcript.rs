//! Reads a transcript: a session's or a sub-agent's messages, a row for each block of content.

use std::path::Path;

use regex::Regex;
use serde_json::Value;

use crate::agents::hook::prompt;
use crate::agents::log::Format;
use crate::agents::tools::{Caller, claude as tools};
use crate::agents::{items, joined_text, number, text};
use crate::facts::{CallId, Observation, ResponseUsage, ThreadId, Usage};

const BOOKKEEPING: &str = "api-request api-request-blob api-request-route api-request-shape atis-latch attachment \
    call-started cost-state file-history-delta file-history-snapshot last-prompt mode permission-mode \
    queue-operation system tools-used summary progress ai-title custom-title agent-name";

#[derive(Default)]
pub struct Transcript;

impl Format for Transcript {
    fn read(&mut self, row: &Value, test_runners: &[Regex]) -> Option<Vec<Observation>> {
        let thread = ThreadId(text(&row["agentId"]).to_owned());
        match row["type"].as_str()? {
            "assistant" => Some(read_response(row, &thread, test_runners)),
            "user" => Some(read_input(row, thread)),
            kind => BOOKKEEPING.split_whitespace().any(|known| known == kind).then(Vec::new),
        }
    }
}

pub fn spending(message: &Value, thread: &ThreadId) -> Option<ResponseUsage> {
    message["id"].as_str().filter(|_| message["usage"].is_object()).map(|id| ResponseUsage {
        thread: thread.clone(),
        response: id.to_owned(),
        model: text(&message["model"]).to_owned(),
        usage: usage(&message["usage"]),
        ..ResponseUsage::default()
    })
}

fn read_response(row: &Value, thread: &ThreadId, test_runners: &[Regex]) -> Vec<Observation> {
    let message = &row["message"];
    let usage = spending(message, thread).map(Observation::Usage);
    let blocks = items(&message["content"]).iter().filter_map(|block| match text(&block["type"]) {
        "text" => Some(Observation::Said { thread: thread.clone(), text: text(&block["text"]).to_owned() }),
        "tool_use" => {
            let (id, cwd) = (CallId(text(&block["id"]).to_owned()), Path::new(text(&row["cwd"])));
            let caller = Caller::new(thread.clone(), cwd, test_runners);
            let call = tools::call(&caller, id, text(&block["name"]), &block["input"]);
            Some(Observation::Call(Box::new(call)))
        }
        _ => None,
    });
    usage.into_iter().chain(blocks).collect()
}

pub fn read_input(row: &Value, thread: ThreadId) -> Vec<Observation> {
    let content = &row["message"]["content"];
    let results: Vec<Observation> = (items(content).iter().filter(|block| block["type"] == "tool_result"))
        .map(|block| {
            let (id, shown) =
                (CallId(text(&block["tool_use_id"]).to_owned()), joined_text(&block["content"]));
            let is_error = block["is_error"] == true;
            Observation::Result(if is_error {
                tools::failure(id, &shown)
            } else {
                tools::success(id, &row["toolUseResult"], shown)
            })
        })
        .collect();
    let said = joined_text(content);
    // Slash commands, `!` commands and their output are logged as tagged messages of the user's.
    let is_bookkeeping = row["isMeta"] == true || row["isCompactSummary"] == true || said.starts_with('<');
    if !results.is_empty() || is_bookkeeping || !thread.is_main() {
        results
    } else if said.starts_with("[Request interrupted by user") {
        vec![Observation::TurnEnded(Some(thread))]
    } else {
        vec![Observation::Prompt(prompt(&said))]
    }
}

/// The API reports the three kinds of input apart.
pub fn usage(usage: &Value) -> Usage {
    let cached = number(&usage["cache_read_input_tokens"]);
    let written = number(&usage["cache_creation_input_tokens"]);
    let cache_written_long = number(&usage["cache_creation"]["ephemeral_1h_input_tokens"]).min(written);
    Usage {
        input: number(&usage["input_tokens"]).saturating_add(written).saturating_add(cached),
        cached,
        cache_written: written - cache_written_long,
        cache_written_long,
        output: number(&usage["output_tokens"]),
    }
}
