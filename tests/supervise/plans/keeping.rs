//! Whatever an agent or a person does in a worktree, no work is lost and no other branch moves.

use rustix::process::Signal;

use super::*;

const WORKTREES: &str = "~/.local/state/supervise/plans/*/worktrees";

fn set_aside(project: &Project, file: &str) -> String {
    project.shell(&format!("git show $(git branch --list '*+kept-1'):{file}"))
}

#[test]
fn a_branch_that_an_author_a_check_or_a_reviewer_checks_out_never_moves() {
    let review = "reviewer = ['sh', '-c', 'git checkout -q theirs; echo VERDICT: approve']";
    let more = format!("verify = ['git checkout -q theirs']\n{review}\nreview_budget = 'default'");
    let script = "echo first >first; git add .; git commit -qm first; git checkout -q theirs; touch a";
    let project = project(&task("a", script, &more));
    let theirs = project.shell("git branch theirs; git rev-parse theirs");
    project.shell(RUN);
    assert_eq!((project.shell("git rev-parse theirs"), merged_files(&project)), (theirs, "a".into()));
    assert_eq!(set_aside(&project, "first"), "first\n");
}

#[test]
fn a_worktree_stays_while_it_has_the_only_copy_of_something() {
    let nested = "git init -q lib; git -C lib commit -q --allow-empty -m only";
    let tasks = [
        task("nested", nested, ""),
        task("stray", "echo edited >lock", ""),
        task("plain", "touch plain", ""),
    ];
    let project = project(&format!("setup = 'echo made >lock'\n{}", tasks.concat()));
    project.shell(RUN);
    project.shell("supervise plan clean");
    assert_eq!(project.shell(&format!("cd {WORKTREES}; echo *; cat stray/lock")), "nested stray\nedited\n");
}

#[test]
fn an_ignored_file_is_kept_in_its_worktree_and_makes_no_check_pass() {
    let tasks = [
        task("needs", "touch needs; echo KEY=1 >.env", "verify = ['test -e .env']\nattempts = 2"),
        task("beside", "touch beside; echo KEY=2 >.env", "verify = ['test -e beside -a -e made']"),
    ];
    let project = project(&format!("setup = 'touch made'\n{}", tasks.concat()));
    assert_exit(&project.run(RUN), 124);
    assert_says(&prompts(&project, "needs")[1], "which git ignores and so does not commit: .env");
    assert_eq!(merged_files(&project), "beside");
    project.shell("supervise plan clean");
    assert_eq!(project.shell(&format!("cd {WORKTREES}; cat needs/.env beside/.env")), "KEY=1\nKEY=2\n");
}

#[test]
fn a_persons_mending_of_the_set_up_is_kept() {
    let project = project(&format!("setup = 'grep mended shared.txt'\n{}", task("a", "touch a", "")));
    assert_exit(&project.run(RUN), 124);
    project.shell(&format!(
        "(cd {WORKTREES}/a; echo mended >shared.txt; git commit -qam mend); supervise plan resume"
    ));
    assert_eq!(project.shell("git show result:shared.txt"), "mended\n");
}

#[test]
fn what_a_person_does_during_a_broken_review_is_set_aside_and_not_merged() {
    let review =
        format!("reviewer = ['sh', '-c', 'echo $$ >~/reviewer; {}; echo VERDICT: approve']", until("go"));
    let project = project(&task("a", "touch a", &review));
    let job = project.start(RUN);
    project.pid("reviewer");
    signal(job.pid(), Signal::TERM);
    job.wait();
    project.shell(&format!("(cd {WORKTREES}/a; echo mine >mine); touch ~/go; supervise plan resume"));
    assert_eq!((merged_files(&project), set_aside(&project, "mine")), ("a".into(), "mine\n".into()));
}

#[test]
fn a_resolution_is_set_aside_when_its_task_is_sent_back() {
    let late = format!(
        "if [ -e ~/again ]; then git reset -q --hard result; else touch ~/started; {}; echo b >shared.txt; fi",
        "until git show result:shared.txt | grep -qx a; do sleep 0.02; done"
    );
    let tasks = [
        task("a", &format!("{}; echo a >shared.txt", until("started")), ""),
        task("b", &late, "resolver = ['true']"),
    ];
    let project = project(&format!("parallel = 2\n{}", tasks.concat()));
    assert_exit(&project.run(RUN), 124);
    project.shell(&format!("(cd {WORKTREES}/b; echo both >shared.txt); touch ~/again; supervise plan retry b; supervise plan resume"));
    assert_eq!(set_aside(&project, "shared.txt"), "both\n");
}
