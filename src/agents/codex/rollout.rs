//! Reads a rollout file: one thread's record of what it did and spent.

use std::collections::HashSet;
use std::path::Path;

use regex::Regex;
use serde_json::Value;

use crate::agents::hook::prompt;
use crate::agents::log::Format;
use crate::agents::tools::Caller;
use crate::agents::tools::codex::{self as tools, script};
use crate::agents::{joined_text, json, number, text};
use crate::facts::{Action, Call, CallId, CallResult, Finality, Observation, ResponseUsage, ThreadId, Usage};

/// Tools whose calls are better told by the items that they complete.
const TOOLS_WITH_ITEMS: [&str; 4] = ["exec_command", "shell", "shell_command", "apply_patch"];

pub fn is_rollout(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("rollout-") && name.ends_with(".jsonl")
}

#[derive(Default)]
pub struct Rollout {
    thread: ThreadId,
    /// A sub-agent's file starts with a copy of its parent's history, which ends here.
    first_own_ordinal: u64,
    awaiting_output: HashSet<CallId>,
}

impl Format for Rollout {
    fn read(&mut self, row: &Value, test_runners: &[Regex]) -> Option<Vec<Observation>> {
        let payload = &row["payload"];
        if row["ordinal"].as_u64().is_some_and(|ordinal| ordinal < self.first_own_ordinal) {
            return Some(Vec::new());
        }
        Some(match (row["type"].as_str()?, text(&payload["type"])) {
            ("session_meta", _) => {
                if payload["source"].get("subagent").is_some() {
                    self.thread = ThreadId(text(&payload["id"]).to_owned());
                    self.first_own_ordinal = number(&payload["subagent_history_start_ordinal"]);
                }
                let session = payload["id"].as_str().filter(|_| self.thread.is_main());
                session.map(|id| Observation::SessionLogged(id.to_owned())).into_iter().collect()
            }
            ("token_usage_record", _) => vec![Observation::Usage(ResponseUsage {
                thread: self.thread.clone(),
                response: payload["response_id"].as_str()?.to_owned(),
                model: text(&payload["model"]).to_owned(),
                usage: usage(&payload["usage"]),
                ..ResponseUsage::default()
            })],
            ("event_msg", "task_started") if self.thread.is_main() => {
                payload["model_context_window"].as_u64().map(Observation::ContextWindow).into_iter().collect()
            }
            ("event_msg", "item_completed") => self.read_item(&payload["item"], test_runners),
            ("event_msg", "task_complete" | "turn_aborted") => {
                vec![Observation::TurnEnded(Some(self.thread.clone()))]
            }
            ("response_item", "function_call") => self.read_call(payload, test_runners),
            ("response_item", "function_call_output") => {
                let id = self.awaiting_output.take(&CallId(text(&payload["call_id"]).to_owned()));
                id.map(|id| Observation::Result(CallResult::of(id, joined_text(&payload["output"]), None)))
                    .into_iter()
                    .collect()
            }
            (
                "event_msg"
                | "response_item"
                | "turn_context"
                | "world_state"
                | "compacted"
                | "inter_agent_communication_metadata",
                _,
            ) => Vec::new(),
            _ => return None,
        })
    }
}

impl Rollout {
    fn read_call(&mut self, payload: &Value, test_runners: &[Regex]) -> Vec<Observation> {
        let (id, tool) = (CallId(text(&payload["call_id"]).to_owned()), text(&payload["name"]));
        if TOOLS_WITH_ITEMS.contains(&tool) {
            return Vec::new();
        }
        let input = json::parse(text(&payload["arguments"]).as_bytes()).unwrap_or_default();
        self.awaiting_output.insert(id.clone());
        let caller = Caller::new(self.thread.clone(), Path::new(""), test_runners);
        vec![Observation::Call(Box::new(tools::call(&caller, id, tool, &input)))]
    }

    fn read_item(&self, item: &Value, test_runners: &[Regex]) -> Vec<Observation> {
        let (id, thread) = (CallId(text(&item["id"]).to_owned()), self.thread.clone());
        let succeeded = Some(item["status"] == "completed");
        let (call, result) = match text(&item["type"]) {
            "UserMessage" if thread.is_main() => {
                return vec![Observation::Prompt(prompt(&joined_text(&item["content"])))];
            }
            "AgentMessage" => return vec![Observation::Said { thread, text: joined_text(&item["content"]) }],
            // What the person runs with `!` is not the agent's doing.
            "CommandExecution" if item["source"] != "user_shell" => {
                let cwd = Path::new(text(&item["cwd"]).trim_start_matches("file://"));
                let exit_code = item["exit_code"].as_i64().and_then(|code| i32::try_from(code).ok());
                let was_cut_short = item["status"] == "declined" || exit_code.is_none_or(|code| code < 0);
                let result = CallResult {
                    exit_code,
                    finality: if was_cut_short { Finality::Interrupted } else { Finality::Final },
                    ..CallResult::of(id.clone(), text(&item["aggregated_output"]).to_owned(), succeeded)
                };
                (Call::shell(id, thread, &script(&item["command"]), cwd, test_runners), result)
            }
            "FileChange" => {
                let paths: Vec<String> = item["changes"]
                    .as_object()
                    .into_iter()
                    .flat_map(|changes| changes.keys().cloned())
                    .collect();
                let call = Call::new(id.clone(), thread, Action::Edit, paths.join(", "));
                (call.writing(Path::new(""), paths, Vec::new()), CallResult::of(id, String::new(), succeeded))
            }
            "McpToolCall" => (
                Call::of_unknown_tool(id.clone(), thread, text(&item["tool"]), &item["arguments"]),
                CallResult::of(id, joined_text(&item["result"]["content"]), succeeded),
            ),
            _ => return Vec::new(),
        };
        vec![Observation::Call(Box::new(call)), Observation::Result(result)]
    }
}

pub fn usage(usage: &Value) -> Usage {
    Usage {
        input: number(&usage["input_tokens"]),
        cached: number(&usage["cached_input_tokens"]),
        cache_written: number(&usage["cache_write_input_tokens"]),
        cache_written_long: 0,
        output: number(&usage["output_tokens"]),
    }
}
