//! `report`, `stats` and `prune`.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::support::*;

fn stopped_run(project: &Project) {
    let agent = project.agent("call 'cp ../home/text page.txt'; call 'echo two'; call 'echo three'");
    project.write("../home/text", format!("<script>x</script>\nkey ghp_{}\n", "a1B2".repeat(9)));
    assert_exit(&project.run(&format!("supervise --goal '<b>Go</b>\non' --set limits.steps=2 {agent}")), 124);
}

fn stats(project: &Project) -> Value {
    serde_json::from_str(&project.shell("supervise stats --json")).unwrap()
}

/// Resumes the latest run on paper: ten seconds after its end, it repeats its last call.
fn append_recovery(project: &Project) {
    let journal = project.journal();
    let mut text = fs::read_to_string(&journal).unwrap();
    let entries: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let last = entries.last().unwrap();
    let call = entries.iter().rfind(|entry| entry["type"] == "call_admitted").unwrap().clone();
    let resumed = json!({"type": "resumed", "socket": "", "foreground": true, "findings": ["HEAD moved."], "voids_evidence": false});
    let rollback = json!({"type": "rollback_started", "target": "step 1", "restorations": []});
    for (delay, mut entry) in [(5_000, rollback), (8_000, resumed), (10_000, call)] {
        entry["at"] = json!(last["at"].as_u64().unwrap() + delay);
        entry["worked"] = last["worked"].clone();
        text += &format!("{entry}\n");
    }
    fs::write(journal, text).unwrap();
}

fn stored_run(project: &Project, id: &str, days: u64, bytes: usize) -> PathBuf {
    let run = project.home.join(".local/state/supervise/runs").join(id);
    fs::create_dir_all(run.join("snapshots")).unwrap();
    fs::write(run.join("snapshots/pack"), vec![0; bytes]).unwrap();
    let used_at = SystemTime::now() - Duration::from_hours(24 * days);
    File::create(run.join("journal.jsonl")).unwrap().set_modified(used_at).unwrap();
    run
}

#[test]
fn a_report_is_brief_and_its_page_keeps_text_as_text() {
    let project = Project::new();
    stopped_run(&project);
    let report = project.shell("supervise report --html ../home/page.html");
    assert!(report.lines().count() <= 10, "{report}");
    for expected in
        [": stopped", "Asked <b>Go</b> on", "steps 2", "1 file (+2 -0): page.txt", "supervise resume"]
    {
        assert_says(&report, expected);
    }
    let page = project.read("../home/page.html");
    for expected in
        ["default-src 'none'", "+&lt;script&gt;x", "stopped by the unattended policy", "class=\"cause\""]
    {
        assert_says(&page, expected);
    }
    assert!(!page.contains("<script") && !page.contains("<b>Go") && !page.contains("a1B2a1B2"));
    assert_exit(&project.run("supervise report --html no/such/folder.html"), 125);
}

#[test]
fn a_page_tells_of_recoveries_and_of_a_missing_store() {
    let project = Project::new();
    stopped_run(&project);
    append_recovery(&project);
    fs::remove_dir_all(project.journal().with_file_name("snapshots")).unwrap();
    assert_says(&project.shell("supervise report --html ../home/page.html"), "a rollback is unfinished");
    for expected in ["snapshots are missing", "HEAD moved.", "Rolled back to step 1"] {
        assert_says(&project.read("../home/page.html"), expected);
    }
}

#[test]
fn a_claim_with_no_test_behind_it_is_only_claimed() {
    let project = Project::new();
    project.shell(&format!("supervise {}", project.agent("call 'echo >f'; finish 'All tests pass.'; true")));
    assert_says(&project.shell("supervise report"), "Verified nothing Only claimed “All tests pass");
}

#[test]
fn stats_leave_out_the_demo_and_count_recoveries() {
    let project = Project::new();
    project.shell("supervise demo");
    let none = stats(&project);
    assert_eq!(none["runs"], 0);
    for figure in ["effective_rate", "recoverable_rate", "rerun_rate", "seconds_to_recover"] {
        assert_eq!(none.get(figure), Some(&Value::Null));
    }
    stopped_run(&project);
    append_recovery(&project);
    assert_exit(&project.run("supervise -- false"), 1);
    let figures = stats(&project);
    assert_eq!(figures["recoverable_rate"], 0.5);
    assert_eq!(figures["seconds_to_recover"], 10.0);
    assert_eq!(figures["pauses"], json!({"steps": {"stop": 1}}));
    let text = project.shell("supervise stats");
    assert_says(&text, "Reruns 33.3% (1 of 3 steps)");
    assert_says(&text, "above 10%");
}

#[test]
fn prune_takes_old_runs_then_the_oldest_and_spares_the_live_and_the_linked() {
    let project = Project::new();
    let [live, moved, old, older, newer] =
        [("live", 90), ("moved", 80), ("old", 31), ("older", 9), ("newer", 1)]
            .map(|(id, days)| stored_run(&project, id, days, 1_000));
    let lock = File::create(live.join("lock")).unwrap();
    lock.lock().unwrap();
    fs::rename(&moved, project.home.join("moved")).unwrap();
    std::os::unix::fs::symlink(project.home.join("moved"), &moved).unwrap();
    project.write("shared", vec![0; 50_000]);
    fs::hard_link(project.root.join("shared"), newer.join("snapshots/shared")).unwrap();

    let plan = project.shell("supervise prune --max-size 2.5KB --dry-run");
    assert_says(&plan, "Would remove 2 runs and free 2.0 KB");
    for size in ["5", "lots", "-1GB"] {
        assert_exit(&project.run(&format!("supervise prune --max-size={size}")), 125);
    }
    assert_says(&project.shell("supervise prune"), "Removed old (1.0 KB): last used 31 days ago");
    assert!(!old.exists() && older.exists());
    assert_says(&project.shell("supervise prune --max-size 2.5KB"), "Removed 1 run and freed 1.0 KB");
    assert!(!older.exists() && newer.exists());
    project.shell("supervise prune --older-than 0d");
    assert!(!newer.exists() && project.has("shared"));
    assert!(live.join("snapshots/pack").exists() && moved.join("snapshots/pack").exists());
}
