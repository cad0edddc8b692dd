//! What Claude Code spends outside its tool calls, and the ways in which it could leave its budget.

use std::time::Duration;

use serde_json::{Value, json};

use super::rig::{Agent, Rig, run};
use super::tmux::Tmux;
use crate::support::{assert_exit, assert_says, let_pass, stderr, stdout, wait_for, wait_up_to};

on_agents!([claude]
    the_quota_is_reported_and_nothing_is_printed,
    a_compaction_costs_what_the_agent_says,
    only_the_calls_that_ran_are_charged,
    an_edit_that_the_person_refuses_is_not_charged,
    a_scheduled_prompt_refills_no_limit,
    a_loop_of_the_users_own_stop_hook_is_paused,
    done_when_is_handed_back_more_often_than_the_agents_own_cap,
    a_slash_command_starts_a_task_live_and_in_a_replay,
    a_background_subagent_outlasts_the_agents_own_timeouts,
    the_limits_menu_is_closed_before_we_type,
    background_keeps_the_work_in_the_run,
    a_resume_goes_on_in_the_same_worktree,
    a_managed_setting_that_removes_the_gate_is_named,
);

fn set_settings(rig: &Rig, settings: &Value) {
    rig.write("../home/.claude/settings.json", settings.to_string());
}

fn hook(command: &str) -> Value {
    json!([{ "hooks": [{ "type": "command", "command": command }] }])
}

fn count_entries(rig: &Rig, kind: &str) -> usize {
    rig.entries().iter().filter(|entry| entry["type"] == kind).count()
}

fn the_quota_is_reported_and_nothing_is_printed(agent: Agent) {
    let quota =
        json!({ "short": { "used": 12, "resets_in": 900 }, "weekly": { "used": 34, "resets_in": 90_000 } });
    let rig = Rig::subscribed(agent, &json!({ "quota": quota, "steps": [run(&["true"])] }));
    let output = rig.supervise("");
    assert_exit(&output, 0);
    assert_eq!(stdout(&output), "Done.\n");
    assert!(!stderr(&output).contains("module"), "{}", stderr(&output));
    let summary = rig.summary();
    assert_eq!(
        [0, 1].map(|window| summary["quota"][window]["used_percent"].as_f64()),
        [Some(12.0), Some(34.0)]
    );
}

fn a_compaction_costs_what_the_agent_says(agent: Agent) {
    let full = json!({ "do": [{ "run": "true" }], "tokens": { "input": 990_000, "cached": 980_000 } });
    let rig = Rig::new(agent, &json!({ "steps": [run(&["true"]), full, run(&["true"])] }));
    let output = rig.run(&format!("supervise -- {}", agent.headless("--output-format json")));
    let own: Value = serde_json::from_str(&stdout(&output)).unwrap();
    let total = &rig.summary()["total"];
    let requests = rig.read("../home/requests.jsonl").lines().count();
    assert!(requests > rig.requests().len(), "there was no compaction");
    assert_eq!(total["requests"], requests);
    let difference = total["cost"].as_f64().unwrap() - own["total_cost_usd"].as_f64().unwrap();
    assert!(difference.abs() < 0.0002, "{total} against {own}");
}

fn only_the_calls_that_ran_are_charged(agent: Agent) {
    let imitation = "echo Permission to use Bash has been denied.; exit 1";
    let commands = ["rm calc.py", "echo unwanted", "python3 calc.py", imitation];
    let mut steps = Vec::from(commands.map(|command| run(&[command])));
    steps.push(json!({ "do": [{ "read": "missing.txt" }] }));
    let rig = Rig::new(agent, &json!({ "steps": steps }));
    set_settings(
        &rig,
        &json!({
            "permissions": { "defaultMode": "acceptEdits", "allow": ["Bash(echo *)", "Bash(exit *)"], "deny": ["Bash(rm *)"] },
            "hooks": { "PreToolUse": hook("if grep -q unwanted; then exit 2; fi") },
        }),
    );
    assert_exit(&rig.supervise("--set limits.tool_calls=2"), 0);
    assert_eq!((count_entries(&rig, "call_declined"), &rig.summary()["total"]["tool_calls"]), (3, &json!(2)));
}

fn an_edit_that_the_person_refuses_is_not_charged(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [{ "do": [{ "write": "new.py", "content": "x" }] }] }));
    set_settings(&rig, &json!({ "permissions": { "defaultMode": "acceptEdits", "ask": ["Write", "Edit"] } }));
    let tmux = Tmux::prompting(&rig, "", "Write it");
    tmux.see("Do you want to");
    rig.wait_until("/total/tool_calls", 1);
    wait_for("the refund", || {
        // The dialog ignores the keys of its first moment.
        if tmux.screen().contains("Do you want to") {
            tmux.press(&["Escape"]);
        }
        (rig.summary()["total"]["tool_calls"] == 0).then_some(()).ok_or_else(|| tmux.screen())
    });
    assert!(!rig.has("new.py"));
}

fn a_scheduled_prompt_refills_no_limit(agent: Agent) {
    let schedule = json!({ "tool": "CronCreate", "args": { "cron": "* * * * *", "prompt": "Look.", "recurring": false } });
    let steps = json!([{ "do": [schedule] }, { "say": "Scheduled." }, run(&["touch ran"])]);
    let rig = Rig::new(agent, &json!({ "steps": steps }));
    let tmux = Tmux::prompting(&rig, "--set limits.tool_calls=1 --set checkpoint.ask_agent=false", "Watch");
    wait_up_to(Duration::from_secs(150), "the pause", || {
        (rig.summary()["state"] == "paused" || rig.has("ran")).then_some(()).ok_or_else(|| tmux.screen())
    });
    assert_eq!((rig.has("ran"), rig.count_prompts()), (false, 1));
}

fn a_loop_of_the_users_own_stop_hook_is_paused(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [{ "say": "Thought {n}." }], "repeat_from": 0 }));
    set_settings(&rig, &json!({ "hooks": { "Stop": hook("echo Go on >&2; exit 2") } }));
    let output = rig.supervise("");
    assert_exit(&output, 124);
    assert_eq!(rig.summary()["pauses"][0]["reasons"], json!(["only_talk"]));
    assert!(rig.requests().len() <= 12, "{}", rig.requests().len());
}

fn done_when_is_handed_back_more_often_than_the_agents_own_cap(agent: Agent) {
    let options = "--done-when 'python3 -m unittest' --set limits.retries=12";
    // The agent's cap counts blocks in a row, so the agent makes no call here.
    let scenario = json!({ "steps": [{ "say": "Done {n}." }], "repeat_from": 0 });
    let rig = Rig::new(agent, &scenario);
    assert_exit(&rig.supervise(options), 123);
    assert_eq!(count_entries(&rig, "handed_back"), 12);

    let rig = Rig::new(agent, &scenario);
    rig.run(&format!("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP=3 supervise {options} -- {}", agent.headless("")));
    assert_eq!(rig.requests().len(), 4, "the person's own cap stays");
}

fn a_slash_command_starts_a_task_live_and_in_a_replay(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [run(&["true"])] }));
    rig.write("../home/.claude/commands/repair.md", "Repair $ARGUMENTS.");
    assert_exit(&rig.run("supervise -- claude -p '/repair calc.py'"), 0);
    let task = rig.entries().into_iter().find(|entry| entry["type"] == "task_started").unwrap();
    let replay = rig.shell("supervise replay --json --set limits.steps=0 ~/.claude/projects/*/*.jsonl");
    let replayed: Value = serde_json::from_str(&replay).unwrap();
    assert_eq!([&task["prompt"], &replayed["checkpoint"]["goal"]], ["/repair calc.py"; 2]);
}

/// The two timeouts are ten minutes by default. Here the person has made them short.
fn a_background_subagent_outlasts_the_agents_own_timeouts(agent: Agent) {
    let mut delegation = agent.delegation("worker");
    delegation["args"]["run_in_background"] = json!(true);
    // Both threads draw on one list. The command keeps the main thread back until the sub-agent has taken a step.
    let first = json!({ "do": [delegation, { "run": "until [ -e began ]; do sleep 0.1; done" }] });
    let begin = run(&["touch began; until [ -e ~/main-ended ]; do sleep 0.1; done"]);
    let rig =
        Rig::new(agent, &json!({ "steps": [first, begin, { "say": "Waiting." }, run(&["touch finished"])] }));
    set_settings(
        &rig,
        &json!({ "permissions": { "allow": ["Bash"] }, "hooks": { "Stop": hook("touch ~/main-ended") } }),
    );
    let mut job = rig.start(&format!(
        "CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS=1000 CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS=1000 exec supervise \
         --set limits.tool_calls=3 --set unattended.action=wait --set checkpoint.ask_agent=false -- {}",
        agent.headless("--permission-mode acceptEdits")
    ));
    rig.wait_until("/state", "paused");
    let_pass(Duration::from_secs(10));
    assert!(!job.has_ended() && !rig.has("finished"));
    rig.shell("supervise continue --set limits.tool_calls=50");
    assert_exit(&job.wait(), 0);
    assert!(rig.has("finished"));
}

fn the_limits_menu_is_closed_before_we_type(agent: Agent) {
    let limit = json!({ "quota": { "reached": "weekly", "weekly": { "resets_in": 15 } } });
    let rig = Rig::subscribed(agent, &json!({ "steps": [limit, { "say": "Went on." }] }));
    // Otherwise the menu opens only if the reset is more than a day away.
    set_settings(&rig, &json!({ "autoContinueAtUsageLimit": false }));
    let tmux = Tmux::prompting(&rig, "--set unattended.at_usage_limit=wait", "Fix add()");
    wait_for("the menu", || {
        let status = rig.run("cat ~/.claude/sessions/*.json");
        stdout(&status).contains("dialog open").then_some(()).ok_or_else(|| tmux.screen())
    });
    rig.model_reads("The usage limit has been reset");
    tmux.see("Went on.");
    assert_eq!(rig.count_prompts(), 1);
}

fn background_keeps_the_work_in_the_run(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [{ "say": "Ready." }, run(&["touch worked"])] }));
    let tmux = Tmux::prompting(&rig, "", "Begin");
    tmux.see("Ready.");
    tmux.prompt("/background keep working");
    tmux.see("No budget can hold");
    tmux.see("Done.");
    assert_eq!((rig.has("worked"), &rig.summary()["total"]["tool_calls"]), (true, &json!(1)));
}

fn a_managed_setting_that_removes_the_gate_is_named(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [run(&["touch worked"])] }));
    rig.write("../home/etc/claude-code/managed-settings.json", r#"{"disableSideloadFlags": true}"#);
    // The mount is private to this command.
    let managed = |command: &str| {
        rig.run(&format!("unshare --map-root-user --mount sh -c \"mount --bind ~/etc /etc && {command}\""))
    };
    assert_says(&stdout(&managed("supervise doctor")), "disableSideloadFlags");
    let output = managed(&format!("supervise -- {}", agent.headless("")));
    assert_exit(&output, 0);
    assert_says(&stderr(&output), "disableSideloadFlags");
    assert_eq!((rig.has("worked"), &rig.summary()["enforcement"]), (true, &json!("freeze")));
}

fn a_resume_goes_on_in_the_same_worktree(agent: Agent) {
    let step = run(&["pwd >>~/folders"]);
    let rig = Rig::new(agent, &json!({ "steps": [step, step, step] }));
    let options = "--set limits.tool_calls=1 --set checkpoint.ask_agent=false";
    assert_exit(&rig.run(&format!("supervise {options} -- {}", agent.headless("-w"))), 124);
    assert_exit(&rig.run("supervise resume --yes --set limits.tool_calls=9"), 0);
    let folders = rig.read("../home/folders");
    let (first, second) = folders.split_once('\n').unwrap();
    assert_eq!(first, second.trim_end());
    assert_says(first, "worktrees");
}
