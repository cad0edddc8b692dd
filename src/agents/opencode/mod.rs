//! opencode. A plugin in its process holds it and tells all. Without the plugin, its database tells.

mod launch;
pub(super) mod parts;
mod sessions;

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use self::sessions::Follower;
use super::hook::TAKEN_OVER;
use super::{
    Adapter, Agent, Checks, CommandLine, Context, ESCAPE, Environment, Gate, Hook, Invocation, Keys, Origin,
    Payload, Prepared, Session,
};
use crate::facts::{AgentFeatures, HookPoint, Observation, Reply, ThreadId};
use crate::os::Tree;

pub struct Opencode;

impl Agent for Opencode {
    fn name(&self) -> &str {
        "opencode"
    }

    fn programs(&self) -> Vec<&str> {
        vec!["opencode", "opencode-ai", ".opencode", "opencode.exe"]
    }

    fn features(&self) -> AgentFeatures {
        AgentFeatures {
            hooks_end_turns: true,
            usage_follows_calls: true,
            can_resume: true,
            ..AgentFeatures::default()
        }
    }

    fn checks(&self) -> Option<Checks> {
        let hook_switch = |_: &Path| {
            let is_pure =
                Environment::ours().get("OPENCODE_PURE").is_some_and(|value| value == "1" || value == "true");
            is_pure.then(|| ("OPENCODE_PURE", "your environment".into()))
        };
        Some(Checks { tested_version: "1.19.5".to_owned(), hook_switch })
    }

    fn inspect(&self, command: &CommandLine) -> Result<Invocation> {
        launch::inspect(command)
    }

    fn converse(&self, command: CommandLine, session: Option<&str>, prompt: Option<&str>) -> CommandLine {
        launch::converse(command, session, prompt)
    }

    fn possible_sessions(&self, origin: &Origin, _processes: &Tree) -> Option<Vec<Session>> {
        Some(sessions::active(origin))
    }

    fn keys(&self) -> Keys {
        Keys { interrupt: vec![ESCAPE.to_owned(); 2], ..Keys::default() }
    }

    fn adapter(&self, origin: Origin) -> Box<dyn Adapter> {
        Box::new(Live {
            environment: origin.environment.clone(),
            database: Some(Follower::new(origin)),
            ..Live::default()
        })
    }
}

#[derive(Default)]
struct Live {
    environment: Environment,
    /// Dropped once the plugin speaks.
    database: Option<Follower>,
    session: String,
    models: HashMap<ThreadId, String>,
    last_words: String,
    is_headless: bool,
    /// `opencode run` has stopped listening by the time that its turn's end can be held.
    unsent_note: Option<String>,
    shows_dialog: bool,
}

impl Adapter for Live {
    fn prepare(&mut self, command: CommandLine, gate: &Gate, scratch: &Path) -> Result<Prepared> {
        self.is_headless = !launch::inspect(&command)?.interactive;
        launch::with_plugin(command, gate, scratch, &self.environment)
    }

    fn read_hook(&mut self, payload: &Payload, context: &Context) -> Hook {
        self.database = None;
        let mut hook = self.read_event(payload, context);
        let session = payload.session();
        if payload.is_from_main_thread() && !session.is_empty() && session != self.session {
            session.clone_into(&mut self.session);
            hook.observations.insert(0, Observation::SessionStarted(self.session.clone()));
        }
        hook
    }

    fn answer(&mut self, _payload: &Payload, reply: &Reply) -> String {
        let answer = match reply {
            Reply::Pass => json!({}),
            Reply::GoOn(note) if self.is_headless => {
                self.unsent_note = Some(note.clone());
                json!({})
            }
            Reply::GoOn(note) => json!({ "go_on": note }),
            Reply::Inform(note) => json!({ "note": note }),
            Reply::Refuse(reason) => json!({ "refuse": reason }),
            Reply::EndTurn => json!({ "end_turn": TAKEN_OVER }),
        };
        answer.to_string()
    }

    fn poll(&mut self, context: &Context) -> Vec<Observation> {
        self.database.as_mut().map(|database| database.read(context)).unwrap_or_default()
    }

    fn accepts_text(&self) -> bool {
        !self.shows_dialog
    }

    fn take_unsent_note(&mut self) -> Option<String> {
        self.unsent_note.take()
    }
}

impl Live {
    fn read_event(&mut self, payload: &Payload, context: &Context) -> Hook {
        let (fields, thread) = (&payload.fields, payload.thread());
        match payload.event.as_str() {
            "Loaded" => Hook::telling(Observation::LogFound),
            "UserPromptSubmit" => {
                payload.waiting_at(HookPoint::Prompt(parts::prompt(payload.text("prompt"))))
            }
            "PreModelRequest" => {
                let window = fields["context_window"].as_u64().filter(|_| thread.is_main());
                self.models.insert(thread, payload.text("model").to_owned());
                Hook {
                    observations: window.map(Observation::ContextWindow).into_iter().collect(),
                    ..payload.waiting_at(HookPoint::BeforeModelRequest)
                }
            }
            "PreToolUse" => {
                let (tool, input) = (payload.text("tool_name"), &fields["tool_input"]);
                payload.before(payload.caller(context).call(payload.call_id(), tool, input))
            }
            "PostToolUse" => {
                parts::result(payload.call_id(), &fields["state"]).map(Hook::telling).unwrap_or_default()
            }
            "Part" => {
                let model = self.models.get(&thread).map_or("", String::as_str);
                let observations =
                    parts::read(&fields["part"], &thread, model, &payload.cwd, context.test_runners);
                if let (true, [Observation::Said { text, .. }]) = (thread.is_main(), &observations[..]) {
                    self.last_words.clone_from(text);
                }
                Hook { observations, waits: None }
            }
            event @ ("PermissionRequest" | "PermissionAnswer") => {
                self.shows_dialog = event == "PermissionRequest";
                Hook::telling(if self.shows_dialog {
                    Observation::PermissionAsked
                } else {
                    Observation::PermissionAnswered
                })
            }
            "Stop" => {
                payload.waiting_at(HookPoint::TurnEnd { message: std::mem::take(&mut self.last_words) })
            }
            "Interrupt" => {
                self.shows_dialog = false;
                Hook::telling(if thread.is_main() {
                    Observation::Interrupted
                } else {
                    Observation::TurnEnded(Some(thread))
                })
            }
            _ => Hook::telling(Observation::Unreadable),
        }
    }
}
