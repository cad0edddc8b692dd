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
        "notes.txt is not a log that we know",
        "Codex rollouts",
        "cannot read missing",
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
