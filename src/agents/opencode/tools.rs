//! opencode's tools. Their results are structured, and `parts` reads them.

use serde_json::Value;

use crate::agents::tools::{Tool, Toolset};
use crate::facts::Action;

pub const TOOLS: Toolset = Toolset { identify, read_result: |_, _| None };

fn identify(name: &str, input: &Value) -> Option<Tool> {
    Some(match name {
        "bash" | "shell" => Tool::Shell,
        "read" => Tool::ReadFile,
        "grep" | "glob" | "list" | "webfetch" | "websearch" => Tool::Search,
        "write" => Tool::WriteFile,
        "edit" | "multiedit" => Tool::EditFile,
        "apply_patch" | "patch" if input["old_string"].is_null() => Tool::ApplyPatch,
        "todowrite" => Tool::UpdatePlan,
        "todoread" => Tool::Other(Action::Plan, name.to_owned()),
        "question" => Tool::Question,
        "task" => Tool::Delegate,
        _ => return None,
    })
}
