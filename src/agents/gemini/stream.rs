//! Reads the `stream-json` output.

use serde::Deserialize;

use super::tools::{self, TOOLS};
use crate::agents::json::{self, Field, Json, Object};
use crate::agents::log::{Layout, LogFormat, Reader, Recorder, StreamTokens};
use crate::facts::{Observation, Usage};

const MAX_MESSAGE_BYTES: usize = 1 << 20;

pub const FORMAT: LogFormat = LogFormat {
    agent: super::NAME,
    name: "gemini-stream",
    description: "Gemini CLI stream-json",
    layout: Layout::Rows {
        is_signature: |row| {
            (row["type"] == "init" && row.get("session_id").is_some())
                || (row["type"] == "tool_use" && row.get("tool_id").is_some())
        },
        reader: |_| Box::<StreamJson>::default(),
        stream: Some(StreamTokens::AtTurnEnd),
    },
};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Row<'a> {
    r#type: Field<'a>,
    timestamp: Field<'a>,
    model: Field<'a>,
    role: Field<'a>,
    content: Field<'a>,
    tool_id: Field<'a>,
    tool_name: Field<'a>,
    parameters: Json,
    status: Field<'a>,
    output: Field<'a>,
    error: Json,
    stats: Object<Stats<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Stats<'a> {
    input_tokens: Field<'a>,
    cached: Field<'a>,
    output_tokens: Field<'a>,
    total_tokens: Field<'a>,
}

#[derive(Default)]
struct StreamJson {
    /// The pieces so far of the message that is being streamed.
    message: String,
}

impl Reader for StreamJson {
    fn read(&mut self, row: &str, recorder: &mut Recorder) -> Option<()> {
        let row: Row = json::from_str(row)?;
        recorder.set_time(row.timestamp.time());
        if row.role.text() == "assistant" {
            if self.message.len() < MAX_MESSAGE_BYTES {
                self.message.push_str(row.content.text());
            }
            return Some(());
        }
        self.finish(recorder);
        match row.r#type.text() {
            "init" => recorder.set_model(row.model.text()),
            "message" => recorder.prompt(row.content.text()),
            "tool_use" => recorder.call(&TOOLS, row.tool_id.text(), row.tool_name.text(), &row.parameters.0),
            "tool_result" => {
                let shown = row.output.as_str().unwrap_or(json::text(&row.error.0["message"]));
                recorder
                    .result(row.tool_id.text(), tools::result(shown, row.status.text()).unwrap_or_default());
            }
            "result" => {
                let input = row.stats.input_tokens.count();
                // Thoughts are only in the total.
                let output =
                    row.stats.output_tokens.count().max(row.stats.total_tokens.count().saturating_sub(input));
                recorder.spend_sum(Usage {
                    input,
                    cached: row.stats.cached.count(),
                    output,
                    ..Usage::default()
                });
                recorder.end_turn();
            }
            "" => recorder.observe(Observation::Unreadable),
            _ => {}
        }
        Some(())
    }

    fn finish(&mut self, recorder: &mut Recorder) {
        recorder.say(std::mem::take(&mut self.message));
    }
}
