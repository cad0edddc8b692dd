use std::fs;

use serde_json::{Value, json};

use crate::facts::Signal;
use crate::replay::*;

/// An ATIF run with a call for each command, every one of which fails in the same way.
fn replayed(commands: &[&str], seconds_apart: i64, settings: &[&str]) -> Result<Replayed> {
    let step = |(index, command): (usize, &&str)| {
        let output = "<returncode>1</returncode>\n<output>\nValueError: no rate\n</output>";
        json!({
            "source": "agent",
            "timestamp": jiff::Timestamp::from_second(1_800_000_000 + index as i64 * seconds_apart).unwrap().to_string(),
            "tool_calls": [{ "tool_call_id": index.to_string(), "function_name": "bash", "arguments": { "command": command } }],
            "observation": { "results": [{ "source_call_id": index.to_string(), "content": if command.contains('>') { "" } else { output } }] },
            "metrics": { "prompt_tokens": 100, "completion_tokens": 10 },
        })
    };
    let steps: Vec<Value> = commands.iter().enumerate().map(step).collect();
    let log = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &log,
        json!({ "schema_version": "ATIF-v1.7", "agent": { "name": "mini-swe-agent" }, "steps": steps })
            .to_string(),
    )
    .unwrap();
    let settings: Vec<_> = settings.iter().map(|setting| setting.parse().unwrap()).collect();
    replay(
        log.path(),
        &Budget::preset("default").unwrap().with_overrides(&settings).unwrap(),
        &Prices::default(),
        &mut drop,
    )
}

fn pauses(replayed: &Replayed) -> Vec<(&str, u64)> {
    let causes = replayed.state.pauses.iter().map(|(pause, _)| pause.reasons[0].cause.key());
    causes.zip(replayed.calls_before_pauses.iter().copied()).collect()
}

#[test]
fn it_goes_on_past_each_pause_and_says_how_many_calls_had_run() {
    let run = replayed(&["python3 a.py"; 11], 1, &[]).unwrap();
    assert_eq!(pauses(&run), [("cycle", 4), ("cycle", 8)]);
    assert_eq!(run.state.total(Counter::Tokens), 1210);
    let run = replayed(&["echo 1 > a", "echo 2 > b", "echo 3 > c"], 1, &["limits.files=2"]).unwrap();
    assert_eq!((pauses(&run), run.state.total(Counter::Files)), (vec![("files", 2)], 3));
}

#[test]
fn time_is_the_logs_but_for_silences_too_long_to_be_work() {
    assert_eq!(replayed(&["./a", "./b", "./c"], 90, &[]).unwrap().state.total(Counter::Time), 180_000);
    assert_eq!(replayed(&["./a", "./b", "./c"], 8 * 3600, &[]).unwrap().state.total(Counter::Time), 0);
}

#[test]
fn a_log_that_pauses_without_end_is_still_counted_whole() {
    let commands: Vec<String> = (0..1_100).map(|number| format!("./run {number}")).collect();
    let run =
        replayed(&commands.iter().map(String::as_str).collect::<Vec<_>>(), 1, &["limits.steps=1"]).unwrap();
    assert_eq!((run.state.pauses.len(), run.state.total(Counter::Steps)), (MAX_PAUSES, 1_100));
}

fn demand(steps: u64, files: u64) -> Demand {
    Demand { limits: [(Counter::Steps, steps), (Counter::Files, files)].into(), ..Demand::default() }
}

#[test]
fn calibrating_leaves_the_share_alone_under_all_limits_together() {
    // The runs with the most steps have the fewest files, so each limit's own 90% would leave only 80% alone.
    let runs: Vec<Demand> = (1..=20).map(|rank| demand(rank, 21 - rank)).collect();
    let toml = calibrate(&runs, 90.0);
    let limits = &toml.parse::<toml::Table>().unwrap()["limits"];
    assert_eq!((limits["steps"].as_integer(), limits["files"].as_integer()), (Some(19), Some(19)));
    assert!(toml.contains("18 of 20"), "{toml}");
}

#[test]
fn a_signal_that_alone_pauses_too_many_becomes_a_warning() {
    let runs = [demand(5, 1), Demand { signals: [Signal::Cycle].into(), ..demand(5, 1) }];
    assert!(calibrate(&runs, 100.0).contains("cycle = \"warn\""));
    assert!(!calibrate(&runs, 50.0).contains("[signals]"));
}
