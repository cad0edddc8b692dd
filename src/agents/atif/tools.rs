//! The tools of any agent, for trajectories and profiles. Those of agents that have no folder are listed here:
//! OpenHands, mini-swe-agent, Terminus and Hermes Agent.

use serde_json::Value;

use crate::agents::catalog::toolsets;
use crate::agents::tools::literal::{LiteralParser, Variables};
use crate::agents::tools::{Tool, ToolResult, Toolset, tagged};
use crate::agents::{joined_text, json, text};
use crate::facts::Action;

pub const ANY_TOOLS: Toolset = Toolset { identify, read_result };

fn identify(name: &str, input: &Value) -> Option<Tool> {
    let command = text(&input["command"]);
    Some(match name {
        "execute_bash" if command.is_empty() || input["is_input"] == true || input["is_input"] == "true" => {
            Tool::Poll(Some("terminal".to_owned()))
        }
        "execute_bash" | "bash_command" | "terminal" | "execute_command" => Tool::Shell,
        "str_replace_editor" | "str_replace_based_edit_tool" | "file_editor" => match command {
            "view" => Tool::ReadFile,
            "create" => Tool::WriteFile,
            _ => Tool::EditFile,
        },
        "patch" if input["old_string"].is_string() => Tool::EditFile,
        "search_files" => Tool::Search,
        "think" | "finish" | "task_tracker" | "mark_task_complete" | "todo" => {
            Tool::Other(Action::Plan, name.to_owned())
        }
        "delegate_task" => Tool::Delegate,
        _ => return toolsets().find_map(|tools| (tools.identify)(name, input)),
    })
}

/// A trajectory does not say which program wrapped a result, so each format is tried. The formats of the agent that
/// has such a tool come first.
fn read_result(tool: &str, shown: &str) -> Option<ToolResult> {
    // Harbor writes a list of parts as Python prints it.
    if shown.starts_with("[{'type': ")
        && let Some(parts) = LiteralParser::new(shown, &Variables::new()).value()
    {
        let joined = joined_text(&parts);
        return Some(wrapped_result(tool, &joined).unwrap_or_else(|| ToolResult::plain(&joined)));
    }
    wrapped_result(tool, shown)
}

fn wrapped_result(tool: &str, shown: &str) -> Option<ToolResult> {
    let owners = toolsets().filter(|tools| (tools.identify)(tool, &Value::Null).is_some());
    (owners.chain(toolsets()).find_map(|tools| (tools.read_result)(tool, shown)))
        .or_else(|| mini_json_result(shown))
        .or_else(|| mini_tagged_result(shown))
        .or_else(|| openhands_result(shown))
}

fn mini_json_result(shown: &str) -> Option<ToolResult> {
    if !shown.starts_with("{\"") {
        return None;
    }
    if let Some(object) = json::parse_str(shown) {
        let output = match object["output"].as_str() {
            Some(output) => output.to_owned(),
            None => format!("{}\n{}", object["output_head"].as_str()?, text(&object["output_tail"])),
        };
        return Some(ToolResult::plain(&output).with_exit_code(Some(object["returncode"].as_i64()?)));
    }
    // A long result may have lost its middle, and is then no longer JSON.
    let found = pattern!(r#"(?s)^\{"returncode": (-?[0-9]+), "output(?:_head)?": "(.*)"#).captures(shown)?;
    let output = found[2].trim_end_matches("\"}").replace("\\n", "\n").replace("\\\"", "\"");
    Some(ToolResult::plain(&output).with_exit_code(found[1].parse().ok()))
}

fn mini_tagged_result(shown: &str) -> Option<ToolResult> {
    if shown.starts_with("The last command <command>") {
        return Some(ToolResult::plain(tagged(shown, "output").unwrap_or_default()).interrupted());
    }
    let found = pattern!(r"^(?s:<exception>.*?</exception>\s*)?<returncode>(-?[0-9]+)</returncode>\s*")
        .captures(shown)?;
    let body = &shown[found[0].len()..];
    let output = match tagged(body, "output_head") {
        Some(head) if !body.starts_with("<output>") => {
            format!("{head}\n{}", tagged(body, "output_tail").unwrap_or_default())
        }
        _ => tagged(body, "output").unwrap_or(body).to_owned(),
    };
    Some(ToolResult::plain(&output).with_exit_code(found[1].parse().ok()))
}

fn openhands_result(shown: &str) -> Option<ToolResult> {
    let trailer = pattern!(concat!(
        r"(?m)^\[(?:(?:The command completed|Command finished) with exit code (-?[0-9]+)\.?",
        r"|(The command has no new output|The command timed out)[^\n]*",
        r"|(?:Current working directory|Python [Ii]nterpreter): [^\n]*)\]\r?$\n?"
    ));
    if !shown.trim_end().ends_with(']') || !trailer.is_match(shown) {
        return shown.starts_with("ERROR:\n").then(|| ToolResult::plain(shown).with_success(false));
    }
    let mut result = ToolResult::plain(&trailer.replace_all(shown, ""));
    for note in trailer.captures_iter(shown) {
        result = result.with_exit_code(note.get(1).and_then(|code| code.as_str().parse().ok()));
        if note.get(2).is_some() {
            result.job = Some("terminal".to_owned());
        }
    }
    Some(result)
}
