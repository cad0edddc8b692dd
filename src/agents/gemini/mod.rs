//! Gemini CLI. Its hooks hold it, but name neither calls nor sub-agents: its chats do, and add tokens.

mod chat;
mod extension;
mod launch;
mod sessions;
mod settings;
mod stream;
mod tools;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use self::chat::Chat;
use self::extension::Extension;
use self::tools::TOOLS;
use super::approval::Approval;
use super::hook::{TAKEN_OVER, prompt};
use super::log::Logs;
use super::session_finder::SessionFinder;
use super::{
    Adapter, Agent, AgentInfo, CheckupSpec, ClientInterface, CommandLine, Context, Environment, Gate, Hook,
    Invocation, Origin, Payload, PreparedCommand, Session, joined_text,
};
use crate::facts::{AgentFeatures, Call, CallId, HookPoint, Observation, Reply, ThreadId, push_bounded};
use crate::os::Tree;

const NAME: &str = "gemini";
const MAX_UNANSWERED_CALLS: usize = 256;

pub(super) const INFO: AgentInfo = AgentInfo {
    name: NAME,
    programs: &["gemini", "gemini-cli"],
    provider: "gcp.gemini",
    state_paths: &[".gemini"],
    state_variable: None,
    tools: TOOLS,
    keeps_shell_folder: false,
    log_formats: &[chat::ROWS, chat::DOCUMENT, stream::FORMAT],
    turn_end_events: &["AfterAgent"],
};

pub struct Gemini;

impl Agent for Gemini {
    fn name(&self) -> &str {
        NAME
    }

    fn features(&self) -> AgentFeatures {
        AgentFeatures {
            hooks_end_turns: true,
            skips_call_hooks_for_editor: true,
            starts_calls_together: true,
            can_resume: true,
            ..AgentFeatures::default()
        }
    }

    fn checks(&self) -> Option<CheckupSpec> {
        Some(CheckupSpec { tested_version: "0.72.0".to_owned(), hook_switch: settings::hook_switch })
    }

    fn is_housekeeping(&self, command: &CommandLine) -> bool {
        launch::is_housekeeping(command)
    }

    fn client_interface(&self, command: &CommandLine) -> Option<ClientInterface> {
        launch::client_interface(command)
    }

    fn acp_command(&self) -> Option<&str> {
        Some("gemini --acp")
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
        Box::new(GeminiAdapter {
            logs: Logs::new(origin.since, &origin.folder),
            origin,
            ..GeminiAdapter::default()
        })
    }
}

fn home(environment: &Environment) -> Option<PathBuf> {
    Some(environment.home("GEMINI_CLI_HOME", "")?.join(".gemini"))
}

#[derive(Default)]
struct GeminiAdapter {
    origin: Origin,
    logs: Logs<Chat>,
    /// The extension stays installed until this value is dropped.
    extension: Option<Extension>,
    finder: SessionFinder,
    subagent_folders: Vec<PathBuf>,
    /// What was read from the chats during a hook. The next poll returns it.
    unreported: Vec<Observation>,
    /// The calls that have reached the gate and have no result yet.
    unanswered: Vec<Call>,
    unlogged_calls: u64,
    /// The thread of the latest model request. A request that is sent again adds no row to any chat.
    requesting_thread: ThreadId,
    /// A note for the model. No text can go with a call, so the note goes with the next result.
    note: Option<String>,
    approval: Approval,
}

impl Adapter for GeminiAdapter {
    fn prepare(&mut self, command: CommandLine, gate: &Gate, _scratch: &Path) -> Result<PreparedCommand> {
        // If the extension cannot be written, the handshake fails, and the run says so.
        self.extension = home(&self.origin.environment).and_then(|home| Extension::install(&home).ok());
        Ok(PreparedCommand {
            command: launch::with_extension(command),
            env: vec![(extension::GATE_VARIABLE.into(), gate.command.clone().into())],
        })
    }

    fn read_hook(&mut self, payload: &Payload, context: &Context) -> Hook {
        self.logs.has_hooks = true;
        if let Some(path) = payload.transcript() {
            self.follow(&path, payload.session());
        }
        self.read_chats(context);
        let call = |id: CallId| payload.call_in(&payload.fields, id, &TOOLS, context);
        match payload.event.as_str() {
            "BeforeAgent" => payload.waiting_at(HookPoint::Prompt(prompt(payload.text("prompt")))),
            "BeforeModel" => {
                if let Some(thread) = self.logs.readers().find_map(Chat::take_request) {
                    self.requesting_thread = thread;
                }
                Hook::waiting(self.requesting_thread.clone(), HookPoint::BeforeModelRequest)
            }
            "BeforeTool" => {
                self.unlogged_calls += 1;
                let call = self
                    .with_logged_id(call(CallId(format!("{}-{}", self.origin.since, self.unlogged_calls))));
                push_bounded(&mut self.unanswered, call.clone(), MAX_UNANSWERED_CALLS);
                Hook::waiting(call.thread.clone(), HookPoint::BeforeCall(Box::new(call)))
            }
            "AfterTool" => {
                self.approval.close();
                let like = call(CallId(String::new()));
                let Some(call) = take_most_alike(&mut self.unanswered, &like) else { return Hook::default() };
                let response = &payload.fields["tool_response"];
                let status = if response["error"].is_object() { "error" } else { "success" };
                let mut result =
                    tools::result(&joined_text(&response["llmContent"]), status).unwrap_or_default();
                result.succeeded.get_or_insert(true);
                Hook::observing(Observation::Result(result.into_call_result(call.id)))
            }
            "Notification" if payload.text("notification_type") == "ToolPermission" => {
                Hook::observing(self.approval.ask(context))
            }
            "AfterAgent" => {
                // The hook's `prompt_response` joins all the messages of the turn.
                let last_message = self.logs.readers().find_map(Chat::take_last_message);
                let message = last_message.unwrap_or_else(|| payload.text("prompt_response").to_owned());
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
            (_, Reply::Pass | Reply::Restart(_)) => None,
            (_, Reply::Ask(question) | Reply::Reject(question)) => {
                return json!({ "decision": "deny", "reason": question.english() }).to_string();
            }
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
        if !self.logs.has_hooks
            && let Some(session) = self.finder.next(&self.origin, INFO.programs, context.processes, prompted)
        {
            self.follow(&session.log, &session.id);
        }
        self.read_chats(context);
        let mut observations = std::mem::take(&mut self.unreported);
        if !self.logs.has_hooks {
            observations.extend(self.logs.readers().filter_map(Chat::take_turn_end));
        }
        self.approval.watch(&mut observations, context);
        observations
    }

    fn accepts_text(&self) -> bool {
        !self.approval.is_open()
    }
}

impl GeminiAdapter {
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
        let observations = self.logs.read(context.test_runners, Box::default);
        for observation in &observations {
            if let Observation::Result(result) = observation {
                self.unanswered.retain(|call| call.id != result.id);
            }
        }
        self.unreported.extend(observations);
    }

    /// Gives a hook's call the id and the thread of the same call in the chat.
    fn with_logged_id(&mut self, call: Call) -> Call {
        let exact = self.logs.readers().find_map(|chat| chat.take_scheduled(|logged| logged.key == call.key));
        let is_alike = |logged: &Call| logged.action == call.action;
        match exact.or_else(|| self.logs.readers().find_map(|chat| chat.take_scheduled(is_alike))) {
            Some(logged) => Call { id: logged.id, thread: logged.thread, ..call },
            None => call,
        }
    }
}

/// One of the user's own hooks may have changed the call's input, so the action alone may have to match.
fn take_most_alike(calls: &mut Vec<Call>, like: &Call) -> Option<Call> {
    let exact = calls.iter().position(|call| call.key == like.key);
    Some(calls.remove(exact.or_else(|| calls.iter().position(|call| call.action == like.action))?))
}
