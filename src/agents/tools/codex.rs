//! What each of Codex's tools does.

use serde_json::Value;

use super::Caller;
use crate::agents::{items, text};
use crate::evidence::patch_paths;
use crate::facts::{Action, Call, CallId, PlanItem};

/// The name that hooks give to every tool that runs a command.
pub const SHELL: &str = "Bash";

pub fn call(caller: &Caller, id: CallId, tool: &str, input: &Value) -> Call {
    let (thread, cwd, test_runners) = (caller.thread.clone(), &caller.cwd, caller.test_runners);
    // Hooks join a tool's namespace to its name.
    match tool.trim_start_matches("collaboration") {
        SHELL => Call::shell(id, thread, text(&input["command"]), cwd, test_runners),
        "apply_patch" => {
            let (writes, moves) = patch_paths(text(&input["command"]));
            Call::new(id, thread, Action::Edit, writes.join(", ")).given(input).writing(cwd, writes, moves)
        }
        "update_plan" => {
            let item = |item: &Value| PlanItem {
                text: text(&item["step"]).to_owned(),
                done: item["status"] == "completed",
            };
            Call {
                plan: items(&input["plan"]).iter().map(item).collect(),
                ..Call::new(id, thread, Action::Plan, "update the plan")
            }
        }
        name @ ("spawn_agent" | "send_message" | "send_input" | "followup_task" | "close_agent"
        | "interrupt_agent") => Call::new(
            id,
            thread,
            Action::Delegate,
            format!("{name} {}", text(&input["task_name"])).trim_end(),
        ),
        name @ ("wait" | "wait_agent" | "list_agents" | "write_stdin" | "sleep" | "request_user_input") => {
            Call::new(id, thread, Action::Poll, name)
        }
        name => Call::of_unknown_tool(id, thread, name, input),
    }
}

/// The command as the agent wrote it, without the shell that Codex wraps it in.
pub fn script(argv: &Value) -> String {
    match items(argv).iter().map(text).collect::<Vec<_>>().as_slice() {
        [_, "-c" | "-lc", script] => (*script).to_owned(),
        words => shlex::try_join(words.iter().copied()).unwrap_or_else(|_| words.join(" ")),
    }
}
