//! A run is its owner's alone.

use crate::support::*;

fn paused_run(project: &Project) -> Job {
    let agent = project.agent("echo \"$SUPERVISE_GATE\" >~/gate; call 'echo secret >a'; call ls");
    let options = "--set limits.steps=1 --set unattended.action=wait --set checkpoint.ask_agent=false";
    let job = project.start(&format!("umask 0; exec supervise {options} {agent}"));
    project.wait_until("/state", "paused");
    job
}

#[test]
fn whatever_the_umask_nothing_of_a_run_is_within_anothers_reach() {
    let project = Project::new();
    project.shell("umask 0; mkdir -p ~/.local/state/supervise/runs");
    let _job = paused_run(&project);
    let reachable =
        "find ~/.local/state/supervise/runs -type d ! -perm -001 ! -perm -010 -prune -o ! -type d -print";
    assert_eq!(project.shell(reachable), "");
}

/// Only root can become another user.
#[test]
#[ignore = "needs root: .ci/full starts it"]
#[cfg(target_os = "linux")]
fn as_root_another_user_cannot_read_a_run_nor_decide_through_an_open_socket() {
    let project = Project::new();
    let _job = paused_run(&project);
    project
        .shell("cp \"$(command -v supervise)\" ~; chmod a+rx ~ ~/.. . ~/supervise ~/.local ~/.local/state");
    let as_another =
        |line: &str| project.run(&format!("setpriv --reuid 65533 --regid 65533 --clear-groups {line}"));
    assert_exit(&as_another("~/supervise --version"), 0);
    assert_says(&stderr(&as_another("~/supervise show")), "Permission denied");
    assert_says(&stderr(&as_another(&format!("cat {}", project.journal().display()))), "Permission denied");

    project.shell("chmod -R a+rwX ~/.local/state");
    assert_exit(&as_another("~/supervise show"), 0);
    for decision in ["continue", "stop"] {
        assert_exit(&as_another(&format!("~/supervise {decision}")), 125);
    }
    assert_eq!(project.summary()["state"], "paused");
}
