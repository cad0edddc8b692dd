//! Two tasks that start from the same commit, of which `first` merges first.

use super::*;

fn rivals(first: &str, second: &str, more: &str) -> Project {
    let wait = "until git log result --format=%s | grep -q 'first: update'; do sleep 0.02; done";
    let first = task(
        "first",
        &format!("{}; {first}", until("started")),
        "verify = ['test ! -e shared.txt || grep -q -e one -e first shared.txt']",
    );
    project(&format!(
        "parallel = 2\n{first}{}",
        task("second", &format!("touch ~/started; {wait}; {second}"), more)
    ))
}

fn conflicting(resolver: &str) -> Project {
    let resolver = format!(
        "resolver = ['sh', '-c', '''echo \"$1\" >~/resolver.prompts; {resolver}''', '-', '{{prompt}}']\nresolve_budget = 'bugfix'"
    );
    rivals("sed -i s/one/first/ shared.txt", "sed -i s/one/second/ shared.txt", &resolver)
}

const KEEP_BOTH: &str = "sed -i '/^[<=>]/d' shared.txt";

#[test]
fn a_conflict_goes_to_a_resolving_run_under_its_own_budget() {
    let project = conflicting(KEEP_BOTH);
    assert_exit(&project.run(RUN), 0);
    assert_eq!(project.shell("git show result:shared.txt"), "second\nfirst\ntwo\n");
    assert_says(&project.read("../home/resolver.prompts"), "The other side did this: - first:");
    let resolving = project.summary()["tasks"][1]["runs"][1]["run"].clone();
    assert_says(&project.shell(&format!("supervise show {resolving}")), "bugfix");
}

#[test]
#[ignore = "slow: run tests/agents/run"]
fn a_conflict_that_is_not_truly_resolved_goes_to_a_person_with_both_sides_kept() {
    for (resolver, trouble) in [
        ("true", "Still unresolved: shared.txt"),
        ("git commit -qam done", "Still unresolved: shared.txt"),
        ("git merge --abort", "gave the merge up"),
        ("git checkout --ours shared.txt", "As it is resolved now"),
        ("exit 1", "fell short"),
    ] {
        let project = conflicting(resolver);
        assert_exit(&project.run(RUN), 124);
        let task = project.summary()["tasks"][1].clone();
        assert_says(task["reason"].as_str().unwrap(), trouble);
        assert_eq!(project.shell("git show result:shared.txt"), "first\ntwo\n");
        assert_says(&project.shell(&format!("git show {}:shared.txt", task["branch"])), "second");
    }
}

#[test]
fn a_person_resolves_a_conflict_in_the_worktree() {
    let project = conflicting("true");
    assert_exit(&project.run(RUN), 124);
    project.shell(&format!("cd {}; {KEEP_BOTH}", project.summary()["tasks"][1]["worktree"]));
    project.shell("supervise plan resume");
    assert_eq!(
        (project.shell("git show result:shared.txt"), prompts(&project, "second").len()),
        ("second\nfirst\ntwo\n".into(), 1)
    );
}

#[test]
fn a_conflict_without_markers_is_not_taken_for_resolved() {
    let project = rivals("rm shared.txt", "echo more >>shared.txt", "resolver = ['true']");
    assert_exit(&project.run(RUN), 124);
    project.shell("supervise plan accept second; supervise plan resume");
    assert_eq!(project.shell("git show result:shared.txt"), "one\ntwo\nmore\n");
}

#[test]
fn work_that_fails_only_once_merged_goes_back_and_the_branch_stays_good() {
    let second = "if [ -e first ]; then git ls-tree --name-only result >~/then; echo first >knows; else touch knows; fi";
    let project = rivals("touch first", second, "verify = ['test ! -e first || grep -q first knows']");
    assert_exit(&project.run(RUN), 0);
    assert_says(&prompts(&project, "second")[1], "It passed alone, but not merged");
    assert_eq!(project.read("../home/then"), ".gitignore\nfirst\nshared.txt\n");
}

#[test]
fn a_branch_that_the_person_checks_out_meanwhile_does_not_move() {
    let project = project(&task("a", &format!("touch a ~/started; {}", until("go")), ""));
    let job = project.start(RUN);
    project.wait_for_file("started");
    project.shell("git switch -q result; touch ~/go");
    assert_says(&stderr(&job.wait()), "has been checked out in");
    assert_eq!(project.shell("git status --porcelain"), "");
    project.shell("git switch -q main; supervise plan resume");
    assert_eq!((merged_files(&project), prompts(&project, "a").len()), ("a".into(), 1));
}
