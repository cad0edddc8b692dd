//! What rollouts and `codex exec --json` share: the reports of finished work, and the counts of tokens.

use serde::Deserialize;

use crate::agents::json::{Content, Field, Json, Object};
use crate::agents::tools::{ToolResult, unwrapped_command};
use crate::facts::Usage;

/// A report on a message, a command, a patch or another tool.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Item<'a> {
    pub id: Field<'a>,
    #[serde(alias = "item_type")]
    pub r#type: Field<'a>,
    status: Field<'a>,
    pub source: Field<'a>,
    pub text: Field<'a>,
    pub content: Content<'a>,
    pub cwd: Field<'a>,
    pub changes: Json,
    stderr: Field<'a>,
    pub server: Field<'a>,
    pub tool: Field<'a>,
    pub arguments: Json,
    pub query: Field<'a>,
    pub agent_thread_id: Field<'a>,
    command: Field<'a>,
    aggregated_output: Field<'a>,
    exit_code: Field<'a>,
    result: Object<McpReply<'a>>,
    error: Object<McpReply<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct McpReply<'a> {
    content: Content<'a>,
    message: Field<'a>,
}

impl Item<'_> {
    /// The script inside `bash -lc '...'`, which is logged as a list of words or as one string.
    pub fn command(&self) -> String {
        let Some(line) = self.command.as_str() else {
            return unwrapped_command(&self.command.items().iter().map(Field::text).collect::<Vec<_>>());
        };
        match shlex::split(line).as_deref() {
            Some([shell, flag, script]) if shell.ends_with("sh") => unwrapped_command(&[shell, flag, script]),
            _ => line.to_owned(),
        }
    }

    pub fn command_result(&self) -> ToolResult {
        let result = ToolResult::plain(self.aggregated_output.text());
        match self.exit_code.integer() {
            _ if self.is_declined() => result.declined(),
            Some(code) => result.with_exit_code(Some(code)),
            None => result.interrupted(),
        }
    }

    pub fn patch_result(&self) -> ToolResult {
        let result = ToolResult::plain(self.stderr.text());
        if self.is_declined() {
            result.declined()
        } else {
            result.with_success(self.status.text() == "completed")
        }
    }

    fn is_declined(&self) -> bool {
        self.status.text() == "declined"
    }

    pub fn mcp_tool(&self) -> String {
        format!("mcp__{}__{}", self.server.text(), self.tool.text())
    }

    /// The result of any tool but a command.
    pub fn tool_result(&self) -> ToolResult {
        let output = self.result.content.joined_text() + self.error.message.text();
        let result = ToolResult::plain(&output);
        if self.is_declined() {
            result.declined()
        } else {
            result.with_success(self.status.text() != "failed")
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Tokens<'a> {
    input_tokens: Field<'a>,
    cached_input_tokens: Field<'a>,
    cache_write_input_tokens: Field<'a>,
    output_tokens: Field<'a>,
}

impl Tokens<'_> {
    pub fn usage(&self) -> Usage {
        Usage {
            input: self.input_tokens.count(),
            cached: self.cached_input_tokens.count(),
            cache_written: self.cache_write_input_tokens.count(),
            cache_written_long: 0,
            output: self.output_tokens.count(),
        }
    }
}
