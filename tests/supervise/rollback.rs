//! `supervise rollback`, and the form's.

use rustix::process::Signal;

use crate::support::*;

const TREE: &str = "find . -path ./.git -prune -o -type f -print0 | sort -z | xargs -0 md5sum; find . -path ./.git -prune -o ! -type d -printf '%p %m %l\\n' | sort";
const GIT: &str = "find .git -type f -print0 | sort -z | xargs -0 md5sum";

fn project() -> Project {
    let project = Project::new();
    for name in ["a.py", "b.py", "c.py"] {
        project.write(name, "start\n");
    }
    project.write(".gitignore", ".env\n");
    project.shell("git add . && git commit -qm start && echo mine >notes.txt && echo KEY=1 >.env");
    project
}

fn after(script: &str) -> Project {
    let project = project();
    project.shell(&format!("supervise {}", project.agent(script)));
    project
}

#[test]
fn a_rollback_restores_every_byte_spares_what_it_has_no_copy_of_and_can_be_undone() {
    let project = project();
    let (start, git) = (project.shell(TREE), project.shell(GIT));
    let agent = project
        .agent("call 'echo new >a.py; chmod +x b.py; rm notes.txt; ln -s a.py link; mkdir d; echo x >d/new'");
    project.shell(&format!("supervise {agent}"));
    let end = project.shell(TREE);

    assert_says(&project.shell("supervise rollback --to start --dry-run"), "notes.txt");
    assert_exit(&project.run("supervise rollback --to start"), 125);
    assert_eq!(project.shell(TREE), end);
    project.shell("supervise rollback --to start --yes");
    assert_eq!(project.shell(TREE), start);
    project.shell("supervise rollback --undo --yes");
    assert_eq!((project.shell(TREE), project.shell(GIT)), (end, git));
}

#[test]
fn the_persons_edits_stay_and_a_file_that_both_changed_needs_naming() {
    let project = project();
    let agent = project.agent("call 'echo agent | tee a.py >b.py'; call 'true'");
    let _job = project.start(&format!("exec supervise --set limits.steps=1 --set unattended.action=wait --set checkpoint.ask_agent=false {agent}"));
    project.wait_until("/state", "paused");
    project.shell("echo person | tee b.py >c.py");
    assert_says(&project.shell("supervise rollback --to start --yes"), "Name it with --only");
    assert_eq!(project.shell("cat a.py b.py c.py"), "start\nperson\nperson\n");
    project.shell("supervise rollback --to start --only b.py --yes");
    assert_eq!(project.shell("cat a.py b.py c.py"), "start\nstart\nperson\n");
}

#[test]
fn a_step_survives_a_rewritten_history_and_head_is_said_to_have_moved() {
    let project = after("call 'echo one >a.py'; call 'python3 -V'; call 'echo two >a.py'");
    project.shell("git commit -qa --amend -m rewritten && git reflog expire --expire=now --all && git gc -q --prune=now");
    assert_says(&project.shell("supervise rollback --to 1 --yes"), "HEAD");
    assert_eq!(project.read("a.py"), "one\n");
    assert_says(&project.shell("supervise handoff"), "a.py +1 -1");
    project.shell("supervise rollback --to start --yes");
    assert_eq!(project.read("a.py"), "start\n");
}

#[test]
fn destroying_uncommitted_work_is_warned_of() {
    let project = after("call 'git clean -fq'");
    assert_says(&project.summary()["warnings"].to_string(), "notes.txt");
}

#[test]
#[ignore = "slow: run tests/agents/run"]
fn a_rollback_that_is_killed_can_be_undone_or_finished() {
    for (second, expected) in [("--undo", "new\n"), ("--to start", "old\n")] {
        let project = Project::new();
        (1000..3000).for_each(|name| project.write(&format!("f{name}"), "old\n"));
        let agent = project.agent("call 'for f in f*; do echo new >$f; done'");
        project.shell(&format!("supervise --set limits.files=off {agent}"));
        let job = project.start("exec supervise rollback --to start --yes");
        wait_for("the first file", || {
            Some(project.read("f1000")).filter(|text| text != "old\n").map_or(Ok(()), Err)
        });
        signal(job.pid(), Signal::KILL);
        job.wait();
        project.shell(&format!("supervise rollback {second} --yes"));
        assert_eq!(project.shell("cat f* | uniq; ls -A | wc -l"), format!("{expected}2001\n"));
    }
}

#[test]
fn a_run_that_cannot_be_taken_up_is_refused_with_nothing_changed() {
    for (damage, cause) in [
        ("rm $run/snapshots/objects.sqlite*", "snapshot"),
        ("sed -i '1s/\"format\":2/\"format\":99/' $run/journal.jsonl", "upgrade supervise"),
        // As on a full disk, no file can grow.
        ("trap '' XFSZ; ulimit -f 1", "room on its disk"),
        ("mv $PWD $PWD-moved", "move"),
    ] {
        let project = after("call 'echo new | tee a.py >notes.txt'");
        let journal = project.journal();
        let run = journal.parent().unwrap();
        let id = run.file_name().unwrap().display();
        for command in [format!("rollback {id} --to start --yes"), format!("resume {id} --yes")] {
            let output = project.run(&format!(
                "run={}; {damage}; md5sum $run/journal.jsonl a.py notes.txt >~/sums; supervise {command}; code=$?
                 md5sum -c ~/sums || code=0; [ -d ../project ] || mv ../project-moved ../project; exit $code",
                run.display()
            ));
            assert_exit(&output, 125);
            assert_says(&stderr(&output), cause);
        }
    }
}

#[test]
fn the_form_rolls_back_and_tells_the_agent() {
    let project = project();
    let agent = project.agent("call 'echo wrong >a.py'; call 'true'; call 'true'");
    let line = format!("supervise --set limits.steps=1 --set checkpoint.ask_agent=false {agent}");
    let terminal = Terminal::running(&project, (100, 36), &line);
    project.wait_until("/state", "paused");
    terminal.see("oll back");
    terminal.see(FORM_IS_READY);
    terminal.send("b");
    terminal.see("restore");
    terminal.send("\r");
    project.wait_until("/pauses/0/decision", "rollback");
    wait_for("the note", || {
        Some(project.read("../home/told")).filter(|told| !told.contains("a.py")).map_or(Ok(()), Err)
    });
    assert_eq!(project.read("a.py"), "start\n");
}

#[test]
fn a_nested_repositorys_files_are_restored_after_the_last_writer_has_been_stopped() {
    let project = project();
    project.shell("git init -q inner && cd inner && echo start >x && git add x && git commit -qm inner");
    let git = project.shell(&GIT.replace(".git", "inner/.git"));
    let writer = "echo new >inner/x; (while :; do expr $((n += 1)) >inner/x; done) >/dev/null 2>&1 & echo $! >~/writer";
    project.shell(&format!("supervise {}", project.agent(&format!("call '{writer}'"))));
    let preview = project.shell("supervise rollback --to start --only inner/x --yes");
    assert_says(&preview, "first stop");
    assert_eq!((project.read("inner/x"), process_state(project.pid("writer"))), ("start\n".to_owned(), None));
    assert_eq!(project.shell(&GIT.replace(".git", "inner/.git")), git);
}

/// Leaves a job whose child empties a.py as it is ended, as does a command that dies between truncating and writing.
fn with_a_last_write(project: &Project, then: &str) -> String {
    project.write("../home/server", "trap ': >a.py; exit' TERM; echo $$ >~/writer; sleep 60 & wait\n");
    let start = "(sh ~/server; :) >/dev/null 2>&1 & until [ -s ~/writer ]; do sleep 0.01; done";
    project.agent(&format!("call 'echo agent | tee a.py >b.py; {start}'; {then}"))
}

#[test]
fn what_a_command_writes_as_it_is_ended_is_rolled_back_too_and_can_be_had_again() {
    for is_paused in [false, true] {
        let project = project();
        let agent = with_a_last_write(&project, "call 'true'");
        let steps = if is_paused { "1" } else { "off" };
        let job = project.start(&format!("exec supervise --set limits.steps={steps} --set unattended.action=wait --set checkpoint.ask_agent=false {agent}"));
        if is_paused {
            project.wait_until("/state", "paused");
        } else {
            assert_exit(&job.wait(), 0);
        }
        project.shell("supervise rollback --to start --yes");
        assert_eq!(project.shell("cat a.py b.py"), "start\nstart\n", "paused: {is_paused}");
        project.shell("supervise rollback --undo --yes");
        assert_eq!(project.shell("cat a.py b.py"), "agent\n", "paused: {is_paused}");
    }
}

#[test]
fn an_edit_made_while_the_preview_waits_is_kept() {
    let project = project();
    project.shell(&format!("supervise {}", with_a_last_write(&project, "call 'true'")));
    let terminal = Terminal::running(&project, (160, 36), "supervise rollback --to start");
    terminal.see("Restore these?");
    project.write("b.py", "person\n");
    terminal.send("y\r");
    terminal.see("left b.py as it was");
    assert_eq!(project.shell("cat a.py b.py"), "start\nperson\n");
}
