//! Claude Code's tools, and the formats of their results.

use serde_json::Value;

use crate::agents::tools::{Tool, ToolResult, Toolset, job_name, tagged};
use crate::agents::{items, joined_text, text};
use crate::facts::{CallId, CallResult, Finality};

pub const TOOLS: Toolset = Toolset { identify, read_result: result_in_trajectory };

fn identify(name: &str, input: &Value) -> Option<Tool> {
    Some(match name {
        "Bash" => Tool::Shell,
        "Monitor" if input["command"].is_string() => Tool::BackgroundShell,
        "Write" => Tool::WriteFile,
        "Edit" | "MultiEdit" | "NotebookEdit" => Tool::EditFile,
        "Read" => Tool::ReadFile,
        "NotebookRead" | "LS" | "Glob" | "Grep" | "LSP" | "WebFetch" | "WebSearch" | "ToolSearch"
        | "Skill" => Tool::Search,
        "TodoWrite" | "TaskCreate" | "TaskUpdate" | "TaskList" | "TaskGet" | "EnterPlanMode"
        | "ExitPlanMode" => Tool::UpdatePlan,
        "TaskOutput" | "BashOutput" | "Monitor" | "Sleep" => Tool::Poll(
            ["task_id", "bash_id", "shell_id"].iter().find_map(|field| job_name(input, field, "task")),
        ),
        "AskUserQuestion" => Tool::Question,
        "Agent" | "Task" | "SendMessage" | "Workflow" => Tool::Delegate,
        // No other agent starts the names of its tools with a capital.
        _ if name.starts_with(char::is_uppercase) => Tool::Unknown,
        _ => return None,
    })
}

/// Reads the text that the model was shown. A command that did not fail has exited with 0.
pub fn result(shown: &str, is_error: bool) -> ToolResult {
    let remark = pattern!(r"(?s)\s*<system-reminder>.*?</system-reminder>\s*$|\n?Shell cwd was reset to .*$");
    // That pattern is slow, since it walks all of an output a byte at a time.
    let has_remark =
        shown.trim_end().ends_with("</system-reminder>") || shown.contains("Shell cwd was reset");
    let shown = if has_remark { remark.replace(shown, "") } else { shown.into() };
    if is_error {
        let stopped = pattern!(concat!(
            r"(?m)^(?:Error: )?Command timed out after|^\[Request interrupted by user",
            r"|<error>Command was aborted"
        ));
        let failure = failure(&shown);
        return ToolResult { is_interrupted: failure.is_interrupted || stopped.is_match(&shown), ..failure };
    }
    if let Some(found) = pattern!(r"^Command [^\n]*background[^\n]*?ID: ([A-Za-z0-9_-]+)").captures(&shown) {
        return ToolResult { job: Some(format!("task {}", &found[1])), ..ToolResult::default() };
    }
    let opening = pattern!(
        r"^(?:\([A-Za-z]+ completed with no output\)$|<persisted-output>\n[^\n]*\n\nPreview[^\n]*\n)"
    );
    let output = &shown[opening.find(&shown).map_or(0, |found| found.end())..];
    let output = output.strip_suffix("\n</persisted-output>").unwrap_or(output);
    job_report(&shown).unwrap_or_else(|| ToolResult::plain(output).with_exit_code(Some(0)))
}

/// A command's exit code is only in the text. Without one, the tool itself failed or was denied.
pub fn failure(error: &str) -> ToolResult {
    let (first, rest) = error.split_once('\n').unwrap_or((error, ""));
    match first.strip_prefix("Exit code ").and_then(|code| code.trim().parse().ok()) {
        Some(code) => ToolResult::plain(rest).with_exit_code(Some(code)).with_success(false),
        None if is_cancellation(error) => {
            ToolResult { is_cancelled: true, ..ToolResult::plain(error).interrupted() }
        }
        None => ToolResult::plain(tagged(error, "tool_use_error").unwrap_or(error)).with_success(false),
    }
}

/// Older versions cancel the rest of a batch after one error, and show the person's refusal only in this text.
fn is_cancellation(error: &str) -> bool {
    pattern!(concat!(
        r"^(?:<tool_use_error>)?(?:Sibling tool call errored|Cancelled: parallel tool call",
        r"|The user doesn't want to (?:proceed|take this action))"
    ))
    .is_match(error)
}

/// The report on a background command.
fn job_report(shown: &str) -> Option<ToolResult> {
    if !shown.starts_with("<retrieval_status>") && !shown.starts_with("<status>") {
        return None;
    }
    let header = shown.split("<output>").next().and_then(|header| header.split("<stdout>").next())?;
    let streams: Vec<&str> =
        ["output", "stdout", "stderr"].iter().filter_map(|tag| tagged(shown, tag)).collect();
    let result = ToolResult::plain(&streams.join("\n"));
    Some(match tagged(header, "status")? {
        // `TaskOutput` repeats all the output each time, whereas `BashOutput` gives only what is new.
        "running" | "pending" => match tagged(header, "task_id") {
            Some(id) => ToolResult { job: Some(format!("task {id}")), ..ToolResult::default() },
            None => ToolResult { job: Some(String::new()), ..result },
        },
        "killed" => result.interrupted(),
        _ => result.with_exit_code(tagged(header, "exit_code").and_then(|code| code.parse().ok())),
    })
}

/// Harbor appends the structured result to the text that the model was shown.
fn result_in_trajectory(tool: &str, shown: &str) -> Option<ToolResult> {
    if identify(tool, &Value::Null).is_none() && !shown.starts_with("<tool_use_error>") {
        return job_report(shown);
    }
    let is_error = shown.contains("\n[error] tool reported failure")
        || pattern!(r"^(?:Exit code [0-9]+(?:\n|$)|<tool_use_error>)").is_match(shown);
    let appendix = pattern!(
        r"(?:^|\n\n)\[(?:stdout\]\n|stderr\]\n|metadata\] |exit_code\] |error\] tool reported failure)"
    );
    Some(result(&shown[..appendix.find(shown).map_or(shown.len(), |found| found.start())], is_error))
}

/// Reads a tool's structured response. A hook is given only that, and not the text that the model is shown.
pub fn result_in_hook(id: CallId, response: &Value) -> CallResult {
    let Some(stdout) = response["stdout"].as_str() else {
        return CallResult::of(id, found_text(response), Some(true));
    };
    let finality = if response["interrupted"] == true {
        Finality::Interrupted
    } else if response["backgroundTaskId"].is_string() {
        Finality::Backgrounded
    } else {
        Finality::Final
    };
    let output = format!("{stdout}\n{}", text(&response["stderr"]));
    CallResult {
        exit_code: (finality == Finality::Final).then_some(0),
        finality,
        ..CallResult::of(id, output, Some(true))
    }
}

/// What a read, a search or an MCP tool found.
fn found_text(response: &Value) -> String {
    match response["file"]["content"].as_str().or(response["content"].as_str()) {
        // A write repeats its content, which it did not find.
        Some(content) if response.get("filePath").is_none() => content.to_owned(),
        _ if response.is_object() => {
            items(&response["filenames"]).iter().map(text).collect::<Vec<_>>().join("\n")
        }
        _ => joined_text(response),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_hook_gives_what_a_read_or_a_search_found() {
        for response in
            [json!({ "file": { "content": "a" } }), json!({ "content": "a" }), json!({ "filenames": ["a"] })]
        {
            assert_eq!(result_in_hook(CallId("1".into()), &response).output, "a");
        }
    }
}
