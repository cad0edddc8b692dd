//! The agents that ship as profiles.

use serde_json::{Value, json};

use super::rig::{Agent, Rig, example, run};
use super::tmux::Tmux;
use crate::support::*;

on_agents!([openhands hermes mini]
    the_fix_example_is_counted,
    the_stuck_example_is_frozen_and_a_replan_starts_it_again,
    a_running_one_is_attached_to,
);
on_agents!([aider] its_edits_and_tokens_are_counted_and_it_resumes);
on_agents!([aider openhands hermes mini] a_replan_is_typed_at_its_prompt);

fn slowed(mut scenario: Value) -> Value {
    scenario["steps"].as_array_mut().unwrap().iter_mut().for_each(|step| step["delay"] = json!(0.5));
    scenario
}

fn the_fix_example_is_counted(agent: Agent) {
    let rig = Rig::new(agent, &example("fix"));
    assert_exit(&rig.supervise(""), 0);
    let summary = rig.summary();
    let used = ["steps", "files", "retries", "test_rounds"].map(|key| summary["used"][key].clone());
    assert_eq!(used, [4, 1, 0, 2], "{summary:#}");
    assert_eq!(summary["used"]["tokens"], json!((agent != Agent::Openhands).then_some(5250)));
    assert_eq!((&summary["checkpoint"]["goal"], &summary["left_running"]), (&json!("Fix add()"), &json!([])));
}

fn the_stuck_example_is_frozen_and_a_replan_starts_it_again(agent: Agent) {
    let rig = Rig::new(agent, &slowed(example("stuck")));
    if agent == Agent::Hermes {
        // With a hook of the person's own, ours are not used.
        rig.shell("printf 'hooks:\n  on_session_start: [{command: \"true\"}]\n' >>~/.hermes/config.yaml");
    }
    let _job = rig.start(&format!("exec supervise --set unattended.action=wait -- {}", agent.headless("")));
    let summary = rig.wait_until("/state", "paused");
    assert_eq!(
        (&summary["pauses"][0]["reasons"], &summary["used"]["test_rounds"]),
        (&json!(["retries"]), &json!(4))
    );

    assert_eq!(summary["enforcement"], "freeze");

    rig.shell("supervise replan --note 'Look at the sign'");
    let request = rig.request_with("Look at the sign");
    // mini-swe-agent has no conversation to take up.
    assert_eq!(request.contains("Next action"), agent == Agent::Mini, "{request}");
    // The freeze may have cost the script's next edit. The test run after that is a plain rerun, and no retry.
    assert_eq!(rig.wait_until("/pauses/1/reasons", json!(["retries"]))["used"]["retries"], 4);
}

fn a_running_one_is_attached_to(agent: Agent) {
    let rig = Rig::new(
        agent,
        &slowed(json!({ "repeat_from": 0, "steps": [run(&["python3 -c 'print({n})' >>../home/ran"])] })),
    );
    let started = rig.start(&format!("exec {}", agent.headless("")));
    wait_for("two calls", || {
        (rig.read("../home/ran").lines().count() >= 2).then_some(()).ok_or_else(String::new)
    });
    assert_exit(&rig.run(&format!("supervise attach --set limits.steps=3 {}", started.pid())), 124);
    let summary = rig.summary();
    assert_eq!((&summary["used"]["steps"], &summary["checkpoint"]["goal"]), (&json!(4), &json!("Fix add()")));
    assert!(summary["used"]["tokens"].as_u64().is_none_or(|tokens| tokens <= 5 * 1050), "{summary:#}");
}

fn write(name: &str) -> Value {
    json!({ "delay": 1, "do": [{ "write": name, "content": "text\n" }] })
}

fn its_edits_and_tokens_are_counted_and_it_resumes(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [write("one.txt"), write("two.txt"), write("three.txt")] }));
    rig.write(".aider.chat.history.md", "#### An earlier task\n> Applied edit to old.txt\n");
    let command = agent.headless("--no-stream --auto-test --test-cmd 'python3 -m unittest'");
    assert_exit(&rig.run(&format!("supervise --set limits.files=1 -- {command}")), 124);
    let summary = rig.summary();
    assert_eq!(summary["files"], json!(["one.txt", "two.txt"]));
    assert_eq!((&summary["tokens"]["input"], &summary["used"]["retries"]), (&json!(2000), &Value::Null));

    rig.shell("supervise resume --yes --set limits.files=9");
    assert!(rig.request_with("is going on (break 1)").contains("An earlier task"));
    assert!(rig.has("three.txt"));
}

fn a_replan_is_typed_at_its_prompt(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "repeat_from": 0, "steps": [write("made-{n}.txt")] }));
    let (flags, ready) = match agent {
        // The test command gets the keyboard while it runs, and must not get the note.
        Agent::Aider => ("--yes-always --auto-test --test-cmd 'sleep 1; false'", "diff>"),
        Agent::Openhands => ("--always-approve", "Type your message"),
        Agent::Hermes => ("--yolo", "❯"),
        _ => ("--yolo --task 'Fix add()'", ""),
    };
    let tmux = Tmux::running(&rig, &format!("supervise --set limits.files=1 -- {} {flags}", agent.program()));
    if !ready.is_empty() {
        tmux.see(ready);
        tmux.prompt("Fix add()");
    }
    tmux.form(1);
    // A response that is on its way may write more, and pause the run again before the note is read.
    rig.shell("supervise replan --note 'Look at the sign' --set limits.files=99");
    rig.model_reads("Look at the sign");
    if agent == Agent::Openhands {
        // The agent would read the note without being interrupted too, but only later.
        rig.shell("grep -rq PauseEvent ~/.openhands/conversations");
    }
}
