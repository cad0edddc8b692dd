//! Claude Code. Its hooks hold it, its transcripts add tokens, and its registry tells when it waits.

mod background;
pub(super) mod launch;
mod registry;
mod settings;
pub(super) mod transcript;

use std::path::{Path, PathBuf};

use anyhow::Result;

use self::background::LiveTranscript;
use self::registry::Registry;
pub use self::transcript::Transcript;
use super::log::Logs;
use super::tools::claude as tools;
use super::{
    Adapter, Agent, Checks, CommandLine, Context, Environment, Gate, Hook, Invocation, Origin, Payload,
    Prepared, items, joined_text, text,
};
use crate::facts::{AgentFeatures, CallId, CallResult, Finality, HookPoint, Observation};

pub struct Claude;

impl Agent for Claude {
    fn name(&self) -> &str {
        "claude"
    }

    fn programs(&self) -> Vec<&str> {
        vec!["claude", "claude-code", "claude.exe"]
    }

    fn features(&self) -> AgentFeatures {
        AgentFeatures {
            can_add_context_before_request: true,
            hooks_end_turns: true,
            can_resume: true,
            ..AgentFeatures::default()
        }
    }

    fn checks(&self) -> Option<Checks> {
        Some(Checks { tested_version: "2.1.358".to_owned(), hook_switch: settings::hook_switch })
    }

    fn inspect(&self, command: &CommandLine) -> Result<Invocation> {
        launch::inspect(command)
    }

    fn converse(&self, command: CommandLine, session: Option<&str>, prompt: Option<&str>) -> CommandLine {
        launch::converse(command, session, prompt)
    }

    fn added_folders(&self, command: &CommandLine) -> Vec<PathBuf> {
        command.values("--add-dir", usize::MAX).into_iter().map(PathBuf::from).collect()
    }

    fn adapter(&self, origin: Origin) -> Box<dyn Adapter> {
        let mut live = Live {
            logs: Logs::new(origin.since),
            registry: Registry::new(&origin),
            subagent_folders: Vec::new(),
        };
        origin.session.iter().for_each(|session| live.follow_session(&session.log));
        Box::new(live)
    }
}

pub(super) fn home(environment: &Environment) -> Option<PathBuf> {
    environment.home("CLAUDE_CONFIG_DIR", ".claude")
}

struct Live {
    logs: Logs<LiveTranscript>,
    registry: Registry,
    subagent_folders: Vec<PathBuf>,
}

impl Adapter for Live {
    fn prepare(&mut self, command: CommandLine, gate: &Gate, scratch: &Path) -> Result<Prepared> {
        launch::with_hooks(command, &gate.command, scratch)
    }

    fn read_hook(&mut self, payload: &Payload, context: &Context) -> Hook {
        if let Some(path) = payload.transcript() {
            if payload.resumes() {
                self.logs.follow_from_end(&path);
            }
            self.follow_session(&path);
        }
        let caller = payload.caller(context);
        let call = |call: &serde_json::Value| {
            let id = CallId(text(&call["tool_use_id"]).to_owned());
            tools::call(&caller, id, text(&call["tool_name"]), &call["tool_input"])
        };
        match payload.event.as_str() {
            "PreToolUse" => {
                let window = payload.fields["context_window"]["context_window_size"]
                    .as_u64()
                    .filter(|_| payload.is_from_main_thread());
                Hook {
                    observations: window.map(Observation::ContextWindow).into_iter().collect(),
                    ..payload.before(call(&payload.fields))
                }
            }
            "PostToolUse" => {
                let response = &payload.fields["tool_response"];
                Hook::telling(Observation::Result(tools::success(
                    payload.call_id(),
                    response,
                    joined_text(response),
                )))
            }
            "PostToolUseFailure" => {
                let mut result = tools::failure(payload.call_id(), payload.text("error"));
                if payload.fields["is_interrupt"] == true {
                    result.finality = Finality::Interrupted;
                }
                Hook::telling(Observation::Result(result))
            }
            "PostToolBatch" => {
                // A call that was invalid or denied has had no result of its own.
                let observations = items(&payload.fields["tool_calls"]).iter().flat_map(|made| {
                    let call = call(made);
                    let result = tools::failure(call.id.clone(), &joined_text(&made["tool_response"]));
                    [
                        Observation::Call(Box::new(call)),
                        Observation::Result(CallResult { finality: Finality::Substitute, ..result }),
                    ]
                });
                Hook {
                    observations: observations.collect(),
                    ..payload.waiting_at(HookPoint::BeforeModelRequest)
                }
            }
            _ => payload.read_turn_event(),
        }
    }

    fn poll(&mut self, context: &Context) -> Vec<Observation> {
        let changes = self.registry.poll(context.processes);
        if let Some(path) = self.registry.take_transcript() {
            self.follow_session(&path);
        }
        for folder in &self.subagent_folders {
            self.logs.follow_all_in(folder, "agent-");
        }
        let mut observations = self.logs.read(context.test_runners);
        observations.extend(changes);
        observations
    }

    fn accepts_text(&self) -> bool {
        !self.registry.shows_dialog()
    }
}

impl Live {
    fn follow_session(&mut self, transcript: &Path) {
        self.logs.follow(transcript);
        let folder = transcript.with_extension("").join("subagents");
        if !self.subagent_folders.contains(&folder) {
            self.subagent_folders.push(folder);
        }
    }
}
