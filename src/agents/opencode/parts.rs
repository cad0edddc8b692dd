//! Reads the parts of a message, which have one shape in opencode's events, its database and its JSON output.

use serde::Deserialize;

use super::tools::TOOLS;
use crate::agents::amount::millionths;
use crate::agents::hook;
use crate::agents::json::{self, Field, Json, Object};
use crate::agents::log::{Layout, LogFormat, Reader, Recorder, StreamTokens};
use crate::agents::tools::ToolResult;
use crate::facts::{Observation, Prompt, ResponseUsage, Usage};

pub const FORMAT: LogFormat = LogFormat {
    agent: super::NAME,
    name: "opencode-run",
    description: "opencode run --format json",
    layout: Layout::Rows {
        is_signature: |row| row.get("sessionID").is_some() && row.get("part").is_some(),
        reader: |_| Box::new(RunOutput),
        stream: Some(StreamTokens::WithEachResponse),
    },
};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Row<'a> {
    r#type: Field<'a>,
    timestamp: Field<'a>,
    part: Object<Part<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Part<'a> {
    pub id: Field<'a>,
    pub r#type: Field<'a>,
    pub text: Field<'a>,
    pub synthetic: Field<'a>,
    pub time: Object<Time<'a>>,
    #[serde(rename = "callID")]
    pub call_id: Field<'a>,
    pub state: Object<ToolState<'a>>,
    pub reason: Field<'a>,
    tool: Field<'a>,
    tokens: Object<Tokens<'a>>,
    cost: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Time<'a> {
    pub end: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct ToolState<'a> {
    pub status: Field<'a>,
    pub metadata: Object<Metadata<'a>>,
    input: Json,
    output: Field<'a>,
    error: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Metadata<'a> {
    pub interrupted: Field<'a>,
    exit: Field<'a>,
}

/// The cache and reasoning are reported separately from the rest.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Tokens<'a> {
    input: Field<'a>,
    output: Field<'a>,
    reasoning: Field<'a>,
    cache: Object<CacheTokens<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct CacheTokens<'a> {
    read: Field<'a>,
    write: Field<'a>,
}

struct RunOutput;

impl Reader for RunOutput {
    fn read(&mut self, row: &str, recorder: &mut Recorder) -> Option<()> {
        let Row { r#type, timestamp, part } = json::from_str(row)?;
        recorder.set_time(timestamp.time());
        match r#type.text() {
            // This row is printed only once the text is complete.
            "text" => recorder.say(part.text.text()),
            // Some providers number their calls from the start in each response.
            "tool_use" | "step_finish" => {
                part.record(part.id.as_str().unwrap_or(part.call_id.text()), "", recorder);
            }
            "" => recorder.observe(Observation::Unreadable),
            _ => {}
        }
        if part.reason.text() == "stop" {
            recorder.end_turn();
        }
        Some(())
    }
}

impl Part<'_> {
    /// Records a part of a response from `model`. If the part is a call, it gets the id `call_id`.
    pub fn record(&self, call_id: &str, model: &str, recorder: &mut Recorder) {
        match self.r#type.text() {
            "text" if !self.time.end.is_absent() => recorder.say(self.text.text()),
            "tool" if self.state.status.text() != "pending" => {
                recorder.call(&TOOLS, call_id, self.tool.text(), &self.state.input.0);
                if let Some(result) = self.state.result() {
                    recorder.result(call_id, result);
                }
            }
            "step-finish" => recorder.spend(ResponseUsage {
                response: self.id.text().to_owned(),
                model: model.to_owned(),
                usage: self.tokens.usage(),
                // opencode reports 0 for a model whose price it does not know.
                cost: millionths(self.cost.decimal()).filter(|cost| *cost > 0),
                ..ResponseUsage::default()
            }),
            _ => {}
        }
    }
}

impl ToolState<'_> {
    /// `None` for a tool that has not ended.
    pub fn result(&self) -> Option<ToolResult> {
        match self.status.text() {
            "completed" => {
                let shown = self.output.text();
                let with_note = shown.split_once("<bash_metadata>").or(shown.split_once("<shell_metadata>"));
                let (output, note) = with_note.unwrap_or((shown, ""));
                let result = ToolResult::plain(if output == "(no output)" { "" } else { output });
                let is_interrupted = note.contains("timeout") || note.contains("aborted");
                Some(ToolResult { is_interrupted, ..result }.with_exit_code(self.metadata.exit.integer()))
            }
            "error" if self.metadata.interrupted.is_true() => Some(ToolResult::default().interrupted()),
            "error" => Some(ToolResult::plain(self.error.text()).with_success(false)),
            _ => None,
        }
    }
}

impl Tokens<'_> {
    fn usage(&self) -> Usage {
        let cached = self.cache.read.count();
        let cache_written = self.cache.write.count();
        Usage {
            input: self.input.count().saturating_add(cached).saturating_add(cache_written),
            cached,
            cache_written,
            cache_written_long: 0,
            output: self.output.count().saturating_add(self.reasoning.count()),
        }
    }
}

/// `opencode run` quotes each of its arguments that has a space.
pub fn prompt(text: &str) -> Prompt {
    let quoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    hook::prompt(&quoted.map_or_else(|| text.to_owned(), |quoted| quoted.replace("\\\"", "\"")))
}
