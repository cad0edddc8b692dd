//! Deciding from another terminal.

use serde_json::json;

use crate::support::*;

const WAITING: &str = "exec supervise --set unattended.action=wait --set checkpoint.ask_agent=false";

#[test]
fn continue_runs_the_held_call_and_records_the_reason() {
    let project = Project::new();
    let agent =
        project.agent("for n in 1 2 3 4 5 6; do call \"python3 -c 'print()' $n >>../home/ran\"; done");
    let job = project.start(&format!("{WAITING} --set limits.steps=4 {agent}"));
    assert_eq!(project.wait_until("/state", "paused")["waiting_for"], "decision");
    assert_eq!(project.read("../home/ran").len(), 4);
    assert_says(&project.shell("supervise show"), "(raises steps 4 → 6)");

    let refused = project.run("supervise continue --set limits.steps=4");
    assert_exit(&refused, 125);
    assert_says(&stderr(&refused), "it needs at least 5");
    assert_says(&stderr(&project.run("supervise continue --reason 'nearly there'")), "limits.steps 4 -> 6");
    assert_exit(&job.wait(), 0);
    assert_eq!(project.read("../home/ran").len(), 6);
    let pauses = &project.summary()["pauses"];
    assert_eq!((pauses.as_array().unwrap().len(), &pauses[0]["note"]), (1, &json!("nearly there")));
}

#[test]
fn replan_refuses_the_held_call_and_hands_over_the_note() {
    let project = Project::new();
    let agent = project.agent("call 'git push origin main || touch pushed'; call 'touch after'");
    let job = project.start(&format!("{WAITING} --set 'commands.confirm=[\"^git push\"]' {agent}"));
    assert_eq!(project.wait_until("/state", "paused")["pauses"][0]["reasons"], json!(["confirm"]));
    project.shell("supervise replan --note 'open a pull request'");
    assert_exit(&job.wait(), 0);
    assert!(!project.has("pushed") && project.has("after"));
    assert_says(&project.read("../home/told"), "open a pull request\\nGoal: Do the task");
}

#[test]
fn a_manual_pause_waits_and_the_persons_edits_meanwhile_are_not_the_agents() {
    let project = Project::new();
    let agent = project.agent("call 'touch theirs'; until [ -e ../home/go ]; do sleep 0.02; done; call ls");
    let job = project.start(&format!("exec supervise {agent}"));
    project.wait_until("/used/files", 1);
    assert_says(&stderr(&project.run("supervise continue")), "is not paused");
    assert_says(&stderr(&project.run("supervise pause")), "is paused");
    project.shell("touch mine ../home/go; supervise continue");
    assert_exit(&job.wait(), 0);
    assert_eq!(project.summary()["files"], json!(["theirs"]));
}

#[test]
fn a_strict_budget_wants_a_reason() {
    let project = Project::new();
    let agent = project.agent("for n in 1 2 3 4 5 6; do call \"sh -c : $n\"; done");
    let job = project.start(&format!("{WAITING} -b strict {agent}"));
    let pause = &project.wait_until("/state", "paused")["pauses"][0];
    assert_eq!((&pause["reasons"], &pause["step"]), (&json!(["checkpoint"]), &json!(5)));
    assert_says(&stderr(&project.run("supervise continue")), "--reason TEXT");
    project.shell("supervise continue --reason because");
    assert_exit(&job.wait(), 0);
}

#[test]
fn an_agent_cannot_answer_its_own_pause() {
    let project = Project::new();
    let agent = project.agent(
        "(until supervise show | grep -q ': paused'; do sleep 0.02; done; supervise continue 2>../home/said; echo $? >../home/code) &
         call ./a; call ./b",
    );
    let _job = project.start(&format!("{WAITING} --set limits.steps=1 {agent}"));
    assert_eq!(project.pid("code"), 125);
    assert_says(&project.read("../home/said"), "an agent cannot decide for its own run");
    assert_eq!(project.summary()["state"], "paused");
}

#[test]
fn a_change_that_could_mean_several_runs_lists_them() {
    let project = Project::new();
    let first_job = project.start("exec supervise -- sleep 600");
    let first = project.wait_until("/state", "running")["run"].as_str().unwrap().to_owned();
    let second_job = project.start("exec supervise -- sleep 601");
    wait_for(
        "the second run",
        || if project.summary()["run"] == first { Err(String::new()) } else { Ok(()) },
    );

    let refused = project.run("supervise stop");
    assert_exit(&refused, 125);
    assert!(stderr(&refused).contains("sleep 600") && stderr(&refused).contains("sleep 601"));
    project.shell(&format!("supervise pause {first}"));
    assert!(project.shell("supervise").lines().nth(1).unwrap().starts_with(&format!("{first}  paused")));
    project.shell(&format!("supervise stop {first}; supervise stop"));
    assert_exit(&first_job.wait(), 124);
    assert_says(&stderr(&second_job.wait()), &format!("also live: {first}"));
}

#[test]
#[cfg(target_os = "linux")]
fn what_changes_beside_a_busy_job_during_a_pause_is_counted() {
    let project = Project::new();
    let job = "(until [ -e ~/go ]; do sleep 0.02; done; date >by-$((1 + 1))) >/dev/null 2>&1 &";
    let agent = project.agent(&format!("call '{job}'; call ./held"));
    let _job = project.start(&format!("{WAITING} --set limits.steps=1 {agent}"));
    project.wait_until("/state", "paused");
    project.write("../home/go", "");
    project.wait_until("/files", json!(["by-2"]));
}

#[test]
fn the_ledger_is_corrected_and_changes_are_sorted_from_another_terminal() {
    let project = Project::new();
    let agent = project.agent("for n in 1 2 3 4; do call \"echo $n >style.css\"; call 'sh missing.sh'; done");
    let job = project.start(&format!("{WAITING} {agent}"));
    project.wait_until("/state", "paused");
    assert_says(&project.shell("supervise show"), "H1 (open, retries 3) `sh missing.sh`");
    assert_says(&stderr(&project.run("supervise correct --hypothesis H1 --as not-a-retry")), "retries at 2");
    project.shell("supervise continue --opportunistic style.css --related 'Write the script'");
    assert_exit(&job.wait(), 0);
    let follow_ups = json!([{ "file": "style.css", "bearing": "opportunistic" }, { "issue": "Write the script", "bearing": "related" }]);
    assert_eq!(project.summary()["follow_ups"], follow_ups);
}
