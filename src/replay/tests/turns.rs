//! Where a transcript's tasks and turns begin and end, and which of its time is work.

use super::*;
use crate::config::Prices;
use crate::facts::{Budget, Counter, Finality};
use crate::state::State;

fn user(text: &str) -> Value {
    json!({ "type": "user", "message": { "content": text } })
}

fn answer() -> Value {
    json!({ "type": "assistant", "message": { "content": [{ "type": "text", "text": "Here it is." }] } })
}

fn stop() -> Value {
    json!({ "type": "system", "subtype": "stop_hook_summary" })
}

fn call(id: &str, tool: &str) -> Value {
    let input = json!({ "command": "./build >log", "file_path": "a.py" });
    let block = json!({ "type": "tool_use", "id": id, "name": tool, "input": input });
    json!({ "type": "assistant", "message": { "content": [block] } })
}

fn result(id: &str, text: &str, is_error: bool) -> Value {
    let block = json!({ "type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error });
    json!({ "type": "user", "message": { "content": [block] } })
}

/// Each row comes with its minute.
fn replayed(rows: &[(i64, Value)]) -> State {
    let line = |(minute, row): &(i64, Value)| {
        let mut row = row.clone();
        row["timestamp"] =
            json!(jiff::Timestamp::from_second(1_800_000_000 + minute * 60).unwrap().to_string());
        row.to_string() + "\n"
    };
    let log = tempfile::NamedTempFile::new().unwrap();
    fs::write(&log, rows.iter().map(line).collect::<String>()).unwrap();
    let budget = Budget::preset("default").unwrap();
    crate::replay::replay(log.path(), &budget, &Prices::default(), &mut drop).unwrap().state
}

#[test]
fn a_task_starts_at_an_editors_prompt_and_at_a_command_that_goes_to_the_model() {
    let rows = [
        user("<ide_opened_file>a.py</ide_opened_file>Fix it"),
        answer(),
        user("<command-name>/model</command-name>"),
        user("<local-command-stdout>Set</local-command-stdout>"),
        answer(),
        user("<command-name>/review</command-name><command-args>12</command-args>"),
        answer(),
    ];
    let state = replayed(&rows.map(|row| (0, row)));
    assert_eq!((state.since_prompt.number, state.since_prompt.text.as_str()), (2, "/review 12"));
}

#[test]
fn a_wait_for_the_person_is_no_work_and_no_stall() {
    let refusal = "The user doesn't want to proceed with this tool use.";
    for (name, before, after, minutes, stalls) in [
        ("between turns", stop(), answer(), 1, 0),
        ("an unmarked end", answer(), user("More"), 1, 0),
        ("a question", call("1", "AskUserQuestion"), result("1", "Yes", false), 1, 0),
        ("an edit's permission", call("1", "Edit"), result("1", "Updated", false), 1, 0),
        ("a refusal", call("1", "Bash"), result("1", refusal, true), 1, 0),
        ("a long command", call("1", "Bash"), result("1", "Built", false), 16, 0),
        ("a command that hung", call("1", "Bash"), result("1", "Command timed out after 15m", true), 16, 1),
        ("a slow model", answer(), call("1", "Bash"), 16, 1),
    ] {
        let state = replayed(&[(0, user("Build it")), (1, before), (16, after)]);
        assert_eq!((state.total(Counter::Time) / 60_000, state.warnings.len()), (minutes, stalls), "{name}");
    }
}

#[test]
fn the_silence_before_a_batchs_second_result_belongs_to_the_second_call() {
    let state = replayed(&[
        (0, user("Build it")),
        (0, call("1", "Read")),
        (0, call("2", "Edit")),
        (2, result("1", "x = 1", false)),
        (15, result("2", "Updated", false)),
    ]);
    assert_eq!((state.total(Counter::Time), state.warnings.len()), (0, 0));
}

#[test]
fn a_cancelled_call_is_no_evidence_and_an_interruption_is_no_end_of_the_agents() {
    let run = Run::of_rows(&[
        call("1", "Bash"),
        result("1", "<tool_use_error>Sibling tool call errored</tool_use_error>", true),
        user("[Request interrupted by user]"),
    ]);
    assert_eq!((run.results()[0].finality, run.snapshots().len()), (Finality::Interrupted, 0));
    assert_eq!(run.events.last(), Some(&Event::Observed(Observation::Interrupted)));
}
