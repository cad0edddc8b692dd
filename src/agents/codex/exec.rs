//! Reads the output of `codex exec --json`, which names changed files but not their contents.

use serde::Deserialize;
use serde_json::{Value, json};

use super::items::{Item, Tokens};
use super::tools::TOOLS;
use crate::agents::json::{self, Field, Object, items, text};
use crate::agents::log::{Layout, LogFormat, Reader, Recorder, StreamTokens};
use crate::agents::tools::ParsedCall;
use crate::agents::tools::edit::{Edit, EditKind};
use crate::facts::{Action, Call, CallId, Observation, Usage};

pub const FORMAT: LogFormat = LogFormat {
    agent: super::NAME,
    name: "codex-exec",
    description: "codex exec --json",
    layout: Layout::Rows {
        is_signature: |row| {
            let kinds =
                ["thread.started", "turn.started", "turn.completed", "item.started", "item.completed"];
            kinds.contains(&text(&row["type"]))
        },
        reader: |_| Box::<Exec>::default(),
        stream: Some(StreamTokens::AtTurnEnd),
    },
};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Row<'a> {
    r#type: Field<'a>,
    timestamp: Field<'a>,
    thread_id: Field<'a>,
    item: Object<Item<'a>>,
    usage: Object<Tokens<'a>>,
}

#[derive(Default)]
struct Exec {
    /// Item ids start again with each launch, and one file may hold several launches.
    launches: u64,
    thread: String,
    /// What the thread had used when its last turn ended.
    total: Usage,
}

impl Reader for Exec {
    fn read(&mut self, row: &str, recorder: &mut Recorder) -> Option<()> {
        let row: Row = json::from_str(row)?;
        recorder.set_time(row.timestamp.time());
        match row.r#type.text() {
            "thread.started" => {
                self.launches += 1;
                if row.thread_id.as_str() != Some(&self.thread) {
                    self.thread = row.thread_id.text().to_owned();
                    self.total = Usage::default();
                }
            }
            "item.started" => self.read_item(&row.item, false, recorder),
            "item.completed" => self.read_item(&row.item, true, recorder),
            "turn.completed" => {
                let total = row.usage.usage();
                let earlier = std::mem::replace(&mut self.total, total);
                let is_cumulative = total.input > earlier.input && total.output > earlier.output;
                recorder.spend_sum(if is_cumulative {
                    total.combine(earlier, u64::saturating_sub)
                } else {
                    total
                });
                recorder.end_turn();
            }
            "turn.failed" => recorder.end_turn(),
            "" => recorder.observe(Observation::Unreadable),
            _ => {}
        }
        Some(())
    }
}

impl Exec {
    fn read_item(&self, item: &Item, is_complete: bool, recorder: &mut Recorder) {
        let id = format!("{}-{}", self.launches, item.id.text());
        let mut result = item.tool_result();
        match item.r#type.text() {
            "agent_message" | "assistant_message" if is_complete => return recorder.say(item.text.text()),
            "command_execution" => {
                recorder.call(&TOOLS, &id, "shell", &item.command().into());
                result = item.command_result();
            }
            "file_change" => {
                recorder.add_entry(&id, vec![file_change(&id, items(&item.changes.0), recorder)]);
            }
            "mcp_tool_call" => recorder.call(&TOOLS, &id, &item.mcp_tool(), &item.arguments.0),
            "collab_tool_call" => {
                recorder.call(&TOOLS, &id, item.tool.text(), &json!({ "id": item.id.text() }));
            }
            // The query is known only at the end.
            "web_search" if is_complete => {
                recorder.call(&TOOLS, &id, "web_search", &json!({ "query": item.query.as_str() }));
            }
            _ => return,
        }
        if is_complete {
            recorder.result(&id, result);
        }
    }
}

fn file_change(id: &str, changes: &[Value], recorder: &Recorder) -> ParsedCall {
    let edit = |change: &Value| {
        let kind = match text(&change["kind"]) {
            "add" => EditKind::Write(None),
            "delete" => EditKind::Remove { is_sure: true },
            _ => EditKind::Modify(Vec::new()),
        };
        Edit::new(text(&change["path"]), kind)
    };
    let paths: Vec<String> = changes.iter().map(|change| text(&change["path"]).to_owned()).collect();
    let call =
        Call::new(CallId(id.to_owned()), recorder.caller.thread.clone(), Action::Edit, paths.join(", "));
    // Two edits of one file look alike here, so the id keeps them apart.
    let call = call.keyed_by_input(&id.into()).writing(&recorder.caller.cwd, paths, Vec::new());
    ParsedCall::new(call, changes.iter().map(edit).collect())
}
