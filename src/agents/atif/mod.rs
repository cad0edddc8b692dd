//! Harbor's Agent Trajectory Interchange Format: one JSON document, with any agent's tools inside.

mod tools;

use std::collections::HashMap;
use std::io::BufRead;

use serde::Deserialize;
use serde_json::Value;

pub use self::tools::ANY_TOOLS;
use super::INFOS;
use super::amount::millionths;
use super::catalog::log_formats;
use super::hook::is_context;
use super::json::{self, Content, Field, Json, Object, text};
use super::log::document::{Document, has_list};
use super::log::{Layout, LogFormat, Recorder};
use super::tools::ToolResult;
use crate::facts::{Observation, ResponseUsage, ThreadId, Usage};

const MAX_DEPTH: u8 = 8;
/// The agents without an adapter whose shell keeps its folder between calls, by the first word of their names.
const KEEP_SHELL_FOLDER: [&str; 2] = ["openhands", "terminus"];

pub const FORMAT: LogFormat = LogFormat {
    agent: super::other::NAME,
    name: "atif",
    description: "ATIF",
    layout: Layout::Whole { is_signature, read, grows: false },
};

fn is_signature(head: &[u8]) -> bool {
    let is_header = |key: &str, value: &Value| match key {
        "agent" => value["name"].is_string(),
        _ => key == "schema_version" && text(value).starts_with("ATIF"),
    };
    has_list(head, "steps", is_header, |step| step.get("step_id").is_some() && step.get("source").is_some())
}

fn read(input: &mut dyn BufRead, recorder: &mut Recorder) -> Option<String> {
    let mut trajectory = Trajectory::default();
    recorder.is_cut_off |= trajectory.read(&mut Document::new(input), recorder).is_none();
    let totals: Metrics = json::from_value(&trajectory.totals);
    recorder.spend_up_to(totals.usage());
    recorder.set_total_cost(totals.cost_usd.decimal());
    if !recorder.is_cut_off {
        recorder.end_turn();
    }
    Some(trajectory.agent).filter(|name| !name.is_empty())
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Step<'a> {
    source: Field<'a>,
    timestamp: Field<'a>,
    message: Content<'a>,
    model_name: Field<'a>,
    llm_call_count: Field<'a>,
    is_copied_context: Field<'a>,
    tool_calls: Field<'a, ToolCall<'a>>,
    observation: Object<StepResults<'a>>,
    metrics: Object<Metrics<'a>>,
    extra: Object<Extra<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ToolCall<'a> {
    tool_call_id: Field<'a>,
    function_name: Field<'a>,
    arguments: Json,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct StepResults<'a> {
    results: Field<'a, StepResult<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct StepResult<'a> {
    source_call_id: Field<'a>,
    content: Content<'a>,
}

/// Of one step, or of the whole trajectory.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Metrics<'a> {
    #[serde(alias = "total_prompt_tokens")]
    prompt_tokens: Field<'a>,
    #[serde(alias = "total_cached_tokens")]
    cached_tokens: Field<'a>,
    #[serde(alias = "total_completion_tokens")]
    completion_tokens: Field<'a>,
    #[serde(alias = "total_cost_usd")]
    cost_usd: Field<'a>,
    extra: Object<Extra<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Extra<'a> {
    is_sidechain: Field<'a>,
    #[serde(alias = "total_cache_creation_input_tokens")]
    cache_creation_input_tokens: Field<'a>,
}

impl Metrics<'_> {
    fn usage(&self) -> Usage {
        Usage {
            input: self.prompt_tokens.count(),
            cached: self.cached_tokens.count(),
            cache_written: self.extra.cache_creation_input_tokens.count(),
            cache_written_long: 0,
            output: self.completion_tokens.count(),
        }
    }
}

#[derive(Default)]
struct Trajectory {
    depth: u8,
    agent: String,
    totals: Value,
    /// Whether the agent's last step called a tool, so that the agent was not waiting for a person.
    is_working: bool,
}

impl Trajectory {
    fn read<R: BufRead>(&mut self, document: &mut Document<R>, recorder: &mut Recorder) -> Option<()> {
        document.fields(|document, key| {
            match key {
                "steps" => document.elements(|document| {
                    let read = |step: &str| {
                        json::from_str::<Object<Step>>(step).map(|step| self.read_step(&step, recorder))
                    };
                    if json::with_repair(&document.text()?, read).is_none() {
                        recorder.observe(Observation::Unreadable);
                    }
                    Some(())
                })?,
                "agent" => self.read_agent(&document.value()?, recorder),
                "final_metrics" => self.totals = document.value()?,
                "subagent_trajectories" if self.depth < MAX_DEPTH => {
                    let mut count = 0u64;
                    document.elements(|document| {
                        count += 1;
                        let thread = ThreadId(format!("{}/{count}", recorder.caller.thread.0));
                        let mut subagent = Self { depth: self.depth + 1, ..Self::default() };
                        recorder.as_thread(thread, |recorder| subagent.read(document, recorder))
                    })?;
                }
                _ => drop(document.text()?),
            }
            Some(())
        })
    }

    fn read_agent(&mut self, agent: &Value, recorder: &mut Recorder) {
        let name = text(&agent["name"]);
        let first_word = name.split(['-', '_', ' ']).next().unwrap_or_default().to_lowercase();
        let is_known = first_word != FORMAT.agent && log_formats().any(|format| format.agent == first_word);
        recorder.caller.follows_cd = KEEP_SHELL_FOLDER.contains(&first_word.as_str())
            || INFOS.iter().any(|info| info.name == first_word && info.keeps_shell_folder);
        self.agent = if is_known { first_word } else { name.to_owned() };
        recorder.set_model(text(&agent["model_name"]));
        let extra = &agent["extra"];
        recorder.set_working_folder(extra["cwd"].as_str().unwrap_or(text(&extra["cwds"][0])));
    }

    fn read_step(&mut self, step: &Step, recorder: &mut Recorder) {
        if step.is_copied_context.is_true() {
            return;
        }
        recorder.set_time(step.timestamp.time());
        let message = step.message.joined_text();
        match step.source.text() {
            "agent" => self.read_response(step, &message, recorder),
            // Harnesses speak as the user too: with context, skills, corrections and sub-agents' tasks.
            "user" if !self.is_working && !step.extra.is_sidechain.is_true() && !is_context(&message) => {
                recorder.prompt(&message);
            }
            "user" | "system" => {}
            _ => recorder.observe(Observation::Unreadable),
        }
    }

    fn read_response(&mut self, step: &Step, message: &str, recorder: &mut Recorder) {
        recorder.set_model(step.model_name.text());
        recorder.spend(ResponseUsage {
            model: step.model_name.text().to_owned(),
            usage: step.metrics.usage(),
            cost: millionths(step.metrics.cost_usd.decimal()),
            is_sum: step.llm_call_count.count() > 1,
            ..ResponseUsage::default()
        });
        recorder.say(message);

        let calls: Vec<&ToolCall> = step.tool_calls.objects().collect();
        let results: Vec<&StepResult> = step.observation.results.objects().collect();
        self.is_working = !calls.is_empty();
        let by_id: HashMap<&str, &StepResult> = results
            .iter()
            .rev()
            .filter_map(|result| Some((result.source_call_id.as_str()?, *result)))
            .collect();
        for (index, call) in calls.iter().enumerate() {
            // The trajectory's own ids need only be unique within a step.
            let id = recorder.make_up_id();
            let decoded = call.arguments.0.as_str().and_then(json::parse_str);
            let input = decoded.as_ref().unwrap_or(&call.arguments.0);
            let tool = call.function_name.text();
            recorder.call(&ANY_TOOLS, &id, tool, input);

            // Results without an id are matched from the end, since one screen may answer several calls.
            let by_place =
                (results.len() + index).checked_sub(calls.len()).and_then(|index| results.get(index));
            let result = by_id
                .get(call.tool_call_id.text())
                .or(by_place.filter(|result| result.source_call_id.is_absent()));
            let result = result.map(|result| read_result(tool, input, &result.content.joined_text()));
            recorder.result(&id, result.unwrap_or_default());
        }
    }
}

fn read_result(tool: &str, input: &Value, shown: &str) -> ToolResult {
    let read = |shown: &str| (ANY_TOOLS.read_result)(tool, shown).unwrap_or_else(|| ToolResult::plain(shown));
    if tool != "execute_bash" {
        return read(shown);
    }
    // OpenHands's terminal echoes the command.
    let shown = shown.replace("\r\n", "\n");
    let rest = shown
        .strip_prefix(text(&input["command"]).trim())
        .filter(|rest| rest.is_empty() || rest.starts_with('\n'));
    read(rest.map_or(&shown, |rest| rest.trim_start_matches('\n')))
}
