//! A disk that is full or read-only, under our state or under the working tree.

use super::STOPPED;
use super::namespace::Namespace;
use crate::support::*;

const SMALL_STATE: &str = "mkdir ~/.local; mount -t tmpfs -o size=4m disk ~/.local";
const SMALL_TREE: &str = "mount -t tmpfs -o size=4m disk $PWD";
const FILL: &str = "cat /dev/zero >~/.local/filler || true";
const HELD: &str = "The agent is held until there is room";

/// This script fills the disk, then writes 20 files. Their records do not fit in the journal's last block.
fn filling_agent(project: &Project) -> String {
    project.agent(&format!(
        "echo $$ >~/pid; [ -e ~/filled ] || call 'touch ~/filled; {FILL}'; for n in $(seq 20); do call \"echo $n >f$n\"; done"
    ))
}

fn start_until_held(project: &Project, disk: &Namespace) -> Job {
    let job = disk.start(&format!("exec supervise {} 2>~/said", filling_agent(project)));
    wait_for("the alert", || {
        let said = project.read("../home/said").replace('\n', " ");
        if said.contains(HELD) { Ok(()) } else { Err(said) }
    });
    job
}

#[test]
#[ignore = "needs user namespaces: run tests/agents/run"]
fn a_full_disk_holds_the_agent_until_there_is_room_and_loses_nothing() {
    let project = Project::new();
    let disk = Namespace::after(&project, SMALL_STATE);
    let job = start_until_held(&project, &disk);
    assert_eq!(process_state(project.pid("pid")), Some('T'));
    assert!(!project.has("f20"));
    assert_says(&stderr(&disk.run("supervise pause")), HELD);

    disk.shell("rm ~/.local/filler");
    assert_exit(&job.wait(), 0);
    let summary = disk.summary();
    assert_eq!([&summary["used"]["tool_calls"], &summary["used"]["files"]], [21, 20]);
    assert_says(&summary["warnings"].to_string(), "for room on the disk");
    assert!(!summary["warnings"].to_string().contains("damaged"));
    disk.shell("supervise rollback --to start --yes");
    assert_eq!(project.shell("ls"), "");
}

#[test]
#[ignore = "needs user namespaces: run tests/agents/run"]
fn a_run_that_is_stopped_on_a_full_disk_resumes_once_there_is_room() {
    let project = Project::new();
    let disk = Namespace::after(&project, SMALL_STATE);
    let job = start_until_held(&project, &disk);
    disk.run("supervise stop");
    assert_exit(&job.wait(), 125);
    assert_says(&project.read("../home/said"), "make room on that disk, then `supervise resume`");
    assert_eq!(process_state(project.pid("pid")), None);

    disk.shell("rm ~/.local/filler; supervise resume --yes");
    assert_eq!(project.read("f20"), "20\n");
}

#[test]
#[ignore = "needs user namespaces: run tests/agents/run"]
fn the_dashboard_tells_of_a_full_disk_for_as_long_as_it_lasts() {
    let project = Project::new();
    let disk = Namespace::after(&project, SMALL_STATE);
    let terminal =
        Terminal::running(&project, (80, 24), &disk.wrap(&format!("supervise {}", filling_agent(&project))));
    terminal.see(HELD);
    assert_says(&terminal.parser.lock().unwrap().callbacks().notifications.concat(), HELD);
    disk.shell("rm ~/.local/filler");
    terminal.see("[exit 0]");
}

#[test]
#[ignore = "needs user namespaces: run tests/agents/run"]
fn no_agent_starts_on_a_full_or_read_only_disk_and_past_runs_still_open() {
    for (mishap, cause) in
        [(FILL, "No space left"), ("mount -o remount,bind,ro ~/.local", "Read-only file system")]
    {
        let project = Project::new();
        let disk = Namespace::after(&project, SMALL_STATE);
        disk.shell(&format!("supervise -- sh -c 'echo kept-line >a' && {{ {mishap}; }}"));
        let refused = disk.run("supervise -- touch started");
        assert_exit(&refused, 125);
        assert_says(&stderr(&refused), cause);
        assert_says(&stderr(&refused), ".local/state/supervise");
        assert!(!project.has("started"));
        assert_eq!(disk.summary()["files"][0], "a");
        disk.shell("supervise report --html ~/report.html");
        assert_says(&project.read("../home/report.html"), "+kept-line");
    }
}

#[test]
#[ignore = "needs user namespaces: run tests/agents/run"]
fn a_rollback_in_a_full_or_read_only_tree_damages_nothing_and_can_be_repeated() {
    for (mishap, remedy) in [
        ("cat /dev/zero >filler || true", "rm filler"),
        ("mount -o remount,bind,ro $PWD", "mount -o remount,bind,rw $PWD"),
    ] {
        let project = Project::without_repository();
        let disk = Namespace::after(&project, SMALL_TREE);
        disk.shell("echo filler >.gitignore; seq 100000 >a; supervise -- sh -c 'echo new >a'");
        disk.shell(mishap);
        let refused = disk.run("supervise rollback --to start --all --yes");
        assert_exit(&refused, 125);
        assert_says(&stderr(&refused), "os error");
        assert_eq!(disk.shell("cat a"), "new\n");
        disk.shell(&format!("{remedy}; supervise rollback --to start --all --yes && seq 100000 | cmp - a"));
    }
}

#[test]
#[ignore = "needs user namespaces: run tests/agents/run"]
fn a_read_only_tree_is_supervised() {
    let project = Project::new();
    let disk = Namespace::after(&project, "mount --bind -o ro $PWD $PWD");
    let agent = project.agent("for n in 1 2 3 4; do call \"touch $n\"; done");
    assert_eq!(
        disk.run(&format!("supervise --set ceiling.tool_calls=2 {agent}")).status.code(),
        Some(STOPPED)
    );
    assert_eq!([&disk.summary()["used"]["tool_calls"], &disk.summary()["used"]["files"]], [2, 0]);
}
