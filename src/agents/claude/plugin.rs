//! Writes our plugin: the command hooks that call the gate, and the hooks module.

use std::path::Path;
use std::{fs, io};

use serde_json::{Map, json};

use crate::agents::hook::TIMEOUT_SECONDS;

pub const NAME: &str = "supervise";
pub const EVENTS: [&str; 9] = [
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "SubagentStop",
    "Stop",
    "Notification",
];
const MODULE: &str = include_str!("module.js");

pub fn write(plugin: &Path, gate: &str, has_module: bool) -> io::Result<()> {
    let events = EVENTS.map(|event| {
        let mut hook = json!({ "type": "command", "command": gate, "timeout": TIMEOUT_SECONDS });
        if event == "PreToolUse" {
            hook["onFailure"] = json!("block");
        }
        (event.to_owned(), json!([{ "hooks": [hook] }]))
    });
    let mut hooks = json!({ "hooks": Map::from_iter(events) });
    if has_module {
        hooks["modules"] = json!(["./module.js"]);
    }
    for (folder, file, content) in [
        (".claude-plugin", "plugin.json", json!({ "name": NAME }).to_string()),
        // Claude Code would write over 1 MB of type declarations to a folder of this name, in every run.
        (".claude-plugin", "types", String::new()),
        ("hooks", "hooks.json", hooks.to_string()),
        ("hooks", "module.js", MODULE.replace("\"GATE_COMMAND\"", &json!(gate).to_string())),
    ] {
        fs::create_dir_all(plugin.join(folder))?;
        fs::write(plugin.join(folder).join(file), content)?;
    }
    Ok(())
}
