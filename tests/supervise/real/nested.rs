//! Agents and jobs that the agent starts from its shell.

use std::env;

use serde_json::{Value, json};

use super::rig::{Agent, Rig, run};
use super::tmux::Tmux;
use crate::support::*;

on_each_agent!(an_agent_of_the_same_kind_is_counted_once, an_agent_of_another_kind_is_counted);
on_agents!([codex claude]
    a_nested_agent_is_frozen_at_the_limit,
    agents_in_the_background_with_another_home_are_counted,
    a_nested_agent_without_a_log_earns_a_warning,
    an_attached_agent_keeps_its_session,
    the_form_names_the_jobs_and_freezes_them,
);

/// Codex runs a login shell, which sets a PATH of its own.
fn with_path(command: &str) -> String {
    format!("PATH='{}' {command} </dev/null", env::var("PATH").unwrap())
}

/// Runs `~/script.sh` in one call. Codex would not wait for more than ten seconds by default.
fn call_of_script(agent: Agent) -> Value {
    let command = with_path("sh ~/script.sh");
    if agent == Agent::Codex {
        json!({ "do": [{ "tool": "exec_command", "args": { "cmd": command, "yield_time_ms": 30_000 } }] })
    } else {
        run(&[&command])
    }
}

fn done() -> Value {
    json!({ "say": "Done." })
}

/// Each response of the scripted model has 1,050 tokens.
#[track_caller]
fn assert_spent(rig: &Rig, calls: u64, requests: u64) {
    let summary = rig.summary();
    let total =
        ["tool_calls", "requests", "tokens"].map(|counter| summary["total"][counter].as_u64().unwrap());
    assert_eq!(total, [calls, requests, requests * 1050], "{summary:#}");
    let count = |kind: &str| rig.entries().iter().filter(|entry| entry["type"] == kind).count();
    assert_eq!([count("session_started"), rig.count_prompts()], [1, 1]);
}

/// Gemini CLI and opencode pass our hooks on to the nested agent.
fn an_agent_of_the_same_kind_is_counted_once(agent: Agent) {
    let rig =
        Rig::new(agent, &json!({ "steps": [call_of_script(agent), run(&["echo inner"]), done(), done()] }));
    rig.write("../home/script.sh", format!("{} --version\n{}", agent.program(), agent.headless("")));
    assert_exit(&rig.supervise(""), 0);
    assert_spent(&rig, 2, 4);
    assert_eq!((&rig.summary()["warnings"], &rig.summary()["enforcement"]), (&json!([]), &json!("gate")));
}

fn an_agent_of_another_kind_is_counted(inner: Agent) {
    let outer = if inner == Agent::Claude { Agent::Codex } else { Agent::Claude };
    let mut rig = Rig::new(outer, &json!({ "steps": [call_of_script(outer), done()] }));
    rig.add(inner, &json!({ "steps": [run(&["echo inner"]), done(), done()] }));
    rig.write("../home/script.sh", format!("timeout 60 {0}\n{0}", inner.headless("")));
    assert_exit(&rig.supervise(""), 0);
    assert_spent(&rig, 2, 5);
}

fn a_nested_agent_is_frozen_at_the_limit(agent: Agent) {
    let mut step = run(&["echo {n}"]);
    step["delay"] = json!(0.5);
    let rig = Rig::new(agent, &json!({ "repeat_from": 1, "steps": [call_of_script(agent), step] }));
    rig.write("../home/script.sh", format!("echo $$ >~/inner; exec {}", agent.headless("")));
    let options = "--set limits.tokens=4000 --set unattended.action=wait";
    let _run = rig.start(&format!("exec supervise {options} -- {}", agent.headless("")));
    let summary = rig.wait_until("/state", "paused");
    assert_eq!(summary["used"]["tokens"], 4200);
    assert_eq!(process_state(rig.pid("inner")), Some('T'));

    let before = rig.requests().len();
    assert_exit(&rig.run("supervise continue"), 0);
    wait_for("more requests", || (rig.requests().len() > before).then_some(()).ok_or_else(String::new));
    assert_exit(&rig.run("supervise stop"), 0);
    wait_for_end(rig.pid("inner"));
}

/// The call that starts them returns at once, and its text does not show that it leaves a job.
fn agents_in_the_background_with_another_home_are_counted(outer: Agent) {
    let (inner, home) = match outer {
        Agent::Codex => (Agent::Claude, "cp -r ~/.claude ~/other; export CLAUDE_CONFIG_DIR=~/other"),
        _ => (Agent::Codex, "cp -r ~/.codex ~/other; export CODEX_HOME=~/other"),
    };
    let mut rig = Rig::new(outer, &json!({ "steps": [call_of_script(outer), done()] }));
    rig.add(inner, &json!({ "steps": [] }));
    let agents =
        format!("{home}; until [ -e ~/go ]; do sleep 0.05; done; {0}; {0} & {0}; wait", inner.headless(""));
    rig.write("../home/agents.sh", format!("touch ~/detached; {agents}"));
    // Codex ends what a command leaves in its own process group.
    let detach = "setsid sh ~/agents.sh >/dev/null 2>&1 & until [ -e ~/detached ]; do sleep 0.05; done";
    rig.write("../home/script.sh", detach);
    let tmux = Tmux::prompting(&rig, "", "Fix add()");
    tmux.see("Done.");
    rig.wait_until("/total/requests", 2);
    rig.write("../home/go", "");
    rig.wait_until("/total/requests", 5);
    assert_spent(&rig, 1, 5);
}

fn a_nested_agent_without_a_log_earns_a_warning(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [call_of_script(agent), done(), done()] }));
    let flag = if agent == Agent::Codex { "--ephemeral" } else { "--no-session-persistence" };
    rig.write("../home/script.sh", agent.headless(flag));
    let output = rig.supervise("");
    assert_says(&stderr(&output), &format!("has started `{}`, whose log cannot be found", agent.program()));
    assert_eq!(rig.summary()["warnings"][0]["kind"], "uncounted");
    assert_spent(&rig, 1, 2);
}

fn an_attached_agent_keeps_its_session(agent: Agent) {
    let mut inner_call = run(&["echo inner"]);
    inner_call["delay"] = json!(0.5);
    let rig = Rig::new(agent, &json!({ "steps": [call_of_script(agent), inner_call, done(), done()] }));
    let script = format!("touch ~/waiting; until [ -e ~/go ]; do sleep 0.05; done; {}", agent.headless(""));
    rig.write("../home/script.sh", script);
    let outer = rig.start(&format!("exec {} </dev/null", agent.headless("")));
    rig.wait_for_file("waiting");
    let attach = rig.start(&format!("exec supervise attach {}", outer.pid()));
    rig.wait_until("/state", "running");
    rig.write("../home/go", "");
    assert_exit(&attach.wait(), 123);
    // The first response came before the attach.
    assert_eq!(
        (&rig.summary()["total"]["tokens"], &rig.summary()["warnings"]),
        (&json!(3 * 1050), &json!([]))
    );
    assert_eq!(rig.entries().iter().filter(|entry| entry["type"] == "session_started").count(), 1);
}

fn the_form_names_the_jobs_and_freezes_them(agent: Agent) {
    let job = |name: &str| format!("sh ../home/job.sh {name}");
    let managed = if agent == Agent::Codex {
        json!({ "tool": "exec_command", "args": { "cmd": job("one"), "yield_time_ms": 300 } })
    } else {
        json!({ "tool": "Bash", "args": { "command": job("one"), "run_in_background": true } })
    };
    let detached = run(&[&format!(
        "setsid nohup {} >/dev/null 2>&1 & until [ -e ~/two ]; do sleep 0.05; done",
        job("two")
    )]);
    let rig =
        Rig::new(agent, &json!({ "steps": [{ "do": [managed] }, detached, run(&["touch ~/went-on"])] }));
    rig.write("../home/job.sh", "echo $$ >~/$1; while sleep 0.1; do :; done");
    if agent == Agent::Claude {
        let hook = json!({ "type": "command", "command": "sleep 600; true", "async": true });
        let settings = json!({ "hooks": { "PreToolUse": [{ "hooks": [hook] }] } });
        rig.write(".claude/settings.json", settings.to_string());
    }
    let tmux =
        Tmux::prompting(&rig, "--set checkpoint.ask_agent=false --set limits.tool_calls=2", "Fix add()");
    assert_says(&tmux.form(1), "Still running in the background");
    let pause = rig.entries().into_iter().find(|entry| entry["type"] == "paused").unwrap();
    let jobs = pause["jobs"].as_array().unwrap();
    assert!(
        jobs.len() == 2 && jobs.contains(&json!(job("one"))) && jobs.contains(&json!(job("two"))),
        "{jobs:?}"
    );

    let wait_for_frozen = |expected: [bool; 2]| {
        wait_for("the jobs to change state", || {
            let frozen = ["one", "two"].map(|name| process_state(rig.pid(name)).unwrap() == 'T');
            (frozen == expected).then_some(()).ok_or_else(|| tmux.screen())
        });
    };
    wait_for_frozen([false; 2]);
    tmux.press(&["z"]);
    wait_for_frozen([true; 2]);
    tmux.press(&["c", "Enter"]);
    wait_for_frozen([false; 2]);
    rig.wait_for_file("went-on");
}
