//! What a plan leaves for the person: its commits, and its folder until `prune`.

use super::*;

#[test]
fn each_task_lands_as_one_commit_after_any_number_of_attempts() {
    let proposal = r"printf 'Done.\n\nCommit message: Count the tries\n\nEach try adds a line.\n'";
    let tasks = [
        task("titled", "touch a", "title = 'Add a'"),
        task("retried", &format!("echo try >>b; {proposal}"), "verify = ['test $(wc -l <b) = 2']"),
        task("reader", "true", ""),
    ];
    let project = project(&format!("parallel = 3\n{}", tasks.concat()));
    assert_exit(&project.run(RUN), 0);
    assert_eq!(project.shell("git log --format=%s main..result | sort"), "Add a\nCount the tries\n");
    assert_eq!(
        project.shell("git log --format=%b --grep Count result").trim_end(),
        format!(
            "Each try adds a line.\n\nPlan-Task: {}/retried",
            project.summary()["plan"].as_str().unwrap()
        )
    );
}

#[test]
fn a_task_whose_landing_was_not_journaled_does_not_land_again() {
    // An ignored file keeps the worktree, as a scheduler does that dies just after it has moved the branch.
    let project = project(&task("a", "touch a .env", "verify = ['echo >>~/verified']"));
    assert_exit(&project.run(RUN), 0);
    let landed = project.summary()["tasks"][0].clone();
    project.shell(r#"perl -ni -e 'print unless /"event":"merged"/ .. eof' ~/.local/state/supervise/plans/*/journal.jsonl"#);
    assert_eq!(project.summary()["tasks"][0]["stage"], "merge");
    project.shell("supervise plan resume");
    assert_eq!(project.summary()["tasks"][0], landed);
    assert_eq!(
        (project.shell("git rev-list --count main..result"), project.read("../home/verified")),
        ("1\n".into(), "\n".into())
    );
}

#[test]
fn prune_removes_only_a_plan_that_is_wholly_merged_and_has_no_file_of_its_own() {
    for (script, is_removed) in [("touch a", true), ("touch a .env", false), ("touch a; false", false)] {
        let project = project(&task("a", script, "attempts = 1"));
        project.run(RUN);
        let plans = || project.shell("ls ~/.local/state/supervise/plans").lines().count();
        project.shell("supervise prune");
        let preview = project.shell("supervise prune --older-than 0 --dry-run");
        assert_eq!((preview.contains("all its tasks are merged"), plans()), (is_removed, 1));
        project.shell("supervise prune --older-than 0; git rev-parse --verify result");
        assert_eq!(plans(), usize::from(!is_removed), "{script}");
    }
}

#[test]
fn prune_keeps_the_run_that_a_resume_goes_on_with() {
    let project = project(&task("a", &format!("touch ~/started; {}", until("never")), ""));
    let job = project.start(RUN);
    project.wait_for_file("started");
    project.shell("supervise plan stop");
    job.wait();
    assert_says(&stderr(&project.run("supervise prune --older-than 0")), "which its plan needs");
}

#[test]
fn uncommitted_work_is_named_before_the_dashboard_opens() {
    let project = project(&task("a", "touch a", ""));
    project.shell("echo edited >>shared.txt; touch new.txt; cp ~/plan.toml .");
    let terminal = Terminal::running(&project, (80, 24), "supervise plan run plan.toml");
    assert_says(&terminal.see("[Y/n]"), "what you have changed since: shared.txt, new.txt Start");
    terminal.send("n\r");
    terminal.see("[exit 125]");
    assert_eq!(project.shell("git branch --list result"), "");
    terminal.send("clear; supervise plan run plan.toml\r\r");
    project.wait_until("/outcome", "done");
}

#[test]
fn the_person_is_asked_for_the_commands_that_a_draft_lacks() {
    let project = project("");
    project.write("../home/draft", task("a", "Do a", ""));
    let terminal =
        Terminal::running(&project, (100, 30), "supervise plan new 'The goal' -- sh -c 'cat ~/draft'");
    terminal.see("prepares a new checkout");
    terminal.send("make \"deps\"\r");
    terminal.see("checks the whole project");
    terminal.send("make check\r");
    terminal.see("[exit 0]");
    let drafted: toml::Table = project.read("plan.toml").parse().unwrap();
    assert_eq!(
        (drafted["setup"].as_str(), drafted["verify"][0].as_str()),
        (Some("make \"deps\""), Some("make check"))
    );
}
