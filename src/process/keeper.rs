//! The keeper: the agent's parent, which outlives the host.
//!
//! After `kill -9` of the host, neither a hang-up nor a parent-death signal ends an agent's commands. The
//! keeper adopts every orphan, and kills them all when its connection to the host closes without a release.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result};
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::{stdio, termios};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

use super::Tree;

/// Neither its name nor its arguments hold ours, so that `pkill -9 -f supervise` leaves it to clean up.
pub const NAME: &str = "agent-keeper";
pub const STARTER_NAME: &str = "agent-starter";
pub const SOCKET_VARIABLE: &str = "SUPERVISE_KEEPER_SOCKET";

/// The host's first line to the keeper. Any second line releases it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Orders {
    pub command: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    /// The agent stays in the user's job. Otherwise it leads the foreground of the keeper's own terminal.
    pub stays_in_job: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Started(i32),
    Stopped,
    Continued,
    /// With its exit code, or 128 plus its signal.
    Exited(u8),
}

pub fn main() -> ExitCode {
    match keep() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            Tree::under(process::getpid()).kill();
            eprintln!("supervise: the keeper failed: {error:#}");
            ExitCode::from(125)
        }
    }
}

fn keep() -> Result<()> {
    super::adopt_orphans();
    #[cfg(target_os = "linux")]
    rustix::thread::set_name(c"agent-keeper")?;
    let host = UnixStream::connect(env::var_os(SOCKET_VARIABLE).context("no socket was named")?)?;
    let mut lines = BufReader::new(host.try_clone()?).lines();
    let Some(orders) = lines.next() else { return Ok(()) };
    let agent = spawn(&serde_json::from_str(&orders?)?)?;
    // Only now, so that the agent inherits the signal handling that the user started us with.
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    thread::spawn(move || reap(agent, &host));
    if !matches!(lines.next(), Some(Ok(_))) {
        Tree::under(process::getpid()).kill();
    }
    Ok(())
}

fn spawn(orders: &Orders) -> Result<Pid> {
    let mut starter = Command::new(env::current_exe()?);
    starter
        .arg0(STARTER_NAME)
        .args(&orders.command)
        .env_remove(SOCKET_VARIABLE)
        .envs(orders.env.iter().cloned());
    if !orders.stays_in_job {
        starter.process_group(0);
    }
    let agent = Pid::from_child(&starter.spawn().context("cannot start the agent")?);
    if orders.stays_in_job {
        // Outside that job, we survive a signal to all of it.
        process::setpgid(None, None)?;
    } else {
        termios::tcsetpgrp(stdio::stdin(), agent)?;
    }
    Ok(agent)
}

fn reap(agent: Pid, mut host: &UnixStream) {
    // If the host has gone, the main thread is already dealing with that.
    let mut send = |report: Report| drop(writeln!(host, "{}", serde_json::json!(report)));
    send(Report::Started(agent.as_raw_pid()));
    loop {
        match process::wait(WaitOptions::UNTRACED | WaitOptions::CONTINUED) {
            Ok(Some((pid, status))) if pid == agent => {
                let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                send(match code {
                    Some(code) => Report::Exited(code as u8),
                    None if status.stopped() => Report::Stopped,
                    None => Report::Continued,
                });
            }
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(_) => return,
        }
    }
}

/// Becomes the agent, after doing what can only be done from within its process.
pub fn start_agent() -> ExitCode {
    // For when the keeper is killed together with the host.
    #[cfg(target_os = "linux")]
    let _ = process::set_parent_process_death_signal(Some(Signal::KILL));
    // Touching the terminal before the keeper has handed it over would stop the agent.
    while termios::tcgetpgrp(stdio::stdin()).is_ok_and(|group| Some(group) == process::getppid()) {
        thread::sleep(Duration::from_millis(1));
    }
    let mut words = env::args_os().skip(1);
    let program = words.next().unwrap_or_default();
    let error = Command::new(&program).args(words).exec();
    let _ = writeln!(io::stderr(), "error: cannot run {}: {error}", program.display());
    ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}
