//! What each of Claude Code's tools does, and what its results mean.

use serde_json::Value;

use super::Caller;
use crate::agents::{items, text};
use crate::facts::{Action, Call, CallId, CallResult, Finality, PlanItem};

pub fn call(caller: &Caller, id: CallId, tool: &str, input: &Value) -> Call {
    let (thread, cwd, test_runners) = (caller.thread.clone(), &caller.cwd, caller.test_runners);
    let first_of =
        |fields: &[&str]| fields.iter().find_map(|field| input[*field].as_str()).unwrap_or(tool).to_owned();
    match tool {
        "Bash" | "Monitor" if input["command"].is_string() => {
            let mut call = Call::shell(id, thread, text(&input["command"]), cwd, test_runners);
            call.leaves_job |= input["run_in_background"] == true || tool == "Monitor";
            call
        }
        "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => {
            let path = first_of(&["file_path", "notebook_path"]);
            let call =
                Call::new(id, thread, Action::Edit, &path).given(input).writing(cwd, vec![path], Vec::new());
            if tool == "Write" { call.overwriting() } else { call }
        }
        "Read" | "NotebookRead" | "LS" | "Glob" | "Grep" | "LSP" | "WebFetch" | "WebSearch"
        | "ToolSearch" | "Skill" => Call::new(
            id,
            thread,
            Action::Read,
            first_of(&["file_path", "pattern", "url", "query", "path", "skill"]),
        )
        .given(input),
        "TodoWrite" | "TaskCreate" | "TaskUpdate" | "TaskList" | "TaskGet" | "EnterPlanMode"
        | "ExitPlanMode" => {
            let item = |item: &Value| PlanItem {
                text: text(&item["content"]).to_owned(),
                done: item["status"] == "completed",
            };
            Call {
                plan: items(&input["todos"]).iter().map(item).collect(),
                ..Call::new(id, thread, Action::Plan, "update the plan")
            }
        }
        "TaskOutput" | "BashOutput" | "Monitor" | "Sleep" | "AskUserQuestion" => {
            Call::new(id, thread, Action::Poll, tool)
        }
        "Agent" | "Task" | "SendMessage" | "Workflow" => {
            Call::new(id, thread, Action::Delegate, first_of(&["description"])).given(input)
        }
        _ => Call::of_unknown_tool(id, thread, tool, input),
    }
}

/// `details` is the tool's structured response, and `shown` what the model reads.
pub fn success(id: CallId, details: &Value, shown: String) -> CallResult {
    let Some(stdout) = details["stdout"].as_str() else {
        let output = if shown.is_empty() { found(details) } else { shown };
        return CallResult::of(id, output, Some(true));
    };
    let finality = if details["interrupted"] == true {
        Finality::Interrupted
    } else if details["backgroundTaskId"].is_string() {
        Finality::Backgrounded
    } else {
        Finality::Final
    };
    let output = format!("{stdout}\n{}", text(&details["stderr"]));
    CallResult {
        exit_code: (finality == Finality::Final).then_some(0),
        finality,
        ..CallResult::of(id, output, Some(true))
    }
}

/// What a read or a search found. A hook is given only this, and not the text that the model reads.
fn found(details: &Value) -> String {
    let content = details["file"]["content"].as_str().or(details["content"].as_str());
    // A write repeats its content, which it did not find.
    match content.filter(|_| details.get("filePath").is_none()) {
        Some(content) => content.to_owned(),
        None => items(&details["filenames"]).iter().map(text).collect::<Vec<_>>().join("\n"),
    }
}

/// A command's exit code is only in the text. Without one, the tool itself failed or was denied.
pub fn failure(id: CallId, error: &str) -> CallResult {
    let (first, rest) = error.split_once('\n').unwrap_or((error, ""));
    match first.strip_prefix("Exit code ").and_then(|code| code.trim().parse().ok()) {
        Some(code) => {
            CallResult { exit_code: Some(code), ..CallResult::of(id, rest.to_owned(), Some(false)) }
        }
        None => CallResult::of(id, error.to_owned(), Some(false)),
    }
}
