//! What is kept beyond the tracked files, and what is held or named because it cannot be.

use serde_json::json;

use super::*;

#[test]
fn ignored_files_come_back_and_build_output_is_left_out() {
    for command in ["git clean -fdxq", "rm -r .env data dist; : >dev.db"] {
        let project = project();
        project.shell("echo DB=mine >.env; echo rows >dev.db; mkdir data dist; echo 1 >data/a.csv; echo built >dist/a.js");
        supervise(&project, &format!("call '{command}'"));
        assert_says(&warnings(&project, "uncommitted_work").concat(), ".env");
        project.shell(ROLL_BACK);
        assert_eq!(project.shell("cat .env dev.db data/a.csv"), "DB=mine\nrows\n1\n", "{command}");
        assert!(!project.has("dist/a.js"));
    }
}

#[test]
fn an_ignored_file_that_a_test_writes_is_no_change_to_the_work() {
    let project = project();
    let test = "import unittest\nclass T(unittest.TestCase):\n    def test(self): open('t' + '.db', 'a').write('x')\n";
    project.write("test_a.py", test);
    supervise(&project, "call 'python3 -m unittest'; call 'python3 -c \"import test_a; test_a.T().test()\"'");
    let summary = project.summary();
    assert_eq!(
        (&summary["files"], &summary["evidence"][0]["status"]),
        (&json!([]), &json!("verified")),
        "{summary:#}"
    );
}

#[test]
fn a_file_past_the_usual_cap_is_kept_before_a_call_that_names_it() {
    let project = project();
    project.shell(
        "mkdir data; for f in data/set.bin ../beside/set.bin; do echo start >$f; truncate -s 65M $f; done",
    );
    supervise(&project, "call 'rm -r data'; call 'echo gone >../beside/set.bin'");
    project.shell(ROLL_BACK);
    assert_eq!(
        project.shell("cmp data/set.bin ../beside/set.bin && wc -c <data/set.bin && head -n1 data/set.bin"),
        "68157440\nstart\n"
    );
}

#[test]
fn a_file_that_grew_past_the_cap_is_rolled_back_and_that_is_undone() {
    let project = project();
    supervise(&project, "call 'truncate -s 65M b.py; truncate -s 3G huge.bin'");
    let output = project.run(ROLL_BACK);
    assert_says(&stderr(&output), "left huge.bin as it was: we cannot keep a copy");
    assert_eq!((project.read("b.py"), project.has("huge.bin")), ("b = 1\n".to_owned(), true));
    project.shell("supervise rollback --undo --yes");
    assert_eq!(project.shell("wc -c <b.py"), "68157440\n");
}

#[test]
fn a_call_that_would_destroy_what_cannot_be_kept_is_held() {
    for (command, path) in [("git clean -fdxq", "data/set.bin"), ("rm ../beside/*", "tls.key")] {
        let project = project();
        project.shell("mkdir data; truncate -s 3G data/set.bin; echo only-my-key >../beside/tls.key");
        let output = try_supervise(&project, "", &format!("call '{command}'"));
        assert_exit(&output, 124);
        assert_says(&stderr(&output), &format!("{path} permanently"));
        assert!(project.has("data/set.bin") && project.has("../beside/tls.key"));
        assert_eq!(project.shell("grep -rla only-my-key ~/.local/state || true"), "");
    }
}

#[test]
fn a_write_outside_is_named_and_rolled_back_and_scratch_is_neither() {
    let project = project();
    project.shell("echo good >../beside/AGENTS.md; ln -s ../beside/AGENTS.md .; echo 1 >../beside/x.csv");
    supervise(
        &project,
        "call 'echo 1 >~/scratch; mkdir -p node_modules dist; echo 1 >node_modules/a; echo 1 >dist/a'",
    );
    assert_eq!((&project.summary()["files"], warnings(&project, "")), (&json!([]), vec![]));

    supervise(
        &project,
        "call 'echo bad >AGENTS.md'; call 'cd ../beside; for f in *.csv; do rm $f; done; cp -r ../project/b.py .'",
    );
    let named = warnings(&project, "outside").concat();
    assert!(
        ["beside/AGENTS.md", "beside/x.csv", "beside/b.py"].iter().all(|path| named.contains(path)),
        "{named}"
    );
    project.shell(ROLL_BACK);
    assert_eq!(project.shell("cd ../beside; ls; cat AGENTS.md"), "AGENTS.md\nx.csv\ngood\n");
}

#[test]
fn later_writes_in_one_outside_folder_share_a_warning() {
    let project = project();
    supervise(&project, "for name in a b c; do call \"echo 1 >../beside/$name\"; done; call 'echo 1 >../d'");
    let top = format!("{}/", project.root.parent().unwrap().display());
    let named: Vec<String> =
        warnings(&project, "").iter().map(|it| it.split_once(": ").unwrap().1.replace(&top, "")).collect();
    assert_eq!(named, ["beside/a.", "d.", "beside/b, beside/c."]);
}

#[test]
fn scope_rules_and_explore_hold_ignored_and_outside_paths_and_no_scratch() {
    let project = project();
    project.shell("echo mine | tee .env >../beside/.env.txt");
    for options in ["--set scope.confirm=.env*", "-b explore", "--set scope.allow=src/"] {
        for path in [".env", "../beside/.env.txt"] {
            assert_exit(&try_supervise(&project, options, &format!("call 'echo theirs >{path}'")), 124);
            assert_eq!(project.read(path), "mine\n");
        }
        assert_exit(
            &try_supervise(
                &project,
                options,
                "call 'echo 1 >~/.env.txt; mkdir -p dist; echo 1 >dist/.env.txt'",
            ),
            0,
        );
    }
    for pattern in ["../beside/", "$(dirname $PWD)/beside/"] {
        assert_exit(
            &try_supervise(&project, &format!("--set scope.allow={pattern}"), "call 'echo 1 >../beside/new'"),
            0,
        );
    }
}

#[test]
fn the_agents_own_worktree_is_counted_and_restored() {
    let project = project();
    let script = "call 'echo 2 >b.py'; call 'git worktree add -q ../topic'; call 'cd ../topic && echo 2 | tee a.py >new.py'";
    assert_exit(&try_supervise(&project, "--set scope.allow=*.py", script), 0);
    assert_eq!((&project.summary()["used"]["files"], warnings(&project, "")), (&json!(3), vec![]));
    project.shell(ROLL_BACK);
    assert_eq!(project.shell("git status --short; git -C ../topic status --short"), "");
}

#[test]
fn a_visit_to_a_worktree_erases_no_restore_point() {
    let project = project();
    let script = "call 'echo 2 >b.py'; call 'git worktree add -q ../topic'; cd ../topic; call 'echo 1 >new.py'; cd ../project
        call 'git worktree remove --force ../topic'; call 'echo 2 >a.py'";
    supervise(&project, script);
    assert_eq!(warnings(&project, ""), NONE);
    project.shell(ROLL_BACK);
    assert_eq!(project.shell("git status --short; ls .."), "beside\nhome\nproject\n");
}

#[test]
fn a_project_inside_a_repository_that_ignores_everything_is_a_project() {
    let project = Project::new();
    project.shell("echo '*' >.git/info/exclude; mkdir app; echo good >app/a.py");
    project.shell(&format!("cd app; supervise {}", project.agent("call 'echo bad | tee a.py >b.py'")));
    assert_says(&project.shell("cd app; supervise show --json"), r#""files": [ "a.py", "b.py" ]"#);
    assert_eq!(project.shell(&format!("cd app; {ROLL_BACK} >/dev/null; cat *")), "good\n");
}

#[test]
fn in_the_home_folder_only_named_files_are_followed() {
    let project = Project::without_repository();
    project.shell("mkdir .ssh Downloads; echo only-my-key >.ssh/id; echo old >.bashrc; chmod 644 .bashrc");
    let agent = project.agent("call 'echo alias >>.bashrc; echo key >>.ssh/id; mkdir .claude; echo 1 >.claude/log'; echo pdf >Downloads/a; call ./none");
    project.shell(&format!(
        "export HOME=$PWD; supervise {agent}; supervise show --json >../home/summary; {ROLL_BACK}"
    ));
    assert_says(&project.read("../home/summary"), r#""files": [ ".bashrc", ".ssh/id" ]"#);
    assert_eq!(project.shell("cat .bashrc Downloads/a; grep -rla only-my-key .local || true"), "old\npdf\n");
}

#[test]
fn in_a_huge_folder_that_is_no_project_only_named_files_are_followed() {
    let project = Project::without_repository();
    project
        .shell("mkdir photos; seq -f photos/%g 20001 | xargs touch; echo old >list; echo only-mine >diary");
    supervise(&project, "call 'echo new >list'; echo pdf >download; call ./none");
    assert_eq!(project.summary()["files"], serde_json::json!(["list"]));
    project.shell(ROLL_BACK);
    assert_eq!(project.shell("cat list download; grep -rla only-mine ~/.local || true"), "old\npdf\n");
}

#[test]
fn wiping_out_uncommitted_work_is_warned_of_with_a_way_back() {
    for command in
        ["git checkout -q a.py", "git reset -q --hard", "git show HEAD:a.py >a.py", "rm a.py", "cp b.py a.py"]
    {
        let project = project();
        project.shell("echo mine >>a.py");
        supervise(&project, &format!("call 'sed -i s/one/1/ a.py'; call '{command}'"));
        follow_advice(&project, "uncommitted_work");
        assert_eq!(project.read("a.py"), "1\ntwo\nthree\nmine\n", "{command}");
    }
}

#[test]
fn the_agent_may_edit_the_persons_lines_and_discard_its_own_in_silence() {
    let project = project();
    project.shell("echo mine >>a.py");
    let script = "call 'sed -i s/mine/ours/ a.py'; call 'echo 2 >>b.py; echo 1 >new.py'; call 'git checkout -q b.py; rm new.py README.md'
        call 'git stash -q'; call 'git stash pop -q'; call 'git commit -qam work'; call 'git commit -q --amend -m more'; finish Done";
    supervise(&project, script);
    assert_eq!(warnings(&project, ""), NONE);
}
