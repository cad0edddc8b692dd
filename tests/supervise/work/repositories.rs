//! What only git held: history, branches, the stash and the index.

use super::*;

const GIT_FILES: &str = "find .git -type f -print0 | sort -z | xargs -0 md5sum";
const GIT_STATE: &str = "git for-each-ref; git stash list -p; git diff --cached; git remote -v; git symbolic-ref HEAD; git fsck --no-dangling";

/// With a branch, a stash and a staged change that nothing else has.
fn with_work_in_git() -> Project {
    let project = project();
    project.shell(
        "git switch -qc old/topic; echo only-branch >>a.py; git commit -qam topic; git switch -q main; git remote add origin ../none
         echo only-stash >>a.py; git stash -q; echo only-staged >>b.py; git add b.py; git show HEAD:b.py >b.py",
    );
    project
}

#[test]
fn a_deleted_repository_comes_back_whole_but_only_by_restore() {
    for command in [
        "rm -rf .git",
        "python3 -c \"import shutil; shutil.rmtree(chr(46) + chr(103) + chr(105) + chr(116))\"",
    ] {
        let project = with_work_in_git();
        let state = project.shell(GIT_STATE);
        supervise(&project, &format!("call '{command}'"));
        assert_says(&warnings(&project, "history").concat(), "its whole history");
        assert_says(&project.shell(ROLL_BACK), "supervise restore .git");
        assert!(!project.has(".git"));
        project.shell("supervise restore .git");
        assert_eq!(project.shell(GIT_STATE), state);
        assert_says(&project.shell(ROLL_BACK), "nothing to restore");
    }
}

#[test]
fn a_lost_branch_stash_and_staged_change_are_named_and_restored() {
    let project = with_work_in_git();
    let state = project.shell(GIT_STATE);
    let script = "call 'git branch -qD old/topic'; call 'git stash clear'; call 'git reset -q --hard'
        call 'git reflog expire --expire=now --all; git gc -q --prune=now'";
    supervise(&project, script);
    let warnings = warnings(&project, "").concat();
    assert!(
        ["old/topic", "a stash", "b.py that were only staged"].iter().all(|loss| warnings.contains(loss)),
        "{warnings}"
    );
    let files = project.shell(GIT_FILES);
    project.shell(&format!("{ROLL_BACK}; supervise restore .git --dry-run"));
    assert_eq!(project.shell(GIT_FILES), files);
    project.shell("supervise restore .git");
    assert_eq!(project.shell(GIT_STATE), state);
}

#[test]
fn a_replaced_repository_gets_its_old_history_beside_the_new() {
    let project = project();
    let old = project.shell("git rev-parse HEAD");
    supervise(&project, "call 'rm -rf .git && git init -qb main && git add -A && git commit -qm fresh'");
    let new = project.shell("git rev-parse HEAD");
    follow_advice(&project, "history");
    assert_eq!(project.shell(&format!("git rev-parse main restored/main-{}", &old[..8])), new + &old);
}

#[test]
fn a_nested_repository_comes_back_with_its_folder() {
    let project = project();
    let head = project
        .shell("git init -q tool; cd tool; echo x >x; git add x; git commit -qm only; git rev-parse HEAD");
    supervise(&project, "call 'rm -rf tool'");
    project.shell("supervise restore tool tool/.git");
    assert_eq!(project.shell("cd tool; git rev-parse HEAD; git status --short"), head);
}

#[test]
fn work_that_the_agent_stashes_is_warned_of_if_it_stays_there_or_is_dropped() {
    for (script, warning) in
        [("finish Done", "in git's stash"), ("call 'git stash drop -q'", "has lost a stash")]
    {
        let project = project();
        project.shell("echo mine >>a.py");
        supervise(&project, &format!("call 'git stash -q'; {script}"));
        assert_says(&warnings(&project, "uncommitted_work").concat(), warning);
        project.shell(ROLL_BACK);
        assert_says(&project.read("a.py"), "mine");
    }
}

#[test]
fn a_rollback_says_that_the_index_still_holds_the_agents_changes() {
    let project = project();
    supervise(&project, "call 'echo 2 | tee b.py >new.py; git add -A'");
    assert_says(&project.shell(ROLL_BACK), "index still holds the agent's changes to b.py, new.py");
}
