//! The Codex CLI. Its hooks hold it, and its rollout files add exit codes and tokens.

mod arguments;
mod bridge;
mod code_mode;
mod daemon;
mod declined;
mod exec;
mod hook_list;
mod items;
mod launch;
mod quota;
mod remote;
mod resume;
mod rollout;
mod settings;
mod tools;
mod trust;
mod turn;

use std::ffi::OsString;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use self::daemon::DaemonThread;
use self::declined::OpenCalls;
use self::remote::Threads;
use self::rollout::Rollout;
use self::tools::TOOLS;
use self::turn::Turn;
use super::approval::Approval;
use super::installed::HookSettings;
use super::log::{Logs, Search};
use super::tools::Caller;
use super::{
    Adapter, Agent, AgentInfo, CheckupSpec, ClientInterface, CommandLine, Context, Environment, Gate, Hook,
    Invocation, Origin, Payload, PreparedCommand, Remote, Session, joined_text,
};
use crate::facts::{AgentFeatures, CallResult, Finality, HookPoint, Observation, Reply};
use crate::os::{self, Identity, Tree};

const NAME: &str = "codex";
const HOME_VARIABLE: &str = "CODEX_HOME";

pub(super) const INFO: AgentInfo = AgentInfo {
    name: NAME,
    programs: &["codex"],
    provider: "openai",
    state_paths: &[".codex"],
    state_variable: Some(HOME_VARIABLE),
    tools: TOOLS,
    keeps_shell_folder: false,
    log_formats: &[rollout::FORMAT, exec::FORMAT],
    turn_end_events: &["Stop", "SubagentStop"],
};

pub struct Codex;

impl Agent for Codex {
    fn name(&self) -> &str {
        NAME
    }

    fn features(&self) -> AgentFeatures {
        // A script that waits on a hook yields after about 30 s, counted from the script's start.
        AgentFeatures {
            refusal_lost_after: Some(Duration::from_secs(20)),
            can_resume: true,
            reports_quota: true,
            ..AgentFeatures::default()
        }
    }

    fn past_logs(&self, environment: &Environment) -> Vec<PathBuf> {
        home(environment).map(|home| rollout::all_in(&home)).unwrap_or_default()
    }

    fn hook_settings(&self) -> Option<HookSettings> {
        Some(HookSettings {
            home,
            file_name: "hooks.json",
            handlers: launch::handlers,
            own_files: |_| Vec::new(),
            after_change: trust::set_trust,
            reach: tr!("Codex conversations that start from now on"),
        })
    }

    fn is_daemon(&self, command: &[OsString]) -> bool {
        daemon::is_daemon(command)
    }

    fn checks(&self) -> Option<CheckupSpec> {
        Some(CheckupSpec { tested_version: "0.177.3".to_owned(), hook_switch: settings::hook_switch })
    }

    fn missing_hooks(&self, program: &Path, folder: &Path) -> Option<Vec<&'static str>> {
        hook_list::missing_hooks(program, folder)
    }

    fn is_housekeeping(&self, command: &CommandLine) -> bool {
        arguments::is_housekeeping(command)
    }

    fn client_interface(&self, command: &CommandLine) -> Option<ClientInterface> {
        arguments::client_interface(command)
    }

    fn acp_bridges(&self) -> &[&str] {
        &["codex-acp"]
    }

    fn inspect(&self, command: &CommandLine) -> Result<Invocation> {
        arguments::inspect(command)
    }

    fn resume_command(
        &self,
        command: CommandLine,
        session: Option<&str>,
        prompt: Option<&str>,
    ) -> CommandLine {
        resume::resume_command(command, session, prompt)
    }

    fn reuse_worktree(&self, command: CommandLine, worktree: &Path) -> CommandLine {
        resume::reuse_worktree(command, worktree)
    }

    fn possible_sessions(&self, origin: &Origin, processes: &Tree) -> Option<Vec<Session>> {
        origin.is_on_daemon.then(|| Threads::new(origin).candidate_sessions(processes))?
    }

    /// A Codex that works in its own process holds its thread's lock from the start. No flag shows the difference.
    fn works_in_daemon(&self, command: &CommandLine, processes: &Tree) -> bool {
        let is_lock =
            |path: PathBuf| path.parent().is_some_and(|folder| folder.ends_with("thread-writer-locks"));
        arguments::inspect(command).is_ok_and(|invocation| invocation.interactive)
            && command.flag(&["--no-daemon"]).is_none()
            && own_rollouts(processes).next().is_none()
            && !processes.members().into_iter().flat_map(os::open_files).any(is_lock)
    }

    fn remote_for(
        &self,
        server: &Identity,
        session: &str,
        environment: &Environment,
    ) -> Option<Box<dyn Remote + Send>> {
        Some(Box::new(DaemonThread::of(server, session, home(environment)?)?))
    }

    fn interruption(&self, session: &str, request_id: &str) -> Option<Value> {
        Some(
            json!({ "id": request_id, "method": "turn/interrupt", "params": { "threadId": session, "turnId": "" } }),
        )
    }

    fn added_folders(&self, command: &CommandLine) -> Vec<PathBuf> {
        command.values("--add-dir", 1).into_iter().map(PathBuf::from).collect()
    }

    fn adapter(&self, origin: Origin) -> Box<dyn Adapter> {
        let mut logs = Logs::new(origin.since, &origin.folder);
        match &origin.session {
            Some(session) if session.log.as_os_str().is_empty() => {}
            Some(session) if origin.is_hooked => logs.follow_from_end(&session.log),
            Some(session) => logs.follow(&session.log),
            None => {}
        }
        logs.has_hooks = origin.is_hooked;
        Box::new(CodexAdapter {
            logs,
            is_attached: origin.is_attached,
            is_review: arguments::is_review(&self.command_line(&origin.command)),
            threads: origin.is_on_daemon.then(|| Threads::new(&origin)),
            ..CodexAdapter::default()
        })
    }
}

fn home(environment: &Environment) -> Option<PathBuf> {
    environment.home(HOME_VARIABLE, ".codex")
}

/// As Codex starts, it also reads the rollouts of other conversations, so an open file alone proves nothing.
fn own_rollouts(processes: &Tree) -> impl Iterator<Item = PathBuf> {
    processes.members().into_iter().flat_map(os::files_being_written).filter(|path| rollout::is_rollout(path))
}

#[derive(Default)]
struct CodexAdapter {
    logs: Logs<Rollout>,
    is_attached: bool,
    is_review: bool,
    search: Search,
    open_calls: OpenCalls,
    /// What the logs gave while a hook was read, for the next poll.
    read_ahead: Vec<Observation>,
    approval: Approval,
    /// Set for an attached interface whose work the daemon does.
    threads: Option<Threads>,
}

impl Adapter for CodexAdapter {
    fn prepare(&mut self, command: CommandLine, gate: &Gate, _scratch: &Path) -> Result<PreparedCommand> {
        Ok(PreparedCommand { command: launch::with_hooks(command, &gate.command), env: Vec::new() })
    }

    fn prepare_bridge(
        &mut self,
        command: &[OsString],
        gate: &Gate,
        scratch: &Path,
    ) -> Result<PreparedCommand> {
        bridge::with_hooks(command, &gate.command, scratch)
    }

    fn read_hook(&mut self, payload: &Payload, context: &Context) -> Hook {
        self.logs.has_hooks = true;
        match payload.transcript() {
            Some(path) if payload.resumes() => self.logs.follow_from_end(&path),
            Some(path) => self.logs.follow(&path),
            None => {}
        }
        // Hooks give this name to every tool that runs a command.
        let is_shell = payload.text("tool_name") == "Bash";
        match payload.event.as_str() {
            "PreModelRequest" => payload.waiting_at(HookPoint::BeforeModelRequest),
            "UserPromptSubmit" => {
                self.read_ahead.extend(self.logs.read(context.test_runners, Box::default));
                let text = payload.text("prompt");
                let rollout = self.logs.readers().find(|rollout| rollout.turn.id == payload.text("turn_id"));
                let prompt =
                    rollout.map_or_else(|| Turn::default().prompt(text), |rollout| rollout.turn.prompt(text));
                payload.waiting_at(HookPoint::Prompt(prompt))
            }
            "PreToolUse" => {
                let tool = if is_shell { "shell" } else { payload.text("tool_name") };
                let caller = Caller::new(payload.thread(), &payload.cwd, context.test_runners);
                payload.before(caller.call(&TOOLS, payload.call_id(), tool, &payload.fields["tool_input"]))
            }
            "PostToolUse" => {
                self.approval.close();
                self.open_calls.close(&payload.call_id());
                Hook::observing(Observation::Result(CallResult {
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
                self.open_calls.on_permission_asked(payload);
                Hook::observing(self.approval.ask(context))
            }
            _ => payload.read_turn_event(),
        }
    }

    fn answer(&mut self, payload: &Payload, reply: &Reply) -> String {
        if payload.event == "PreToolUse" {
            self.open_calls.open(payload);
        }
        payload.output_for(reply)
    }

    fn poll(&mut self, context: &Context) -> Vec<Observation> {
        let mut statuses = Vec::new();
        match &mut self.threads {
            Some(threads) if self.search.is_due() => {
                statuses = threads.refresh(context.processes);
                for path in threads.rollouts() {
                    self.logs.follow(path);
                }
            }
            None if (self.is_attached || !self.logs.has_hooks) && self.search.is_due() => {
                for path in own_rollouts(context.processes) {
                    self.logs.follow(&path);
                }
            }
            _ => {}
        }
        let mut observations = take(&mut self.read_ahead);
        observations.extend(self.logs.read(context.test_runners, Box::default));
        if self.is_review {
            // A review cannot be resumed. With no session, a restart gets the handoff.
            observations.retain(|seen| !matches!(seen, Observation::SessionLogged(_)));
        }
        let script_ends = self.logs.readers().flat_map(|rollout| take(&mut rollout.script_ends)).collect();
        self.open_calls.add_results(&mut observations, script_ends, self.approval.is_open());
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

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_rollout_that_codex_only_reads_belongs_to_another_conversation() {
        let folder = tempfile::tempdir().unwrap();
        let script =
            ": >rollout-other.jsonl; exec 3<rollout-other.jsonl 4>>rollout-own.jsonl; echo; read line";
        let mut command = Command::new("sh");
        command.args(["-c", script]).current_dir(folder.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut codex = command.spawn().unwrap();
        codex.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let processes = os::Identity::of(os::Pid::from_child(&codex)).unwrap().tree().unwrap();
        let own: Vec<PathBuf> = own_rollouts(&processes).collect();
        codex.wait().unwrap();
        assert_eq!(own, [folder.path().canonicalize().unwrap().join("rollout-own.jsonl")]);
    }
}
