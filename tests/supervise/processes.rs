//! No process of the agent, running or frozen, outlives a stop or the death of supervise.
#![cfg(target_os = "linux")]

use rustix::process::Signal;

use crate::support::*;

/// A child, a child that ignores signals, and an orphan in a session of its own with no environment.
const FAMILY: &str = r#"
    echo $$ >~/agent; echo $PPID >~/keeper
    sleep 600 & echo $! >~/child
    sh -c 'trap "" TERM HUP INT; echo $$ >~/ignoring; while :; do sleep 1; done' &
    (env -i HOME="$HOME" setsid sh -c 'echo $$ >~/daemon; exec sleep 600' &)
    wait
"#;

fn start_family(project: &Project) -> (Job, [i32; 4]) {
    project.write("../home/family.sh", FAMILY);
    let job = project.start("exec supervise -- sh ~/family.sh");
    (job, ["agent", "child", "ignoring", "daemon"].map(|name| project.pid(name)))
}

#[track_caller]
fn wait_for_states(family: [i32; 4], expected: impl Fn(Option<char>) -> bool) {
    wait_for("the family", || {
        let states = family.map(process_state);
        if states.into_iter().all(&expected) { Ok(()) } else { Err(format!("{states:?}")) }
    });
}

#[test]
fn stop_leaves_no_descendant() {
    let project = Project::new();
    let (job, family) = start_family(&project);
    project.shell("supervise stop");
    assert_eq!(family.map(process_state), [None; 4]);
    assert_exit(&job.wait(), 124);
}

#[test]
fn a_pause_freezes_every_descendant_and_continue_thaws_them() {
    let project = Project::new();
    let (_job, family) = start_family(&project);
    project.shell("supervise pause");
    assert_eq!(family.map(process_state), [Some('T'); 4]);
    project.shell("supervise continue");
    wait_for_states(family, |state| state.is_some_and(|state| state != 'T'));
}

#[test]
fn a_killed_supervise_takes_the_agent_with_it_running_or_frozen() {
    for first in ["true", "supervise pause"] {
        let project = Project::new();
        let (job, family) = start_family(&project);
        project.shell(first);
        signal(job.pid(), Signal::KILL);
        wait_for_states(family, |state| state.is_none());
        project.wait_until("/state", "lost");
    }
}

#[test]
fn a_killed_keeper_ends_the_run() {
    let project = Project::new();
    let (job, family) = start_family(&project);
    signal(project.pid("keeper"), Signal::KILL);
    assert_exit(&job.wait(), 125);
    assert_eq!(family.map(process_state), [None; 4]);
}

#[test]
fn a_signal_stops_the_run_with_its_own_exit_code() {
    for (sent, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let project = Project::new();
        let (job, family) = start_family(&project);
        signal(job.pid(), sent);
        assert_exit(&job.wait(), code);
        assert_eq!(family.map(process_state), [None; 4]);
        assert_eq!(project.summary()["outcome"], "stopped");
    }
}

#[test]
fn what_an_agent_leaves_running_stays_and_is_listed() {
    let project = Project::new();
    let output = project.run("supervise -- sh -c 'sleep 600 & echo $! >~/server'");
    let server = project.pid("server");
    assert_eq!(process_state(server), Some('S'));
    signal(server, Signal::KILL);
    assert_exit(&output, 0);
    assert_says(&stderr(&output), &format!("Left running {server} sleep 600"));
}

#[test]
fn without_its_host_the_gate_denies_a_call_and_lets_a_turn_end() {
    let project = Project::new();
    for (event, code) in [("PreToolUse", 2), ("Stop", 0)] {
        assert_exit(
            &project.run(&format!(r#"echo '{{"hook_event_name":"{event}"}}' | supervise gate ~/no-socket"#)),
            code,
        );
    }
}
