//! One connection to a worker: an `ssh` or `srun` process, with `supervise` at its other end.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use rustix::process::{Signal, kill_process_group};
use serde::{Deserialize, Serialize};

use super::protocol::{self, Order, Reply};
use super::worker::VERB;
use crate::host::protocol::line;
use crate::os::Pid;
use crate::os::command::read_end;
use crate::text::{Language, excerpt};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// For the login, and for the worker's profile.
const LONGEST_START: Duration = Duration::from_secs(45);
const LONGEST_SILENCE: Duration = Duration::from_secs(15);
const MAX_BANNER_BYTES: u64 = 1 << 20;
const ERROR_CHARS: usize = 300;
pub const POLL: Duration = Duration::from_millis(50);

/// A worker cannot be used now, for this reason. It may be usable later.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoContact(pub String);

/// The cause of a [`NoContact`] for a job that Slurm still lists as running.
#[derive(Debug, thiserror::Error)]
#[error("{}", tr!("its Slurm job has died"))]
pub struct DeadJob;

/// Asked while we wait. An error ends the wait.
pub type WaitCheck<'a> = &'a mut dyn FnMut() -> Result<()>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Greeting {
    /// The name of the plan's folder on a worker. A plan's id alone is unique only on its head.
    pub plan: String,
    /// The programs that the worker must have.
    pub programs: Vec<String>,
    pub language: String,
}

impl Greeting {
    pub fn new(plan: &str, started_at: u64, programs: Vec<String>) -> Self {
        Self {
            plan: format!("{plan}-{started_at}"),
            programs,
            language: Language::current().tag().to_owned(),
        }
    }
}

enum Heard {
    Version(String),
    Reply(Reply),
}

pub struct Link {
    input: ChildStdin,
    heard: Receiver<Heard>,
    errors: File,
    /// A commit whose files the worker has.
    pub commit: Option<String>,
}

/// The shell command that starts one of our hidden commands. Any release answers `--version`, so that comes first.
pub fn start_line(program: &str, verb: &str) -> Result<String> {
    let program = match program.strip_prefix("~/") {
        Some(in_home) => format!("~/{}", shlex::try_quote(in_home)?),
        None => shlex::try_quote(program)?.into_owned(),
    };
    Ok(format!("{program} --version && exec {program} {verb}"))
}

/// The user's configuration decides the route and the login. We only turn off what would hand the worker a credential.
pub fn ssh(host: &str, program: &str) -> Result<Command> {
    let mut ssh = Command::new("ssh");
    ssh.args(["-T", "-a", "-k", "-x"]);
    for option in ["BatchMode=yes", "ClearAllForwardings=yes", "RemoteCommand=none"] {
        ssh.args(["-o", option]);
    }
    // A login shell has the PATH and the agent's login that the person has on that machine.
    let line = format!("exec \"$SHELL\" -l -c {}", shlex::try_quote(&start_line(program, VERB)?)?);
    ssh.args(["--", host, &line]);
    Ok(ssh)
}

impl Link {
    /// Returns once the worker has our version and the greeting's programs.
    pub fn open(command: Command, greeting: &Greeting, may_wait: WaitCheck) -> Result<Self> {
        let mut link = Self::start(command)?;
        match link.wait(may_wait)? {
            Heard::Version(version) if version == VERSION => {}
            Heard::Version(version) => {
                let version = excerpt(&version, ERROR_CHARS);
                return Err(NoContact(tr!(
                    "it has supervise %{version}, and this machine has %{ours}",
                    version,
                    ours = VERSION
                ))
                .into());
            }
            Heard::Reply(_) => return Err(link.loss()),
        }
        // If this fails, the worker may still have said why.
        let _ = link.send(&Order::Greet(greeting.clone()));
        match link.wait_for_reply(may_wait)? {
            Reply::Ready { commit } => {
                link.commit = commit.filter(|id| super::transfer::check_id(id).is_ok());
            }
            Reply::NoJob => return Err(anyhow!(DeadJob).context(NoContact(DeadJob.to_string()))),
            Reply::Failed(problem) => return Err(NoContact(excerpt(&problem, ERROR_CHARS)).into()),
            _ => return Err(link.loss()),
        }
        Ok(link)
    }

    fn start(mut command: Command) -> Result<Self> {
        let errors = tempfile::tempfile()?;
        // Its own process group shields it from Ctrl-C, so that we can still stop the worker's runs.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.try_clone()?).process_group(0);
        let mut child = command.spawn().map_err(|error| {
            NoContact(tr!(
                "cannot start `%{program}` here: %{error}",
                program = command.get_program().display(),
                error
            ))
        })?;
        let (input, output) =
            child.stdin.take().zip(child.stdout.take()).ok_or(anyhow!(tr!("the host has no pipes")))?;
        let (sender, heard) = mpsc::channel();
        let (alive, signs_of_life) = mpsc::channel();
        let listener = sender.clone();
        thread::spawn(move || listen(output, &listener, &alive));
        // On a cut link, a read or a write would wait for hours. Both fail once the process is gone.
        thread::spawn(move || {
            let mut limit = LONGEST_START;
            let silence = loop {
                match signs_of_life.recv_timeout(limit) {
                    Ok(()) => limit = LONGEST_SILENCE,
                    Err(silence) => break silence,
                }
            };
            if silence == RecvTimeoutError::Disconnected {
                // The process is about to say why it ends.
                thread::sleep(POLL);
            }
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            let _ = child.wait();
            drop(sender);
        });
        Ok(Self { input, heard, errors, commit: None })
    }

    pub fn send(&mut self, order: &Order) -> Result<()> {
        self.input.write_all(&line(order)).map_err(|_| self.loss())
    }

    /// `None` if no reply has come within a moment.
    pub fn poll(&mut self) -> Result<Option<Reply>> {
        match self.heard.recv_timeout(POLL) {
            Ok(Heard::Reply(reply)) => Ok(Some(reply)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Ok(Heard::Version(_)) | Err(RecvTimeoutError::Disconnected) => Err(self.loss()),
        }
    }

    pub fn wait_for_reply(&mut self, may_wait: WaitCheck) -> Result<Reply> {
        match self.wait(may_wait)? {
            Heard::Reply(reply) => Ok(reply),
            Heard::Version(_) => Err(self.loss()),
        }
    }

    fn wait(&mut self, may_wait: WaitCheck) -> Result<Heard> {
        loop {
            match self.heard.recv_timeout(POLL) {
                Ok(heard) => return Ok(heard),
                Err(RecvTimeoutError::Timeout) => may_wait()?,
                Err(RecvTimeoutError::Disconnected) => return Err(self.loss()),
            }
        }
    }

    /// Whether an idle link is known to be over.
    pub fn is_lost(&self) -> bool {
        !matches!(self.heard.try_recv(), Err(mpsc::TryRecvError::Empty))
    }

    /// The error for a link that has ended, with the last words of its process.
    pub fn loss(&self) -> anyhow::Error {
        let errors = self.errors.try_clone().and_then(read_end).unwrap_or_default();
        let last = errors.lines().filter(|line| !line.trim().is_empty()).tail(2).join(" ");
        let reason =
            if last.is_empty() { tr!("it does not answer").to_owned() } else { excerpt(&last, ERROR_CHARS) };
        NoContact(reason).into()
    }
}

fn listen(output: ChildStdout, heard: &Sender<Heard>, alive: &Sender<()>) -> Option<()> {
    let mut output = BufReader::new(output);
    // A login may print a banner first, whose last line need not end.
    let version =
        (&mut output).take(MAX_BANNER_BYTES).split(b'\n').map_while(Result::ok).find_map(|line| {
            Some(
                pattern!(r"supervise (\d+\.\d+\.\d\S*)$").captures(&String::from_utf8_lossy(&line))?[1]
                    .to_owned(),
            )
        })?;
    heard.send(Heard::Version(version)).ok()?;
    loop {
        alive.send(()).ok()?;
        match protocol::read(&mut output)? {
            Reply::Heartbeat => {}
            reply => heard.send(Heard::Reply(reply)).ok()?,
        }
    }
}
