//! The hook protocol that the agents more or less share: a JSON event in, a JSON verdict out.

use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::json::{self, text};
use super::tools::{Caller, Toolset};
use super::{Context, Session, TURN_END_EVENTS};
use crate::facts::{Call, CallId, HookPoint, Observation, Prompt, Reply, ThreadId};
use crate::text::{is_among, plain_text};

/// A hook that times out lets the agent go on, so this is how long a pause can last: a week.
pub const TIMEOUT_SECONDS: u32 = 604_800;

pub const TAKEN_OVER: &str = "supervise has ended this turn. Type what the agent should do.";

/// What a hook was given.
#[derive(Debug)]
pub struct Payload {
    pub(super) event: String,
    pub cwd: PathBuf,
    pub(super) fields: Value,
}

/// What a hook means.
#[derive(Debug, Default)]
pub struct Hook {
    pub observations: Vec<Observation>,
    /// Where the agent now waits for the engine's reply, if it does.
    pub waits: Option<(ThreadId, HookPoint)>,
    /// The call that a permission prompt is about, if the reply to this hook can close that prompt.
    pub asks_about: Option<Box<Call>>,
}

impl Hook {
    pub(super) fn waiting(thread: ThreadId, point: HookPoint) -> Self {
        Self { waits: Some((thread, point)), ..Self::default() }
    }

    pub(super) fn observing(observation: Observation) -> Self {
        Self { observations: vec![observation], ..Self::default() }
    }
}

/// What the gate itself needs to know of a payload. [`Payload`] repairs bad JSON, with code that is slow to load.
#[derive(Deserialize)]
pub struct Envelope {
    hook_event_name: String,
    pub session_id: Option<String>,
    /// `null` for a conversation that has no log. Some agents never send this field.
    #[serde(default = "some_log")]
    transcript_path: Option<IgnoredAny>,
}

fn some_log() -> Option<IgnoredAny> {
    Some(IgnoredAny)
}

impl Envelope {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }

    pub fn ends_turn(&self) -> bool {
        ends_turn(&self.hook_event_name)
    }

    pub fn is_prompt(&self) -> bool {
        is_prompt(&self.hook_event_name)
    }

    /// Whether the agent is about to work, so that its conversation needs a run.
    pub fn begins_work(&self) -> bool {
        begins_work(&self.hook_event_name, self.transcript_path.is_some())
    }
}

fn is_prompt(event: &str) -> bool {
    matches!(event, "UserPromptSubmit" | "BeforeAgent")
}

/// A conversation without a log needs a run only for a call. Clients use such conversations to make titles.
fn begins_work(event: &str, has_log: bool) -> bool {
    matches!(event, "PreToolUse" | "BeforeTool")
        || (has_log && (is_prompt(event) || matches!(event, "PreModelRequest" | "BeforeModel")))
}

fn ends_turn(event: &str) -> bool {
    TURN_END_EVENTS.iter().any(|events| events.contains(&event))
}

impl Payload {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let fields = json::parse(bytes)?;
        Some(Self {
            event: fields["hook_event_name"].as_str()?.to_owned(),
            cwd: text(&fields["cwd"]).into(),
            fields,
        })
    }

    pub fn is_from_main_thread(&self) -> bool {
        self.thread().is_main()
    }

    pub fn session(&self) -> &str {
        self.text("session_id")
    }

    /// See [`Envelope::begins_work`].
    pub fn begins_work(&self) -> bool {
        begins_work(&self.event, self.fields.get("transcript_path").is_none_or(|path| !path.is_null()))
    }

    /// The conversation that the hook belongs to.
    pub fn conversation(&self) -> Session {
        Session {
            id: self.session().to_owned(),
            log: self.transcript().unwrap_or_default(),
            ..Session::default()
        }
    }

    /// Whether the agent's interface shows a notice that comes with the reply to this hook.
    pub fn shows_notice(&self) -> bool {
        is_among(&self.event, "UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure PostToolBatch Stop")
    }

    pub(super) fn text(&self, field: &str) -> &str {
        text(&self.fields[field])
    }

    pub(super) fn thread(&self) -> ThreadId {
        ThreadId(self.text("agent_id").to_owned())
    }

    /// The call that `fields` describe, with its `tool_name` and `tool_input`.
    pub(super) fn call_in(&self, fields: &Value, id: CallId, tools: &Toolset, context: &Context) -> Call {
        let caller = Caller::new(self.thread(), &self.cwd, context.test_runners);
        caller.call(tools, id, text(&fields["tool_name"]), &fields["tool_input"])
    }

    /// The call that the hook is about.
    pub(super) fn call(&self, tools: &Toolset, context: &Context) -> Call {
        self.call_in(&self.fields, self.call_id(), tools, context)
    }

    pub(super) fn call_id(&self) -> CallId {
        CallId(self.text("tool_use_id").to_owned())
    }

    pub(super) fn transcript(&self) -> Option<PathBuf> {
        Some(self.text("transcript_path")).filter(|path| !path.is_empty()).map(PathBuf::from)
    }

    /// Whether the session begins with an earlier conversation in its log.
    pub(super) fn resumes(&self) -> bool {
        self.event == "SessionStart" && self.text("source") == "resume"
    }

    pub(super) fn waiting_at(&self, point: HookPoint) -> Hook {
        Hook::waiting(self.thread(), point)
    }

    pub(super) fn before(&self, call: Call) -> Hook {
        self.waiting_at(HookPoint::BeforeCall(Box::new(call)))
    }

    /// Reads the events that mean the same for every agent.
    pub(super) fn read_turn_event(&self) -> Hook {
        match self.event.as_str() {
            "SessionStart" => {
                let mut hook = Hook::observing(Observation::SessionStarted(self.session().to_owned()));
                if !self.text("model").is_empty() {
                    hook.observations.push(Observation::Model(self.text("model").to_owned()));
                }
                hook
            }
            "UserPromptSubmit" => self.waiting_at(HookPoint::Prompt(prompt(self.text("prompt")))),
            event if ends_turn(event) => self
                .waiting_at(HookPoint::TurnEnd { message: self.text("last_assistant_message").to_owned() }),
            _ => Hook::default(),
        }
    }

    /// What the hook prints. The output never says "allow", which would skip the user's permission prompts.
    pub fn output_for(&self, reply: &Reply) -> String {
        let specific = |mut fields: Value| {
            fields["hookEventName"] = json!(self.event);
            json!({ "hookSpecificOutput": fields })
        };
        let denial =
            |reason: &str| json!({ "permissionDecision": "deny", "permissionDecisionReason": reason });
        let output = match reply {
            Reply::Pass | Reply::Restart(_) => return String::new(),
            Reply::Ask(question) => specific(
                json!({ "permissionDecision": "ask", "permissionDecisionReason": plain_text(&question.to_string()) }),
            ),
            Reply::Reject(why) => json!({ "decision": "block", "reason": plain_text(&why.to_string()) }),
            Reply::Refuse(reason) if self.event == "PermissionRequest" => {
                specific(json!({ "decision": { "behavior": "deny", "message": reason } }))
            }
            Reply::EndTurn if self.event == "PermissionRequest" => specific(
                json!({ "decision": { "behavior": "deny", "message": TAKEN_OVER, "interrupt": true } }),
            ),
            Reply::Inform(note) => specific(json!({ "additionalContext": note })),
            Reply::Refuse(reason) => {
                // A script that catches the denial hides its reason from the model, but not the context.
                let mut fields = denial(reason);
                fields["additionalContext"] = json!(reason);
                specific(fields)
            }
            Reply::GoOn(note) => json!({ "decision": "block", "reason": note }),
            Reply::EndTurn => {
                let mut output =
                    if self.event == "PreToolUse" { specific(denial(TAKEN_OVER)) } else { json!({}) };
                output["continue"] = json!(false);
                output["stopReason"] = json!(TAKEN_OVER);
                output
            }
        };
        output.to_string()
    }
}

/// Adds a notice for the person to a hook's output, which may be empty. The model does not read the notice.
pub fn with_notice(output: &str, notice: &str) -> String {
    let mut fields: serde_json::Map<String, Value> = serde_json::from_str(output).unwrap_or_default();
    fields.insert("systemMessage".to_owned(), plain_text(notice).into());
    Value::Object(fields).to_string()
}

/// Whether a message in the user's name is only the agent's own description of its surroundings.
pub fn is_context(message: &str) -> bool {
    pattern!(concat!(
        r#"^\s*(?:# AGENTS\.md instructions|(?:\{"type": "text", "text": ")?Base directory for this skill"#,
        r"|<(?:environment_context|user_instructions|session_context|recommended_plugins|turn_aborted",
        r"|user_shell_command|skill)>)"
    ))
    .is_match(message)
}

/// A prompt without the notes that an editor or the agent has put before it. A text that has only notes stays whole.
pub fn without_context(text: &str) -> &str {
    let notes =
        pattern!(r"(?s)^(?:\s*(?:<ide_\w+>.*?</ide_\w+>|<system-reminder>.*?</system-reminder>))+\s*");
    match notes.find(text) {
        Some(found) if found.end() < text.len() => &text[found.end()..],
        _ => text,
    }
}

/// Agents prompt themselves too, with a notification in a tag of their own.
pub fn prompt(text: &str) -> Prompt {
    const OWN_TAGS: [&str; 4] =
        ["<task-notification", "<subagent_notification", "<teammate-message", "<system-reminder"];
    let text = without_context(text);
    Prompt {
        text: text.to_owned(),
        from_person: !OWN_TAGS.iter().any(|tag| text.trim_start().starts_with(tag)),
    }
}
