//! Gemini CLI's chats, as one document or as rows, and its `stream-json` output.

use std::io::BufRead;

use serde_json::Value;

use super::document::Document;
use super::recorder::{Recorder, is_context};
use super::rows::Rows;
use crate::agents::gemini::chat;
use crate::agents::log::timestamp;
use crate::agents::{items, joined_text, number, text};
use crate::facts::{Observation, ResponseUsage, Seen, Usage};

const MAX_MESSAGE_BYTES: usize = 1 << 20;

pub fn read_document(input: impl BufRead, recorder: &mut Recorder) {
    let mut chat = Chat::default();
    let end = Document::new(input).fields(|document, key| match key {
        "messages" => {
            document.elements(|document| document.value().map(|message| chat.read(&message, recorder)))
        }
        _ => document.value().map(drop),
    });
    recorder.is_cut_off |= end.is_none();
}

/// As rows, a message is written again whenever it gains tokens, calls or results.
#[derive(Default)]
pub struct Chat {
    told: Seen,
}

impl Rows for Chat {
    fn read(&mut self, row: &Value, recorder: &mut Recorder) {
        recorder.time(timestamp(row));
        recorder.enter(text(&row["directories"][0]));
        items(&row["$set"]["messages"]).iter().for_each(|message| self.read(message, recorder));
        let (id, said) = (text(&row["id"]), joined_text(&row["content"]));
        let is_new = !said.is_empty() && (id.is_empty() || self.told.insert(id));
        match text(&row["type"]) {
            "user" if is_new && !is_context(&said) && !said.starts_with('/') => recorder.prompt(&said),
            "gemini" => {
                recorder.use_model(text(&row["model"]));
                let usage = chat::usage(&row["tokens"]);
                recorder.spend(ResponseUsage { response: id.to_owned(), usage, ..ResponseUsage::default() });
                if is_new {
                    recorder.say(&said);
                }
                items(&row["toolCalls"]).iter().for_each(|call| read_call(call, recorder));
            }
            _ if row.is_null() => recorder.observe(Observation::Unreadable),
            _ => {}
        }
    }
}

fn read_call(call: &Value, recorder: &mut Recorder) {
    let id = text(&call["id"]);
    recorder.call(id, text(&call["name"]), &call["args"]);
    if let Some(outcome) = chat::logged_outcome(call) {
        recorder.time(timestamp(call));
        recorder.result(id, outcome);
    }
}

#[derive(Default)]
pub struct Stream {
    /// The pieces of the message that is being streamed.
    said: String,
}

impl Rows for Stream {
    fn read(&mut self, row: &Value, recorder: &mut Recorder) {
        if row["role"] == "assistant" {
            if self.said.len() < MAX_MESSAGE_BYTES {
                self.said.push_str(text(&row["content"]));
            }
            return;
        }
        self.finish(recorder);
        let id = text(&row["tool_id"]);
        match text(&row["type"]) {
            "init" => recorder.use_model(text(&row["model"])),
            "message" => recorder.prompt(text(&row["content"])),
            "tool_use" => recorder.call(id, text(&row["tool_name"]), &row["parameters"]),
            "tool_result" => {
                let shown = row["output"].as_str().unwrap_or(text(&row["error"]["message"]));
                recorder.result(id, chat::outcome(shown, text(&row["status"])).unwrap_or_default());
            }
            "result" => {
                let field = |name: &str| number(&row["stats"][name]);
                let input = field("input_tokens");
                // Thoughts are only in the total.
                let output = field("output_tokens").max(field("total_tokens").saturating_sub(input));
                let usage = Usage { input, cached: field("cached"), output, ..Usage::default() };
                recorder.spend(ResponseUsage { usage, is_sum: true, ..ResponseUsage::default() });
                recorder.end_turn();
            }
            "" => recorder.observe(Observation::Unreadable),
            _ => {}
        }
    }

    fn finish(&mut self, recorder: &mut Recorder) {
        recorder.say(&std::mem::take(&mut self.said));
    }
}
