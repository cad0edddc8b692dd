//! Gemini CLI's tools, and the format of their results.

use serde_json::Value;

use crate::agents::tools::{Tool, ToolResult, Toolset};
use crate::facts::Action;

pub const TOOLS: Toolset = Toolset { identify, read_result: |_, shown| wrapped_result(shown) };

fn identify(name: &str, _input: &Value) -> Option<Tool> {
    Some(match name {
        "run_shell_command" => Tool::Shell,
        "read_file" | "read_many_files" => Tool::ReadFile,
        "grep_search"
        | "search_file_content"
        | "glob"
        | "list_directory"
        | "web_fetch"
        | "google_web_search" => Tool::Search,
        "write_file" => Tool::WriteFile,
        "replace" => Tool::EditFile,
        "write_todos" => Tool::UpdatePlan,
        "update_topic" | "complete_task" => Tool::Other(Action::Plan, name.to_owned()),
        "ask_user" => Tool::Question,
        "invoke_agent" | "delegate_to_agent" => Tool::Delegate,
        _ => return None,
    })
}

/// `None` for a call that has not ended. A command that fails has the status `success`, and its exit code in the text.
pub fn result(shown: &str, status: &str) -> Option<ToolResult> {
    let result = || wrapped_result(shown).unwrap_or_else(|| ToolResult::plain(shown));
    match status {
        "success" => Some(result()),
        "error" => Some(result().with_success(false)),
        "cancelled" => Some(result().interrupted()),
        _ => None,
    }
}

fn wrapped_result(shown: &str) -> Option<ToolResult> {
    let inner = shown
        .strip_prefix("<untrusted_context>\n")
        .and_then(|rest| rest.strip_suffix("\n</untrusted_context>"));
    let body = inner.unwrap_or(shown);
    if body.starts_with("Command was cancelled") || body.starts_with("Command was automatically cancelled") {
        return Some(ToolResult::plain(body).interrupted());
    }
    command_result(body).or_else(|| inner.map(ToolResult::plain))
}

fn command_result(body: &str) -> Option<ToolResult> {
    let header =
        pattern!(r"^(?s:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): (?:\(empty\))?").find(body)?;
    let trailer = pattern!(
        r"(?:\n(?:Error: \(none\)|(?:Exit Code|Signal|Background PIDs|Process Group PGID): [^\n]*))+$"
    );
    let trailer = trailer.find_at(body, header.end())?;
    // An exit code of 0 is left out.
    let code = trailer.as_str().lines().find_map(|line| line.strip_prefix("Exit Code: ")).unwrap_or("0");
    let is_interrupted = pattern!(r"\nSignal: [^(]").is_match(trailer.as_str());
    let result = ToolResult { is_interrupted, ..ToolResult::plain(&body[header.end()..trailer.start()]) };
    Some(result.with_exit_code(code.parse().ok()))
}
