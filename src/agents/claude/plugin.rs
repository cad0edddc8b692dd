//! Writes our plugin: the command hooks that call the gate, and the hooks module.

use std::path::Path;
use std::{fs, io};

use serde_json::{Map, json};

use crate::agents::hook::TIMEOUT_SECONDS;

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
pub const LONGEST_HOLD_MS: u64 = TIMEOUT_SECONDS as u64 * 1000;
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
    let module = MODULE
        .replace("HOOK_TIMEOUT_MS", &LONGEST_HOLD_MS.to_string())
        .replace("\"GATE_COMMAND\"", &json!(gate).to_string());
    for (folder, file, content) in [
        (".claude-plugin", "plugin.json", json!({ "name": "supervise" }).to_string()),
        // Claude Code would write over 1 MB of type declarations to a folder of this name, in every run.
        (".claude-plugin", "types", String::new()),
        ("hooks", "hooks.json", hooks.to_string()),
        ("hooks", "module.js", module),
    ] {
        fs::create_dir_all(plugin.join(folder))?;
        fs::write(plugin.join(folder).join(file), content)?;
    }
    Ok(())
}
