//! Attaching to agents that a person has started in tmux, against a model that answers in half a second.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::rig::{Agent, Rig, run};
use super::tmux::Tmux;
use crate::support::*;

on_agents!([codex claude]
    headless_from_bash,
    headless_from_zsh,
    headless_as_a_panes_own_process,
    interactive_from_bash,
    interactive_from_zsh,
    interactive_as_a_panes_own_process,
    installed_hooks_hold_exactly_and_let_go_when_we_die,
    an_agent_that_cannot_be_traced_keeps_its_terminal,
    two_in_one_folder_are_told_apart,
    a_stream_in_a_file_is_followed,
);
on_agents!([codex] a_codex_in_its_own_process_is_frozen);
on_agents!([claude] nothing_is_typed_into_synchronized_panes);
on_each_agent!(an_idle_agent_costs_no_time_and_a_new_conversation_is_followed);
on_each_agent!(a_stopped_agent_rolls_back_and_resumes, a_replan_reaches_an_attached_agent);

const LIMIT: usize = 3;
const ATTACH: &str = "exec supervise attach --set signals.cycle=off --set unattended.action=wait --set checkpoint.ask_agent=false --set limits.steps=3";

fn endless(agent: Agent) -> Rig {
    repeating(agent, "python3 -c 'print({n})' >>../home/ran")
}

fn repeating(agent: Agent, command: &str) -> Rig {
    let mut step = run(&[command]);
    step["delay"] = json!(0.5);
    let rig = Rig::new(agent, &json!({ "repeat_from": 0, "steps": [step] }));
    // Codex's interface must use the daemon, as it does for users.
    rig.run("sed -i '/^daemon_auto_start/d' ~/.codex/config.toml");
    rig
}

fn calls(rig: &Rig) -> usize {
    rig.read("../home/ran").lines().count()
}

#[track_caller]
fn wait_for_calls(rig: &Rig, count: usize) {
    wait_for("more calls", || {
        (calls(rig) >= count).then_some(()).ok_or_else(|| format!("{:#}", rig.summary()))
    });
}

/// Starts the agent from a shell, or as the pane itself, and returns once it is at work.
fn start<'a>(rig: &'a Rig, shell: Option<&str>, command: &str, is_interactive: bool) -> (Tmux<'a>, i32) {
    let before = calls(rig);
    let tmux = match shell {
        Some(shell) => Tmux::in_shell(rig, shell, command),
        None => Tmux::of(rig, &format!("exec {command}")),
    };
    if is_interactive {
        tmux.first_prompt("Fix add()");
    }
    wait_for_calls(rig, before + 2);
    let pane = tmux.display("#{pane_pid}").parse().unwrap();
    let pid = if shell.is_some() { children(pane)[0] } else { pane };
    (tmux, pid)
}

/// Returns the summary at the pause, once the agent has been seen to make no more calls.
#[track_caller]
fn held(rig: &Rig, overshoot: usize) -> Value {
    rig.wait_until("/schema", 1);
    let before = calls(rig);
    let summary = rig.wait_until("/state", "paused");
    let_pass(Duration::from_millis(700));
    let requests = rig.requests().len();
    let_pass(Duration::from_secs(2));
    assert_eq!(rig.requests().len(), requests, "{summary:#}");
    let (ran, counted) = (calls(rig) - before, summary["used"]["tool_calls"].as_u64().unwrap() as usize);
    println!("overshoot: {}", ran.max(counted).saturating_sub(LIMIT));
    assert!(
        ran <= LIMIT + overshoot && (LIMIT..=LIMIT + overshoot).contains(&counted),
        "{ran} ran: {summary:#}"
    );
    summary
}

fn holds_and_lets_go(agent: Agent, shell: Option<&str>, command: &str, hold: &str) {
    let is_interactive = !command.contains("Fix add()");
    let rig = endless(agent);
    let (tmux, pid) = start(&rig, shell, command, is_interactive);
    let job = rig.start(&format!("{ATTACH} {pid}"));
    assert_eq!(held(&rig, 2)["enforcement"], hold);
    assert_eq!(rig.summary()["checkpoint"]["goal"], "Fix add()");

    rig.shell("supervise continue");
    rig.wait_until("/pauses/1/reasons", json!(["steps"]));
    rig.shell("supervise continue --set limits.steps=1000");
    wait_for_calls(&rig, calls(&rig) + 2);
    rig.shell("supervise release");
    assert_exit(&job.wait(), 0);
    wait_for_calls(&rig, calls(&rig) + 2);

    let screen = tmux.screen();
    assert!(!screen.contains("Stopped") && !screen.contains("suspended"), "{screen}");
    if is_interactive {
        tmux.press(&["naïve x", "BSpace", "!"]);
        tmux.see("naïve !");
    } else if shell.is_some() {
        tmux.press(&["C-c"]);
        wait_for_end(pid);
        tmux.press(&["echo still-$((6 * 7))", "Enter"]);
        tmux.see("still-42");
    }
}

fn interactive_hold(agent: Agent) -> &'static str {
    if agent == Agent::Codex { "interrupt" } else { "freeze" }
}

fn headless_from_bash(agent: Agent) {
    holds_and_lets_go(agent, Some("bash --norc"), &agent.headless(""), "freeze");
}

fn headless_from_zsh(agent: Agent) {
    holds_and_lets_go(agent, Some("zsh -f"), &agent.headless(""), "freeze");
}

fn headless_as_a_panes_own_process(agent: Agent) {
    holds_and_lets_go(agent, None, &agent.headless(""), "freeze");
}

fn interactive_from_bash(agent: Agent) {
    holds_and_lets_go(agent, Some("bash --norc"), agent.program(), interactive_hold(agent));
}

fn interactive_from_zsh(agent: Agent) {
    holds_and_lets_go(agent, Some("zsh -f"), agent.program(), interactive_hold(agent));
}

fn interactive_as_a_panes_own_process(agent: Agent) {
    holds_and_lets_go(agent, None, agent.program(), interactive_hold(agent));
}

fn a_codex_in_its_own_process_is_frozen(agent: Agent) {
    let rig = endless(agent);
    let (tmux, pid) = start(&rig, Some("bash --norc"), "codex --no-daemon", true);
    let job = rig.start(&format!("{ATTACH} {pid}"));
    assert_eq!(held(&rig, 2)["enforcement"], "freeze");
    rig.shell("supervise stop");
    assert_exit(&job.wait(), 124);
    tmux.press(&["echo still-$((6 * 7))", "Enter"]);
    tmux.see("still-42");
    assert_eq!(tmux.display("#{alternate_on} #{mouse_any_flag} #{cursor_flag}"), "0 0 1");
}

fn installed_hooks_hold_exactly_and_let_go_when_we_die(agent: Agent) {
    let rig = endless(agent);
    let settings = "cat ~/.codex/config.toml ~/.claude/settings.json 2>/dev/null | tr -d ' \\n'";
    let before = rig.shell(settings);
    rig.shell(&format!("supervise hooks install {0} && supervise hooks install {0}", agent.program()));
    let (_tmux, pid) = start(&rig, Some("bash --norc"), agent.program(), true);
    let job = rig.start(&format!("{ATTACH} {pid}"));
    // The call that was under way as we attached may have passed its hook.
    let summary = held(&rig, 1);
    assert_eq!((&summary["enforcement"], &summary["used"]["steps"]), (&json!("gate"), &json!(LIMIT)));

    signal(job.pid(), Signal::KILL);
    wait_for_calls(&rig, calls(&rig) + 2);
    rig.shell(&format!("supervise hooks remove {}", agent.program()));
    assert!(rig.shell(settings).starts_with(&before) && !rig.shell(settings).contains("hooks"));
}

/// Codex has a launcher, whose child can be stopped unseen. Claude Code is the shell's own job.
fn an_agent_that_cannot_be_traced_keeps_its_terminal(agent: Agent) {
    let rig = endless(agent);
    rig.write("../home/.config/supervise/settings.toml", "ptrace = false");
    let (tmux, pid) = start(&rig, Some("bash --norc"), &agent.headless(""), false);
    let job = rig.start(&format!("{ATTACH} {pid}"));
    if agent == Agent::Codex {
        assert_eq!(held(&rig, 2)["enforcement"], "freeze");
    } else {
        let summary = rig.wait_until("/state", "paused");
        assert_eq!(summary["enforcement"], "watch");
        assert_says(summary["warnings"][0]["message"].as_str().unwrap(), "supervise hooks install");
    }
    signal(job.pid(), Signal::KILL);
    wait_for_calls(&rig, calls(&rig) + 2);
    assert!(!tmux.screen().contains("Stopped"), "{}", tmux.screen());
}

fn two_in_one_folder_are_told_apart(agent: Agent) {
    let rig = endless(agent);
    let (_first, pid) = start(&rig, Some("bash --norc"), agent.program(), true);
    let second = Tmux::running(&rig, agent.program());
    second.first_prompt("The other task");
    rig.model_reads("The other task");
    let _job = rig.start(&format!("{ATTACH} {pid}"));
    assert_eq!(rig.wait_until("/state", "paused")["checkpoint"]["goal"], "Fix add()");

    let_pass(Duration::from_millis(700));
    let before = rig.requests().len();
    wait_for_calls(&rig, calls(&rig) + 3);
    assert!(rig.requests()[before..].iter().all(|request| request.contains("The other task")));
}

fn a_stream_in_a_file_is_followed(agent: Agent) {
    let rig = endless(agent);
    let flags = if agent == Agent::Codex { "--json" } else { "--output-format stream-json --verbose" };
    let _agent = rig.start(&format!("exec {} >events.jsonl", agent.headless(flags)));
    wait_for_calls(&rig, 2);
    let job = rig.start(&format!("{ATTACH} --log events.jsonl"));
    let summary = held(&rig, 2);
    assert_eq!((&summary["agent"], &summary["files"]), (&json!(agent.program()), &json!([])));
    rig.shell("supervise stop");
    assert_exit(&job.wait(), 124);
}

fn a_stopped_agent_rolls_back_and_resumes(agent: Agent) {
    let mut step = run(&["python3 -c 'print({n})' | tee made-{n} >>../home/ran"]);
    step["delay"] = json!(0.5);
    let rig = Rig::new(agent, &json!({ "steps": vec![step; 16] }));
    let mut started = rig.start(&format!("exec {}", agent.headless("")));
    wait_for_calls(&rig, 2);
    assert_exit(&rig.run(&format!("supervise attach --set limits.steps=3 {}", started.pid())), 124);
    wait_for("the agent to end", || started.has_ended().then_some(()).ok_or_else(String::new));

    let latest = rig.summary()["files"][0].as_str().unwrap().to_owned();
    rig.shell("supervise rollback --to start --yes");
    assert!(rig.has("made-1") && !rig.has(&latest), "{latest}");
    rig.shell("supervise resume --yes --set limits.steps=100");
    let request = rig.request_with("is going on (break 1)");
    assert!(request.contains("made-1 "), "the conversation is a new one");
    assert_eq!(rig.summary()["enforcement"], "gate");
}

fn a_replan_reaches_an_attached_agent(agent: Agent) {
    let rig = repeating(agent, "echo {n} >>../home/ran; python3 -m unittest");
    let (_tmux, _) = start(&rig, Some("bash --norc"), agent.program(), true);
    let dashboard = Tmux::running(&rig, "supervise attach");
    // The agents of other tests are on offer too.
    let offer = dashboard.see("Which agent?");
    let (above, _) = offer.split_once(rig.root.to_str().unwrap()).unwrap();
    dashboard.press(&[above.lines().last().unwrap().split(')').next().unwrap().trim(), "Enter"]);
    assert_says(&dashboard.form(1), "Retries 3/3");
    dashboard.press(&["r", "Look at the sign", "Enter"]);
    rig.model_reads("Look at the sign");
    dashboard.form(2);
    dashboard.press(&["4"]);
    dashboard.press(&["g"]);
    dashboard.see("attached; not counted");
}

fn nothing_is_typed_into_synchronized_panes(agent: Agent) {
    let rig = endless(agent);
    let (tmux, pid) = start(&rig, Some("bash --norc"), agent.program(), true);
    let _job = rig.start(&format!("{ATTACH} {pid}"));
    rig.wait_until("/state", "paused");
    tmux.synchronize_panes();
    rig.shell("supervise replan --note 'Look at the sign'");
    let summary = rig.wait_until("/warnings/0/kind", "enforcement");
    assert_says(
        summary["warnings"][0]["message"].as_str().unwrap(),
        "Type it at the agent's prompt yourself",
    );
    assert!(!rig.requests().iter().any(|request| request.contains("Look at the sign")));
}

fn an_idle_agent_costs_no_time_and_a_new_conversation_is_followed(agent: Agent) {
    let mut step = run(&["python3 -c 'print({n})' >>../home/ran"]);
    step["delay"] = json!(0.5);
    let rig = Rig::new(agent, &json!({ "repeat_from": 1, "steps": [{ "say": "All quiet." }, step] }));
    let tmux = Tmux::running(&rig, agent.program());
    tmux.first_prompt("Hello");
    tmux.see("All quiet.");
    let pid = children(tmux.display("#{pane_pid}").parse().unwrap())[0];
    let _job = rig.start(&format!("{ATTACH} {pid}"));
    rig.wait_until("/waiting_for", "prompt");

    tmux.press(&[if agent == Agent::Opencode { "/new" } else { "/clear" }]);
    tmux.end_paste();
    tmux.press(&["Enter"]);
    wait_for("a new conversation", || {
        Some(tmux.screen()).filter(|screen| screen.contains("All quiet.")).map_or(Ok(()), Err)
    });
    let_pass(Duration::from_secs(1));
    tmux.prompt("Fix add()");
    assert_eq!(rig.wait_until("/state", "paused")["checkpoint"]["goal"], "Fix add()");
    assert!(calls(&rig) <= LIMIT + 2);
}
