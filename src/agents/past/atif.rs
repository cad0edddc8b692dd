//! Harbor's Agent Trajectory Interchange Format: one JSON document, with any agent's tools inside.

use std::collections::HashMap;
use std::io::BufRead;

use serde_json::Value;

use super::document::Document;
use super::recorder::{Recorder, is_context};
use crate::agents::amount::millionths;
use crate::agents::json::Wanted;
use crate::agents::log::timestamp;
use crate::agents::tools::Outcome;
use crate::agents::{items, joined_text, json, number, text};
use crate::facts::{Observation, ResponseUsage, ThreadId, Usage};
use crate::text::pattern;

const MAX_DEPTH: u8 = 8;
/// For training, `metrics` may also list each of a step's tokens.
const METRICS: Wanted =
    Wanted::Fields(&["prompt_tokens", "cached_tokens", "completion_tokens", "cost_usd", "extra"], &[]);
const STEP: Wanted = Wanted::Fields(
    &[
        "source",
        "timestamp",
        "message",
        "model_name",
        "llm_call_count",
        "is_copied_context",
        "tool_calls",
        "observation",
    ],
    &[("metrics", METRICS), ("extra", Wanted::Fields(&["is_sidechain"], &[]))],
);

/// Gives the agent's name.
pub fn read(input: impl BufRead, recorder: &mut Recorder) -> Option<String> {
    let mut trajectory = Trajectory::default();
    recorder.is_cut_off |= trajectory.read(&mut Document::new(input), recorder).is_none();
    let totals = &trajectory.totals;
    recorder.spend_up_to(usage(totals, "total_"));
    recorder.total_cost(&totals["total_cost_usd"]);
    if !recorder.is_cut_off {
        recorder.end_turn();
    }
    Some(trajectory.agent).filter(|name| !name.is_empty())
}

#[derive(Default)]
struct Trajectory {
    depth: u8,
    agent: String,
    totals: Value,
    calls: u64,
    /// Whether the agent's last step called a tool, so that it was not waiting for a person.
    is_working: bool,
}

impl Trajectory {
    fn read<R: BufRead>(&mut self, document: &mut Document<R>, recorder: &mut Recorder) -> Option<()> {
        document.fields(|document, key| match key {
            "steps" => {
                document.elements(|document| document.part(&STEP).map(|step| self.read_step(&step, recorder)))
            }
            "agent" => document.value().map(|agent| self.read_agent(&agent, recorder)),
            "final_metrics" => document.value().map(|totals| self.totals = totals),
            "subagent_trajectories" if self.depth < MAX_DEPTH => {
                let mut count = 0u64;
                document.elements(|document| {
                    count += 1;
                    let thread = ThreadId(format!("{}/{count}", recorder.caller.thread.0));
                    let mut child = Self { depth: self.depth + 1, ..Self::default() };
                    recorder.as_thread(thread, |recorder| child.read(document, recorder))
                })
            }
            _ => document.value().map(drop),
        })
    }

    fn read_agent(&mut self, agent: &Value, recorder: &mut Recorder) {
        let name = text(&agent["name"]);
        let first_word = name.split(['-', '_', ' ']).next().unwrap_or_default().to_lowercase();
        let is_known = ["aider", "claude", "codex", "gemini", "opencode"].contains(&first_word.as_str());
        recorder.caller.follows_cd = ["claude", "openhands", "terminus"].contains(&first_word.as_str());
        self.agent = if is_known { first_word } else { name.to_owned() };
        recorder.use_model(text(&agent["model_name"]));
        let extra = &agent["extra"];
        recorder.enter(extra["cwd"].as_str().unwrap_or(text(&extra["cwds"][0])));
    }

    fn read_step(&mut self, step: &Value, recorder: &mut Recorder) {
        if step["is_copied_context"] == true {
            return;
        }
        recorder.time(timestamp(step));
        let message = joined_text(&step["message"]);
        match text(&step["source"]) {
            "agent" => self.read_response(step, &message, recorder),
            // Harnesses speak as the user too: with context, skills, corrections and sub-agents' tasks.
            "user" if !self.is_working && step["extra"]["is_sidechain"] != true && !is_context(&message) => {
                recorder.prompt(&message);
            }
            "user" | "system" => {}
            _ => recorder.observe(Observation::Unreadable),
        }
    }

    fn read_response(&mut self, step: &Value, message: &str, recorder: &mut Recorder) {
        recorder.use_model(text(&step["model_name"]));
        let metrics = &step["metrics"];
        recorder.spend(ResponseUsage {
            model: text(&step["model_name"]).to_owned(),
            usage: usage(metrics, ""),
            cost: millionths(json::decimal(&metrics["cost_usd"])),
            is_sum: number(&step["llm_call_count"]) > 1,
            ..ResponseUsage::default()
        });
        recorder.say(message);

        let (calls, results) = (items(&step["tool_calls"]), items(&step["observation"]["results"]));
        self.is_working = !calls.is_empty();
        let by_id: HashMap<&str, &Value> = results
            .iter()
            .rev()
            .filter_map(|result| Some((result["source_call_id"].as_str()?, result)))
            .collect();
        for (index, call) in calls.iter().enumerate() {
            // Ids need only be unique within a step.
            self.calls += 1;
            let id = format!("{}call-{}", recorder.caller.thread.0, self.calls);
            let decoded = call["arguments"].as_str().and_then(|arguments| json::parse(arguments.as_bytes()));
            let (tool, input) =
                (text(&call["function_name"]), decoded.as_ref().unwrap_or(&call["arguments"]));
            recorder.call(&id, tool, input);

            let named = by_id.get(text(&call["tool_call_id"])).copied();
            // Unnamed results are lined up from the end, since one screen may answer several calls.
            let placed =
                (results.len() + index).checked_sub(calls.len()).and_then(|index| results.get(index));
            let result = named.or(placed.filter(|result| result["source_call_id"].is_null()));
            let outcome = result.map(|result| outcome(tool, input, &joined_text(&result["content"])));
            recorder.result(&id, outcome.unwrap_or_default());
        }
    }
}

fn outcome(tool: &str, input: &Value, shown: &str) -> Outcome {
    if tool.starts_with(char::is_uppercase) {
        // Harbor appends Claude Code's structured result to what the model was shown.
        let is_error = shown.contains("\n[error] tool reported failure")
            || pattern!(r"^(?:Exit code [0-9]+(?:\n|$)|<tool_use_error>)").is_match(shown);
        let appendix = pattern!(
            r"(?:^|\n\n)\[(?:stdout\]\n|stderr\]\n|metadata\] |exit_code\] |error\] tool reported failure)"
        );
        return Outcome::of_claude(
            &shown[..appendix.find(shown).map_or(shown.len(), |found| found.start())],
            is_error,
        );
    }
    if tool != "execute_bash" {
        return Outcome::of_text(shown);
    }
    // A terminal echoes the command.
    let shown = shown.replace("\r\n", "\n");
    let rest = shown
        .strip_prefix(text(&input["command"]).trim())
        .filter(|rest| rest.is_empty() || rest.starts_with('\n'));
    Outcome::of_text(rest.map_or(&shown, |rest| rest.trim_start_matches('\n')))
}

fn usage(metrics: &Value, prefix: &str) -> Usage {
    let field = |name: &str| number(&metrics[format!("{prefix}{name}_tokens")]);
    Usage {
        input: field("prompt"),
        cached: field("cached"),
        cache_written: number(&metrics["extra"][format!("{prefix}cache_creation_input_tokens")]),
        cache_written_long: 0,
        output: field("completion"),
    }
}
