//! Plans on workers, which are folders of this machine here. `cluster` has the real sshd and Slurm.

mod faults;
mod lending;

use serde_json::json;

use super::*;

/// `runner` has more keys for `[runner]`.
fn on_workers(hosts: &[&str], head: &str, runner: &str, tasks: &[String]) -> Project {
    let project =
        project(&format!("{head}\n[runner]\nkind = 'ssh'\nhosts = {hosts:?}\n{runner}\n{}", tasks.concat()));
    project.add_workers(hosts);
    project
}

/// A worker's way to wait for the test.
fn until_head_has(file: &str) -> String {
    format!("until [ -e $HEAD/{file} ]; do sleep 0.02; done")
}

/// The first run of a task, by the task's place in the summary.
fn first_run(project: &Project, task: usize) -> String {
    project.summary()["tasks"][task]["runs"][0]["run"].as_str().unwrap().to_owned()
}

#[test]
fn tasks_work_on_both_workers_and_are_verified_and_merged_here() {
    let meeting =
        |own: &str, other: &str| format!("touch $HEAD/{own}; {}; echo $WORKER >{own}", until_head_has(other));
    let tasks = [
        task(
            "a",
            "env >~/seen; ls -A >>~/seen; git log --oneline >~/history; cat made >a; rm shared.txt; chmod +x a",
            "",
        ),
        task("b", &meeting("b", "c"), "needs = ['a']"),
        task("c", &meeting("c", "b"), "needs = ['a']"),
        task(
            "d",
            "sort b c >d; git add d; git -c user.name=A -c user.email=a@b commit -qm 'Sort them'",
            "needs = ['b', 'c']",
        ),
    ];
    let project = on_workers(
        &["one", "two"],
        "setup = 'echo $WORKER >made'\nverify = ['test -z \"$WORKER\"']",
        "",
        &tasks,
    );
    project.shell("echo KEY=1 >.env; echo .env >.worktreeinclude; git add .; git commit -qm include");
    assert_exit(&project.run(&format!("API_KEY=ours {RUN}")), 0);

    assert_eq!(project.shell("git show result:d result:a"), "one\ntwo\none\n");
    assert_eq!(
        project.shell("git diff --no-renames --summary main result -- a shared.txt made"),
        " create mode 100755 a\n delete mode 100644 shared.txt\n"
    );
    assert_eq!(
        project.shell("git log -1 --format=%s result; git rev-list --count main..result"),
        "Sort them\n4\n"
    );
    let seen = project.read("../home/one/seen");
    assert!(
        seen.contains("SUPERVISE_TASK=a") && !seen.contains("API_KEY") && !seen.contains(".env"),
        "{seen}"
    );
    assert_eq!(project.read("../home/one/history").lines().count(), 1);

    let run = first_run(&project, 0);
    assert_eq!(
        project.summary()["tasks"][0]["runs"],
        json!([{ "run": run, "stage": "work", "worker": "one" }])
    );
    assert_says(&project.shell(&format!("supervise list | grep {run}")), "one:a");
    assert_says(&project.shell(&format!("supervise diff {run}")), "-two");
    assert_says(&project.shell("supervise report --markdown"), "Workers");
    for command in ["rollback --to start --yes", "resume --yes"] {
        assert_says(&stderr(&project.run(&format!("supervise {command} {run}"))), "are on one");
    }
    wait_for("the checkouts to go", || {
        let left = project.shell("find ~/one ~/two -path '*/checkouts/*'");
        if left.is_empty() { Ok(()) } else { Err(left) }
    });
}

#[test]
fn a_tasks_text_meets_no_shell_on_the_way() {
    let text = "'; touch ~/a $(touch ~/b) `touch ~/c` \"\\ %h\n税率";
    let agent = r#"agent = ['sh', '-c', 'printf %s "$1" >text', '-', '{task}']"#;
    let project =
        on_workers(&["one"], "", "", &[format!("[[task]]\nid = 'a'\nprompt = {}\n{agent}", json!(text))]);
    assert_exit(&project.run(RUN), 0);
    assert_eq!(project.shell("git show result:text"), text);
    assert_eq!(project.shell("find ~ -maxdepth 2 -name '[abc]'"), "");
}

#[test]
fn a_resolver_is_looked_up_here_since_conflicts_are_resolved_here() {
    let project =
        on_workers(&["one"], "", "", &[task("a", "true", "agent = ['helper']\nresolver = ['helper']")]);
    project.write_program("one/bin/helper", "#!/bin/sh\n");
    let output = project.run(RUN);
    assert_exit(&output, 125);
    assert_says(&stderr(&output), "resolver");
    assert_says(&stderr(&output), "starts `helper`, which was not found");
}

#[test]
fn every_unusable_worker_is_named_before_anything_starts() {
    let project =
        on_workers(&["good", "gone", "old", "bare"], "", "", &[task("a", "true", "agent = ['helper']")]);
    for host in ["good", "gone", "old"] {
        project.write_program(&format!("{host}/bin/helper"), "#!/bin/sh\ntouch $HEAD/ran\n");
    }
    project.write("../home/gone/down", "");
    project.write_program("old/bin/supervise", "#!/bin/sh\necho supervise 0.0.9\n");
    let output = project.run(RUN);
    assert_exit(&output, 125);
    for problem in [
        "gone cannot be used: ssh: connect to host gone: No route to host",
        "old cannot be used: it has supervise 0.0.9",
        "bare cannot be used: `helper` was not found",
    ] {
        assert_says(&stderr(&output), problem);
    }
    assert!(!stderr(&output).contains("good") && !project.has("../home/ran"));
    assert_eq!(project.shell("git branch --list result"), "");
}

#[test]
fn a_retry_and_a_review_see_the_earlier_work_and_a_conflict_is_resolved_here() {
    let review = "reviewer = ['sh', '-c', 'test -n \"$WORKER\" && grep -q x tries && echo VERDICT: approve']";
    let resolver = r#"resolver = ['sh', '-c', 'test -z "$WORKER" && printf "both\n" >shared.txt']"#;
    let tasks = [
        task(
            "a",
            "echo x >>tries; echo a >shared.txt",
            &format!("verify = ['test $(wc -l <tries) = 2']\n{review}"),
        ),
        task("b", &format!("echo b >shared.txt; {}", until_head_has("go")), resolver),
    ];
    let project = on_workers(&["one", "two"], "", "", &tasks);
    let job = project.start(RUN);
    project.wait_until("/tasks/0/state", "merged");
    project.write("../home/go", "");
    assert_exit(&job.wait(), 0);
    assert_eq!(project.shell("git show result:tries result:shared.txt"), "x\nx\nboth\n");
}

#[test]
fn a_failed_setup_uses_no_attempt_and_an_ignored_file_stays_on_its_worker() {
    let project = on_workers(
        &["one"],
        "setup = 'test -e $HEAD/ready'",
        "",
        &[task("a", "touch a; echo KEY=2 >.env", "")],
    );
    assert_says(&stderr(&project.run(RUN)), "no attempt was made. On one, `test -e $HEAD/ready` failed");
    let output = project.run("touch ~/ready; supervise plan resume");
    assert_exit(&output, 0);
    assert_says(&stderr(&output), "with files that git ignores");
    assert_eq!(project.shell("cat ~/one/.local/state/supervise/worker/*/checkouts/*/.env"), "KEY=2\n");
}

#[test]
fn a_pause_on_a_worker_is_told_here_and_answered_from_the_dashboard() {
    let work = format!("echo first-words; echo new-line >a; {}", until_head_has("go"));
    let project = on_workers(&["one"], "", "", &[task("writer", &work, "budget = 'explore'")]);
    project
        .write("../home/.config/supervise/settings.toml", "notify_command = 'cat >~/$SUPERVISE_EVENT.json'");
    let terminal = Terminal::running(&project, (120, 36), "supervise plan run ~/plan.toml");
    for text in ["PAUSED", "(author, one)", "│first-words", "+new-line"] {
        terminal.see(text);
    }
    project.wait_for_file("pause.json");
    terminal.send("\r");
    assert!(!terminal.see(FORM_IS_READY).contains("Roll back"));
    terminal.send("c\r");
    terminal.see("RUNNING");
    project.write("../home/go", "");
    terminal.see("[exit 0]");
    assert_eq!(merged_files(&project), "a");
}
