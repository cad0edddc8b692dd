//! The output of `codex exec --json`, which names changed files but not their contents.

use serde_json::{Value, json};

use super::recorder::Recorder;
use super::rows::Rows;
use crate::agents::codex::rollout::usage;
use crate::agents::tools::codex::script;
use crate::agents::tools::edit::{Edit, Kind};
use crate::agents::tools::{Act, Outcome};
use crate::agents::{items, joined_text, text};
use crate::facts::{Action, Call, CallId, Observation, ResponseUsage, Usage};

#[derive(Default)]
pub struct Exec {
    /// Item ids start again with each launch, and one file may hold several.
    launches: u64,
    thread: String,
    /// What the thread had used when its last turn ended.
    total: Usage,
}

impl Rows for Exec {
    fn read(&mut self, row: &Value, recorder: &mut Recorder) {
        match text(&row["type"]) {
            "thread.started" => {
                self.launches += 1;
                if row["thread_id"] != self.thread {
                    (self.thread, self.total) = (text(&row["thread_id"]).to_owned(), Usage::default());
                }
            }
            "item.started" => self.read_item(&row["item"], false, recorder),
            "item.completed" => self.read_item(&row["item"], true, recorder),
            "turn.completed" => {
                let total = usage(&row["usage"]);
                let earlier = std::mem::replace(&mut self.total, total);
                let is_cumulative = total.input > earlier.input && total.output > earlier.output;
                let usage = if is_cumulative { total.combine(earlier, u64::saturating_sub) } else { total };
                recorder.spend(ResponseUsage { usage, is_sum: true, ..ResponseUsage::default() });
                recorder.end_turn();
            }
            "turn.failed" => recorder.end_turn(),
            "" => recorder.observe(Observation::Unreadable),
            _ => {}
        }
    }
}

impl Exec {
    fn read_item(&self, item: &Value, is_complete: bool, recorder: &mut Recorder) {
        let id = format!("{}-{}", self.launches, text(&item["id"]));
        let mut outcome =
            Outcome::default().succeeding(item["status"] != "failed" && item["status"] != "declined");
        match item["type"].as_str().unwrap_or(text(&item["item_type"])) {
            "agent_message" | "assistant_message" if is_complete => return recorder.say(text(&item["text"])),
            "command_execution" => {
                recorder.call(&id, "shell", &json!({ "command": unwrapped(text(&item["command"])) }));
                outcome = command_outcome(item);
            }
            "file_change" => recorder.open(&id, vec![file_change(&id, item, recorder)]),
            "mcp_tool_call" => {
                let tool = format!("mcp__{}__{}", text(&item["server"]), text(&item["tool"]));
                recorder.call(&id, &tool, &item["arguments"]);
                outcome.output = joined_text(&item["result"]["content"]) + text(&item["error"]["message"]);
            }
            "collab_tool_call" => recorder.call(&id, text(&item["tool"]), item),
            // The query is only known at the end.
            "web_search" if is_complete => {
                recorder.call(&id, "web_search", &json!({ "query": item["query"] }));
            }
            _ => return,
        }
        if is_complete {
            recorder.result(&id, outcome);
        }
    }
}

pub fn command_outcome(item: &Value) -> Outcome {
    let outcome = Outcome::plain(text(&item["aggregated_output"]));
    match item["exit_code"].as_i64().filter(|_| item["status"] != "declined") {
        None => outcome.interrupted(),
        code => outcome.exiting(code),
    }
}

/// The script inside `bash -lc '...'`.
fn unwrapped(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some(words @ [shell, _, _]) if shell.ends_with("sh") => script(&words.into()),
        _ => command.to_owned(),
    }
}

fn file_change(id: &str, item: &Value, recorder: &Recorder) -> Act {
    let changes = items(&item["changes"]);
    let edit = |change: &Value| {
        let kind = match text(&change["kind"]) {
            "add" => Kind::Write(None),
            "delete" => Kind::Remove { is_sure: true },
            _ => Kind::Rework(Vec::new()),
        };
        Edit::new(text(&change["path"]), kind)
    };
    let paths: Vec<String> = changes.iter().map(|change| text(&change["path"]).to_owned()).collect();
    let call =
        Call::new(CallId(id.to_owned()), recorder.caller.thread.clone(), Action::Edit, paths.join(", "));
    // Two edits of one file look alike here, and are not.
    let call = call.given(&id.into()).writing(&recorder.caller.cwd, paths, Vec::new());
    Act::new(call, changes.iter().map(edit).collect())
}
