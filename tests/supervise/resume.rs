//! `supervise resume`, `supervise handoff` and the retry ladder.

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

/// An agent that does `first`, and `second` when it is started again.
fn in_two_starts(project: &Project, first: &str, second: &str) -> String {
    project.agent(&format!("if mkdir ~/started 2>/dev/null; then\n{first}\nelse\n{second}\nfi"))
}

fn broken(first: &str, second: &str) -> Project {
    let project = Project::new();
    project.write(
        "deploy.sh",
        "echo x >>~/deployed; [ -z \"$1\" ] || [ -e ~/cut ] || { touch ~/cut; kill -9 $1; sleep 60; }",
    );
    project.write("test_a.py", "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n");
    project.shell("git add . && git commit -qm start");
    let agent = in_two_starts(&project, &format!("{first}\nkill -9 $$"), second);
    assert!(!project.run(&format!("supervise {agent}")).status.success());
    project
}

#[test]
fn what_changed_meanwhile_is_reported_and_stale_evidence_is_rechecked() {
    let project = broken("call 'echo 1 >a.py'; call 'python3 -m unittest'", "call 'echo 2 >b.py'");
    project.shell(&format!("printf '{{\"at\":17' >>{}", project.journal().display()));
    project.shell(
        "echo \"open('../home/rechecked', 'w')\" >>test_a.py; echo v2 >Cargo.lock; git commit -qam mine",
    );
    let output = project.run("supervise resume --yes --recheck");
    assert_exit(&output, 0);
    for finding in ["HEAD", "test_a.py", "Cargo.lock", "python3 -m unittest"] {
        assert_says(&stderr(&output), finding);
    }
    assert!(project.has("../home/rechecked"));
    let summary = project.summary();
    assert_eq!((&summary["used"]["tool_calls"], &summary["files"]), (&json!(3), &json!(["a.py", "b.py"])));
}

#[test]
fn a_side_effect_that_is_insisted_on_or_of_unknown_outcome_is_put_to_the_person() {
    let cut_short = "export AGENT=$$; call 'sh deploy.sh $AGENT'";
    for (first, second, reason) in [
        ("call 'sh deploy.sh'", "call 'sh deploy.sh'; call 'sh deploy.sh'", "insists"),
        (cut_short, cut_short, "may have taken effect"),
    ] {
        let project = broken(first, second);
        let output = project.run("supervise resume --yes");
        assert_exit(&output, 124);
        assert_says(&stderr(&output), reason);
        assert_eq!(project.read("../home/deployed"), "x\n");
    }
}

#[test]
fn a_live_run_is_not_resumed_and_a_terminated_one_is() {
    let project = Project::new();
    let agent = in_two_starts(&project, "call 'echo 1 >a'; echo $$ >~/agent; sleep 60", "call 'echo 2 >b'");
    let job = project.start(&format!("exec supervise {agent}"));
    project.pid("agent");
    let refused = project.run("supervise resume --yes");
    assert_exit(&refused, 125);
    assert_says(&stderr(&refused), "still alive");
    signal(job.pid(), Signal::TERM);
    assert_says(&stderr(&job.wait()), "supervise resume");
    project.shell("supervise resume --yes");
    assert_eq!(project.summary()["files"], json!(["a", "b"]));
}

#[test]
fn another_command_is_given_the_handoff() {
    let project = broken("call 'echo 1 >a.py'", "true");
    project.shell("supervise resume --yes -- sh -c 'cp $SUPERVISE_HANDOFF ~/given'");
    for part in ["Do the task", "a.py", "Next action"] {
        assert_says(&project.read("../home/given"), part);
    }
}

#[test]
fn the_form_shows_what_has_changed_before_the_agent_starts() {
    let project = broken("call 'echo 1 >a.py'; call 'python3 -m unittest'", "call 'echo 2 >b.py'");
    project.write("Cargo.lock", "v2");
    let terminal = Terminal::running(&project, (100, 36), "supervise resume");
    terminal.see("Cargo.lock");
    terminal.see("but files have changed since");
    terminal.see(FORM_IS_READY);
    terminal.send("v");
    terminal.see("(1 test), on the files");
    assert!(!project.has("b.py"));
    terminal.send("c\r");
    project.wait_until("/files", json!(["a.py", "b.py"]));
}

#[test]
#[ignore = "slow: run tests/agents/run"]
fn the_ladder_is_bounded_and_ends_with_the_fallback() {
    let project = Project::new();
    let agent = project.agent("echo agent >>~/starts; call 'true'; exit 7");
    let fallback = r#"'recovery.fallback=["sh", "-c", "echo fallback >>~/starts; exit 9"]'"#;
    let output = project.run(&format!(
        "supervise --set recovery.resumes=1 --set recovery.backoff=1s --set {fallback} {agent}"
    ));
    assert_exit(&output, 9);
    assert_eq!(project.read("../home/starts"), "agent\nagent\nagent\nfallback\n");
}

#[test]
fn the_ladder_restarts_an_agent_whose_tool_hangs() {
    let project = Project::new();
    let agent = in_two_starts(&project, "call 'echo $$ >~/tool; exec sleep 600'", "call 'echo 2 >b'");
    project.shell(&format!(
        "supervise --set recovery.resumes=1 --set recovery.backoff=1s --set signals.stall_after=2s {agent}"
    ));
    assert!(project.has("b"));
    assert_eq!(process_state(project.pid("tool")), None);
}

#[test]
#[ignore = "slow: run tests/agents/run"]
fn a_long_runs_handoff_stays_short() {
    let project = Project::new();
    let agent = project.agent(
        r#"long=$(seq -s '_word_' 30)
        for n in $(seq 60); do
          call "touch $long-$n-a $long-$n-b" "I think the cause is $long $n. Also noticed that $long is broken."
          call "python3 -c 'raise ValueError(\"$long kind$(echo $n | tr 0-9 a-j)\")'"
        done"#,
    );
    project.shell(&format!("supervise --set limits.steps=off --set limits.files=off {agent}"));
    let handoff = project.shell("supervise handoff");
    // Three bytes to a token is a low estimate, even for paths and code.
    assert!(handoff.len() < 6000, "{} bytes:\n{handoff}", handoff.len());
    assert_says(&handoff, "Next action");
}

#[test]
fn a_host_that_is_killed_while_it_takes_a_snapshot_loses_no_file() {
    let project = Project::new();
    let first = "call 'seq 3000 | while read n; do echo $n >f$n; done; echo $$ >~/written'; sleep 60";
    let job = project
        .start(&format!("exec supervise --set limits.files=off {}", in_two_starts(&project, first, "true")));
    project.pid("written");
    signal(job.pid(), Signal::KILL);
    job.wait();
    project.shell("supervise resume --yes");
    assert_eq!(project.summary()["used"]["files"], 3000);
}

#[test]
fn a_recovery_shows_in_the_statistics_and_on_the_page() {
    let project = broken("call 'python3 -V'", "call 'python3 -V'; call 'python3 -c 1'");
    project.shell("supervise resume --yes && supervise report --html ~/page.html");
    let stats: serde_json::Value = serde_json::from_str(&project.shell("supervise stats --json")).unwrap();
    assert_eq!(
        (&stats["recoverable_rate"], &stats["warnings"][0]["kind"]),
        (&json!(1.0), &json!("rerun_rate"))
    );
    assert_says(&project.read("../home/page.html").to_lowercase(), "resumed");
}
