//! `supervise attach` and profiles, around a script that reports its own steps.

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

/// Takes a step for each line in `~/go`, and records each signal that can be caught.
const SCRIPT: &str = r#"
trap 'echo >>~/signalled' CONT TERM INT HUP
trap 'exit 143' TERM
echo $$ >~/pid
step=0
while :; do
  if [ "$(cat ~/go 2>/dev/null | wc -l)" -gt $step ]; then
    step=$((step + 1))
    echo "{\"event\":\"call\",\"command\":\"./work $step\"}" >>"$SUPERVISE_EVENTS"
    echo '{"event":"result","output":"fine","exit_code":0}' >>"$SUPERVISE_EVENTS"
    echo '{"event":"tokens","input_tokens":100,"output_tokens":10}' >>"$SUPERVISE_EVENTS"
  fi
  echo >>~/beats
  sleep 0.02
done"#;
const START: &str = "SUPERVISE_EVENTS=$HOME/events sh ~/worker.sh";
const ATTACH: &str = "exec supervise attach --agent script --set unattended.action=wait --set limits.steps=2";

fn project() -> Project {
    let project = Project::new();
    project.write("../home/worker.sh", SCRIPT);
    project.write(
        "../home/events",
        "{\"event\":\"prompt\",\"text\":\"Do the work\"}\n{\"event\":\"call\",\"command\":\"./old\"}\n",
    );
    project
}

fn take_steps(project: &Project, steps: usize) {
    project.write("../home/go", "\n".repeat(steps));
}

#[track_caller]
fn assert_runs(project: &Project) {
    let before = project.read("../home/beats").len();
    wait_for("the script to run", || {
        if project.read("../home/beats").len() > before + 2 { Ok(()) } else { Err(String::new()) }
    });
}

#[track_caller]
fn assert_frozen(project: &Project) {
    let before = project.read("../home/beats").len();
    // Stopped by a signal, stopped by a tracer, or waiting for a stopped `vfork` child.
    let state = process_state(project.pid("pid"));
    assert!(matches!(state, Some('T' | 't' | 'D')), "{state:?}");
    assert_eq!(project.summary()["state"], "paused");
    assert_eq!(project.read("../home/beats").len(), before);
}

fn attach(project: &Project) -> Job {
    let job = project.start(&format!("{ATTACH} {}", project.pid("pid")));
    project.wait_until("/used/steps", 0);
    job
}

#[test]
fn history_is_not_charged_and_a_rotated_or_truncated_log_is_followed() {
    let project = project();
    let _script = project.start(&format!("exec env {START}"));
    let _job = attach(&project);
    for (step, change) in ["true", "mv ~/events ~/events.1", ": >~/events"].into_iter().enumerate() {
        project.shell(change);
        take_steps(&project, step + 1);
        project.wait_until("/used/steps", step + 1);
    }
    let summary = project.wait_until("/state", "paused");
    assert_eq!(
        (&summary["checkpoint"]["goal"], &summary["enforcement"]),
        (&json!("Do the work"), &json!("freeze"))
    );
    assert_frozen(&project);
}

#[test]
fn however_we_end_the_agent_runs_on_and_its_shell_keeps_waiting() {
    for ptrace in [true, false] {
        for end in ["release", "kill -TERM", "kill -KILL"] {
            let project = project();
            project.write("../home/.config/supervise/settings.toml", format!("ptrace = {ptrace}"));
            let terminal = Terminal::running(&project, (80, 24), START);
            let job = attach(&project);
            take_steps(&project, 3);
            assert_eq!(project.wait_until("/state", "paused")["enforcement"], "freeze");
            terminal.send("touch ~/typed\r");
            assert_frozen(&project);

            project.shell(&if end == "release" {
                "supervise release".to_owned()
            } else {
                format!("{end} {}", job.pid())
            });
            assert_runs(&project);
            assert!(
                !project.has("../home/typed") && !terminal.screen().contains("Stopped"),
                "{end} {ptrace}"
            );
            signal(project.pid("pid"), Signal::TERM);
            terminal.see("[exit 143]");
            let expected = [("release", Some(0)), ("kill -TERM", Some(143)), ("kill -KILL", None)];
            assert!(expected.contains(&(end, job.wait().status.code())), "{end}");
        }
    }
}

#[test]
fn a_stop_ends_the_agent_and_a_resume_waits_for_that() {
    let project = project();
    let mut script = project.start(&format!("exec env {START}"));
    let job = attach(&project);
    project.shell("supervise release");
    assert_exit(&job.wait(), 0);
    assert_eq!(project.summary()["outcome"], "released");
    let refused = project.run("supervise resume --yes");
    assert_exit(&refused, 125);
    assert_says(&stderr(&refused), "agent is still running");
    assert_runs(&project);

    let job = project.start(&format!("{ATTACH} {}", script.pid()));
    project.wait_until("/state", "running");
    project.shell("supervise stop");
    assert_exit(&job.wait(), 124);
    assert!(script.has_ended());
}

#[test]
fn a_log_alone_is_watched_and_says_so() {
    let project = project();
    let _script = project.start(&format!("exec env {START}"));
    let job = project.start(&format!("{ATTACH} --log ~/events"));
    project.wait_until("/enforcement", "watch");
    take_steps(&project, 3);
    project.wait_until("/state", "paused");
    take_steps(&project, 5);
    project.wait_until("/used/tokens", 550);
    assert_says(&project.shell("supervise show"), "it works on and spends");
    project.shell("supervise stop");
    assert_says(&stderr(&job.wait()), "The agent is still running");
    assert_runs(&project);
}

#[test]
fn a_wrong_pid_is_refused_and_gets_no_signal() {
    let project = project();
    let script = project.start(&format!("exec env {START}"));
    let pid = project.pid("pid");
    let gone = project.shell("echo $$");
    let refused = |arguments: &str, cause: &str| {
        let output = project.run(&format!("supervise attach {arguments}"));
        assert_exit(&output, 125);
        assert_says(&stderr(&output), cause);
    };
    refused(gone.trim(), "there is no process");
    refused("0", "invalid value");
    refused(&pid.to_string(), "is no agent that we know: sh");
    refused("--agent other $$; true; exit 125", "started this command");
    refused("--log missing.jsonl", "cannot read the log");
    refused("--log ~/worker.sh", "no log that we know");
    assert_eq!(project.shell("supervise list --json").trim(), "[]");

    let _job = attach(&project);
    refused(&format!("--agent script {}", script.pid()), "is supervised already");
    let _launched = project.start("exec supervise -- sh -c 'echo $$ >~/launched; sleep 60'");
    refused(&format!("--agent other {}", project.pid("launched")), "is supervised already");
    assert_runs(&project);
    assert!(!project.has("../home/signalled"));
}

#[test]
fn a_script_reports_its_own_steps() {
    let project = project();
    take_steps(&project, 2);
    let job = project.start("exec supervise --agent script --set limits.tokens=300 -- sh ~/worker.sh");
    project.wait_until("/used/tokens", 220);
    take_steps(&project, 3);
    assert_exit(&job.wait(), 124);
    assert_eq!(project.summary()["used"]["steps"], 3);
}

#[test]
fn a_profile_of_the_users_is_recognised_and_a_broken_one_gets_a_precise_error() {
    let project = Project::new();
    project
        .write("../home/bot", "echo 'RUN make' >>../home/bot.log; echo 'RUN make check' >>../home/bot.log");
    let profile = "programs = ['bot']\n[[log]]\npath = '~/bot.log'\nformat = 'text'\n[[log.rule]]\nevent = 'call'\nmatch = '^RUN (?<command>.*)'\n";
    project.write("../home/bot.log", "RUN earlier\n");
    project.write("../home/.config/supervise/agents/mine.toml", profile);
    project.shell("supervise -- sh ~/bot");
    let summary = project.summary();
    assert_eq!(
        (&summary["agent"], &summary["used"]["steps"], &summary["used"]["tokens"]),
        (&json!("mine"), &json!(2), &json!(null))
    );

    for (old, new, cause) in [
        ("(?<command>.*)", "(?<command>.*", "bad regex: unclosed group"),
        ("<command>", "<cmd>", "no field `cmd`"),
        ("format = 'text'", "format = 'sqlite'", "`query` goes with"),
        ("programs", "program", "unknown field `program`"),
        ("bot.log", "{session}.log", "needs [sessions]"),
        ("event = 'call'", "event = 'call'\nwhen = 'role = 1'", "no JSONPath condition"),
        ("event = 'call'", "event = 'call'\nid = 'id'", "mine.toml:"),
    ] {
        project.write("../home/.config/supervise/agents/mine.toml", profile.replace(old, new));
        let output = project.run("supervise -- sh ~/bot");
        assert_exit(&output, 125);
        assert_says(&stderr(&output), cause);
    }
    assert_eq!(project.read("../home/bot.log").lines().count(), 3);
}

/// A new version of a known agent might behave like this: it works in its own interface, with no hooks and no log.
#[test]
fn an_agent_of_which_nothing_is_understood_is_paused_as_blind() {
    let project = Project::new();
    project.write(
        "../home/codex",
        "#!/bin/sh\nwhile :; do n=$((n + 1)); [ $((n % 20000)) -gt 0 ] || echo $n >made; done",
    );
    project.shell("chmod +x ~/codex");
    let _terminal = Terminal::running(&project, (80, 24), "supervise -- ~/codex");
    let summary = project.wait_until("/state", "paused");
    assert_eq!(
        (&summary["pauses"][0]["reasons"], &summary["enforcement"]),
        (&json!(["blind"]), &json!("freeze"))
    );
}
