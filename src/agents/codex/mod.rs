//! The Codex CLI. Its hooks hold it, and its rollout files add exit codes and tokens.

mod daemon;
pub(super) mod launch;
mod remote;
pub(super) mod rollout;
mod settings;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

pub use self::daemon::is_daemon;
use self::remote::Threads;
pub use self::rollout::Rollout;
use super::approval::Approval;
use super::log::{Logs, Search};
use super::tools::codex as tools;
use super::{
    Adapter, Agent, Checks, CommandLine, Context, Environment, Gate, Hook, Invocation, Origin, Payload,
    Prepared, Remote, Session, joined_text,
};
use crate::facts::{AgentFeatures, CallResult, Finality, HookPoint, Observation};
use crate::os::{self, Tree};

pub struct Codex;

impl Agent for Codex {
    fn name(&self) -> &str {
        "codex"
    }

    fn programs(&self) -> Vec<&str> {
        vec!["codex"]
    }

    fn features(&self) -> AgentFeatures {
        // A script that waits on a hook yields after about 30 s, counted from the script's start.
        AgentFeatures {
            refusal_lost_after: Some(Duration::from_secs(20)),
            can_resume: true,
            ..AgentFeatures::default()
        }
    }

    fn checks(&self) -> Option<Checks> {
        Some(Checks { tested_version: "0.177.3".to_owned(), hook_switch: settings::hook_switch })
    }

    fn inspect(&self, command: &CommandLine) -> Result<Invocation> {
        launch::inspect(command)
    }

    fn converse(&self, command: CommandLine, session: Option<&str>, prompt: Option<&str>) -> CommandLine {
        launch::converse(command, session, prompt)
    }

    fn possible_sessions(&self, origin: &Origin, processes: &Tree) -> Option<Vec<Session>> {
        origin.is_on_daemon.then(|| Threads::new(origin).in_doubt(processes))?
    }

    /// In its own process, it holds its thread's lock from the start. No flag tells the rest apart.
    fn works_in_daemon(&self, command: &CommandLine, processes: &Tree) -> bool {
        let is_own = |path: PathBuf| {
            rollout::is_rollout(&path)
                || path.parent().is_some_and(|folder| folder.ends_with("thread-writer-locks"))
        };
        launch::inspect(command).is_ok_and(|invocation| invocation.interactive)
            && command.flag(&["--no-daemon"]).is_none()
            && !open_files(processes).any(is_own)
    }

    fn added_folders(&self, command: &CommandLine) -> Vec<PathBuf> {
        command.values("--add-dir", 1).into_iter().map(PathBuf::from).collect()
    }

    fn adapter(&self, origin: Origin) -> Box<dyn Adapter> {
        let mut logs = Logs::new(origin.since);
        origin.session.iter().for_each(|session| logs.follow(&session.log));
        Box::new(Live {
            logs,
            is_attached: origin.is_attached,
            threads: origin.is_on_daemon.then(|| Threads::new(&origin)),
            ..Live::default()
        })
    }
}

pub(super) fn home(environment: &Environment) -> Option<PathBuf> {
    environment.home("CODEX_HOME", ".codex")
}

fn open_files(processes: &Tree) -> impl Iterator<Item = PathBuf> {
    processes.members().into_iter().flat_map(os::open_files)
}

#[derive(Default)]
struct Live {
    logs: Logs<Rollout>,
    has_hooks: bool,
    is_attached: bool,
    search: Search,
    approval: Approval,
    /// For an attached interface on the daemon.
    threads: Option<Threads>,
}

impl Adapter for Live {
    fn prepare(&mut self, command: CommandLine, gate: &Gate, _scratch: &Path) -> Result<Prepared> {
        Ok(Prepared { command: launch::with_hooks(command, &gate.command), env: Vec::new() })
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
            "PreModelRequest" => payload.waiting_at(HookPoint::BeforeModelRequest),
            "PreToolUse" => {
                payload.before(tools::call(&payload.caller(context), payload.call_id(), tool, input))
            }
            "PostToolUse" => {
                self.approval.close();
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
            "PermissionRequest" => Hook::telling(self.approval.ask(context)),
            _ => payload.read_turn_event(),
        }
    }

    fn poll(&mut self, context: &Context) -> Vec<Observation> {
        let mut statuses = Vec::new();
        match &mut self.threads {
            Some(threads) if self.search.is_due() => {
                statuses = threads.refresh(context.processes);
                threads.rollouts().for_each(|path| self.logs.follow(path));
            }
            None if (self.is_attached || !self.has_hooks) && self.search.is_due() => {
                let rollouts = open_files(context.processes).filter(|path| rollout::is_rollout(path));
                rollouts.for_each(|path| self.logs.follow(&path));
            }
            _ => {}
        }
        let mut observations = self.logs.read(context.test_runners);
        self.approval.watch(&mut observations, context);
        observations.extend(statuses);
        observations
    }

    fn accepts_text(&self) -> bool {
        !self.approval.is_open()
    }

    fn remote(&mut self) -> Option<&mut dyn Remote> {
        let threads = self.threads.as_mut()?;
        threads.daemon().is_some().then_some(threads)
    }
}
