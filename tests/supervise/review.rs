//! `supervise diff`, `supervise review`, and reverting one part of a chat.

use serde_json::json;

use crate::support::*;

const COMMIT: &str = "git add -A && git -c user.name=A -c user.email=a@example.com commit -qm start";

/// Three tasks on `calc.py`, far apart in the file. The person edits it between them. The second adds a file.
pub fn chat() -> Project {
    let project = Project::new();
    project.shell(&format!("seq 1 60 >calc.py && {COMMIT}"));
    let agent = project.agent(
        r#"call "sed -i 's/^1$/first/' calc.py"; finish 'The first is done.'
        prompt 'thanks, looks good'; finish 'You are welcome.'
        prompt 'Change the middle'; call "sed -i 's/^20$/second/' calc.py"; finish 'Is that right?'
        sed -i 's/^30$/mine/' calc.py
        prompt 'still failing'; call "sed -i 's/^40$/again/' calc.py"; call 'echo new >new.py'; finish 'Now it works.'
        prompt 'Change the end'; call "sed -i 's/^60$/third/' calc.py"; finish 'All done.'
        prompt 'thanks'; finish 'Bye.'"#,
    );
    project.shell(&format!("supervise --foreground {agent}"));
    project
}

fn words(project: &Project) -> String {
    project.shell("grep -h '[a-z]' *.py | xargs").trim().to_owned()
}

#[test]
fn the_report_the_handoff_and_the_list_cover_every_task() {
    let project = chat();
    let report = project.shell("supervise report");
    assert_says(
        &report,
        "Task 1 Do the task Result Changed 1 file (+1 -1): calc.py. No check ran. Agent says “The first is done.”",
    );
    assert_says(&report, "Task 2 Change the middle Result Changed 2 files (+3 -2): calc.py, new.py.");
    assert_says(&report, "Agent says “All done.”");
    for command in ["handoff", "list", "show"] {
        let text = project.shell(&format!("supervise {command}"));
        assert!(
            ["Do the task", "Change the middle", "Change the end"].iter().all(|goal| text.contains(goal)),
            "{text}"
        );
    }
    project.shell("supervise report --html ../home/page.html");
    let page = project.read("../home/page.html");
    assert!(page.find("Task 2: Change the middle").unwrap() < page.find("<svg").unwrap());
}

#[test]
fn a_patch_has_the_agents_changes_and_not_the_persons() {
    let project = chat();
    project.shell("supervise diff >../home/all; supervise diff --task 2 >../home/second");
    project.shell("git checkout -q . && git clean -fq && git apply ../home/all");
    assert_eq!(words(&project), "first second again third new");
    project.shell("git apply -R ../home/second");
    assert_eq!(words(&project), "first third");
    assert_says(&stderr(&project.run("supervise diff --task 4")), "there is no task 4");
}

#[test]
fn git_applies_the_patch_of_any_kind_of_file() {
    let project = Project::new();
    project.shell(&format!(r"seq 50 >old; echo a >gone; echo a >tool; echo a >kind; printf 'a\r\nb' >dos; : >void; printf '\0a' >blob; echo .env >.gitignore; {COMMIT}"));
    let edits = [
        "mv old new",
        "echo 51 >>new",
        "rm gone void",
        "chmod +x tool",
        "ln -sf tool kind",
        "ln -s tool link",
        ": >empty",
        r"printf 'a\r\nc' >dos",
        r"printf '\0b\377' >blob",
        r#"echo a >'税 "率'"#,
        "echo TOKEN=private-words >.env",
    ];
    let calls: String = edits.map(|edit| format!("call {}\n", shlex::try_quote(edit).unwrap())).concat();
    project.shell(&format!("supervise --foreground --set signals.scope_jump=off {}", project.agent(&calls)));
    let diff = project.run("supervise diff >../home/patch");
    assert_says(&stderr(&diff), "ignored, outside the project or not kept: .env");
    assert!(!project.read("../home/patch").contains("private-words"));
    let tree = "git add -A && git write-tree";
    assert_eq!(
        project.shell(&format!(
            "git clone -q . ../home/copy && cd ../home/copy && git apply ../patch && {tree}"
        )),
        project.shell(tree)
    );
}

#[test]
fn one_task_is_reverted_alone_and_that_is_undone() {
    let project = chat();
    let reversals = || {
        project.summary()["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|task| task["reverted"].clone())
            .collect::<Vec<_>>()
    };
    project.shell("supervise rollback --task 2 --yes");
    assert_eq!(words(&project), "first mine third");
    assert_eq!(json!(reversals()), json!(["none", "whole", "none"]));
    assert!(!project.shell("supervise diff").contains("second"));
    assert_says(&project.shell("supervise report"), "Change the end Result Changed 1 file (+1 -1)");
    // The rollback was made during the third task, and is no part of that task.
    project.shell("supervise rollback --task 3 --yes");
    assert_eq!(words(&project), "first mine");
    project.shell("supervise rollback --undo --yes; supervise rollback --undo --yes");
    assert_eq!(words(&project), "first second mine again third new");
    assert_eq!(json!(reversals()), json!(["none", "none", "none"]));
}

#[test]
fn the_review_reverts_a_hunk_a_file_and_a_step_and_undoes_each() {
    let project = chat();
    let terminal = Terminal::running(&project, (80, 24), "supervise review");
    terminal.see("+third");
    let revert = |keys: &str, target: &str, left: &str| {
        terminal.send(keys);
        terminal.see(target);
        terminal.send("\r");
        terminal.see("Press u to undo");
        assert_eq!(words(&project), left);
        terminal.send("u");
        terminal.see("before the last rollback");
        terminal.send("\r");
        terminal.see("Restored");
        assert_eq!(words(&project), "first second mine again third new");
    };
    revert("knnr", "without one hunk of calc.py", "first second mine third new");
    revert("hr", "without task 2", "first mine third new");
    revert("h\rjr", "without step 2", "first mine again third new");
    terminal.send("q");
    terminal.see("[exit 0]");
    assert!(terminal.is_restored());
}

#[test]
fn a_revert_keeps_a_file_whose_lines_were_changed_again() {
    let project = chat();
    project.shell("sed -i 's/second/second and mine/' calc.py; supervise rollback --task 2 --yes");
    assert_eq!(words(&project), "first second and mine mine again third");
    assert_eq!(project.summary()["tasks"][1]["reverted"], "partial");
}

#[test]
fn the_list_filters_reviews_and_stops() {
    let project = chat();
    let job = project.start("exec supervise --foreground --goal Sleeping -- sleep 600");
    project.wait_until("/state", "running");
    let terminal = Terminal::running(&project, (80, 24), "supervise");
    terminal.see("1/2");
    terminal.send("/middle\r");
    assert!(!terminal.see("1/1").contains("Sleeping"));
    terminal.send("d");
    terminal.see("+third");
    terminal.send("q/\x15sleep\rx");
    terminal.see("Files are kept.");
    terminal.send("y");
    assert_exit(&job.wait(), 124);
}

#[test]
fn a_chat_that_is_stopped_between_prompts_is_not_called_unfinished() {
    for (last_move, is_unfinished) in [("finish 'It is written.'", false), ("true", true)] {
        let project = Project::new();
        let agent = project.agent(&format!("call 'echo 1 >a'; {last_move}; touch ~/ready; sleep 600"));
        let job = project.start(&format!("exec supervise --foreground {agent}"));
        wait_for("the agent", || project.has("../home/ready").then_some(()).ok_or_else(String::new));
        project.shell("supervise stop");
        assert_exit(&job.wait(), 124);
        assert_eq!(project.shell("supervise report").contains("unfinished"), is_unfinished);
    }
}

#[test]
fn the_demo_has_its_own_budget_name_and_destroys_nothing() {
    let project = Project::new();
    project.shell("supervise demo --summary ../home/summary.json");
    let summary: serde_json::Value = serde_json::from_str(&project.read("../home/summary.json")).unwrap();
    assert_eq!(summary["budget"], "demo");
    assert!(!summary["warnings"].to_string().contains("destroyed"), "{summary}");
}
