//! The output of `opencode run --format json`.

use serde_json::Value;

use super::Rows;
use super::outcome::Outcome;
use super::recorder::{Recorder, millionths};
use crate::agents::{number, text};
use crate::engine::{Observation, Spending};
use crate::journal::Usage;

pub struct Run;

impl Rows for Run {
    fn read(&mut self, row: &Value, recorder: &mut Recorder) {
        let part = &row["part"];
        match text(&row["type"]) {
            "text" => recorder.say(text(&part["text"])),
            "tool_use" => read_call(part, recorder),
            "step_finish" => {
                recorder.spend(Spending {
                    response: text(&part["id"]).to_owned(),
                    usage: usage(&part["tokens"]),
                    cost: millionths(part["cost"].as_f64()),
                    ..Spending::default()
                });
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
    let outcome = match text(&state["status"]) {
        "completed" => {
            let shown = text(&state["output"]);
            let noted = shown.split_once("<bash_metadata>").or(shown.split_once("<shell_metadata>"));
            let (output, note) = noted.unwrap_or((shown, ""));
            let outcome = Outcome::plain(if output == "(no output)" { "" } else { output });
            let is_interrupted = note.contains("timeout") || note.contains("aborted");
            Outcome { is_interrupted, ..outcome }.exiting(state["metadata"]["exit"].as_i64())
        }
        "error" => Outcome::plain(text(&state["error"])).succeeding(false),
        _ => return,
    };
    recorder.result(id, outcome);
}

/// The cache and reasoning are reported apart from the rest.
fn usage(tokens: &Value) -> Usage {
    let (cached, cache_written) = (number(&tokens["cache"]["read"]), number(&tokens["cache"]["write"]));
    Usage {
        input: number(&tokens["input"]).saturating_add(cached).saturating_add(cache_written),
        cached,
        cache_written,
        cache_written_long: 0,
        output: number(&tokens["output"]).saturating_add(number(&tokens["reasoning"])),
    }
}
