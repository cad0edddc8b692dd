//! Claude Code. Its hooks hold it, its transcripts add tokens, and its registry tells when it waits.

mod background;
mod launch;
mod registry;
mod settings;
pub(super) mod tools;
pub(super) mod transcript;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use self::background::LiveTranscript;
use self::registry::Registry;
pub use self::transcript::Transcript;
use super::log::Logs;
use super::{
    Adapter, Agent, Checks, CommandLine, Context, Hook, Payload, Prepared, items, joined_text, text,
};
use crate::engine::{Abilities, CallResult, Finality, Observation, Point};
use crate::journal::{CallId, Enforcement};

pub const AGENT: Agent = Agent {
    name: "claude",
    programs: &["claude", "claude-code"],
    enforcement: Enforcement::Gate,
    abilities: Abilities { barrier_speaks: true, refusal_lost_after: None },
    checks: Some(Checks { tested_version: "2.1.358", hook_switch: settings::hook_switch }),
    inspect: launch::inspect,
    converse: Some(launch::converse),
    adapter: |since| {
        Box::new(Claude {
            logs: Logs::new(since),
            registry: Registry::new(since),
            subagent_folders: Vec::new(),
        })
    },
};

const MAX_FOLDER_DEPTH: u8 = 3;

struct Claude {
    logs: Logs<LiveTranscript>,
    registry: Registry,
    subagent_folders: Vec<PathBuf>,
}

impl Adapter for Claude {
    fn prepare(&self, command: CommandLine, gate: &str, scratch: &Path) -> Result<Prepared> {
        launch::with_hooks(command, gate, scratch)
    }

    fn read_hook(&mut self, payload: &Payload, context: &Context) -> Hook {
        if let Some(path) = payload.transcript() {
            if payload.resumes() {
                self.logs.follow_from_end(&path);
            }
            self.follow_session(&path);
        }
        let call = |call: &serde_json::Value| {
            let id = CallId(text(&call["tool_use_id"]).to_owned());
            tools::call(
                id,
                payload.thread(),
                text(&call["tool_name"]),
                &call["tool_input"],
                &payload.cwd,
                context.test_runners,
            )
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
                Hook { observations: observations.collect(), ..payload.waiting_at(Point::Barrier) }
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
            follow_all_in(&mut self.logs, folder, MAX_FOLDER_DEPTH);
        }
        let mut observations = self.logs.read(context.test_runners);
        observations.extend(changes);
        observations
    }

    fn accepts_text(&self) -> bool {
        !self.registry.shows_dialog()
    }
}

impl Claude {
    fn follow_session(&mut self, transcript: &Path) {
        self.logs.follow(transcript);
        let folder = transcript.with_extension("").join("subagents");
        if !self.subagent_folders.contains(&folder) {
            self.subagent_folders.push(folder);
        }
    }
}

fn follow_all_in(logs: &mut Logs<LiveTranscript>, folder: &Path, depth: u8) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with("agent-") && name.ends_with(".jsonl") {
            logs.follow(&entry.path());
        } else if depth > 1 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            follow_all_in(logs, &entry.path(), depth - 1);
        }
    }
}
