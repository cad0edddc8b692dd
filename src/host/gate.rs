//! `supervise gate PATH [AGENT] [--notice]`: the hook that an agent runs. It is a pipe to a run's host.
//!
//! - PATH is a run's socket: the hook fails closed.
//! - PATH is the folder of claims: the hook of `hooks install`. It fails open, since an attached agent must keep
//!   working after its host has ended.
//! - With AGENT too: the hook of `enable`. It starts a run for a conversation that has none, and then fails closed.
//!
//! With `--profile ORDERS NAME`, the hook is a profile's, and answers in that profile's form: see [`wire`].
//!
//! With `--notice`, the hook holds nothing, and only prints what the host has to tell the person.

use std::env;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::claim::{self, Holder, Role, Subject};
use super::enabled::Enabled;
use super::protocol::{Control, MAX_PAYLOAD_BYTES, Request, Response, line};
use crate::agents::{Envelope, Gate, wire};
use crate::engine::held_back;
use crate::os::{self, installed_binary};

const VERB: &str = "gate";
const NOTICE_FLAG: &str = "--notice";
/// Our hidden command that starts a conversation's run.
pub const START_VERB: &str = "start-conversation";
/// The exit code with which a hook denies.
const DENY: u8 = 2;

/// The first line that [`START_VERB`] reads. The hook's payload follows.
#[derive(Serialize, Deserialize)]
pub struct StartOrder {
    pub state: PathBuf,
    pub agent: String,
}

/// `supervise-gate` if it is installed beside our binary. Otherwise our binary, which starts more slowly.
pub fn program() -> Result<PathBuf> {
    let ours = installed_binary().context(tr!("cannot find our own binary"))?;
    Ok(Some(ours.with_file_name("supervise-gate")).filter(|small| small.is_file()).unwrap_or(ours))
}

/// The shell command for a hook. It names our binary in full, as other programs are called `supervise` too.
pub fn command(socket: &Path) -> Result<String> {
    command_of(&program()?, socket)
}

/// How hooks reach `socket`. They need `has_notices` if the person has only the agent's own interface.
pub(super) fn to(socket: &Path, has_notices: bool) -> Result<Gate> {
    let command = command(socket)?;
    Ok(Gate {
        notice_command: has_notices.then(|| notice_command(&command)),
        command,
        socket: socket.to_owned(),
    })
}

pub(super) fn command_of(program: &Path, path: &Path) -> Result<String> {
    Ok(format!("{} {VERB} {}", quoted(program)?, quoted(path)?))
}

pub(super) fn notice_command(command: &str) -> String {
    format!("{command} {NOTICE_FLAG}")
}

pub(super) fn quoted(path: &Path) -> Result<String> {
    let text = path
        .to_str()
        .with_context(|| tr!("%{path} is not UTF-8, so no hook can name it", path = path.display()))?;
    Ok(shlex::try_quote(text)?.into_owned())
}

struct Hook {
    payload: Vec<u8>,
    is_for_notice: bool,
}

pub fn dispatch() -> Option<ExitCode> {
    let mut arguments = env::args_os().skip(1);
    if arguments.next()? != VERB {
        return None;
    }
    let path = &PathBuf::from(arguments.next()?);
    let arguments: Vec<OsString> = arguments.collect();
    if let [flag, orders, name] = &arguments[..]
        && flag == wire::FLAG
    {
        return Some(relay_for_profile(path, &orders.to_string_lossy(), &name.to_string_lossy()));
    }
    let (flags, agents): (Vec<OsString>, _) = arguments.into_iter().partition(|word| word == NOTICE_FLAG);
    let mut hook = Hook { payload: Vec::new(), is_for_notice: !flags.is_empty() };
    let read = io::stdin().take(MAX_PAYLOAD_BYTES + 1).read_to_end(&mut hook.payload);
    let relayed = match agents.first().and_then(|agent| agent.to_str()) {
        _ if !path.ends_with(claim::FOLDER) => read.and_then(|_| hook.relay(path)),
        agent => hook.relay_by_session(path, agent),
    };
    Some(match relayed {
        Err(error) if hook.can_deny() => {
            let _ = writeln!(io::stderr(), "{}", denial(&error));
            ExitCode::from(DENY)
        }
        _ => ExitCode::SUCCESS,
    })
}

fn denial(error: &io::Error) -> String {
    format!("supervise gave no answer ({error}), so nothing may run. Stop, and tell the user.")
}

fn relay_for_profile(socket: &Path, orders: &str, name: &str) -> ExitCode {
    let Ok(orders) = serde_json::from_str::<wire::Orders>(orders) else { return ExitCode::from(DENY) };
    let holds_call = orders.call_hooks.iter().any(|hook| hook == name);
    let ask = || -> io::Result<wire::Output> {
        let mut payload = Vec::new();
        io::stdin().take(MAX_PAYLOAD_BYTES + 1).read_to_end(&mut payload)?;
        let hook = Hook { payload: wire::named(name, &payload), is_for_notice: false };
        let timeout = if holds_call { orders.timeout } else { None };
        Ok(serde_json::from_slice(&hook.ask(socket, timeout)?)?)
    };
    let output = match ask() {
        Ok(output) => output,
        // The host is alive, and waits for a loan or for room on the disk.
        Err(error) if holds_call && error.kind() == ErrorKind::WouldBlock => {
            orders.refusal.with_note(&held_back())
        }
        Err(error) if holds_call => orders.refusal.with_note(&denial(&error)),
        Err(_) => orders.pass,
    };
    // The exit code must reach an agent that does not read these streams.
    let _ = io::stdout().write_all(output.printed().as_bytes()).and_then(|()| io::stdout().flush());
    let _ = io::stderr().write_all(output.stderr.as_bytes());
    ExitCode::from(output.exit)
}

impl Hook {
    /// Denying the end of a turn would tell the agent to keep working.
    fn can_deny(&self) -> bool {
        !self.is_for_notice && !Envelope::parse(&self.payload).is_some_and(|envelope| envelope.ends_turn())
    }

    fn relay_by_session(&self, claims: &Path, enabled_agent: Option<&str>) -> io::Result<()> {
        let Some(envelope) = Envelope::parse(&self.payload) else { return Ok(()) };
        let Some(id) = &envelope.session_id else { return Ok(()) };
        let session = Subject::Session(id);
        let Some(process) = os::owner_of_hook(rustix::process::getpid()) else { return Ok(()) };
        let own_role = Role::Hooked(process.as_raw_pid());
        match session.holder(claims) {
            Some(holder) if holder.role == Role::Attached => return self.relay(&holder.socket).or(Ok(())),
            Some(holder) if holder.role == own_role => match self.relay(&holder.socket) {
                // The run has ended by itself, and the next run takes this hook.
                Err(_) if session.last_holder(claims).is_none() => {}
                relayed => return relayed,
            },
            Some(holder) if envelope.begins_work() => end_earlier_run(&holder, &session, claims),
            _ => {}
        }
        let Some(agent) = enabled_agent.filter(|_| envelope.begins_work()) else { return Ok(()) };
        if session.is_released(claims) || claim::is_within_run(claims, process) {
            return Ok(());
        }
        // The hooks of parallel calls run side by side, and only the first may start the run.
        let start_lock = session.lock_for_start(claims);
        let mut complaint = Vec::new();
        if session.holder(claims).is_none() {
            // A new run would give the same turn a whole new budget.
            if !envelope.is_prompt()
                && session.last_holder(claims).is_some_and(|killed| killed.role == own_role)
            {
                return Err(io::Error::other("its process was killed; the next prompt starts a new one"));
            }
            session.forget_killed_holder(claims);
            complaint = self.start_run(claims, agent);
        }
        drop(start_lock);
        match session.holder(claims) {
            Some(holder) => self.relay(&holder.socket),
            None if envelope.is_prompt() && !self.is_for_notice => {
                io::stdout().write_all(&complaint).or(Ok(()))
            }
            None => Ok(()),
        }
    }

    /// Returns the hook's output for the case that no run has started.
    fn start_run(&self, claims: &Path, agent: &str) -> Vec<u8> {
        let order = StartOrder { state: claims.with_file_name(""), agent: agent.to_owned() };
        let Some(enabled) = Enabled::read(&order.state, agent) else { return Vec::new() };
        let start = || {
            let mut command = Command::new(&enabled.program);
            command.arg(START_VERB).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
            let mut starter = command.spawn().ok()?;
            starter.stdin.take()?.write_all(&[line(&order), self.payload.clone()].concat()).ok()?;
            starter.wait_with_output().ok().filter(|output| output.status.success())
        };
        start().map_or_else(|| enabled.output_without_program.clone().into_bytes(), |output| output.stdout)
    }

    fn relay(&self, socket: &Path) -> io::Result<()> {
        io::stdout().write_all(&self.ask(socket, None)?)?;
        io::stdout().flush()
    }

    fn ask(&self, socket: &Path, timeout: Option<Duration>) -> io::Result<Vec<u8>> {
        let length = self.payload.len() as u64;
        if length > MAX_PAYLOAD_BYTES {
            return Err(io::Error::other(format!(
                "this call is larger than {} MiB",
                MAX_PAYLOAD_BYTES >> 20
            )));
        }
        let request = if self.is_for_notice { Request::Notice(length) } else { Request::Gate(length) };
        let mut host = UnixStream::connect(socket)?;
        if timeout.is_some() {
            host.set_read_timeout(timeout)?;
            host.set_write_timeout(timeout)?;
        }
        host.write_all(&[&line(&request)[..], &self.payload].concat())?;
        let mut reply = Vec::new();
        BufReader::new(host).read_until(b'\n', &mut reply)?;
        reply.pop_if(|last| *last == b'\n').ok_or(ErrorKind::UnexpectedEof)?;
        Ok(reply)
    }
}

/// Another process has resumed the conversation. If the earlier run is idle, it ends, or both would count the same log.
fn end_earlier_run(earlier: &Holder, session: &Subject, claims: &Path) {
    let ask = || {
        let mut host = UnixStream::connect(&earlier.socket)?;
        host.write_all(&line(&Request::Control(Control::HandOver)))?;
        io::read_to_string(host)
    };
    if ask().is_ok_and(|response| matches!(serde_json::from_str::<Response>(&response), Ok(Ok(())))) {
        session.wait_for_release(claims);
    }
}
