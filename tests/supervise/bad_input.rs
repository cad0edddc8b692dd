//! Refused before the agent starts, with the cause and the way out.

use crate::support::*;

#[test]
fn a_bad_budget_theme_or_option_never_starts_the_agent() {
    let project = Project::new();
    project.write("typo.toml", "[limits]\nstep = 3\n");
    project.write("type.toml", "[limits]\n\nfiles = true\n");
    project.write("regex.toml", "[commands]\nconfirm = ['(']\n");
    project.write("a.toml", "extends = './b.toml'\n");
    project.write("b.toml", "extends = './a.toml'\n");
    project.write("theme.toml", "acent = 'red'\n");
    for (options, expected) in [
        ("-b typo.toml", ["typo.toml:2", "did you mean `steps`?"]),
        ("-b type.toml", ["type.toml:3", "hint:"]),
        ("-b regex.toml", ["regex.toml:2", "hint:"]),
        ("-b a.toml", ["b.toml:1", "hint:"]),
        ("-b bugfx", ["bugfx", "did you mean `bugfix`?"]),
        ("--theme theme.toml", ["theme.toml:1", "did you mean `accent`?"]),
        ("--set limits.steps=many", ["limits.steps", "hint:"]),
        ("--set limits.cost=5", ["cannot be counted for this command", "limits.cost=off"]),
        ("--agent codx", ["`codx` is no known agent", "codex"]),
        ("--summary no/such/folder.json", ["cannot write the summary", "no/such/folder.json"]),
        ("--agent claude -- claude --bg", ["--bg", "no budget can hold it"]),
    ] {
        let output = project.run(&format!("supervise {options} -- touch started"));
        assert_exit(&output, 125);
        for expected in expected {
            assert_says(&stderr(&output), expected);
        }
    }
    assert!(!project.has("started"));
    assert_eq!(project.shell("supervise list --json"), "[]\n");
}

#[test]
fn a_command_that_cannot_run_has_the_shells_exit_code() {
    let project = Project::new();
    project.write("script", "echo");
    assert_exit(&project.run("supervise -- no-such-agent"), 127);
    assert_exit(&project.run("supervise -- ./script"), 126);
}

#[test]
fn a_mistyped_command_line_gets_the_hint_that_fits() {
    let project = Project::new();
    for (line, hint) in [
        ("my-agent --fast", "goes after `--`"),
        ("-b strict my-agent exec", "goes after `--`"),
        ("-b strict", "`supervise codex`"),
        ("run -- true", "goes after `--`"),
        ("lsit", "did you mean `supervise list`?"),
        ("-b strict replay log", "options go after the subcommand"),
        ("--done-when cargo test -- true", "put quotes around"),
        ("list --jsn", "'--json'"),
        ("plan chek", "'check'"),
    ] {
        let output = project.run(&format!("supervise {line}"));
        assert_exit(&output, 125);
        assert_says(&stderr(&output), hint);
        assert_eq!(stderr(&output).contains("codex`"), hint.contains("codex`"), "{line}");
    }
}

#[test]
fn a_repositorys_budget_needs_agreeing_to_once() {
    let project = Project::new();
    project.write("supervise.toml", "[limits]\nsteps = 7\n");
    assert_says(&stderr(&project.run("supervise -- true")), "-b ./supervise.toml");

    let terminal = Terminal::running(&project, (80, 24), "supervise -- true");
    terminal.see("Use it as the budget?");
    terminal.send("y\r");
    terminal.see("[exit 0]");
    project.shell("supervise -- true");
    assert_eq!(project.summary()["limits"]["steps"], 7);
    project.write("supervise.toml", "[limits]\nsteps = 700\n");
    assert_exit(&project.run("supervise -- true"), 125);
}

#[test]
fn a_damaged_journal_gives_what_it_has_and_hides_no_other_run() {
    let project = Project::new();
    project.shell("supervise -- touch a");
    let journal = project.journal().display().to_string();
    project.shell(&format!(
        r#"printf 'garbage\n{{"at":1,"worked":0,"type":"from_the_future"}}\n{{"at":' >>{journal}"#
    ));
    let summary = project.summary();
    assert_eq!(summary["files"][0], "a");
    assert_says(&summary["warnings"].to_string(), "1 damaged line");

    project.shell(&format!("supervise -- touch b; echo '{{\"format\":99}}' >{journal}"));
    let listed = project.run("supervise list");
    assert_says(&stderr(&listed), "upgrade supervise");
    assert_says(&stdout(&listed), "touch b");
}

#[test]
fn budgets_are_listed_and_each_can_be_copied() {
    let project = Project::new();
    assert_says(&project.shell("supervise budgets"), "default 100 30 3 25 150 200 15 1h 30m");
    project.shell("supervise budgets strict >../home/mine.toml; supervise -b ../home/mine.toml -- true");
    assert_eq!(project.summary()["limits"]["steps"], 15);
}

#[test]
fn removing_hooks_that_were_never_installed_makes_nothing() {
    let project = Project::new();
    project.shell("supervise hooks remove codex && supervise hooks remove claude");
    assert!(!project.has("../home/.codex") && !project.has("../home/.claude"));
}
