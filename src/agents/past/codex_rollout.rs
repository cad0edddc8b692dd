//! Codex's rollouts, in every layout.
//!
//! All versions list the model's function calls. Newer ones also list an item for each command and patch,
//! with a better result, and a record for each response's tokens. An item answers the call that it matches,
//! and is a call of its own only if a script computed it.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::codex_exec;
use super::recorder::{Recorder, is_context};
use super::rows::{Rows, read_child};
use crate::agents::codex::rollout::usage;
use crate::agents::json::Wanted;
use crate::agents::log::logs_under;
use crate::agents::tools::Outcome;
use crate::agents::tools::codex::script;
use crate::agents::{joined_text, json, number, text};
use crate::facts::{Action, Call, Observation, ResponseUsage, Seen, ThreadId, Usage};
use crate::text::pattern;

const MAX_DEPTH: u8 = 4;
const MAX_CHILDREN: usize = 1000;

#[derive(Default)]
pub struct Rollout {
    path: PathBuf,
    depth: u8,
    has_meta: bool,
    /// A sub-agent's file starts with a copy of its parent's history, which ends here.
    first_own_ordinal: u64,
    has_usage_records: bool,
    total: Option<Usage>,
    unnamed_calls: u64,
    unread_children: Vec<String>,
    children: Seen,
}

const PAYLOAD: Wanted = Wanted::Fields(
    &[
        "type",
        "id",
        "cwd",
        "model",
        "message",
        "call_id",
        "name",
        "arguments",
        "input",
        "action",
        "output",
        "item",
        "info",
        "usage",
        "response_id",
        "model_context_window",
        "history_mode",
        "subagent_history_start_ordinal",
    ],
    &[],
);

impl Rows for Rollout {
    const WANTED: Wanted = Wanted::Fields(
        &[
            "type",
            "timestamp",
            "ordinal",
            "role",
            "content",
            "call_id",
            "name",
            "arguments",
            "input",
            "action",
            "output",
        ],
        &[("payload", PAYLOAD)],
    );

    fn read(&mut self, row: &Value, recorder: &mut Recorder) {
        if row["ordinal"].as_u64().is_some_and(|ordinal| ordinal < self.first_own_ordinal) {
            return;
        }
        let Some(payload) = row.get("payload") else { return self.read_bare(row, recorder) };
        match text(&row["type"]) {
            "session_meta" if !self.has_meta => {
                self.has_meta = true;
                recorder.enter(text(&payload["cwd"]));
                recorder.threads.insert(text(&payload["id"]));
                self.first_own_ordinal = number(&payload["subagent_history_start_ordinal"]);
                recorder.caller.lists_commands = payload["history_mode"] == "paginated";
            }
            "turn_context" => {
                recorder.enter(text(&payload["cwd"]));
                recorder.use_model(text(&payload["model"]));
            }
            "token_usage_record" => {
                self.has_usage_records = true;
                recorder.spend(ResponseUsage {
                    response: text(&payload["response_id"]).to_owned(),
                    model: text(&payload["model"]).to_owned(),
                    usage: usage(&payload["usage"]),
                    ..ResponseUsage::default()
                });
            }
            "event_msg" => self.read_event(payload, recorder),
            "response_item" => self.read_call(payload, recorder),
            _ => {}
        }
    }

    fn finish(&mut self, recorder: &mut Recorder) {
        self.read_children(recorder);
    }
}

impl Rollout {
    pub fn at(path: &Path) -> Self {
        Self { path: path.to_owned(), ..Self::default() }
    }

    /// The oldest layout has no events, only the conversation.
    fn read_bare(&mut self, row: &Value, recorder: &mut Recorder) {
        let message = joined_text(&row["content"]);
        match (text(&row["type"]), text(&row["role"])) {
            ("message", "assistant") => recorder.say(&message),
            ("message", "user") if is_context(&message) => {
                if let Some(found) =
                    pattern!(r"(?:<cwd>|Current working directory: )([^<\n]+)").captures(&message)
                {
                    recorder.enter(&found[1]);
                }
            }
            ("message", "user") => recorder.prompt(&message),
            _ => self.read_call(row, recorder),
        }
    }

    fn read_event(&mut self, event: &Value, recorder: &mut Recorder) {
        match text(&event["type"]) {
            "user_message" if !is_context(text(&event["message"])) => {
                recorder.prompt(text(&event["message"]));
            }
            "agent_message" => recorder.say(text(&event["message"])),
            "task_started" => tell_window(event, recorder),
            "token_count" if !self.has_usage_records => self.read_count(&event["info"], recorder),
            "item_completed" => self.read_item(&event["item"], recorder),
            "task_complete" | "turn_aborted" => {
                self.read_children(recorder);
                recorder.end_turn();
            }
            _ => {}
        }
    }

    /// Counts are cumulative, and each is written several times.
    fn read_count(&mut self, info: &Value, recorder: &mut Recorder) {
        let (total, last) = (usage(&info["total_token_usage"]), usage(&info["last_token_usage"]));
        if total == Usage::default() {
            return;
        }
        let spent = match self.total.replace(total) {
            Some(earlier) if total.input >= earlier.input => total.combine(earlier, u64::saturating_sub),
            // A sub-agent's total may start from its parent's, and a resumed thread's from nothing.
            Some(_) => last,
            None if self.depth > 0 => last,
            None => {
                tell_window(info, recorder);
                total
            }
        };
        recorder.spend(ResponseUsage { usage: spent, is_sum: spent != last, ..ResponseUsage::default() });
    }

    fn read_call(&mut self, item: &Value, recorder: &mut Recorder) {
        let (id, tool) = (text(&item["call_id"]), text(&item["name"]));
        match text(&item["type"]) {
            "function_call" => {
                let input = json::parse(text(&item["arguments"]).as_bytes());
                recorder.call(id, tool, &input.unwrap_or_default());
            }
            "custom_tool_call" => recorder.call(id, tool, &item["input"]),
            "local_shell_call" => recorder.call(id, "local_shell", &item["action"]),
            "web_search_call" => {
                self.unnamed_calls += 1;
                let id = format!("{}search-{}", recorder.caller.thread.0, self.unnamed_calls);
                recorder.call(&id, "web_search", &item["action"]);
                recorder.result(&id, Outcome::success());
            }
            "function_call_output" | "custom_tool_call_output" => {
                let mut outcome = Outcome::of(&item["output"]);
                if let Some(found) = pattern!(r#"^\{"agent_id": ?"([0-9a-f-]+)""#).captures(&outcome.output) {
                    self.note_child(&found[1]);
                }
                // A command without its item is still running, whatever its script printed.
                let is_open = outcome.job.is_none() && outcome.succeeded.is_none();
                if is_open && recorder.caller.lists_commands && recorder.awaits_command(id) {
                    outcome.job = Some(id.to_owned());
                }
                recorder.result(id, outcome);
            }
            _ => {}
        }
    }

    fn read_item(&mut self, item: &Value, recorder: &mut Recorder) {
        let id = text(&item["id"]);
        let is_new = !recorder.has_call(id);
        match text(&item["type"]) {
            "UserMessage" => {
                recorder.caller.lists_commands = true;
                recorder.prompt(&joined_text(&item["content"]));
            }
            "AgentMessage" => recorder.say(&joined_text(&item["content"])),
            "SubAgentActivity" => self.note_child(text(&item["agent_thread_id"])),
            // What the person runs with `!` is not the agent's doing.
            "CommandExecution" if item["source"] != "user_shell" => {
                let command = script(&item["command"]);
                let matches = |call: &Call| {
                    call.is_shell && if is_new { call.subject == command } else { call.id.0 == id }
                };
                if let Some(outcome) = recorder.result_of(matches, codex_exec::command_outcome(item)) {
                    let cwd = text(&item["cwd"]).trim_start_matches("file://");
                    recorder.call(id, "exec_command", &json!({ "cmd": command, "workdir": cwd }));
                    recorder.result(id, outcome);
                }
            }
            "FileChange" => {
                let is_patch = |call: &Call| !call.is_shell && call.action == Action::Edit;
                let names = |call: &Call| call.writes.iter().any(|path| item["changes"].get(path).is_some());
                let matches =
                    |call: &Call| if is_new { is_patch(call) || names(call) } else { call.id.0 == id };
                let outcome = Outcome::plain(text(&item["stderr"])).succeeding(item["status"] == "completed");
                if let Some(outcome) = recorder.result_of(matches, outcome) {
                    recorder.call(id, "apply_patch", &patch_of(&item["changes"]).into());
                    recorder.result(id, outcome);
                }
            }
            _ => {}
        }
    }

    fn note_child(&mut self, thread: &str) {
        let has_room = self.depth < MAX_DEPTH && self.unread_children.len() < MAX_CHILDREN;
        if has_room && (1..100).contains(&thread.len()) && self.children.insert(thread) {
            self.unread_children.push(thread.to_owned());
        }
    }

    /// Rollouts are named for their thread, and filed by year, month and day.
    fn read_children(&mut self, recorder: &mut Recorder) {
        let path = std::path::absolute(&self.path).unwrap_or_default();
        let sessions = path.ancestors().nth(4).filter(|folder| folder.ends_with("sessions"));
        for thread in std::mem::take(&mut self.unread_children) {
            let ending = format!("{thread}.jsonl");
            let find =
                |folder: &Path, depth| logs_under(folder, depth, &|name| name.ends_with(&ending)).pop();
            let found = path.parent().and_then(|day| find(day, 1)).or_else(|| find(sessions?, 4));
            // A sub-agent's activity also names the thread that it writes to, which may be its parent.
            if let Some(child) = found.filter(|child| *child != path && recorder.threads.insert(&thread)) {
                let rollout = Self { depth: self.depth + 1, ..Self::at(&child) };
                recorder.as_thread(ThreadId(thread), |recorder| read_child(&child, rollout, recorder));
            }
        }
    }
}

fn tell_window(value: &Value, recorder: &mut Recorder) {
    if let Some(window) = value["model_context_window"].as_u64().filter(|_| recorder.caller.thread.is_main())
    {
        recorder.observe(Observation::ContextWindow(window));
    }
}

/// The patch that would make an item's changes.
fn patch_of(changes: &Value) -> String {
    let file = |(path, change): (&String, &Value)| match text(&change["type"]) {
        "add" => {
            let lines: String = text(&change["content"]).lines().flat_map(|line| ["+", line, "\n"]).collect();
            format!("*** Add File: {path}\n{lines}")
        }
        "delete" => format!("*** Delete File: {path}\n"),
        _ => {
            let moved = change["move_path"].as_str().map(|target| format!("*** Move to: {target}\n"));
            format!(
                "*** Update File: {path}\n{}{}\n",
                moved.unwrap_or_default(),
                text(&change["unified_diff"]).trim_end()
            )
        }
    };
    changes.as_object().into_iter().flatten().map(file).collect()
}
