//! Claude Code's transcripts and its `stream-json` output, which share their messages.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::recorder::Recorder;
use super::rows::{Rows, read_child};
use crate::agents::claude::transcript;
use crate::agents::json::Wanted;
use crate::agents::log::logs_under;
use crate::agents::tools::Outcome;
use crate::agents::{items, joined_text, number, text};
use crate::facts::{Observation, Seen, ThreadId, Usage};

#[derive(Default)]
pub struct Claude {
    /// The transcript's folder, where older versions keep its sub-agents' files among those of others.
    folder: Option<PathBuf>,
    unread_children: BTreeSet<PathBuf>,
    /// A resumed or compacted conversation repeats rows.
    rows: Seen,
    has_subagents: bool,
    /// What the `result` rows add up to.
    reported: Usage,
}

impl Claude {
    pub fn at(path: &Path) -> Self {
        let unpacked = if path.extension().is_some_and(|end| end == "gz") {
            path.with_extension("")
        } else {
            path.into()
        };
        let children =
            logs_under(&unpacked.with_extension("").join("subagents"), 3, &|name| name.starts_with("agent-"));
        Self {
            folder: path.parent().map(Path::to_owned),
            unread_children: children.into_iter().collect(),
            ..Self::default()
        }
    }

    fn read_response(&mut self, message: &Value, recorder: &mut Recorder) {
        // Claude Code's own notices, such as an API error, are in the assistant's name.
        if message["model"] == "<synthetic>" {
            return;
        }
        recorder.use_model(text(&message["model"]));
        if let Some(spending) = transcript::spending(message, &recorder.caller.thread) {
            recorder.spend(spending);
        }
        for block in items(&message["content"]) {
            match text(&block["type"]) {
                "text" => recorder.say(text(&block["text"])),
                "tool_use" => {
                    self.has_subagents |= matches!(text(&block["name"]), "Agent" | "Task");
                    recorder.call(text(&block["id"]), text(&block["name"]), &block["input"]);
                }
                _ => {}
            }
        }
    }

    fn read_input(&mut self, row: &Value, recorder: &mut Recorder) {
        let blocks = items(&row["message"]["content"]);
        let mut results = blocks.iter().filter(|block| block["type"] == "tool_result").peekable();
        if results.peek().is_none() && row["isSynthetic"] != true {
            for observation in transcript::read_input(row, recorder.caller.thread.clone()) {
                match observation {
                    // Older versions mark a compaction's summary in no other way.
                    Observation::Prompt(prompt)
                        if prompt.text.starts_with("This session is being continued from") => {}
                    other => recorder.observe(other),
                }
            }
        }
        let details = row.get("toolUseResult").unwrap_or(&row["tool_use_result"]);
        if let Some(agent) = details["agentId"].as_str() {
            self.read_subagent(agent, recorder);
        }
        for block in results {
            let mut outcome = Outcome::of_claude(&joined_text(&block["content"]), block["is_error"] == true);
            outcome.is_interrupted |= details["interrupted"] == true;
            if let Some(task) = details["backgroundTaskId"].as_str() {
                outcome.job = Some(format!("task {task}"));
            }
            recorder.result(text(&block["tool_use_id"]), outcome);
        }
    }

    fn read_subagent(&mut self, agent: &str, recorder: &mut Recorder) {
        if agent.contains('/') || !recorder.threads.insert(agent) {
            return;
        }
        let name = format!("agent-{agent}.jsonl");
        let own = self.unread_children.iter().find(|path| path.ends_with(&name)).cloned();
        let beside = self.folder.as_ref().map(|folder| folder.join(&name));
        if let Some(path) = own.or(beside.filter(|path| path.is_file())) {
            self.unread_children.remove(&path);
            read_subagent_file(&path, recorder);
        }
    }

    fn read_totals(&mut self, row: &Value, recorder: &mut Recorder) {
        self.reported = self.reported.combine(transcript::usage(&row["usage"]), u64::saturating_add);
        let models = row["modelUsage"].as_object().into_iter().flat_map(|models| models.values());
        // `usage` is the main thread's in this turn, and `modelUsage` is everyone's so far.
        let everyone =
            models.map(model_usage).fold(Usage::default(), |sum, one| sum.combine(one, u64::saturating_add));
        let is_fuller = self.has_subagents && everyone.input > self.reported.input;
        recorder.spend_up_to(if is_fuller { everyone } else { self.reported });
        recorder.total_cost(&row["total_cost_usd"]);
        recorder.end_turn();
    }
}

const DETAILS: Wanted = Wanted::Fields(&["agentId", "backgroundTaskId", "interrupted"], &[]);
const BLOCK: Wanted =
    Wanted::Fields(&["type", "text", "id", "name", "input", "tool_use_id", "is_error"], &[("content", TEXT)]);
const TEXT: Wanted = Wanted::Fields(&["text"], &[]);
const MESSAGE: Wanted = Wanted::Fields(&["id", "model", "usage", "stop_reason"], &[("content", BLOCK)]);

impl Rows for Claude {
    const WANTED: Wanted = Wanted::Fields(
        &[
            "type",
            "subtype",
            "timestamp",
            "uuid",
            "cwd",
            "model",
            "agentId",
            "parent_tool_use_id",
            "isSidechain",
            "isSynthetic",
            "isMeta",
            "isCompactSummary",
            "usage",
            "modelUsage",
            "total_cost_usd",
        ],
        &[("message", MESSAGE), ("toolUseResult", DETAILS), ("tool_use_result", DETAILS)],
    );

    fn read(&mut self, row: &Value, recorder: &mut Recorder) {
        let Some(kind) = row["type"].as_str() else { return recorder.observe(Observation::Unreadable) };
        if row["uuid"].as_str().is_some_and(|uuid| !self.rows.insert(uuid)) {
            return;
        }
        let agent = row["agentId"].as_str().or(row["parent_tool_use_id"].as_str());
        let agent = agent.or((row["isSidechain"] == true).then_some("sidechain"));
        recorder.caller.thread = ThreadId(agent.unwrap_or_default().to_owned());
        recorder.enter(text(&row["cwd"]));
        match (kind, text(&row["subtype"])) {
            ("assistant", _) => self.read_response(&row["message"], recorder),
            ("user", _) => self.read_input(row, recorder),
            ("result", _) => self.read_totals(row, recorder),
            ("system", "init") => {
                recorder.caller.follows_cd = true;
                recorder.use_model(text(&row["model"]));
            }
            _ => {}
        }
        let has_answered = kind == "assistant" && row["message"]["stop_reason"] == "end_turn";
        if has_answered || row["subtype"] == "turn_duration" {
            recorder.end_turn();
        }
    }

    fn finish(&mut self, recorder: &mut Recorder) {
        self.unread_children.iter().for_each(|path| read_subagent_file(path, recorder));
    }
}

fn read_subagent_file(path: &Path, recorder: &mut Recorder) {
    recorder.as_thread(ThreadId::MAIN, |recorder| read_child(path, Claude::default(), recorder));
}

fn model_usage(model: &Value) -> Usage {
    let (cached, written) =
        (number(&model["cacheReadInputTokens"]), number(&model["cacheCreationInputTokens"]));
    Usage {
        input: number(&model["inputTokens"]).saturating_add(cached).saturating_add(written),
        cached,
        output: number(&model["outputTokens"]),
        ..Usage::default()
    }
}
