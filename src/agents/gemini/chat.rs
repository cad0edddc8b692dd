//! Reads a chat: the messages of a session or of a sub-agent. A message is written again whenever it changes.

use std::io::BufRead;

use serde::Deserialize;

use super::tools::{self, TOOLS};
use crate::agents::hook::is_context;
use crate::agents::json::{self, Content, Field, Json, Object};
use crate::agents::log::document::{Document, has_list};
use crate::agents::log::{Layout, LogFormat, Reader, Recorder};
use crate::facts::{Call, Observation, ResponseUsage, Seen, ThreadId, Usage, push_bounded};

/// Every model that the CLI offers has this context window.
const CONTEXT_WINDOW: u64 = 1_048_576;
/// A response's calls are written within this time after the response itself.
const CALLS_FOLLOW_MILLIS: u64 = 700;
const MAX_SCHEDULED_CALLS: usize = 256;

pub const ROWS: LogFormat = LogFormat {
    agent: super::NAME,
    name: "gemini-chat",
    description: "Gemini CLI chats",
    layout: Layout::Rows {
        is_signature: |row| {
            row["type"].is_null() && row.get("sessionId").is_some() && row.get("projectHash").is_some()
        },
        reader: |_| Box::<Chat>::default(),
        stream: None,
    },
};

/// Older versions write a chat as one document.
pub const DOCUMENT: LogFormat = LogFormat {
    description: "older Gemini CLI chats",
    layout: Layout::Whole {
        is_signature: |head| {
            has_list(head, "messages", |key, _| key == "projectHash", |first| first["type"] == "gemini")
        },
        read: read_document,
        grows: false,
    },
    ..ROWS
};

fn read_document(input: &mut dyn BufRead, recorder: &mut Recorder) -> Option<String> {
    let mut chat = Chat::default();
    let end = Document::new(input).fields(|document, key| match key {
        "messages" => document.elements(|document| {
            if json::with_repair(&document.text()?, |message| chat.read(message, recorder)).is_none() {
                recorder.observe(Observation::Unreadable);
            }
            Some(())
        }),
        _ => document.text().map(drop),
    });
    recorder.is_cut_off |= end.is_none();
    None
}

/// A message, the chat's header, or an update to the header.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", rename_all = "camelCase")]
struct Row<'a> {
    id: Field<'a>,
    r#type: Field<'a>,
    timestamp: Field<'a>,
    content: Content<'a>,
    model: Field<'a>,
    tokens: Field<'a, Tokens<'a>>,
    tool_calls: Field<'a, ToolCall<'a>>,
    session_id: Field<'a>,
    kind: Field<'a>,
    directories: Field<'a>,
    #[serde(rename = "$set")]
    update: Object<Update<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Update<'a> {
    messages: Field<'a, Box<Row<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ToolCall<'a> {
    id: Field<'a>,
    name: Field<'a>,
    args: Json,
    status: Field<'a>,
    timestamp: Field<'a>,
    result: Json,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Tokens<'a> {
    input: Field<'a>,
    cached: Field<'a>,
    output: Field<'a>,
    thoughts: Field<'a>,
}

impl Tokens<'_> {
    fn usage(&self) -> Usage {
        let output = self.output.count().saturating_add(self.thoughts.count());
        Usage { input: self.input.count(), cached: self.cached.count(), output, ..Usage::default() }
    }
}

/// Besides recording a chat, this reader keeps what the adapter needs to tie a hook to a call and a thread.
#[derive(Default)]
pub struct Chat {
    thread: ThreadId,
    messages: Seen,
    /// The messages whose text has been recorded.
    texts: Seen,
    /// The calls whose hooks have not come yet.
    scheduled: Vec<Call>,
    /// The latest row is one that the model has yet to be sent.
    is_about_to_request: bool,
    last_message: Option<String>,
    /// When the latest row was written, if it is a response with no calls.
    answered_at: Option<u64>,
}

impl Reader for Chat {
    fn read(&mut self, text: &str, recorder: &mut Recorder) -> Option<()> {
        let row: Object<Row> = json::from_str(text)?;
        // The keys of an update start with a dollar sign.
        if row.r#type.is_absent() && row.session_id.is_absent() && !pattern!(r#"^\{\s*["]\$"#).is_match(text)
        {
            recorder.skip_unknown_row();
        }
        self.read_row(&row, recorder);
        Some(())
    }
}

impl Chat {
    /// The chat's thread, once, if the next model request is for this chat.
    pub fn take_request(&mut self) -> Option<ThreadId> {
        std::mem::take(&mut self.is_about_to_request).then(|| self.thread.clone())
    }

    pub fn take_scheduled(&mut self, is_wanted: impl Fn(&Call) -> bool) -> Option<Call> {
        Some(self.scheduled.remove(self.scheduled.iter().position(is_wanted)?))
    }

    /// The text of the main thread's latest response.
    pub fn take_last_message(&mut self) -> Option<String> {
        if self.thread.is_main() { self.last_message.take() } else { None }
    }

    /// No row marks the end of a turn, so a response that no call has followed stands for one.
    pub fn take_turn_end(&mut self) -> Option<Observation> {
        let now = u64::try_from(jiff::Timestamp::now().as_millisecond()).ok()?;
        self.answered_at.take_if(|at| now.saturating_sub(*at) > CALLS_FOLLOW_MILLIS)?;
        Some(Observation::TurnEnded(Some(self.thread.clone())))
    }

    fn read_row(&mut self, row: &Row, recorder: &mut Recorder) {
        recorder.set_time(row.timestamp.time());
        // Live, we know the folder, and the messages in an update are history.
        if !recorder.is_live() {
            recorder.set_working_folder(row.directories.items().first().map_or("", Field::text));
            for message in row.update.messages.objects() {
                self.read_row(message, recorder);
            }
        }
        match row.r#type.text() {
            "user" => self.read_input(row, recorder),
            // History that a compression keeps is written again under new ids, with no model.
            "gemini" if recorder.is_live() && row.model.is_absent() && row.tokens.is_absent() => {
                self.end_turn(recorder);
            }
            "gemini" => self.read_response(row, recorder),
            "info" if row.content.joined_text().contains("cancelled") => {
                self.forget_turn();
                recorder.observe(Observation::Interrupted);
            }
            _ if !recorder.is_live() => {}
            "error" => self.end_turn(recorder),
            "" if !row.session_id.is_absent() => {
                recorder.set_session(row.session_id.text(), row.kind.text() == "subagent");
                self.thread = recorder.caller.thread.clone();
                if self.thread.is_main() {
                    recorder.observe(Observation::ContextWindow(CONTEXT_WINDOW));
                }
            }
            "" | "info" | "warning" => {}
            _ => recorder.skip_unknown_row(),
        }
    }

    fn forget_turn(&mut self) {
        self.is_about_to_request = false;
        self.scheduled.clear();
    }

    /// The end of the main thread's turn is also the end for its sub-agents.
    fn end_turn(&mut self, recorder: &mut Recorder) {
        self.forget_turn();
        recorder
            .observe(Observation::TurnEnded(Some(self.thread.clone()).filter(|thread| !thread.is_main())));
    }

    fn is_new_text(&mut self, id: &str, text: &str) -> bool {
        !text.is_empty() && (id.is_empty() || self.texts.insert(id))
    }

    fn read_input(&mut self, row: &Row, recorder: &mut Recorder) {
        let text = row.content.joined_text();
        if is_bookkeeping(&text) {
            return;
        }
        if self.messages.insert(row.id.text()) {
            self.is_about_to_request = true;
            self.answered_at = None;
        }
        if self.is_new_text(row.id.text(), &text) {
            recorder.prompt(&text);
        }
    }

    fn read_response(&mut self, row: &Row, recorder: &mut Recorder) {
        let id = row.id.text();
        let text = row.content.joined_text();
        recorder.set_model(row.model.text());
        let usage = row.tokens.object().map(Tokens::usage).unwrap_or_default();
        recorder.spend(ResponseUsage { response: id.to_owned(), usage, ..ResponseUsage::default() });
        if self.messages.insert(id) {
            self.is_about_to_request = false;
            self.last_message = Some(text.to_string());
        }
        if self.is_new_text(id, &text) {
            recorder.say(text);
        }
        self.answered_at = if row.tool_calls.items().is_empty() { row.timestamp.time() } else { None };
        for call in row.tool_calls.objects() {
            self.read_call(call, recorder);
        }
    }

    fn read_call(&mut self, call: &ToolCall, recorder: &mut Recorder) {
        let id = call.id.text();
        let is_new = !recorder.has_call(id);
        recorder.call(&TOOLS, id, call.name.text(), &call.args.0);
        let Some(waiting) = recorder.waiting_calls(id).next() else { return };
        let response = &call.result.0[0]["functionResponse"]["response"];
        let shown = response["output"].as_str().unwrap_or(json::text(&response["error"]));
        let Some(result) = tools::result(shown, call.status.text()) else {
            if is_new {
                push_bounded(&mut self.scheduled, waiting.clone(), MAX_SCHEDULED_CALLS);
            }
            return;
        };
        self.scheduled.retain(|scheduled| scheduled.id.0 != id);
        recorder.set_time(call.timestamp.time());
        recorder.result(id, result);
        if recorder.is_live() && call.name.text() == "complete_task" && call.status.text() == "success" {
            self.end_turn(recorder);
        }
    }
}

/// Whether a message is a slash command, or one that the CLI has written in the user's name.
pub fn is_bookkeeping(text: &str) -> bool {
    is_context(text) || text.starts_with("<state_snapshot>") || text.starts_with('/')
}
