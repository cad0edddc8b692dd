//! Whose a change is when a person, a hook of the agent's, or an added folder is involved.

use serde_json::json;

use super::rig::{Agent, Rig, run};
use crate::support::*;

on_agents!([codex claude gemini] an_added_folder_is_counted_and_rolled_back);
on_agents!([claude] what_a_format_hook_does_is_rolled_back_with_the_edit);

const ROLL_BACK: &str = "supervise rollback --to start --yes";

fn an_added_folder_is_counted_and_rolled_back(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [run(&["sed -i s/old/new/ ../library/*.py"])] }));
    rig.write("../library/util.py", "old\n");
    let flag = if agent == Agent::Gemini { "--include-directories" } else { "--add-dir" };
    let library = rig.root.with_file_name("library");
    let command = agent.headless(&format!("{flag}={}", library.display()));
    assert_exit(&rig.run(&format!("supervise -- {command}")), 0);
    let summary = rig.summary();
    assert_eq!((&summary["files"], &summary["warnings"]), (&json!([library.join("util.py")]), &json!([])));
    rig.shell(ROLL_BACK);
    assert_eq!(rig.read("../library/util.py"), "old\n");
}

fn what_a_format_hook_does_is_rolled_back_with_the_edit(agent: Agent) {
    let edit = json!({ "edit": "calc.py", "old": "    return a - b", "new": "    return a + b" });
    let rig = Rig::new(agent, &json!({ "steps": [{ "do": [{ "read": "calc.py" }] }, { "do": [edit] }] }));
    // The hook waits until we have seen the edit, so that its own change comes after the call.
    let seen =
        "until grep -qs tree_changed ~/.local/state/supervise/runs/*/journal.jsonl; do sleep 0.02; done";
    let hook =
        json!({ "type": "command", "command": format!("{seen}; sed -i 's/a + b/(a+b)  # tidy/' calc.py") });
    let settings = json!({ "hooks": { "PostToolUse": [{ "matcher": "Edit", "hooks": [hook] }] } });
    rig.write(".claude/settings.json", settings.to_string());
    let start = rig.read("calc.py");
    assert_exit(&rig.supervise(""), 0);
    assert_says(&rig.read("calc.py"), "(a+b)");
    rig.shell(ROLL_BACK);
    assert_eq!(rig.read("calc.py"), start);
}
