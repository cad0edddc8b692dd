//! The fields of our JSON, on which scripts depend. A list here may grow, and never loses a name.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

const COUNTERS: &str = "steps files retries test_rounds tool_calls requests subagents tokens time cost quota";

/// `fields` gives the keys of the object at each JSON pointer, all of which `docs` must name.
#[track_caller]
fn assert_fields(json: &Value, docs: &[&str], fields: &[(&str, &str)]) {
    for (pointer, expected) in fields {
        let object = json.pointer(pointer).and_then(Value::as_object);
        let keys: BTreeSet<&str> = object.into_iter().flatten().map(|(key, _)| key.as_str()).collect();
        assert_eq!(keys, expected.split_whitespace().collect(), "at `{pointer}` in {json:#}");
        for key in keys {
            assert!(docs.iter().any(|page| page.contains(&format!("`{key}`"))), "`{key}` is not documented");
        }
    }
}

fn printed(project: &Project, line: &str) -> Value {
    serde_json::from_str(&project.shell(line)).unwrap()
}

#[test]
fn a_runs_summary_and_the_statistics() {
    let project = Project::new();
    project.write("fails.py", "raise ValueError('no')");
    let agent = project.agent("call 'python3 fails.py'; call 'python3 -V'; finish 'No idea.'");
    let options = "--summary ~/summary.json --set limits.steps=1 --set signals.no_hypothesis=warn --set checkpoint.ask_agent=true";
    assert_exit(&project.run(&format!("supervise {options} {agent}")), 124);
    let summary = project.summary();
    assert_fields(
        &summary,
        &[include_str!("../../docs/commands.md"), include_str!("../../docs/budgets.md")],
        &[
            (
                "",
                "schema run agent budget state waiting_for waiting_until outcome exit_code enforcement root started_at \
                 plan task worker cost_is_estimate quota \
                 used total limits ceiling tokens effective_rate actions waste tool_success_rate step_seconds evidence \
                 ledger goal tasks prompts complaints issues follow_ups files warnings checkpoint claimed_fields pauses phase breaks reruns \
                 skipped_lines left_running",
            ),
            ("/used", COUNTERS),
            ("/total", COUNTERS),
            ("/limits", COUNTERS),
            ("/ceiling", COUNTERS),
            ("/tokens", "input cached output"),
            ("/waste", "repeated_search repeated_test invalid_attempt unrelated_change"),
            ("/step_seconds", "median max"),
            ("/evidence/0", "source text passed step status"),
            ("/ledger/0", "number status check tests retries attempts"),
            ("/ledger/0/attempts/0", "step theory files error investigation"),
            ("/warnings/0", "kind message"),
            ("/checkpoint", "goal progress evidence remaining scope next reason_to_continue"),
            ("/pauses/0", "reasons messages step tool_call decision automatic note"),
        ],
    );
    assert_eq!(printed(&project, "cat ~/summary.json"), summary);
    assert_eq!(printed(&project, "supervise list --json")[0], summary);

    assert_fields(
        &printed(&project, "supervise stats --json"),
        &[include_str!("../../docs/reports.md")],
        &[(
            "",
            "schema since_days runs tokens input cost cost_is_estimate \
             effective_rate interrupted_runs recovered_runs recoverable_rate rerun_rate \
             seconds_to_recover pauses warnings",
        )],
    );

    project.shell("supervise -- true");
    let figures = "runs tokens input requests cost cost_is_estimate incomplete";
    let line = |names: &str| format!("{names} {figures}");
    assert_fields(
        &printed(&project, "supervise usage --json"),
        &[include_str!("../../docs/reports.md")],
        &[
            ("", "schema since_days total today daily_caps quota days projects agents tasks"),
            ("/total", figures),
            ("/today", &line("date")),
            ("/daily_caps", "tokens cost"),
            ("/days/0", &line("date")),
            ("/projects/0", &line("root")),
            ("/agents/0", &line("agent")),
            ("/tasks/0", &line("task run plan root")),
        ],
    );
}

#[test]
fn a_plans_summary() {
    let project = Project::new();
    project.write(
        "../home/plan.toml",
        "goal = 'g'\nagent = ['touch', '{task}']\n[[task]]\nid = 'a'\nprompt = 'a'",
    );
    project.shell("git commit -q --allow-empty -m start; supervise plan run ~/plan.toml");
    assert_fields(
        &printed(&project, "supervise plan show --json"),
        &[include_str!("../../docs/plans.md"), include_str!("../../docs/budgets.md")],
        &[
            (
                "",
                "schema plan goal file root branch started_at state waiting_for outcome exit_code total ceiling \
                 cost_is_estimate tasks",
            ),
            ("/total", COUNTERS),
            ("/ceiling", COUNTERS),
            (
                "/tasks/0",
                "id state stage needs optional reason failed_attempts on_fallback runs commit files branch worktree",
            ),
            ("/tasks/0/runs/0", "run stage worker"),
        ],
    );
}

#[test]
fn a_replay_adds_its_log_to_a_runs_summary() {
    let project = Project::new();
    project.shell(&format!("supervise {}", project.agent("call true")));
    let log = json!({ "schema_version": "ATIF-v1.7", "agent": { "name": "a" }, "steps": [{ "source": "user", "message": "Fix it" }] });
    project.write("../home/log.json", log.to_string());
    let summary = project.summary();
    let own: Vec<&str> = summary.as_object().unwrap().keys().map(String::as_str).collect();
    assert_fields(
        &printed(&project, "supervise replay --json ~/log.json"),
        &[include_str!("../../docs/commands.md"), include_str!("../../docs/replay.md")],
        &[("", &format!("{} log log_format cut_off", own.join(" ")))],
    );
}
