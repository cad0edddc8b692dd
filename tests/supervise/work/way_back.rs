//! Undo, restore, and the faults that must not prevent them.

use super::*;

const UNDO: &str = "supervise rollback --undo --yes";

#[test]
fn rollbacks_and_restores_are_undone_to_any_depth() {
    let project = project();
    supervise(&project, "call 'echo 1 >one.py'; call 'python3 -V'; call 'echo 2 >two.py'");
    project.shell("echo mine >README.md");
    let picture = || project.shell("ls; cat README.md");
    let mut pictures = Vec::new();
    for command in ["supervise rollback --to 1 --yes", "supervise restore README.md", ROLL_BACK] {
        pictures.push(picture());
        project.shell(command);
        assert_ne!(Some(&picture()), pictures.last());
    }
    while let Some(earlier) = pictures.pop() {
        project.shell(UNDO);
        assert_eq!(picture(), earlier);
    }
    project.shell(&format!("{ROLL_BACK}; supervise rollback --to 3 --yes"));
    assert!(project.has("one.py") && project.has("two.py"));
}

#[test]
fn restore_takes_any_listed_version_and_a_rollback_leaves_it() {
    let project = project();
    let script = "call 'echo agent >b.py'; echo person >b.py; call 'python3 -V'; call 'rm b.py'";
    supervise(&project, script);
    let listing = project.shell("supervise restore b.py --list");
    let points: Vec<&str> =
        listing.lines().skip(1).map(|line| line.split_whitespace().next().unwrap()).collect();
    assert_says(&listing, "changed by you");
    for (point, content) in points.iter().zip(["b = 1\n", "agent\n", "person\n"]) {
        project.shell(&format!("supervise restore b.py --from {point}"));
        assert_eq!(project.read("b.py"), content);
    }
    project
        .shell(&format!("supervise restore b.py --from start; supervise restore b.py --from 2; {ROLL_BACK}"));
    assert_eq!(project.read("b.py"), "person\n");
    assert_says(&stderr(&project.run("supervise restore a.py")), "has seen no change to a.py");
}

#[test]
fn restore_works_while_the_agent_does() {
    let project = project();
    project.write("notes.md", "mine\n");
    supervise_beside(&project, &format!("call 'rm notes.md'; call '{SLOW}'"), "supervise restore notes.md");
    assert_eq!(project.read("notes.md"), "mine\n");
}

#[test]
fn a_rollback_never_removes_the_only_copy_of_what_was_moved_in() {
    let project = project();
    project.shell("echo only-env >.env; echo only-1 >../beside/one.csv; echo only-2 >../beside/two.csv; echo only-3 >~/three.csv");
    project.shell("echo only-stash >>README.md; git stash -q");
    let script = "call 'mv .env env.bak; mv ../beside/one.csv ~/three.csv .'; call 'mv $(ls ../beside/t*) .'; call 'git stash pop -q'";
    supervise(&project, script);
    project.shell(&format!("echo other >.env; {ROLL_BACK}"));
    let left =
        project.shell("grep -ro 'only-.*' . ../beside ~/three.csv --exclude-dir=.git | sed 's,.*/,,' | sort");
    assert_eq!(
        left,
        "README.md:only-stash\nenv.bak:only-env\none.csv:only-1\nthree.csv:only-3\ntwo.csv:only-2\n"
    );
    assert!(project.has("../beside/one.csv") && !project.has("one.csv"));
}

#[test]
fn a_file_stays_if_the_file_that_was_moved_over_it_cannot_go_back() {
    let project = project();
    project.write("notes.md", "first notes\n");
    supervise(&project, "call 'mv notes.md draft.md'; call 'echo more >>draft.md'; call 'mv draft.md b.py'");
    project.write("notes.md", "second notes\n");
    assert_says(&project.shell(ROLL_BACK), "keep b.py (it is the only copy");
    assert_eq!(project.shell("cat notes.md b.py"), "second notes\nfirst notes\nmore\n");
}

#[test]
fn what_the_person_wrote_after_the_start_and_the_agent_wiped_out_comes_back() {
    let project = project();
    let saves = "echo mine >>a.py; echo mine >notes.md; echo mine >b.py";
    supervise(&project, &format!("call 'rm b.py'; {saves}; call 'git checkout -q a.py; rm notes.md b.py'"));
    project.shell(ROLL_BACK);
    assert_eq!(project.shell("tail -qn1 a.py notes.md b.py"), "mine\nmine\nmine\n");
}

#[test]
fn green_is_where_the_whole_suite_passed() {
    let project = project();
    let test =
        |body: &str| format!("import unittest\nclass T(unittest.TestCase):\n    def test(self): {body}\n");
    project.write("test_b.py", test("import b; assert b.b == 2"));
    project.write("other/test_other.py", test("pass"));
    let script = "call \"echo 'b = 2' >b.py\"; call 'python3 -m unittest'; call \"echo 'b = 30' >b.py\"; call 'python3 -m unittest'
        call 'python3 -m unittest other/test_other.py'; call 'python3 -m unittest discover other'";
    supervise(&project, script);
    project.shell("supervise rollback --to green --yes");
    assert_eq!(project.read("b.py"), "b = 2\n");
}

#[test]
fn no_one_damaged_line_locks_the_files_away() {
    let project = project();
    project.write("notes.md", "mine\n");
    supervise(&project, "call 'rm notes.md'; call 'echo 2 >b.py'");
    let journal = project.journal();
    project.shell("mkdir ~/saved; cp -a . ~/saved/project; cp -a ~/.local ~/saved/");
    let lines = std::fs::read_to_string(&journal).unwrap();
    let telling = lines
        .lines()
        .zip(1..)
        .filter(|(line, _)| ["run_started", "tree_", "run_ended"].iter().any(|it| line.contains(it)));
    for (line, number) in telling {
        project.shell("rm -rf ~/.local ./*; cp -a ~/saved/.local ~; cp -a ~/saved/project/* .");
        project.shell(&format!("sed -i '{number}s/./#/' {}; {ROLL_BACK}", journal.display()));
        assert_eq!(project.read("notes.md"), "mine\n", "{line}");
        project.shell("supervise rollback --to start --all --yes");
        assert!(project.read("b.py") == "b = 1\n", "{line}");
    }
}

#[test]
fn a_journal_with_a_gap_is_not_resumed() {
    let project = project();
    supervise(&project, "call 'echo 2 >b.py'");
    let output =
        project.run(&format!("sed -i '3s/./#/' {}; supervise resume --yes", project.journal().display()));
    assert_exit(&output, 125);
    assert_says(&stderr(&output), "is damaged, so the run's counts cannot be trusted");
}

#[test]
fn what_a_call_destroyed_as_the_run_was_killed_comes_back() {
    let project = project();
    project.shell("echo mine >notes.md; echo mine >../beside/x");
    let job = project.start(&format!(
        "exec supervise {}",
        project.agent(&format!("call 'rm notes.md ../beside/x; sed -i s/1/2/ *.py; {SLOW}'"))
    ));
    project.wait_for_file("busy");
    signal(job.pid(), rustix::process::Signal::KILL);
    job.wait();
    project.shell(ROLL_BACK);
    assert_eq!(project.shell("cat notes.md ../beside/x b.py"), "mine\nmine\nb = 1\n");
}

#[test]
fn folder_modes_empty_folders_and_hard_links_are_restored() {
    let project = project();
    project.shell("mkdir -m 700 private; mkdir -m 750 open empty; echo key >private/k; echo good >../beside/h; ln ../beside/h h");
    let picture =
        || project.shell("find . -path ./.git -prune -o -printf '%p %m %n\\n' | sort; cat ../beside/h");
    let start = picture();
    supervise(&project, "call 'rm -r private empty; chmod 777 open; mkdir -p new/deep; echo bad >h'");
    let end = picture();
    project.shell(ROLL_BACK);
    assert_eq!(picture(), start);
    project.shell(UNDO);
    assert_eq!(picture(), end);
}

#[test]
fn rolling_back_an_old_run_names_the_later_one() {
    let project = project();
    supervise(&project, "call 'echo 1 >util.py'");
    let first = project.summary()["run"].as_str().unwrap().to_owned();
    supervise(&project, "call 'echo import util >>b.py'");
    let second = project.summary()["run"].as_str().unwrap().to_owned();
    let preview = project.shell(&format!("supervise rollback {first} --to start --dry-run"));
    assert_says(&preview, &format!("Run {second} has changed this project since"));
    assert!(!project.shell("supervise rollback --to start --dry-run").contains("since, and may"));
}
