//! The output of `opencode run --format json`.

use serde_json::Value;

use super::recorder::Recorder;
use super::rows::Rows;
use crate::agents::opencode::parts;
use crate::agents::text;
use crate::facts::Observation;

pub struct Run;

impl Rows for Run {
    fn read(&mut self, row: &Value, recorder: &mut Recorder) {
        let part = &row["part"];
        match text(&row["type"]) {
            "text" => recorder.say(text(&part["text"])),
            "tool_use" => read_call(part, recorder),
            "step_finish" => {
                recorder.spend(parts::spending(part));
                if part["reason"] == "stop" {
                    recorder.end_turn();
                }
            }
            "" => recorder.observe(Observation::Unreadable),
            _ => {}
        }
    }
}

fn read_call(part: &Value, recorder: &mut Recorder) {
    // Some providers number their calls afresh in each response.
    let id = part["id"].as_str().unwrap_or(text(&part["callID"]));
    let state = &part["state"];
    recorder.call(id, text(&part["tool"]), &state["input"]);
    if let Some(outcome) = parts::outcome(state) {
        recorder.result(id, outcome);
    }
}
