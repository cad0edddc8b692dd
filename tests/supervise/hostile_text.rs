//! An agent's text never acts on a terminal or as markup, and its secrets stay out of all that is shared.

use std::fs;

use pulldown_cmark::{Event, Parser, Tag};
use serde_json::json;

use crate::support::*;

const TOKEN: &str = "ghp_a1B2c3D4e5F6g7H8i9J0k1L2";
const PASSWORD: &str = "hunter2hunter2";
const MARKUP: &str = "<img src=x> [link](x)";
/// A notification, a C1 sequence that clears the screen, and a bidi override.
const CONTROLS: &str = "\x1b]9;forged\x07\u{9b}2J\u{202e}";

#[track_caller]
fn assert_harmless(what: &str, text: &str) {
    let acts = |character: char| character == '\u{202e}' || (character.is_control() && character != '\n');
    assert!(!text.contains(acts), "a control character is in {what}:\n{text:?}");
    assert_masked(what, text);
}

#[track_caller]
fn assert_masked(what: &str, text: &str) {
    assert!(!text.contains(TOKEN) && !text.contains(PASSWORD), "a secret is in {what}:\n{text}");
}

#[track_caller]
fn assert_no_markup(markdown: &str) {
    assert!(markdown.contains(MARKUP), "{markdown}");
    let is_markup = |event: &Event| {
        matches!(
            event,
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. })
        )
    };
    assert_eq!(Parser::new(markdown).find(is_markup), None, "in:\n{markdown}");
}

/// Returns the end of a command line, whose agent fails one test until it is paused. Its command, its
/// output, its words and a file that it writes are all hostile.
fn hostile_agent(project: &Project) -> String {
    let hostile = format!("{MARKUP} {CONTROLS} {TOKEN}");
    let command = format!("DB_PASSWORD={PASSWORD} pytest -k '{hostile}'");
    let output = format!("FAILED t.py::test_a[{hostile}] - E: {hostile}\n=== 1 failed in 0.1s ===");
    let said = format!("The cause is probably {hostile} in the parser.");
    for (name, text) in [("command", command), ("output", output), ("said", said)] {
        project.write(&format!("../home/{name}.json"), json!(text).to_string());
    }
    let agent = project.agent(&format!(
        r#"for try in 1 2 3; do
             id="\"tool_use_id\":\"$try\""
             hook PreToolUse "$id,\"command\":$(cat ~/command.json),\"said\":$(cat ~/said.json)"
             echo "key$try = {TOKEN}" >'{MARKUP}{CONTROLS}.py'
             hook PostToolUse "$id,\"exit_code\":1,\"output\":$(cat ~/output.json)"
             hook PreModelRequest
           done >/dev/null"#
    ));
    format!(
        "--set limits.retries=1 --set checkpoint.ask_agent=false --goal 'Use {TOKEN}' {agent} --password {PASSWORD}"
    )
}

#[test]
fn nothing_that_is_printed_or_exported_holds_a_control_or_a_secret() {
    let project = Project::new();
    project.write("../home/.config/supervise/settings.toml", "notify_command = 'cat >~/notified.json'");
    let run = project.run(&format!("supervise --summary ~/summary.json {}", hostile_agent(&project)));
    assert_exit(&run, 124);
    assert_says(&stderr(&run), MARKUP);
    assert_harmless("the run's messages", &stderr(&run));
    for command in [
        "supervise show",
        "supervise show --json",
        "supervise list",
        "supervise list --json",
        "supervise handoff",
        "supervise report --html ~/page.html",
        "supervise report --markdown",
        "supervise report --otlp -",
        "supervise rollback --to start --dry-run",
        "cat ~/page.html",
        "cat ~/summary.json",
        "cat ~/notified.json",
        "cat ~/.local/state/supervise/runs/*/handoff.md",
    ] {
        assert_harmless(command, &project.shell(command));
    }
    assert_masked("the journal", &fs::read_to_string(project.journal()).unwrap());
    assert_no_markup(&project.shell("supervise report --markdown"));
    assert_no_markup(&project.shell("supervise handoff"));
    let page = project.read("../home/page.html");
    assert!(page.contains("&lt;img src=x&gt;") && !page.contains("<img"), "{page}");
    let name = format!(r"{MARKUP}\x1b]9;forged\x07\xc2\x9b2J\xe2\x80\xae.py");
    assert_eq!(project.summary()["files"], json!([name]));

    project.shell("supervise rollback --to start --all --yes; supervise rollback --undo --yes");
    assert_eq!(project.read(&format!("{MARKUP}{CONTROLS}.py")), format!("key2 = {TOKEN}\n"));
}

#[test]
fn no_panel_passes_a_control_on_to_the_terminal() {
    let project = Project::new();
    let terminal = Terminal::running(&project, (140, 40), &format!("supervise {}", hostile_agent(&project)));
    assert_harmless("the form", &terminal.see("Checkpoint 1"));
    for (key, shown) in [("d", "+key2"), ("2", "N not a retry"), ("4", "1-4 panels")] {
        terminal.send(&format!("\x1c{key}"));
        assert_harmless(shown, &terminal.see(shown).replace(&format!("key2 = {TOKEN}"), ""));
    }
    let list = Terminal::running(&project, (140, 40), "supervise");
    assert_harmless("the list", &list.see(MARKUP));
    let told =
        [terminal, list].map(|it| it.parser.lock().unwrap().callbacks().notifications.clone()).concat();
    assert!(matches!(&told[..], [ours] if ours.starts_with("supervise paused run")), "{told:?}");
    assert_harmless("the notification", &told[0]);
}

#[test]
fn a_plan_holds_no_control_or_secret_either() {
    let project = Project::new();
    project.write("../home/hostile", format!("{MARKUP} {CONTROLS} {TOKEN}\n"));
    project.write("../home/name", CONTROLS);
    // A plan's own file is refused if it holds a control.
    let title = format!("{MARKUP} {TOKEN}");
    let script = format!("cat ~/hostile; touch \"$(cat ~/name)\" # {title}");
    let plan = json!({
        "goal": title,
        "agent": ["sh", "-c", "{task}"],
        "task": [
            { "id": "merged", "prompt": script },
            { "id": "failed", "prompt": script, "attempts": 1, "verify": ["cat ~/hostile; false"] },
        ],
    });
    project.write("../home/plan.json", plan.to_string());
    let run = project.run("git commit -q --allow-empty -m start; supervise plan run ~/plan.json");
    assert_exit(&run, 124);
    assert_harmless("the plan's messages", &stderr(&run));
    let id = project.shell("ls ~/.local/state/supervise/plans");
    for command in ["show", "show --json", "report --markdown", "report --html ~/page.html"] {
        assert_harmless(command, &project.shell(&format!("supervise {command} {id}")));
    }
    assert_harmless("the check", &project.shell("supervise plan check ~/plan.json"));
    assert_harmless("the page", &project.read("../home/page.html"));
    assert!(!project.read("../home/page.html").contains("<img"));
    assert_no_markup(&project.shell(&format!("supervise report --markdown {id}")));
    assert_masked("a journal", &project.shell("cat ~/.local/state/supervise/*/*/journal.jsonl"));
}
