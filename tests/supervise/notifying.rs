//! Notifications of a pause or an end: `notify_command`, and the terminal's notifications.

use serde_json::Value;

use crate::support::*;

const PAUSING: &str = "supervise --set limits.steps=1 --set checkpoint.ask_agent=false";

fn project(settings: &str) -> (Project, String) {
    let project = Project::new();
    project.write("../home/.config/supervise/settings.toml", settings);
    let agent = project.agent("call 'python3 -V'; call 'python3 -c 1'");
    (project, agent)
}

fn told(project: &Project, event: &str) -> Value {
    serde_json::from_str(&project.read(&format!("../home/{event}.json"))).unwrap()
}

#[test]
fn the_command_gets_the_summary_and_can_answer_the_pause() {
    let (project, agent) = project(
        "notify_command = 'cat >~/$SUPERVISE_EVENT.json; [ $SUPERVISE_EVENT = end ] || supervise continue'",
    );
    project.shell(&format!("{PAUSING} --set unattended.action=wait {agent}"));
    assert_eq!(told(&project, "pause")["waiting_for"], "decision");
    let (end, summary) = (told(&project, "end"), project.summary());
    for key in ["/run", "/outcome", "/used", "/pauses/0/reasons", "/pauses/0/decision"] {
        assert_eq!(end.pointer(key).unwrap(), summary.pointer(key).unwrap());
    }
    for free_text in ["/checkpoint/goal", "/pauses/0/messages/0"] {
        assert!(end.pointer(free_text).unwrap() == "" && summary.pointer(free_text).unwrap() != "");
    }
}

#[test]
fn a_pause_that_needs_nobody_is_told_only_as_the_end() {
    let (project, agent) = project("notify_command = 'cat >~/$SUPERVISE_EVENT.json'");
    assert_exit(&project.run(&format!("{PAUSING} {agent}")), 124);
    assert_eq!(told(&project, "end")["outcome"], "stopped");
    assert!(!project.has("../home/pause.json"));
}

#[test]
fn a_command_that_fails_is_warned_of_and_changes_nothing() {
    let (project, agent) = project("notify_command = 'exit 3'");
    let job = project.start(&format!("exec {PAUSING} --set unattended.action=wait {agent}"));
    project.wait_until("/warnings/0/kind", "notify");
    project.shell("supervise continue");
    let output = job.wait();
    assert_exit(&output, 0);
    assert_says(&stderr(&output), "failed at the end: exit status: 3");
}

#[test]
fn the_terminal_is_told_of_a_pause_unless_that_is_turned_off() {
    for (settings, count) in [("", 1), ("notify_terminal = false", 0)] {
        let (project, agent) = project(settings);
        let terminal = Terminal::running(&project, (100, 30), &format!("{PAUSING} {agent}"));
        terminal.see("Checkpoint 1");
        let notifications = terminal.parser.lock().unwrap().callbacks().notifications.clone();
        assert_eq!(notifications.len(), count, "{notifications:?}");
        assert!(notifications.iter().all(|text| text.ends_with("Reason: steps.")), "{notifications:?}");
    }
}

#[test]
fn the_terminal_is_told_of_an_end() {
    let (project, agent) = project("");
    let terminal = Terminal::running(&project, (100, 30), &format!("{PAUSING} {agent}"));
    terminal.see("Checkpoint 1");
    project.shell("supervise continue --set limits.steps=9");
    terminal.see("[exit 0]");
    let notifications = terminal.parser.lock().unwrap().callbacks().notifications.clone();
    assert!(notifications.last().unwrap().ends_with("Outcome: done."), "{notifications:?}");
}
