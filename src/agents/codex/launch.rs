//! Reads Codex's command line, and adds our hooks to it. No configuration file is touched.

use std::ffi::OsString;

use anyhow::{Result, bail};
use serde_json::json;
use toml::{Table, Value};

use super::trust::trust_hash;
use crate::agents::hook::TIMEOUT_SECONDS;
use crate::agents::{CommandLine, Invocation};

/// Each hook event, with the name that it has in a trust key.
pub const EVENTS: [(&str, &str); 8] = [
    ("SessionStart", "session_start"),
    ("UserPromptSubmit", "user_prompt_submit"),
    ("PreModelRequest", "pre_model_request"),
    ("PreToolUse", "pre_tool_use"),
    ("PermissionRequest", "permission_request"),
    ("PostToolUse", "post_tool_use"),
    ("SubagentStop", "subagent_stop"),
    ("Stop", "stop"),
];

pub const FLAGS_WITH_VALUE: &str = "-c --config -m --model -p --profile -s --sandbox -a --ask-for-approval -C --cd \
                                -i --image --enable --disable --add-dir --local-provider";

pub fn inspect(command: &CommandLine) -> Result<Invocation> {
    let subcommand = command.first_operand(FLAGS_WITH_VALUE);
    let subcommand = subcommand.as_deref();
    if let Some(remote) = command.flag(&["--remote"]).or(subcommand.filter(|name| *name == "cloud")) {
        bail!("with `{remote}`, Codex works on another machine, where no budget can hold it");
    }
    Ok(Invocation {
        interactive: command.takes_flags && !matches!(subcommand, Some("exec" | "e" | "review")),
        folder: command.value(&["-C", "--cd"]).map(Into::into),
    })
}

/// Codex carries no flag over to a resumed thread, so all of them stay, ahead of `resume`.
pub fn resume_command(command: CommandLine, session: Option<&str>, prompt: Option<&str>) -> CommandLine {
    let resume = session.into_iter().flat_map(|session| ["resume", session]);
    command.without(&["--last", "--all"], &["resume", "fork"]).followed_by(resume.chain(prompt))
}

/// A later `-c` for an event replaces an earlier one, so the user's own are merged with ours.
pub fn with_hooks(mut command: CommandLine, gate: &str) -> Vec<OsString> {
    let mut hooks = take_users_hooks(&mut command.arguments);
    let mut trusted = Table::new();
    for (event, key) in EVENTS {
        let mut hook = json!({ "command": gate, "timeout": TIMEOUT_SECONDS, "type": "command" });
        if event == "PreToolUse" {
            hook["onFailure"] = json!("block");
        }
        let Value::Array(groups) = hooks.entry(event).or_insert(Value::Array(Vec::new())) else { continue };
        let trust = json!({ "trusted_hash": trust_hash(key, hook.clone()) });
        trusted.insert(format!("/<session-flags>/config.toml:{key}:{}:0", groups.len()), to_toml(trust));
        groups.push(to_toml(json!({ "hooks": [hook] })));
    }
    merge(&mut hooks, Table::from_iter([("state".to_owned(), Value::Table(trusted))]));
    command.with_flags(
        hooks.iter().flat_map(|(key, value)| ["-c".into(), format!("hooks.{key}={value}").into()]),
    )
}

fn to_toml(value: serde_json::Value) -> Value {
    Value::try_from(value).expect("JSON without nulls is valid TOML")
}

fn take_users_hooks(arguments: &mut Vec<OsString>) -> Table {
    let mut hooks = Table::new();
    let mut index = 0;
    while let Some(word) = arguments.get(index).map(|word| word.to_string_lossy()).filter(|word| word != "--")
    {
        let (setting, length) = match &*word {
            "-c" | "--config" => (arguments.get(index + 1).and_then(|next| next.to_str()), 2),
            joined => (["--config=", "-c=", "-c"].iter().find_map(|flag| joined.strip_prefix(flag)), 1),
        };
        match setting.and_then(|setting| setting.parse::<Table>().ok()?.remove("hooks")) {
            Some(Value::Table(own)) => {
                merge(&mut hooks, own);
                arguments.drain(index..index + length);
            }
            _ => index += 1,
        }
    }
    hooks
}

fn merge(into: &mut Table, from: Table) {
    for (key, value) in from {
        match (into.get_mut(&key), value) {
            (Some(Value::Table(known)), Value::Table(more)) => merge(known, more),
            (_, value) => {
                into.insert(key, value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_hook_flags_keep_their_place_and_their_trust() {
        let command = [
            "codex",
            "exec",
            "-c",
            "hooks.Stop=[{hooks=[{type='command',command='mine'}]}]",
            "--config=hooks.state={'/<session-flags>/config.toml:stop:0:0'={trusted_hash='theirs'}}",
            "-c",
            "model=o3",
        ];
        let command = with_hooks(CommandLine::split(&command.map(OsString::from), &["codex"]), "ours");
        assert_eq!(command[command.len() - 3..], ["exec", "-c", "model=o3"]);

        let hooks = take_users_hooks(&mut command.clone());
        assert_eq!(hooks["Stop"][0]["hooks"][0]["command"].as_str(), Some("mine"));
        assert_eq!(hooks["Stop"][1]["hooks"][0]["command"].as_str(), Some("ours"));
        let trust = |index: u8| {
            hooks["state"][format!("/<session-flags>/config.toml:stop:{index}:0")]["trusted_hash"].as_str()
        };
        assert_eq!(trust(0), Some("theirs"));
        assert!(trust(1).unwrap().starts_with("sha256:"));
    }
}
