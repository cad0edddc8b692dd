//! The daily cap, where no real agent is needed. `real/quota.rs` has the rest.

use crate::support::*;

#[test]
fn a_run_that_begins_at_the_cap_starts_its_agent_only_after_a_person_has_raised_it() {
    let project = Project::new();
    project.write("../home/.config/supervise/budget.toml", "[daily]\ncost = 0\n");
    let agent = project.agent("touch ~/started");
    let stopped = project.run(&format!("supervise -b overnight {agent}"));
    assert_exit(&stopped, 124);
    assert_says(&stderr(&stopped), "Daily cap on cost $0.00/$0.00");
    assert!(!project.has("../home/started"));

    let waiting = project.start(&format!("exec supervise --set unattended.action=wait {agent}"));
    assert_eq!(project.wait_until("/state", "paused")["pauses"][0]["reasons"][0], "daily");
    project.shell("supervise continue --after-reset");
    project.wait_until("/waiting_for", "reset");
    assert!(!project.has("../home/started"));
    project.shell("supervise continue");
    assert_exit(&waiting.wait(), 0);
    assert!(project.has("../home/started"));

    assert_exit(&project.run(&format!("supervise {agent}")), 0);
}

#[test]
fn a_run_that_the_cap_stopped_is_not_resumed_past_it() {
    let project = Project::new();
    let agent = project.agent("touch ~/started");
    assert_exit(&project.run(&format!("supervise --set daily.tokens=0 {agent}")), 124);
    assert_exit(&project.run("supervise resume --yes"), 124);
    assert!(!project.has("../home/started"));
    assert_exit(&project.run("supervise resume --yes --set daily.tokens=1M"), 0);
    assert!(project.has("../home/started"));
}

#[test]
fn a_cap_that_is_set_later_applies_to_a_resumed_run() {
    let project = Project::new();
    assert_exit(
        &project.run(&format!("supervise --set limits.steps=0 {}", project.agent("call 'touch ~/ran'"))),
        124,
    );
    project.write("../home/.config/supervise/budget.toml", "[daily]\ncost = 0\n");
    assert_says(&stderr(&project.run("supervise resume --yes")), "Daily cap on cost");
    assert!(!project.has("../home/ran"));
}

#[test]
fn a_script_that_reports_only_its_tokens_is_stopped_at_the_cap() {
    let project = Project::new();
    let spend =
        r#"echo '{"event": "tokens", "id": "1", "input_tokens": 20}' >>"$SUPERVISE_EVENTS"; sleep 600"#;
    project.write("../home/spend", spend);
    let output = project.run("supervise --set daily.tokens=10 --agent script -- sh ~/spend");
    assert_exit(&output, 124);
    assert_says(&stderr(&output), "Daily cap on tokens 20/10");
}
