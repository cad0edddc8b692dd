//! The Codex CLI. Its hooks hold it, and its rollout files add exit codes and tokens.

mod launch;
pub(super) mod rollout;
mod settings;
pub(super) mod tools;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

pub use self::rollout::Rollout;
use super::log::Logs;
use super::{Adapter, Agent, Checks, CommandLine, Context, Hook, Payload, Prepared, joined_text};
use crate::engine::{Abilities, CallResult, Finality, Observation, Point};
use crate::journal::Enforcement;
use crate::process::{self, Pid};

pub const AGENT: Agent = Agent {
    name: "codex",
    programs: &["codex"],
    enforcement: Enforcement::Gate,
    // A script that waits on a hook yields after about 30 s, counted from the script's start.
    abilities: Abilities { barrier_speaks: false, refusal_lost_after: Some(Duration::from_secs(20)) },
    checks: Some(Checks { tested_version: "0.177.3", hook_switch: settings::hook_switch }),
    inspect: launch::inspect,
    converse: Some(launch::converse),
    adapter: |since| {
        Box::new(Codex { logs: Logs::new(since), has_hooks: false, searched_at: None, approval: None })
    },
};

const SEARCH_INTERVAL: Duration = Duration::from_millis(100);

struct Codex {
    logs: Logs<Rollout>,
    has_hooks: bool,
    searched_at: Option<Instant>,
    approval: Option<Approval>,
}

/// A permission prompt. Nothing reports its answer, but an approved command is a new process.
struct Approval {
    processes: BTreeSet<i32>,
    /// New at the last look. A notifier or a hook is gone by the next.
    newcomers: BTreeSet<i32>,
}

impl Adapter for Codex {
    fn prepare(&self, command: CommandLine, gate: &str, _scratch: &Path) -> Result<Prepared> {
        Ok(Prepared { command: launch::with_hooks(command, gate), env: Vec::new() })
    }

    fn read_hook(&mut self, payload: &Payload, context: &Context) -> Hook {
        self.has_hooks = true;
        match payload.transcript() {
            Some(path) if payload.resumes() => self.logs.follow_from_end(&path),
            Some(path) => self.logs.follow(&path),
            None => {}
        }
        let (tool, input) = (payload.text("tool_name"), &payload.fields["tool_input"]);
        match payload.event.as_str() {
            "PreModelRequest" => payload.waiting_at(Point::Barrier),
            "PreToolUse" => payload.before(tools::call(
                payload.call_id(),
                payload.thread(),
                tool,
                input,
                &payload.cwd,
                context.test_runners,
            )),
            "PostToolUse" => {
                self.approval = None;
                let is_shell = tool == tools::SHELL;
                Hook::telling(Observation::Result(CallResult {
                    id: payload.call_id(),
                    output: joined_text(&payload.fields["tool_response"]),
                    exit_code: None,
                    succeeded: (!is_shell).then_some(true),
                    finality: if is_shell && self.logs.is_reading() {
                        Finality::Provisional
                    } else {
                        Finality::Final
                    },
                }))
            }
            "PermissionRequest" => {
                self.approval =
                    Some(Approval { processes: process_ids(context), newcomers: BTreeSet::new() });
                Hook::telling(Observation::PermissionAsked)
            }
            _ => payload.read_turn_event(),
        }
    }

    fn poll(&mut self, context: &Context) -> Vec<Observation> {
        if !self.has_hooks && self.searched_at.is_none_or(|at| at.elapsed() >= SEARCH_INTERVAL) {
            self.searched_at = Some(Instant::now());
            let open_files = context.processes.members().into_iter().flat_map(process::open_files);
            open_files.filter(|path| rollout::is_rollout(path)).for_each(|path| self.logs.follow(&path));
        }
        let mut observations = self.logs.read(context.test_runners);
        let has_turn_ended = observations.iter().any(|seen| matches!(seen, Observation::TurnEnded(_)));
        if self.approval.take_if(|approval| has_turn_ended || approval.was_granted(context)).is_some() {
            observations.insert(0, Observation::PermissionAnswered);
        }
        observations
    }

    fn accepts_text(&self) -> bool {
        self.approval.is_none()
    }
}

impl Approval {
    fn was_granted(&mut self, context: &Context) -> bool {
        let newcomers = &process_ids(context) - &self.processes;
        let earlier = std::mem::replace(&mut self.newcomers, newcomers);
        !earlier.is_disjoint(&self.newcomers)
    }
}

fn process_ids(context: &Context) -> BTreeSet<i32> {
    context.processes.members().into_iter().map(Pid::as_raw_pid).collect()
}
