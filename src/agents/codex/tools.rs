//! Codex's tools, and the formats of their results.

use regex::Regex;
use serde_json::Value;

use super::code_mode;
use crate::agents::tools::{Tool, ToolResult, Toolset, job_name};
use crate::agents::{joined_text, json, text};
use crate::facts::Action;

pub const TOOLS: Toolset = Toolset { identify, read_result: |_, shown| wrapped_result(shown) };

const NAMESPACES: [&str; 3] = ["collaboration", "multi_agent_v1", "clock"];

/// How a result begins when Codex has refused the call.
const REFUSALS: [&str; 7] = [
    "apply_patch verification failed",
    "patch rejected",
    "failed to parse function arguments",
    "write_stdin failed",
    "exec_command failed",
    "exec command rejected",
    "unsupported call",
];

fn identify(name: &str, input: &Value) -> Option<Tool> {
    // Hooks join a tool's namespace to its name.
    let name = NAMESPACES.iter().find_map(|namespace| name.strip_prefix(namespace)).unwrap_or(name);
    Some(match name.trim_start_matches(['_', '.']) {
        "shell" | "shell_command" | "exec_command" | "local_shell" | "container.exec" => Tool::Shell,
        "exec" => Tool::Script(code_mode::calls(input.as_str().or(input["input"].as_str())?)),
        "apply_patch" => Tool::ApplyPatch,
        "read_file" | "view_image" => Tool::ReadFile,
        "web_search" | "web__run" => Tool::Search,
        "update_plan" => Tool::UpdatePlan,
        name @ ("spawn_agent" | "send_message" | "send_input" | "followup_task" | "close_agent"
        | "interrupt_agent") => {
            // Only a new sub-agent counts towards `limits.subagents`.
            let action = if name == "spawn_agent" { Action::Delegate } else { Action::Run };
            let about = ["task_name", "target", "message"].map(|field| text(&input[field]));
            let words = [name].into_iter().chain(about).filter(|word| !word.is_empty());
            Tool::Other(
                action,
                words.take(if name == "spawn_agent" { 2 } else { 3 }).collect::<Vec<_>>().join(" "),
            )
        }
        "write_stdin" => Tool::Type {
            job: job_name(input, "session_id", "session"),
            text: input.get("chars").map_or(Some(""), Value::as_str).map(str::to_owned),
        },
        "wait" | "wait_agent" | "list_agents" | "sleep" => Tool::Poll(job_name(input, "cell_id", "cell")),
        "request_user_input" => Tool::Question,
        _ => return None,
    })
}

/// Reads a call's output, which is a string, an object or a list of parts.
pub fn result(output: &Value) -> ToolResult {
    let of_text = |shown: &str| wrapped_result(shown).unwrap_or_else(|| ToolResult::plain(shown));
    match output {
        Value::String(shown) => of_text(shown),
        Value::Object(_) => object_result(output).unwrap_or_else(|| of_text(text(&output["content"]))),
        _ => of_text(&joined_text(output)),
    }
}

/// The line with which Codex tells the model that a hook or the person has refused a call.
fn declined_notice() -> &'static Regex {
    pattern!(
        r"(?m)^(?:Error: )?(?:(?:Command|Tool call) blocked by PreToolUse hook|(?:patch|exec command) rejected by user)"
    )
}

/// How many of its calls were declined, if this is the output of a script that has ended.
pub fn declined_in_script(output: &Value) -> Option<usize> {
    let shown = joined_text(output);
    let has_ended = ["Script completed", "Script failed"].iter().any(|header| shown.starts_with(header));
    has_ended.then(|| declined_notice().find_iter(&shown).count())
}

fn wrapped_result(shown: &str) -> Option<ToolResult> {
    if declined_notice().find(shown).is_some_and(|notice| notice.start() == 0) {
        Some(ToolResult::plain(shown).declined())
    } else if REFUSALS.iter().any(|refusal| shown.starts_with(refusal)) {
        Some(ToolResult::plain(shown).with_success(false))
    } else if shown.starts_with("aborted") && shown.len() < 60 {
        Some(ToolResult::plain(shown).interrupted())
    } else {
        json_result(shown).or_else(|| script_result(shown)).or_else(|| command_result(shown))
    }
}

fn json_result(shown: &str) -> Option<ToolResult> {
    if shown.starts_with("{\"") { object_result(&json::parse_str(shown)?) } else { None }
}

fn object_result(object: &Value) -> Option<ToolResult> {
    let output = object["output"].as_str()?;
    match object["metadata"]["exit_code"].as_i64().or(object["exit_code"].as_i64()) {
        Some(code) => Some(ended_command(output, Some(code))),
        None => Some(ToolResult {
            job: Some(job_name(object, "session_id", "session")?),
            ..ToolResult::plain(output)
        }),
    }
}

fn ended_command(output: &str, code: Option<i64>) -> ToolResult {
    let is_interrupted = code == Some(124) && output.contains("command timed out");
    ToolResult { is_interrupted, ..ToolResult::plain(output) }.with_exit_code(code)
}

/// The result of a script in code mode. That a script has completed says nothing of how its commands went.
fn script_result(shown: &str) -> Option<ToolResult> {
    let header = pattern!(concat!(
        r"^Script (completed|failed|terminated|running with cell ID (\S+))\n",
        r"(?:Wall time[^\n]*\n?)?(?:Output:\n*)?"
    ));
    let found = header.captures(shown)?;
    let body = without_truncation_notice(&shown[found[0].len()..]);
    // `{}` is what a patch or a plan returns.
    let body = body.strip_prefix("{}").map_or(body, |rest| rest.trim_start_matches('\n'));
    let printed = body.lines().filter(|line| !matches!(line.trim(), "" | "{}"));
    let mut parts: Vec<ToolResult> = printed.map(json_result).collect::<Option<_>>().unwrap_or_default();
    let result = match parts.len() {
        0 => command_result(body).unwrap_or_else(|| ToolResult::plain(body)),
        1 => parts.remove(0),
        _ => {
            let output = parts.iter().map(|part| part.output.as_str()).collect();
            ToolResult { output, parts, ..ToolResult::default() }
        }
    };
    Some(match (&found[1], found.get(2)) {
        (_, Some(cell)) => ToolResult { job: Some(format!("cell {}", cell.as_str())), ..result },
        ("failed", _) if declined_notice().is_match(body) => result.declined(),
        ("failed", _) => result.with_success(false),
        ("terminated", _) => result.interrupted(),
        _ => result,
    })
}

/// A command's output, below a header with its exit code or its session.
fn command_result(shown: &str) -> Option<ToolResult> {
    let header = pattern!(concat!(
        r"^(?:Command: [^\n]*\n)?(?:(?:Chunk ID:|Wall time:|Original token count:|Total output lines:)[^\n]*\n",
        r"|(?:Exit code:|Process exited with code) (-?[0-9]+)\n",
        r"|Process running with session ID (\S+)\n)+Output:\n?"
    ));
    // Groups are found much faster in a short text.
    let (header_text, output) = shown.split_at(header.find(shown)?.end());
    let found = header.captures(header_text)?;
    let code = found.get(1).and_then(|code| code.as_str().parse().ok());
    let job = found.get(2).map(|id| format!("session {}", id.as_str()));
    Some(ToolResult { job, ..ended_command(without_truncation_notice(output), code) })
}

fn without_truncation_notice(output: &str) -> &str {
    let notice = pattern!(r"^(?:Warning: truncated output[^\n]*\n)?Total output lines: [0-9]+\n+");
    &output[notice.find(output).map_or(0, |found| found.end())..]
}
