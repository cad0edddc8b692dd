//! Claude Code. Its hooks hold it, its transcripts add tokens, and its registry shows when it waits.

mod background;
mod launch;
mod registry;
mod settings;
mod tools;
mod transcript;

use std::path::{Path, PathBuf};

use anyhow::Result;

use self::registry::Registry;
use self::tools::TOOLS;
use self::transcript::{SUBAGENT_PREFIX, Transcript};
use super::installed::HookSettings;
use super::log::{Logs, logs_under};
use super::{
    Adapter, Agent, AgentInfo, CheckupSpec, CommandLine, Context, Environment, Gate, Hook, Invocation,
    Origin, Payload, PreparedCommand, items, joined_text, text,
};
use crate::facts::{AgentFeatures, CallId, CallResult, Finality, HookPoint, Observation};

const NAME: &str = "claude";
const HOME_VARIABLE: &str = "CLAUDE_CONFIG_DIR";

pub(super) const INFO: AgentInfo = AgentInfo {
    name: NAME,
    programs: &["claude", "claude-code", "claude.exe"],
    provider: "anthropic",
    state_paths: &[".claude", ".claude.json"],
    state_variable: Some(HOME_VARIABLE),
    tools: TOOLS,
    keeps_shell_folder: true,
    log_formats: &transcript::FORMATS,
    turn_end_events: &["Stop", "SubagentStop"],
};

pub struct Claude;

impl Agent for Claude {
    fn name(&self) -> &str {
        NAME
    }

    fn features(&self) -> AgentFeatures {
        AgentFeatures {
            can_add_context_before_request: true,
            hooks_end_turns: true,
            can_resume: true,
            ..AgentFeatures::default()
        }
    }

    fn past_logs(&self, environment: &Environment) -> Vec<PathBuf> {
        let in_home =
            |home: PathBuf| logs_under(&home.join("projects"), 2, &|name| !name.starts_with(SUBAGENT_PREFIX));
        home(environment).map(in_home).unwrap_or_default()
    }

    fn hook_settings(&self) -> Option<HookSettings> {
        Some(HookSettings {
            home,
            file_name: "settings.json",
            events: launch::EVENTS.to_vec(),
            after_change: |_, _, _| Ok(()),
            reach: "running agents too",
        })
    }

    fn checks(&self) -> Option<CheckupSpec> {
        Some(CheckupSpec { tested_version: "2.1.358".to_owned(), hook_switch: settings::hook_switch })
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

    fn added_folders(&self, command: &CommandLine) -> Vec<PathBuf> {
        command.values("--add-dir", usize::MAX).into_iter().map(PathBuf::from).collect()
    }

    fn adapter(&self, origin: Origin) -> Box<dyn Adapter> {
        let mut adapter = ClaudeAdapter {
            logs: Logs::new(origin.since, &origin.folder),
            registry: Registry::new(&origin),
            subagent_folders: Vec::new(),
        };
        if let Some(session) = &origin.session {
            adapter.follow_session(&session.log);
        }
        Box::new(adapter)
    }
}

fn home(environment: &Environment) -> Option<PathBuf> {
    environment.home(HOME_VARIABLE, ".claude")
}

struct ClaudeAdapter {
    logs: Logs<Transcript>,
    registry: Registry,
    subagent_folders: Vec<PathBuf>,
}

impl Adapter for ClaudeAdapter {
    fn prepare(&mut self, command: CommandLine, gate: &Gate, scratch: &Path) -> Result<PreparedCommand> {
        launch::with_hooks(command, &gate.command, scratch)
    }

    fn read_hook(&mut self, payload: &Payload, context: &Context) -> Hook {
        if let Some(path) = payload.transcript() {
            if payload.resumes() {
                self.logs.follow_from_end(&path);
            }
            self.follow_session(&path);
        }
        match payload.event.as_str() {
            "PreToolUse" => {
                let mut hook = payload.before(payload.call(&TOOLS, context));
                if payload.is_from_main_thread()
                    && let Some(tokens) = payload.fields["context_window"]["context_window_size"].as_u64()
                {
                    hook.observations.push(Observation::ContextWindow(tokens));
                }
                hook
            }
            "PostToolUse" => {
                let response = &payload.fields["tool_response"];
                Hook::observing(Observation::Result(tools::result_in_hook(payload.call_id(), response)))
            }
            "PostToolUseFailure" => {
                let mut result = tools::failure(payload.text("error")).into_call_result(payload.call_id());
                if payload.fields["is_interrupt"] == true {
                    result.finality = Finality::Interrupted;
                }
                Hook::observing(Observation::Result(result))
            }
            "PostToolBatch" => {
                // A call that was invalid or denied has had no result of its own.
                let observations = items(&payload.fields["tool_calls"]).iter().flat_map(|made| {
                    let call =
                        payload.call_in(made, CallId(text(&made["tool_use_id"]).to_owned()), &TOOLS, context);
                    let result = tools::failure(&joined_text(&made["tool_response"]))
                        .into_call_result(call.id.clone());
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
            self.logs.follow_all_in(folder, SUBAGENT_PREFIX);
        }
        let mut observations = self.logs.read(context.test_runners, || Box::new(Transcript::followed()));
        observations.extend(changes);
        observations
    }

    fn accepts_text(&self) -> bool {
        !self.registry.shows_dialog()
    }
}

impl ClaudeAdapter {
    fn follow_session(&mut self, transcript: &Path) {
        self.logs.follow(transcript);
        let folder = transcript::subagent_folder(transcript);
        if !self.subagent_folders.contains(&folder) {
            self.subagent_folders.push(folder);
        }
    }
}
