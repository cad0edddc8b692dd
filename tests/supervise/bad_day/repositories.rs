//! Every kind of repository and name is counted and rolled back, and git's own files stay as they were.

use serde_json::{Value, json};

use crate::support::*;

const COMMIT: &str =
    "mkdir in out; for file in in/a out/b in/c; do echo $file >$file; done; git add .; git commit -qm start";

/// `set_up` starts in an empty folder, and ends in the working tree, which has `in/a` and `in/c`.
fn assert_supervised(set_up: &str) {
    let project = Project::without_repository();
    project.shell(&format!("set -e; {set_up}; pwd >~/tree"));
    let in_tree = |line: &str| project.shell(&format!("cd \"$(cat ~/tree)\" && {line}"));
    let checksums = || project.shell("find . -type f -print0 | sort -z | xargs -0 cksum");
    let before = checksums();
    in_tree(&format!("supervise {}", project.agent("call 'echo new >in/a; echo x >in/added; rm in/c'")));
    let summary: Value = serde_json::from_str(&in_tree("supervise show --json")).unwrap();
    assert_eq!((&summary["files"], &summary["warnings"]), (&json!(["in/a", "in/added", "in/c"]), &json!([])));
    in_tree("supervise rollback --to start --yes");
    assert_eq!(checksums(), before);
}

#[test]
fn a_linked_worktree() {
    assert_supervised(&format!(
        "git init -q main; cd main; {COMMIT}; git worktree add ../linked; cd ../linked"
    ));
}

#[test]
fn a_submodule_from_outside_and_from_within() {
    let library = "git init -q lib; (cd lib; echo old | tee a >c; git add .; git commit -qm start)";
    let add = "git init -q top; cd top; git -c protocol.file.allow=always submodule add";
    assert_supervised(&format!("{library}; {add} ../lib in; git commit -qm start"));
    assert_supervised(&format!("git init -q lib; (cd lib; {COMMIT}); {add} ../lib sub; cd sub"));
}

#[test]
fn a_sparse_checkout_of_a_partial_clone() {
    let origin = format!("git init -q origin; (cd origin; {COMMIT}; git config uploadpack.allowFilter true)");
    let clone = "git clone -q --filter=blob:none --sparse file://$PWD/origin clone; cd clone";
    assert_supervised(&format!(
        "{origin}; {clone}; git sparse-checkout set --sparse-index in; test ! -e out"
    ));
}

#[test]
fn sha_256() {
    assert_supervised(&format!("git init -q --object-format=sha256; {COMMIT}; git gc -q"));
}

#[test]
#[ignore = "needs git 2.45: run tests/agents/run"]
fn reftable() {
    assert_supervised(&format!("git init -q --ref-format=reftable; {COMMIT}"));
}

#[test]
#[ignore = "needs git-lfs: run tests/agents/run"]
fn large_file_storage() {
    assert_supervised(&format!(
        "git init -q; git lfs install; git lfs track 'in/*'; {COMMIT}; git show :in/a | grep sha256"
    ));
}

#[test]
#[cfg(target_os = "linux")]
fn a_working_tree_whose_name_is_not_utf_8() {
    assert_supervised(&format!(r#"git init -q "$(printf 'caf\351')"; cd caf*; {COMMIT}"#));
}

#[test]
#[cfg(target_os = "linux")]
fn a_dashboard_a_resume_and_a_plan_in_such_a_tree() {
    let project = Project::without_repository();
    project.shell(&format!(r#"git init -q "$(printf 'caf\351')"; cd caf*; {COMMIT}"#));
    let terminal = Terminal::running(&project, (80, 24), "cd caf*; supervise -- sh -c 'echo >>ran; exit 3'");
    terminal.see("[exit 3]");
    assert_exit(&project.run("cd caf*; supervise resume --yes"), 3);
    assert_eq!(project.shell("cat caf*/ran"), "\n\n");
    assert_says(&project.shell("supervise list --json"), r"caf\\xe9");

    let plan = "goal = 'Go'\nagent = ['sh', '-c', '{task}']\n[[task]]\nid = 'one'\nprompt = 'touch made'\n";
    project.write("../home/plan.toml", plan);
    project.shell("cd caf*; cp ~/plan.toml .; supervise plan run plan.toml && supervise plan show --json");
    assert_says(&project.shell("cd caf*; git log --all --name-only"), "made");
}

#[test]
#[cfg(target_os = "linux")]
fn files_arguments_and_variables_that_are_not_utf_8() {
    let project = Project::new();
    let name = r#""$(printf 'caf\351')""#;
    project.shell(&format!(
        "echo old >{name}; NAME={name} supervise -- sh -c 'echo new >$1; touch $NAME.new' sh {name}"
    ));
    assert_eq!(project.summary()["used"]["files"], 2);
    project.shell("supervise report --html ~/report.html; supervise rollback --to start --all --yes");
    assert_eq!(project.shell("cat *"), "old\n");
}
