//! Attempts, fallbacks, reviews, and what a failure means for the rest.

use super::*;

#[test]
fn a_failed_check_goes_back_to_the_task_and_later_checks_wait_for_earlier_ones() {
    let verify = "verify = ['test $(wc -l <tries) -eq 2 || { echo too few: $((1 + 0)); exit 3; }', 'echo >>~/behaviour']";
    let project = project(&task("a", "echo >>tries", verify));
    assert_exit(&project.run(RUN), 0);
    assert_says(&prompts(&project, "a")[1], "failed with exit code 3. too few: 1");
    assert_eq!(project.read("../home/behaviour"), "\n");
}

#[test]
fn the_fallback_starts_clean_and_the_failed_work_is_kept() {
    let project = project(&task("a", "touch junk; exit 1", "attempts = 2\nfallback_prompt = 'touch simple'"));
    assert_exit(&project.run(RUN), 0);
    assert_eq!((prompts(&project, "a").len(), merged_files(&project)), (3, "simple".into()));
    assert_says(&project.shell("git ls-tree --name-only $(git branch --list '*+kept-1')"), "junk");
}

#[test]
fn an_optional_task_is_skipped_and_the_report_says_so() {
    let tasks = [
        task("extra", "exit 1", "optional = true"),
        task("more", "true", "optional = true\nneeds = ['extra']"),
        task("main", "touch main", ""),
    ];
    let project = project(&tasks.concat());
    assert_exit(&project.run(RUN), 0);
    assert_eq!(states(&project.summary()), "extra:skipped main:merged more:skipped");
    assert_says(&project.shell("supervise report"), "Skipped: extra, more.");
}

#[test]
fn a_failed_tasks_work_outlives_the_clean_up_and_a_resume_repeats_nothing() {
    let b = "[ -e ~/mended ] && exit; touch committed; git add .; git commit -qm b; touch untracked; exit 1";
    let project = project(
        &[
            task("a", "touch a", ""),
            task("b", b, "attempts = 1"),
            task("c", "touch c", "needs = ['a', 'b']"),
            task("d", "touch d", ""),
        ]
        .concat(),
    );
    assert_exit(&project.run(RUN), 124);
    assert_says(&project.shell("supervise plan clean"), "/b, which has work that is not merged");
    let summary = project.summary();
    assert_eq!(states(&summary), "a:merged b:failed d:merged c:blocked");
    assert_eq!(summary["tasks"][3]["reason"], "It depends on b, which failed.");
    let (worktree, branch) =
        (summary["tasks"][1]["worktree"].as_str().unwrap(), summary["tasks"][1]["branch"].as_str().unwrap());
    project.shell(&format!("test -e {worktree}/untracked; git cat-file -e {branch}:committed"));

    project.shell("touch ~/mended; supervise plan resume");
    assert_eq!(
        (merged_files(&project), prompts(&project, "a").len()),
        ("a c committed d untracked".into(), 1)
    );
}

#[test]
fn a_failed_setup_uses_no_attempt() {
    let project = project(&format!("setup = 'cat ~/needed'\n{}", task("a", "touch a", "attempts = 1")));
    assert_exit(&project.run(RUN), 124);
    let task = project.summary()["tasks"][0].clone();
    assert_says(task["reason"].as_str().unwrap(), "The set-up failed");
    assert_eq!((task["failed_attempts"].as_u64(), prompts(&project, "a").len()), (Some(0), 0));
    project.shell("touch ~/needed; supervise plan resume");
}

#[test]
fn a_check_that_hangs_is_a_failure_and_a_tasks_budget_holds_it() {
    let tasks = [
        task("hangs", "true", "attempts = 1\nverify = ['sleep 600']"),
        task("writes", "touch a$$; sleep 600", "attempts = 2\nbudget = 'explore'"),
    ];
    let project = project(&format!("timeout = '1s'\nparallel = 2\n{}", tasks.concat()));
    assert_exit(&project.run(RUN), 124);
    assert_says(project.summary()["tasks"][0]["reason"].as_str().unwrap(), "did not end within 1s");
    assert_says(&prompts(&project, "writes")[1], "Files 1/0");
}

/// The reviewer objects unless it reads this.
fn reviewed(approves_on: &str) -> Project {
    let review = format!(
        r#"reviewer = ["sh", "-c", 'case $1 in *"{approves_on}"*) echo "VERDICT: approve";; *) printf "It is too short.\nVERDICT: reject";; esac', "-", "{{prompt}}"]"#
    );
    project(&task(
        "a",
        "touch a; if grep -q 'too short' ~/a.prompts; then echo Short is $((6 * 7)); fi",
        &review,
    ))
}

#[test]
fn the_author_may_answer_a_review() {
    let project = reviewed("Short is 42");
    assert_exit(&project.run(RUN), 0);
    let stages: Vec<Value> = project.summary()["tasks"][0]["runs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|run| run["stage"].clone())
        .collect();
    assert_eq!(stages, ["work", "review", "answer", "review"]);
}

#[test]
fn a_review_that_stands_goes_to_a_person_who_can_overrule_it() {
    let project = reviewed("never said");
    for command in [RUN, "supervise plan resume"] {
        let output = project.run(command);
        assert_exit(&output, 124);
        assert_says(&stderr(&output), "still objects: It is too short.");
    }
    project.shell("supervise plan retry a --note 'Make it longer'; supervise plan resume; true");
    assert_says(&prompts(&project, "a")[2], "Make it longer");
    project.shell("supervise plan accept a; supervise plan resume");
    assert_eq!((merged_files(&project), prompts(&project, "a").len()), ("a".into(), 4));
}
