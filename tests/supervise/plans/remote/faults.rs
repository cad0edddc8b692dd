//! No fault loses finished work, or runs or merges a task twice.

use rustix::process::Signal;

use super::*;

/// Counts its starts in `~/starts`, and finishes once the test has made `~/go`.
fn slow_task(id: &str) -> String {
    let script = format!(
        "echo $WORKER >>$HEAD/starts; echo $WORKER >{id}; {}; touch $HEAD/finished",
        until_head_has("go")
    );
    task(id, &script, "")
}

fn wait_for_run(project: &Project) -> String {
    project.wait_for_file("starts");
    project.wait_until("/total/files", 1);
    first_run(project, 0)
}

#[track_caller]
fn assert_merged_once(project: &Project, starts: &str) {
    assert_eq!(project.read("../home/starts"), starts);
    assert_eq!(project.shell("git rev-list --count main..result"), "1\n");
    assert_eq!(project.shell("git show result:a").trim(), starts.lines().last().unwrap());
}

#[test]
fn work_that_finishes_behind_a_cut_link_comes_back_with_the_link() {
    let project = on_workers(&["one", "two"], "", "", &[slow_task("a")]);
    let job = project.start(RUN);
    let run = wait_for_run(&project);
    project.cut_off("one");
    wait_for("the loss of contact", || {
        let shown = project.shell("supervise plan show");
        if shown.contains("There is no contact with one") { Ok(()) } else { Err(shown) }
    });
    assert_says(&stderr(&project.run(&format!("supervise pause {run}"))), "there is no contact with one");
    project.write("../home/go", "");
    project.wait_for_file("finished");
    project.reconnect("one");
    assert_exit(&job.wait(), 0);
    assert_merged_once(&project, "one\n");
}

#[test]
fn a_run_outlives_a_killed_scheduler_and_can_be_stopped_without_one() {
    for (between, starts) in [("true", "one\n"), ("supervise plan stop", "one\none\n")] {
        let project = on_workers(&["one", "two"], "", "", &[slow_task("a")]);
        let job = project.start(RUN);
        let run = wait_for_run(&project);
        signal(job.pid(), Signal::KILL);
        project.wait_until("/state", "lost");
        assert_says(&project.shell("supervise plan show"), "may still be at work on one");
        let report = project.shell(&format!("supervise report {run}"));
        assert_says(&report, "in one:a)");
        assert_says(&report, "Next supervise plan show plan-");
        project
            .shell(&format!("supervise prune --older-than 0; {between}; touch ~/go; supervise plan resume"));
        assert_merged_once(&project, starts);
        assert_eq!(
            project.summary()["tasks"][0]["runs"],
            json!([{ "run": run, "stage": "work", "worker": "one" }])
        );
    }
}

#[test]
fn a_silent_workers_task_is_not_started_elsewhere_until_a_person_says_so() {
    let project = on_workers(&["one", "two"], "", "timeout = '1s'", &[slow_task("a")]);
    let job = project.start(RUN);
    wait_for_run(&project);
    project.cut_off("one");
    let output = job.wait();
    assert_exit(&output, 124);
    assert_says(&stderr(&output), "A retry starts it again elsewhere");
    assert_eq!(
        (states(&project.summary()), project.read("../home/starts")),
        ("a:asking".into(), "one\n".into())
    );

    let output = project.run("touch ~/go; supervise plan retry a; supervise plan resume");
    assert_exit(&output, 0);
    assert_says(&stderr(&output), "warning: one cannot be used");
    assert_merged_once(&project, "one\ntwo\n");

    // The first run's work is kept too, once its worker is back.
    project.reconnect("one");
    project.shell("supervise plan resume");
    assert_eq!(project.shell("git show $(git branch --list '*+kept-1'):a"), "one\n");
    assert_merged_once(&project, "one\ntwo\n");
}

#[test]
fn the_question_about_a_silent_worker_closes_when_the_worker_answers() {
    let project = on_workers(&["one"], "", "timeout = '1s'", &[slow_task("a")]);
    let terminal = Terminal::running(&project, (100, 30), "supervise plan run ~/plan.toml");
    wait_for_run(&project);
    project.cut_off("one");
    terminal.see("ASKING");
    project.write("../home/go", "");
    project.reconnect("one");
    terminal.see("[exit 0]");
    assert_merged_once(&project, "one\n");
}

#[test]
fn a_run_that_its_worker_has_lost_for_good_starts_again() {
    let project = on_workers(&["one"], "", "", &[slow_task("a")]);
    let job = project.start(RUN);
    wait_for_run(&project);
    project.shell("supervise plan stop; rm -rf ~/one/.local; touch ~/go");
    job.wait();
    project.shell("supervise plan resume");
    assert_merged_once(&project, "one\none\n");
    assert_eq!(project.summary()["tasks"][0]["failed_attempts"], 0);
}

#[test]
fn a_persons_edit_in_the_worktree_is_kept_beside_the_workers_work() {
    let project = on_workers(&["one"], "", "", &[slow_task("a")]);
    let job = project.start(RUN);
    wait_for_run(&project);
    project.shell(&format!("touch {}/mine ~/go", project.summary()["tasks"][0]["worktree"]));
    assert_exit(&job.wait(), 0);
    assert_eq!(merged_files(&project), "a mine");
}
