//! More changes than the kernel reports, or no free watches.

use serde_json::json;

use super::namespace::Namespace;
use crate::support::*;

#[test]
#[ignore = "needs user namespaces: run tests/agents/run"]
fn without_watches_files_are_still_counted_and_the_remedy_is_named() {
    for (limit, remedy) in [("watches", "max_user_watches"), ("instances", "max_user_instances")] {
        let project = Project::new();
        let allowed = if limit == "watches" { 5 } else { 0 };
        let namespace =
            Namespace::after(&project, &format!("echo {allowed} >/proc/sys/user/max_inotify_{limit}"));
        let agent = project.agent("call 'mkdir -p 1/2/3/4/5/6/7/8'; call 'echo x >1/2/3/4/5/6/7/8/deep'");
        namespace.shell(&format!("supervise {agent}"));
        assert_eq!(project.summary()["files"], json!(["1/2/3/4/5/6/7/8/deep"]));
        assert_says(&project.summary()["warnings"].to_string(), remedy);
    }
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(not(target_os = "linux"), ignore = "the queue is inotify's")]
fn a_change_that_overflows_the_kernels_queue_is_found() {
    use std::fs;

    use rustix::process::Signal;

    use super::UNTIL_GO;

    let project = Project::new();
    project.write("last", "old");
    let agent = project.agent(&format!("call 'touch ~/waiting; {UNTIL_GO}'"));
    let job = project.start(&format!("exec supervise {agent}"));
    project.wait_until("/used/tool_calls", 1);

    signal(job.pid(), Signal::STOP);
    let queue: usize = project.shell("cat /proc/sys/fs/inotify/max_queued_events").trim().parse().unwrap();
    for _ in 0..queue {
        project.write("churn", "");
        fs::remove_file(project.root.join("churn")).unwrap();
    }
    project.write("last", "new");
    project.write("../home/go", "");
    signal(job.pid(), Signal::CONT);
    assert_exit(&job.wait(), 0);
    assert_eq!(project.summary()["files"], json!(["last"]));
}

#[test]
#[ignore = "slow: run tests/agents/run"]
fn a_burst_of_50_000_files_is_counted_whole_and_pauses_the_run() {
    let project = Project::new();
    let agent = project.agent(
        "call 'for d in $(seq 50); do mkdir $d; seq -f $d/%g 1000 | xargs touch; done'; call 'touch ~/next'",
    );
    let output = project
        .run(&format!("supervise --set unattended.action=stop --set checkpoint.ask_agent=false {agent}"));
    assert!(stderr(&output).len() < 10_000, "a flood of notices");
    let summary = project.summary();
    assert_eq!(
        (&summary["used"]["files"], &summary["pauses"][0]["reasons"][0]),
        (&json!(50_000), &json!("files"))
    );
    assert!(!project.has("../home/next"));
}
