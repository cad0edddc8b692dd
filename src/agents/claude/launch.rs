//! Reads Claude Code's command line, and adds our hooks as a plugin, which merges with the user's own.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use serde_json::{Map, json};

use crate::agents::hook::TIMEOUT_SECONDS;
use crate::agents::{CommandLine, Invocation, PreparedCommand};

pub const EVENTS: [&str; 8] = [
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "SubagentStop",
    "Stop",
];
const PLUGINS_VARIABLE: &str = "CLAUDE_CODE_PLUGIN_DIRS";

pub fn inspect(command: &CommandLine) -> Result<Invocation> {
    if let Some(flag) = command.flag(&["--cloud", "--remote", "--bg", "--background"]) {
        bail!("with `{flag}`, Claude Code hands the work to another process, where no budget can hold it");
    }
    // Short flags may be joined, as in `-cp`.
    let is_print = |word: &str| {
        word == "--print"
            || word.strip_prefix('-').is_some_and(|letters| letters.trim_start_matches('c').starts_with('p'))
    };
    Ok(Invocation {
        interactive: command.takes_flags && !command.options().iter().any(|word| is_print(word)),
        folder: None,
    })
}

pub fn resume_command(command: CommandLine, session: Option<&str>, prompt: Option<&str>) -> CommandLine {
    let resume = session.into_iter().flat_map(|session| ["--resume", session]);
    // Without the `--`, a flag that takes a list would take the prompt.
    let prompt = prompt.into_iter().flat_map(|prompt| ["--", prompt]);
    command
        .without(&["-c", "--continue", "--fork-session"], &["-r", "--resume", "--session-id"])
        .followed_by(resume.chain(prompt))
}

pub fn with_hooks(command: CommandLine, gate: &str, scratch: &Path) -> Result<PreparedCommand> {
    let plugin = scratch.join("plugin");
    write_plugin(&plugin, gate).with_context(|| format!("cannot write our hooks to {}", plugin.display()))?;
    let mut env = Vec::new();
    if !command.takes_flags {
        let own = env::var_os(PLUGINS_VARIABLE);
        let folders = own.iter().flat_map(env::split_paths).chain([plugin.clone()]);
        env.push((PLUGINS_VARIABLE.into(), env::join_paths(folders)?));
    }
    Ok(PreparedCommand { command: command.with_flags(["--plugin-dir".into(), plugin.into()]), env })
}

fn write_plugin(plugin: &Path, gate: &str) -> std::io::Result<()> {
    let hooks = EVENTS.map(|event| {
        let mut hook = json!({ "type": "command", "command": gate, "timeout": TIMEOUT_SECONDS });
        if event == "PreToolUse" {
            hook["onFailure"] = json!("block");
        }
        (event.to_owned(), json!([{ "hooks": [hook] }]))
    });
    for (folder, file, content) in [
        (".claude-plugin", "plugin.json", json!({ "name": "supervise" })),
        ("hooks", "hooks.json", json!({ "hooks": Map::from_iter(hooks) })),
    ] {
        fs::create_dir_all(plugin.join(folder))?;
        fs::write(plugin.join(folder).join(file), content.to_string())?;
    }
    Ok(())
}
