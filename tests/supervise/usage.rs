//! `supervise usage`, and what `stats` and `prune` make of spending.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

const DAY: u64 = 24 * 3_600_000;

fn usage(project: &Project, options: &str) -> Value {
    serde_json::from_str(&project.shell(&format!("supervise usage --json {options}"))).unwrap()
}

fn append(journal: &Path, days_ago: u64, mut record: Value) {
    let text = fs::read_to_string(journal).unwrap();
    let last: Value = serde_json::from_str(text.lines().last().unwrap()).unwrap();
    record["at"] = json!(jiff::Timestamp::now().as_millisecond() as u64 - days_ago * DAY);
    record["worked"] = last["worked"].clone();
    fs::write(journal, format!("{text}{record}\n")).unwrap();
}

/// Adds a response of 1,500 tokens and 25 cents to the journal of a run that has ended.
fn spend(journal: &Path, days_ago: u64, is_estimate: bool) {
    append(journal, days_ago, json!({ "type": "counters_found", "counters": ["tokens"] }));
    let usage = json!({ "input": 10_000, "cached": 9_000, "output": 500 });
    let response = days_ago.to_string();
    let charge = json!({ "type": "tokens_used", "response": response, "usage": usage, "cost": 250_000, "is_estimate": is_estimate });
    append(journal, days_ago, charge);
}

#[test]
fn with_no_runs_it_gives_the_caps_and_says_that_the_quota_is_unknown() {
    let project = Project::new();
    assert_says(&project.shell("supervise usage"), "no daily cap is set");
    project.write("../home/.config/supervise/budget.toml", "[daily]\ncost = 20");
    let text = project.shell("supervise usage");
    for expected in
        ["cost $0.00 of a daily cap of $20.00", "Quota unknown", "Nothing was spent in the last 7 days"]
    {
        assert_says(&text, expected);
    }
    assert_eq!(usage(&project, "")["daily_caps"], json!({ "tokens": null, "cost": 20.0 }));
    assert_exit(&project.run("supervise usage --since 0"), 125);
}

#[test]
fn the_figures_are_the_same_from_a_digest_from_a_journal_and_after_an_older_digest() {
    let project = Project::new();
    project.shell("supervise -- true");
    let journal = project.journal();
    spend(&journal, 10, false);
    spend(&journal, 0, true);
    let from_journal = usage(&project, "");
    let total = json!({ "runs": 1, "tokens": 1500, "input": 10_000, "requests": 1, "cost": 0.25, "cost_is_estimate": true, "incomplete": [] });
    assert_eq!(from_journal["total"], total);
    assert_eq!(usage(&project, ""), from_journal);

    // The release 0.1.0 wrote the same version number, and no format.
    let path = journal.with_file_name("digest.json");
    let mut digest: Value = serde_json::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
    digest["row"]["spending"]["tasks"] = json!([]);
    fs::write(&path, digest.to_string()).unwrap();
    assert_eq!(usage(&project, "")["total"]["runs"], 0, "a current digest is believed");
    digest.as_object_mut().unwrap().remove("format").unwrap();
    fs::write(&path, digest.to_string()).unwrap();
    assert_eq!(usage(&project, ""), from_journal);

    assert_eq!(usage(&project, "--since 30")["total"]["tokens"], 3000);
    assert_says(&project.shell("supervise stats"), "Tokens 3k (all input 20k) Cost ~$0.50 (upper estimate)");
}

#[test]
fn todays_cap_includes_a_raise_and_the_quota_is_the_latest_of_any_run() {
    let project = Project::new();
    project.write("../home/.config/supervise/budget.toml", "[daily]\ntokens = 1000");
    let far_future = 4_000_000_000_000_u64;
    for (days_ago, used) in [(0, 8100), (2, 4000)] {
        project.shell("supervise --summary ~/summary.json -- true");
        let summary: Value = serde_json::from_str(&project.read("../home/summary.json")).unwrap();
        let run = project.home.join(".local/state/supervise/runs").join(summary["run"].as_str().unwrap());
        let journal = run.join("journal.jsonl");
        let windows = json!([{ "window": "weekly", "used": used, "resets_at": far_future }]);
        append(&journal, days_ago, json!({ "type": "quota_seen", "windows": windows, "charged": 0 }));
        let raise = json!({ "type": "raised", "cause": { "daily": "tokens" }, "to": 2000 + days_ago, "until": far_future });
        append(&journal, days_ago, raise);
    }
    let usage = usage(&project, "");
    assert_eq!(
        (&usage["daily_caps"]["tokens"], &usage["quota"][0]["used_percent"]),
        (&json!(2000), &json!(81))
    );
    assert_says(&project.shell("supervise usage"), "s ago weekly 81%, resets");
}

#[test]
fn a_plans_runs_belong_to_the_plans_project() {
    let project = Project::new();
    let tasks = "[[task]]\nid = 'a'\nprompt = 'a'\n[[task]]\nid = 'b'\nprompt = 'b'";
    project.write("../home/plan.toml", format!("goal = 'g'\nagent = ['touch', '{{task}}']\n{tasks}"));
    project.shell("git commit -q --allow-empty -m start; supervise plan run ~/plan.toml");
    for run in fs::read_dir(project.home.join(".local/state/supervise/runs")).unwrap() {
        spend(&run.unwrap().path().join("journal.jsonl"), 0, false);
    }
    let usage = usage(&project, "");
    let [only] = &usage["projects"].as_array().unwrap()[..] else { panic!("{usage:#}") };
    assert_eq!((&only["root"], &only["runs"], &only["cost"]), (&json!(project.root), &json!(2), &json!(0.5)));
    assert_eq!((&usage["tasks"][0]["task"], &usage["tasks"][1]["task"]), (&json!("a"), &json!("b")));
}

#[test]
fn prune_keeps_a_run_that_has_spent_today_and_says_why() {
    for (days_ago, is_kept) in [(0, true), (2, false)] {
        let project = Project::new();
        project.shell("supervise -- true");
        let journal = project.journal();
        spend(&journal, days_ago, false);
        let output = project.run("supervise prune --older-than 0 --max-size 0");
        assert_exit(&output, 0);
        assert_eq!(
            (journal.exists(), stderr(&output).contains("counts towards today's total")),
            (is_kept, is_kept)
        );
    }
}
