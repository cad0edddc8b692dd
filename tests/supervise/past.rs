//! `replay` and `calibrate`.

use serde_json::{Value, json};

use crate::support::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

fn with_logs() -> Project {
    let project = Project::new();
    project.shell(&format!("cp '{FIXTURES}'/codex/0.177.3/exec-rollout.jsonl codex.jsonl; cp '{FIXTURES}'/claude/2.1.358/all-actions.transcript.jsonl claude.jsonl"));
    project
}

#[test]
fn each_log_gets_a_line_and_a_bad_one_stops_no_other() {
    let project = with_logs();
    project.shell("gzip codex.jsonl; echo hello >notes.txt; head -c 20000 claude.jsonl >cut.jsonl");
    let output = project.run("supervise replay --json --set limits.steps=2 codex.jsonl.gz notes.txt missing cut.jsonl claude.jsonl");
    assert_exit(&output, 125);
    for expected in [
        "notes.txt: it is not a log that we know",
        "Codex rollouts",
        "cannot replay missing: No such file",
        "cut.jsonl is cut off",
    ] {
        assert_says(&stderr(&output), expected);
    }
    let lines: Vec<Value> = stdout(&output).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        lines.iter().map(|line| &line["log"]).collect::<Vec<_>>(),
        ["codex.jsonl.gz", "cut.jsonl", "claude.jsonl"]
    );
    assert_eq!(lines[0]["tokens"], json!({ "input": 16_200, "cached": 13_600, "output": 370 }));
    assert_eq!(
        (&lines[0]["files"], &lines[0]["pauses"][0]["reasons"]),
        (&json!(["calc.py", "test_calc.py"]), &json!(["steps"]))
    );
    assert_eq!((&lines[1]["cut_off"], &lines[2]["cut_off"]), (&json!(true), &json!(false)));
}

#[test]
fn the_timeline_shows_where_it_would_pause_and_nothing_is_run() {
    let project = with_logs();
    project.shell("sed -i.bak 's/python3 test_calc.py/touch ran/g' claude.jsonl");
    let timeline = project
        .shell("supervise replay --set limits.files=1 --set 'task.done_when=touch checked' claude.jsonl");
    assert_says(&timeline, "==> would pause. Files");
    assert!(timeline.contains("touch ran") && !project.has("ran") && !project.has("checked"));
    assert_eq!(project.shell("supervise list --json"), "[]\n");
}

#[test]
fn a_calibrated_budget_leaves_the_users_own_runs_and_logs_alone() {
    let project = with_logs();
    assert_says(&stderr(&project.run("supervise calibrate")), "no past run");
    project.shell("mkdir -p ~/.claude/projects/a ~/.codex/sessions/2026; cp claude.jsonl ~/.claude/projects/a/; cp codex.jsonl ~/.codex/sessions/2026/rollout-a.jsonl");
    let output = project.run("supervise calibrate --share 100 -o mine.toml");
    assert_says(&stderr(&output), "with only 2 runs to go by");
    assert_says(
        &stderr(&project.run("supervise replay -b mine.toml codex.jsonl claude.jsonl")),
        "would have paused 0 of 2 runs",
    );
    assert_says(&project.read("mine.toml"), "files = 2");
    assert_exit(&project.run("supervise calibrate -o mine.toml"), 125);
}

/// Replays with 500 MB of address space, of which the program and its threads take a good part.
fn replay_in_little_memory(project: &Project, log: &str) -> std::process::Output {
    project.run(&format!("ulimit -v 500000; supervise replay --json {log}"))
}

#[test]
fn a_log_past_our_limits_is_refused_with_a_hint() {
    let project = with_logs();
    project.shell("(cat claude.jsonl; head -c 60000000 /dev/zero) | gzip >bomb.gz");
    project.shell("cp claude.jsonl huge; dd if=/dev/null of=huge bs=1048576 seek=17000");
    project.shell("(cat claude.jsonl; yes | head -n 2000000) >noisy; : >empty");
    for (log, expected) in [
        ("bomb.gz", "over 200 times its size; if it is a log, gunzip it"),
        ("huge", "over 16 GiB; cut it"),
        ("noisy", "over 100000 of its lines are unreadable"),
        ("empty", "it is empty"),
        ("/dev/zero", "not a log that we know"),
    ] {
        let output = replay_in_little_memory(&project, log);
        assert_exit(&output, 125);
        assert_says(&stderr(&output), expected);
    }
}

#[test]
fn a_line_past_our_limits_is_skipped_with_a_warning() {
    let project = with_logs();
    let row = |content: String| format!("{{\"type\":\"user\",\"usage\":{content}}}\n");
    let long = row(format!("\"{}\"", "x".repeat(17 << 20)));
    let deep = row("[".repeat(100_000) + &"]".repeat(100_000));
    let dense = row(format!("[{}0]", "0,".repeat(7_000_000)));
    project.write("log", [project.read("claude.jsonl"), long, deep, dense].concat());
    let output = replay_in_little_memory(&project, "log");
    assert_exit(&output, 0);
    assert_says(&stderr(&output), "skipped 3 lines of log");
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["total"]["tool_calls"], 9);
}

#[test]
fn a_short_call_cannot_multiply_into_much_memory() {
    let project = Project::new();
    let each = |count: usize, part: &dyn Fn(usize) -> String| (0..count).map(part).collect::<String>();
    let text = "x".repeat(200_000);
    let inputs = [
        format!("tee {} <<E\n{text}\nE", each(4000, &|number| format!("f{number} "))),
        format!("echo {text} {}", each(4000, &|number| format!(">f{number} "))),
        format!("touch d/f; {}", each(40, &|number| format!("mv d d/{number}; "))),
        format!("{}ls{}", "$(".repeat(50_000), ")".repeat(50_000)),
    ]
    .map(|command| ("bash", json!({ "command": command })));
    let literal = ("exec", json!({ "input": format!("tools.f([{}])", "0,".repeat(5_000_000)) }));
    let calls = inputs
        .into_iter()
        .chain([literal])
        .map(|(tool, input)| json!({ "function_name": tool, "arguments": input }));
    let step = json!({ "source": "agent", "tool_calls": calls.collect::<Vec<_>>() });
    project.write("log", json!({ "schema_version": "ATIF-v1.7", "steps": [step] }).to_string());
    let output = replay_in_little_memory(&project, "log");
    assert_exit(&output, 0);
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["total"]["tool_calls"], 5);
}
