//! opencode. A plugin in its process holds it and reports everything. Without the plugin, we read its database.

mod launch;
mod parts;
mod sessions;
mod tools;

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use self::parts::{Part, ToolState};
use self::sessions::Follower;
use self::tools::TOOLS;
use super::hook::TAKEN_OVER;
use super::log::Recorder;
use super::tools::Caller;
use super::{
    Adapter, Agent, AgentInfo, CheckupSpec, ClientInterface, CommandLine, Context, ESCAPE, Environment, Gate,
    Hook, Invocation, Keys, Origin, Payload, PreparedCommand, Session, json,
};
use crate::facts::{AgentFeatures, HookPoint, Observation, Reply, ThreadId};
use crate::os::Tree;

const NAME: &str = "opencode";

pub(super) const INFO: AgentInfo = AgentInfo {
    name: NAME,
    programs: &["opencode", "opencode-ai", ".opencode", "opencode.exe"],
    provider: "opencode",
    state_paths: &[".config/opencode", ".local/share/opencode"],
    state_variable: None,
    tools: TOOLS,
    keeps_shell_folder: false,
    log_formats: &[parts::FORMAT],
    turn_end_events: &["Stop"],
};

pub struct Opencode;

impl Agent for Opencode {
    fn name(&self) -> &str {
        NAME
    }

    fn features(&self) -> AgentFeatures {
        AgentFeatures {
            hooks_end_turns: true,
            ends_turn_before_hook: true,
            usage_follows_calls: true,
            can_resume: true,
            ..AgentFeatures::default()
        }
    }

    fn checks(&self) -> Option<CheckupSpec> {
        let hook_switch = |_: &Path| {
            let is_pure =
                Environment::ours().get("OPENCODE_PURE").is_some_and(|value| value == "1" || value == "true");
            is_pure.then(|| ("OPENCODE_PURE", tr!("your environment").into()))
        };
        Some(CheckupSpec { tested_version: "1.19.5".to_owned(), hook_switch })
    }

    fn is_housekeeping(&self, command: &CommandLine) -> bool {
        launch::is_housekeeping(command)
    }

    fn client_interface(&self, command: &CommandLine) -> Option<ClientInterface> {
        launch::client_interface(command)
    }

    fn acp_command(&self) -> Option<&str> {
        Some("opencode acp")
    }

    fn inspect(&self, command: &CommandLine) -> Result<Invocation> {
        launch::inspect(command)
    }

    fn resume_command(
        &self,
        command: CommandLine,
        session: Option<&str>,
        prompt: Option<&str>,
    ) -> CommandLine {
        launch::resume_command(command, session, prompt)
    }

    fn possible_sessions(&self, origin: &Origin, processes: &Tree) -> Option<Vec<Session>> {
        Some(sessions::active_once_open(origin, processes))
    }

    fn keys(&self) -> Keys {
        Keys { interrupt: vec![ESCAPE.to_owned(); 2], ..Keys::default() }
    }

    fn adapter(&self, origin: Origin) -> Box<dyn Adapter> {
        Box::new(OpencodeAdapter {
            environment: origin.environment.clone(),
            database: Some(Follower::new(origin)),
            ..OpencodeAdapter::default()
        })
    }
}

#[derive(Default)]
struct OpencodeAdapter {
    environment: Environment,
    /// Dropped at the first event from the plugin.
    database: Option<Follower>,
    session: String,
    models: HashMap<ThreadId, String>,
    last_message: String,
    is_headless: bool,
    /// `opencode run` has stopped listening by the time that its turn's end can be held.
    unsent_note: Option<String>,
    shows_dialog: bool,
}

impl Adapter for OpencodeAdapter {
    fn prepare(&mut self, command: CommandLine, gate: &Gate, scratch: &Path) -> Result<PreparedCommand> {
        self.is_headless = !launch::inspect(&command)?.interactive;
        launch::with_plugin(command, gate, scratch, &self.environment)
    }

    fn read_hook(&mut self, payload: &Payload, context: &Context) -> Hook {
        self.database = None;
        let mut hook = self.read_event(payload, context);
        let session = payload.session();
        if payload.is_from_main_thread() && !session.is_empty() && session != self.session {
            session.clone_into(&mut self.session);
            // A run that begins with its conversation has missed the event `Loaded`.
            hook.observations
                .splice(..0, [Observation::LogFound, Observation::SessionStarted(self.session.clone())]);
        }
        hook
    }

    fn answer(&mut self, _payload: &Payload, reply: &Reply) -> String {
        let answer = match reply {
            Reply::Pass | Reply::Restart(_) => json!({}),
            Reply::GoOn(note) if self.is_headless => {
                self.unsent_note = Some(note.clone());
                json!({})
            }
            Reply::GoOn(note) => json!({ "go_on": note }),
            Reply::Inform(note) => json!({ "note": note }),
            Reply::Refuse(reason) => json!({ "refuse": reason }),
            Reply::Ask(question) | Reply::Reject(question) => json!({ "refuse": question.english() }),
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

impl OpencodeAdapter {
    fn read_event(&mut self, payload: &Payload, context: &Context) -> Hook {
        let fields = &payload.fields;
        let thread = payload.thread();
        match payload.event.as_str() {
            "Loaded" => Hook::observing(Observation::LogFound),
            "UserPromptSubmit" => {
                payload.waiting_at(HookPoint::Prompt(parts::prompt(payload.text("prompt"))))
            }
            "PreModelRequest" => {
                let mut hook = payload.waiting_at(HookPoint::BeforeModelRequest);
                if thread.is_main()
                    && let Some(tokens) = fields["context_window"].as_u64()
                {
                    hook.observations.push(Observation::ContextWindow(tokens));
                }
                self.models.insert(thread, payload.text("model").to_owned());
                hook
            }
            "PreToolUse" => payload.before(payload.call(&TOOLS, context)),
            "PostToolUse" => {
                let Some(mut result) = json::from_value::<ToolState>(&fields["state"]).result() else {
                    return Hook::default();
                };
                result.succeeded.get_or_insert(true);
                Hook::observing(Observation::Result(result.into_call_result(payload.call_id())))
            }
            "Part" => {
                let model = self.models.get(&thread).map_or("", String::as_str);
                let mut recorder =
                    Recorder::for_event(Caller::new(thread.clone(), &payload.cwd, context.test_runners));
                let part: Part = json::from_value(&fields["part"]);
                part.record(part.call_id.text(), model, &mut recorder);
                let observations = recorder.end_row();
                if thread.is_main()
                    && let [Observation::Said { text, .. }] = &observations[..]
                {
                    self.last_message.clone_from(text);
                }
                Hook { observations, ..Hook::default() }
            }
            event @ ("PermissionRequest" | "PermissionAnswer") => {
                self.shows_dialog = event == "PermissionRequest";
                Hook::observing(if self.shows_dialog {
                    Observation::PermissionAsked
                } else {
                    Observation::PermissionAnswered
                })
            }
            "Stop" => {
                payload.waiting_at(HookPoint::TurnEnd { message: std::mem::take(&mut self.last_message) })
            }
            "Interrupt" => {
                self.shows_dialog = false;
                Hook::observing(if thread.is_main() {
                    Observation::Interrupted
                } else {
                    Observation::TurnEnded(Some(thread))
                })
            }
            _ => Hook::observing(Observation::Unreadable),
        }
    }
}
