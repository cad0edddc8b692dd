//! The agents' own interfaces inside the dashboard, in tmux.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use super::rig::{Agent, Rig, example, run};
use super::tmux::Tmux;
use crate::support::*;

on_each_agent!(
    the_form_holds_for_a_minute_and_a_replan_reaches_the_model,
    stock_permission_prompts_appear_and_cost_no_time,
    idle_time_is_free_and_a_new_prompt_restarts_the_limits,
    a_sleeping_laptop_is_charged_nothing,
    keys_work_after_a_pause_and_a_kill_restores_the_terminal,
    a_dropped_link_leaves_the_run_under_its_budget,
    taking_over_gives_the_person_the_prompt,
    a_replan_reaches_an_agent_whose_turn_was_interrupted,
);
// To Gemini CLI, that key is undo.
on_agents!([codex claude opencode] ctrl_z_and_fg_work_as_they_do_without_us);

const UNASKED: &str = "--set checkpoint.ask_agent=false";

fn seconds_used(rig: &Rig) -> f64 {
    rig.summary()["total"]["time"].as_f64().unwrap()
}

/// The milliseconds on the wall clock and on the working clock, from the latest `activity` to the entry after it.
fn time_spent(rig: &Rig, activity: &str) -> (u64, u64) {
    let entries = rig.entries();
    let changes: Vec<_> = entries.iter().filter(|entry| entry["type"] == "activity_changed").collect();
    let pair = changes.windows(2).rfind(|pair| pair[0]["activity"] == activity).unwrap();
    let passed = |clock: &str| pair[1][clock].as_u64().unwrap() - pair[0][clock].as_u64().unwrap();
    (passed("at"), passed("worked"))
}

/// A response with one step, which leaves a mark outside the working tree.
fn step() -> serde_json::Value {
    run(&[r#"python3 -c 'print({n}, end=" ")' >>../home/ran"#])
}

fn the_form_holds_for_a_minute_and_a_replan_reaches_the_model(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [step(), step(), step(), step(), step()] }));
    let tmux = Tmux::prompting(&rig, &format!("{UNASKED} --set limits.steps=2"), "Fix add()");
    assert_says(&tmux.form(1), "Steps 2/2");
    let used = seconds_used(&rig);
    // By default, the agents give up on a hook after a minute of their own time.
    let_pass(Duration::from_secs(65));
    assert_eq!((rig.requests().len(), seconds_used(&rig)), (3, used));

    tmux.press(&["r", "Look at the sign", "Enter"]);
    let before_note = rig.model_reads("Look at the sign");
    rig.wait_until("/used/steps", 3);
    let ran = wait_for("a third step", || {
        Some(rig.read("../home/ran")).filter(|ran| ran.len() > 4).ok_or_else(String::new)
    });
    assert_eq!(ran, format!("1 2 {} ", before_note + 1));
}

fn stock_permission_prompts_appear_and_cost_no_time(agent: Agent) {
    let command = "python3 -c \"open('../home/ran', 'w'); import time; time.sleep(3)\"";
    let (call, stock_settings, prompt) = match agent {
        Agent::Codex => (
            json!({ "tool": "exec_command", "args": { "cmd": command, "sandbox_permissions": "require_escalated", "justification": "May I?" } }),
            "sed -i '/^approval_policy/d; /^sandbox_mode/d' ~/.codex/config.toml",
            "Would you like to run",
        ),
        Agent::Gemini => (json!({ "run": command }), "rm ~/.gemini/policies/*", "Allow execution of"),
        Agent::Opencode => (
            json!({ "run": command }),
            r#"sed -i 's/"external_directory"/"bash": "ask", &/' ~/.config/opencode/opencode.json"#,
            "Permission required",
        ),
        // With no settings at all it starts in auto mode, whose check needs the real service.
        _ => (
            json!({ "run": command }),
            r#"echo '{"permissions":{"defaultMode":"default"}}' >~/.claude/settings.json"#,
            "Do you want to proceed?",
        ),
    };
    let edit = json!({ "edit": "calc.py", "old": "    return a - b", "new": "    return a + b" });
    let rig = Rig::new(
        agent,
        &json!({ "steps": [{ "do": [{ "read": "calc.py" }] }, { "do": [call] }, { "do": [edit] }] }),
    );
    assert_ne!(rig.shell("id -u"), "0\n");
    rig.shell(stock_settings);
    let tmux = Tmux::prompting(&rig, &format!("{UNASKED} --set limits.steps=2"), "Fix add()");
    tmux.see(prompt);
    rig.wait_until("/waiting_for", "permission");
    let used = seconds_used(&rig);
    assert!(!rig.has("../home/ran"));
    rig.write("notes.md", "What the person saves at the prompt.\n");
    wait_for("the save to be seen", || {
        let journal = rig.entries().iter().map(ToString::to_string).collect::<String>();
        journal.contains("notes.md").then_some(()).ok_or(journal)
    });

    tmux.press(&["Enter"]);
    assert_says(&tmux.form(1), "The next call has not run yet: edit calc.py");
    assert!(rig.has("../home/ran"));
    assert_eq!(rig.summary()["files"], json!([]));
    assert!(matches!(time_spent(&rig, "asking_permission"), (1.., 0)));
    assert!(seconds_used(&rig) > used + 1.0, "the approved command's time was not charged");
}

/// The engine's own test idles for the full two hours.
fn idle_time_is_free_and_a_new_prompt_restarts_the_limits(agent: Agent) {
    let rig = Rig::new(
        agent,
        &json!({ "steps": [step(), step(), { "say": "First done." }, step(), step(), { "say": "Second done." }] }),
    );
    let tmux = Tmux::prompting(&rig, "--set limits.steps=3", "First task");
    tmux.see("First done.");
    rig.wait_until("/waiting_for", "prompt");
    tmux.prompt("Second task");
    tmux.see("Second done.");
    assert!(matches!(time_spent(&rig, "idle"), (1.., 0)));
    let summary = rig.summary();
    assert_eq!(
        (&summary["used"]["steps"], &summary["total"]["steps"], &summary["pauses"]),
        (&json!(2), &json!(4), &json!([]))
    );
}

/// To its processes, a sleep is a stretch in which none of them ran.
fn a_sleeping_laptop_is_charged_nothing(agent: Agent) {
    let waiting = run(&["touch ../home/started; until [ -e ../home/awake ]; do sleep 0.1; done"]);
    let rig = Rig::new(agent, &json!({ "steps": [waiting, { "say": "Awake." }] }));
    let job = rig.start(&format!("exec supervise -- {}", agent.headless("")));
    wait_for("the command", || rig.has("../home/started").then_some(()).ok_or_else(String::new));
    let mut machine = vec![job.pid()];
    let mut next = 0;
    while let Some(&pid) = machine.get(next) {
        let stopped = rig.run(&format!("kill -STOP {pid} && cat /proc/{pid}/task/*/children"));
        machine.extend(stdout(&stopped).split_whitespace().map(|child| child.parse::<i32>().unwrap()));
        next += 1;
    }
    // The host takes five seconds without a tick for a sleep.
    let sleep = Duration::from_secs(6);
    let_pass(sleep);
    rig.write("../home/awake", "");
    machine.iter().rev().for_each(|pid| drop(rig.run(&format!("kill -CONT {pid}"))));
    assert_exit(&job.wait(), 0);
    let entries = rig.entries();
    let passed =
        |clock: &str| entries.last().unwrap()[clock].as_u64().unwrap() - entries[0][clock].as_u64().unwrap();
    assert!(Duration::from_millis(passed("at") - passed("worked")) >= sleep);
    assert_eq!((&rig.summary()["pauses"], &rig.summary()["warnings"]), (&json!([]), &json!([])));
}

fn keys_work_after_a_pause_and_a_kill_restores_the_terminal(agent: Agent) {
    let first = run(&["echo $PPID >~/agent; until [ -e ~/typing ]; do sleep 0.1; done; python3 -c pass"]);
    let rig = Rig::new(agent, &json!({ "steps": [first, step(), { "say": "All done." }] }));
    let tmux = Tmux::prompting(&rig, &format!("{UNASKED} --set limits.steps=1"), "Fix add()");
    let agent = rig.pid("agent");
    rig.write("../home/typing", "");
    // Typing that is under way as the form opens, with its letters and Enters, answers nothing.
    wait_for("the form", || {
        tmux.press(&["s", "BSpace"]);
        let screen = tmux.screen();
        if screen.contains("Checkpoint 1") { Ok(()) } else { Err(screen) }
    });
    tmux.press(&["s", "Enter", "c", "Enter"]);
    tmux.form(1);
    assert_eq!(rig.summary()["state"], "paused");

    tmux.press(&["c", "Enter"]);
    tmux.see("All done.");
    // In one burst with the text, Gemini CLI and opencode take a `!` for the start of a line, with or without us.
    tmux.press(&["C-u", "naïve 漢字x"]);
    tmux.see("naïve 漢字x");
    tmux.press(&["BSpace", "!"]);
    tmux.see("naïve 漢字!");
    let modes = "#{alternate_on} #{mouse_any_flag} #{cursor_flag}";
    assert!(tmux.display(modes).starts_with("1 1"));
    signal(agent, Signal::KILL);
    assert_says(&tmux.see("[exit 137]"), "All done.");
    assert_eq!(tmux.display(modes), "0 0 1");
    tmux.press(&["echo still-$((6 * 7))", "Enter"]);
    tmux.see("still-42");
}

fn a_dropped_link_leaves_the_run_under_its_budget(agent: Agent) {
    let mut scenario = example("stuck");
    scenario["steps"][0] = run(&["until [ -e ../home/dropped ]; do sleep 0.1; done"]);
    let rig = Rig::new(agent, &scenario);
    let tmux = Tmux::prompting(&rig, "", "Fix add()");
    rig.wait_until("/used/tool_calls", 1);
    drop(tmux);
    rig.write("../home/dropped", "");
    assert_eq!(rig.wait_until("/state", "paused")["used"]["test_rounds"], 4);

    let tmux = Tmux::running(&rig, "supervise open");
    assert_says(&tmux.form(1), "Retries 3/3");
    tmux.press(&["s", "Enter"]);
    tmux.see("[exit 124]");
}

fn taking_over_gives_the_person_the_prompt(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [step(), step(), step(), { "say": "As you wish." }] }));
    let tmux = Tmux::prompting(&rig, &format!("{UNASKED} --set limits.steps=1"), "Fix add()");
    tmux.form(1);
    tmux.press(&["t", "Enter"]);
    rig.wait_until("/waiting_for", "prompt");
    assert_eq!(rig.requests().len(), 2);
    tmux.prompt("Do it my way");
    tmux.see("As you wish.");
    assert_eq!((rig.model_reads("Do it my way"), rig.read("../home/ran")), (2, "1 3 ".to_owned()));
}

fn a_replan_reaches_an_agent_whose_turn_was_interrupted(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [step(), step(), { "say": "New plan made." }] }));
    let tmux = Tmux::prompting(&rig, &format!("{UNASKED} --set limits.steps=1"), "Fix add()");
    tmux.form(1);
    tmux.press(&["0"]);
    tmux.see("return to the form");
    tmux.press(&["Escape"]);
    if agent == Agent::Opencode {
        tmux.see("again to interrupt");
        tmux.press(&["Escape"]);
    }
    tmux.see(if agent == Agent::Gemini { "Request cancelled" } else { "nterrupted" });
    tmux.press(&["half a thought"]);
    tmux.see("half a thought");
    rig.shell("supervise replan --note 'Look at the sign'");
    assert_eq!(rig.model_reads("Look at the sign"), 2);
    assert!(!rig.requests()[2].contains("half a thought"));
    tmux.see("New plan made.");
    assert_eq!((&rig.summary()["used"]["steps"], rig.read("../home/ran")), (&json!(1), "1 ".to_owned()));
}

fn ctrl_z_and_fg_work_as_they_do_without_us(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [{ "say": "First answer." }, { "say": "Second answer." }] }));
    let tmux = Tmux::prompting(&rig, "", "Hello");
    tmux.see("First answer.");
    tmux.press(&["C-z"]);
    tmux.see("[exit 148]");
    tmux.press(&["fg", "Enter"]);
    tmux.see("IDLE");
    tmux.see("First answer.");
    tmux.prompt("Again");
    tmux.see("Second answer.");
}
