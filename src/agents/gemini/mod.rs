//! Gemini CLI. Its hooks hold it, but name neither calls nor sub-agents: its chats do, and add tokens.

pub(super) mod chat;
mod extension;
mod launch;
mod sessions;
mod settings;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

pub use self::chat::Chat;
use self::extension::Extension;
use super::approval::Approval;
use super::guess::Guess;
use super::hook::{TAKEN_OVER, prompt};
use super::log::Logs;
use super::tools::Outcome;
use super::{
    Adapter, Agent, Checks, CommandLine, Context, Environment, Gate, Hook, Invocation, Origin, Payload,
    Prepared, Session, joined_text,
};
use crate::facts::{AgentFeatures, Call, CallId, HookPoint, Observation, Reply, ThreadId, push_bounded};
use crate::os::Tree;

const MAX_UNANSWERED_CALLS: usize = 256;

pub struct Gemini;

impl Agent for Gemini {
    fn name(&self) -> &str {
        "gemini"
    }

    fn programs(&self) -> Vec<&str> {
        vec!["gemini", "gemini-cli"]
    }

    fn features(&self) -> AgentFeatures {
        AgentFeatures {
            hooks_end_turns: true,
            starts_calls_together: true,
            can_resume: true,
            ..AgentFeatures::default()
        }
    }

    fn checks(&self) -> Option<Checks> {
        Some(Checks { tested_version: "0.72.0".to_owned(), hook_switch: settings::hook_switch })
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

    fn added_folders(&self, command: &CommandLine) -> Vec<PathBuf> {
        command
            .values("--include-directories", usize::MAX)
            .iter()
            .flat_map(|list| list.split(','))
            .map(PathBuf::from)
            .collect()
    }

    fn adapter(&self, origin: Origin) -> Box<dyn Adapter> {
        Box::new(Live { logs: Logs::new(origin.since), origin, ..Live::default() })
    }
}

fn home(environment: &Environment) -> Option<PathBuf> {
    Some(environment.home("GEMINI_CLI_HOME", "")?.join(".gemini"))
}

#[derive(Default)]
struct Live {
    origin: Origin,
    logs: Logs<Chat>,
    /// It stays installed for as long as we hold this.
    extension: Option<Extension>,
    has_hooks: bool,
    guess: Guess,
    subagent_folders: Vec<PathBuf>,
    /// Read from the chats on a hook's behalf.
    untold: Vec<Observation>,
    /// Calls that have met the gate and have no result yet.
    unanswered: Vec<Call>,
    unlogged_calls: u64,
    /// A request that is sent again is no new row in any chat.
    last_to_ask: ThreadId,
    /// No text can go with a call, so it goes with the next result.
    note: Option<String>,
    approval: Approval,
}

impl Adapter for Live {
    fn prepare(&mut self, command: CommandLine, gate: &Gate, _scratch: &Path) -> Result<Prepared> {
        // Where it cannot be written, the handshake fails, and the run says so.
        self.extension = home(&self.origin.environment).and_then(|home| Extension::install(&home).ok());
        Ok(Prepared {
            command: launch::with_extension(command),
            env: vec![(extension::GATE_VARIABLE.into(), gate.command.clone().into())],
        })
    }

    fn read_hook(&mut self, payload: &Payload, context: &Context) -> Hook {
        self.has_hooks = true;
        if let Some(path) = payload.transcript() {
            self.follow(&path, payload.session());
        }
        self.read_chats(context);
        let call = |id: CallId| {
            let (tool, input) = (payload.text("tool_name"), &payload.fields["tool_input"]);
            payload.caller(context).call(id, tool, input)
        };
        match payload.event.as_str() {
            "BeforeAgent" => payload.waiting_at(HookPoint::Prompt(prompt(payload.text("prompt")))),
            "BeforeModel" => {
                if let Some(thread) = self.logs.formats().find_map(Chat::take_request) {
                    self.last_to_ask = thread;
                }
                Hook::waiting(self.last_to_ask.clone(), HookPoint::BeforeModelRequest)
            }
            "BeforeTool" => {
                self.unlogged_calls += 1;
                let call =
                    self.identified(call(CallId(format!("{}-{}", self.origin.since, self.unlogged_calls))));
                push_bounded(&mut self.unanswered, call.clone(), MAX_UNANSWERED_CALLS);
                Hook::waiting(call.thread.clone(), HookPoint::BeforeCall(Box::new(call)))
            }
            "AfterTool" => {
                self.approval.close();
                let like = call(CallId(String::new()));
                let Some(call) = take_likest(&mut self.unanswered, &like) else { return Hook::default() };
                let response = &payload.fields["tool_response"];
                let outcome = Outcome::of_text(&joined_text(&response["llmContent"]));
                Hook::telling(Observation::Result(chat::result(
                    &call,
                    outcome,
                    response["error"].is_object(),
                )))
            }
            "Notification" if payload.text("notification_type") == "ToolPermission" => {
                Hook::telling(self.approval.ask(context))
            }
            "AfterAgent" => {
                // Its own `prompt_response` joins all that the turn has said.
                let last_words = self.logs.formats().find_map(Chat::take_last_words);
                let message = last_words.unwrap_or_else(|| payload.text("prompt_response").to_owned());
                payload.waiting_at(HookPoint::TurnEnd { message })
            }
            _ => payload.read_turn_event(),
        }
    }

    fn answer(&mut self, payload: &Payload, reply: &Reply) -> String {
        let note = match (payload.event.as_str(), reply) {
            ("BeforeTool", Reply::Inform(note)) => {
                self.note = Some(note.clone());
                None
            }
            (_, Reply::Inform(note)) => Some(note.clone()),
            ("AfterTool", _) => self.note.take(),
            (_, Reply::Pass) => None,
            (_, Reply::Refuse(reason) | Reply::GoOn(reason)) => {
                return json!({ "decision": "deny", "reason": reason }).to_string();
            }
            (_, Reply::EndTurn) => return json!({ "continue": false, "stopReason": TAKEN_OVER }).to_string(),
        };
        payload.output_for(&note.map_or(Reply::Pass, Reply::Inform))
    }

    fn poll(&mut self, context: &Context) -> Vec<Observation> {
        let prompted = || {
            sessions::active(&self.origin).into_iter().filter(|session| !session.subject.is_empty()).collect()
        };
        if !self.has_hooks
            && let Some(session) =
                self.guess.next(&self.origin, &Gemini.programs(), context.processes, prompted)
        {
            self.follow(&session.log, &session.id);
        }
        self.read_chats(context);
        let mut observations = std::mem::take(&mut self.untold);
        if !self.has_hooks {
            observations.extend(self.logs.formats().filter_map(Chat::take_turn_end));
        }
        self.approval.watch(&mut observations, context);
        observations
    }

    fn accepts_text(&self) -> bool {
        !self.approval.is_open()
    }
}

impl Live {
    fn follow(&mut self, chat: &Path, session: &str) {
        self.logs.follow(chat);
        let folder = chat.with_file_name(session);
        if !session.is_empty() && !self.subagent_folders.contains(&folder) {
            self.subagent_folders.push(folder);
        }
    }

    fn read_chats(&mut self, context: &Context) {
        for folder in &self.subagent_folders {
            self.logs.follow_all_in(folder, "");
        }
        let folder = &self.origin.folder;
        let told = self.logs.read_with(context.test_runners, || Chat::in_folder(folder));
        for seen in &told {
            if let Observation::Result(result) = seen {
                self.unanswered.retain(|call| call.id != result.id);
            }
        }
        self.untold.extend(told);
    }

    /// Gives a hook's call the id and the thread of the scheduled one that it stands for.
    fn identified(&mut self, call: Call) -> Call {
        let exact = self.logs.formats().find_map(|chat| chat.take_scheduled(|logged| logged.key == call.key));
        let is_alike = |logged: &Call| logged.action == call.action;
        match exact.or_else(|| self.logs.formats().find_map(|chat| chat.take_scheduled(is_alike))) {
            Some(logged) => Call { id: logged.id, thread: logged.thread, ..call },
            None => call,
        }
    }
}

/// Another hook of the user's may have changed a call's input on its way.
fn take_likest(calls: &mut Vec<Call>, like: &Call) -> Option<Call> {
    let exact = calls.iter().position(|call| call.key == like.key);
    Some(calls.remove(exact.or_else(|| calls.iter().position(|call| call.action == like.action))?))
}
