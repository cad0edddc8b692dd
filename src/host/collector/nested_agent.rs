//! One agent that our agent has started from its shell. Its log is read as `attach` would read it.

use std::time::{Duration, Instant};

use regex::Regex;

use crate::agents::{Adapter, AgentRef, Catalog, Context, Environment, Origin, Session};
use crate::engine::Input;
use crate::facts::{Observation, ThreadId, WarningKind};
use crate::host::wall_clock;
use crate::os::{self, Identity, Member, Process, Tree};

/// How long an agent may run without a log before the person is told.
const LOG_WAIT: Duration = Duration::from_secs(15);

/// What tells a nested agent's session from the other sessions in its folder.
pub struct Surroundings<'a> {
    /// All of the run's processes.
    pub processes: Tree,
    /// The sessions of our agent, and of the nested agents that live.
    pub taken_sessions: &'a [String],
    /// A session that was last used before this time is that of a nested agent that has ended.
    pub free_since: u64,
}

pub struct NestedAgent {
    pub identity: Identity,
    pub session: Option<String>,
    /// In milliseconds since the epoch.
    pub ended_at: Option<u64>,
    agent: AgentRef,
    origin: Origin,
    processes: Tree,
    thread: ThreadId,
    /// `None` until the log is found.
    adapter: Option<Box<dyn Adapter>>,
    /// False for a command that may only print something, such as `--version`.
    makes_requests: bool,
    /// The session was chosen from a list, so it may be that of another nested agent in the same folder.
    is_session_guessed: bool,
    /// An agent outside the run works in the same folder, and a listed session may be that agent's.
    has_neighbour: bool,
    /// `None` once the person has been told that there is no log.
    waiting_since: Option<Instant>,
}

impl NestedAgent {
    /// The process was not running yet at `absent_at`.
    pub fn of(member: &Member, absent_at: u64) -> Option<Self> {
        let process = Process::of(member.pid)?;
        let agent = Catalog::adapted(&member.command)?;
        let command = agent.command_line(&member.command);
        let is_headless = !agent.inspect(&command).is_ok_and(|invocation| invocation.interactive);
        let since = process.started_at.max(absent_at);
        Some(Self {
            processes: process.identity.tree()?.without_nested_agents(Catalog::is_adapted),
            thread: ThreadId::nested(&format!("{}-{since}", process.identity.pid())),
            identity: process.identity,
            session: None,
            ended_at: None,
            agent,
            origin: Origin { since, is_attached: true, command: member.command.clone(), ..Origin::default() },
            adapter: None,
            makes_requests: is_headless && command.flag(&["-h", "--help", "--version"]).is_none(),
            is_session_guessed: false,
            has_neighbour: false,
            waiting_since: Some(Instant::now()),
        })
    }

    pub fn is_spending(&self) -> bool {
        self.ended_at.is_none() && (self.adapter.is_some() || self.makes_requests)
    }

    pub fn has_log(&self) -> bool {
        self.adapter.is_some()
    }

    /// Whether the agent has only just started, and may soon open its log and end.
    pub fn is_starting(&self) -> bool {
        !self.has_log() && self.waiting_since.is_some_and(|since| since.elapsed() < LOG_WAIT)
    }

    /// Whether the log that we read for this agent may still grow, because it is the log of `other`.
    pub fn may_read_log_of(&self, other: &Self) -> bool {
        self.is_session_guessed
            && other.ended_at.is_none()
            && self.ended_at.is_none_or(|at| other.origin.since < at)
            && (other.agent.name(), &other.origin.folder) == (self.agent.name(), &self.origin.folder)
    }

    /// What the agent has done since the last call.
    pub fn read(&mut self, test_runners: &[Regex], surroundings: &Surroundings) -> Vec<Observation> {
        // The end is noted before the log is read, so that the log's last rows are not missed.
        if self.ended_at.is_none() && !self.identity.is_alive() {
            self.ended_at = Some(wall_clock());
        }
        let processes = self.processes;
        let context = Context { test_runners, processes: &processes };
        let mut seen = if self.has_log() { Vec::new() } else { self.find_log(&context, surroundings) };
        let reads = if self.ended_at.is_some() { super::LOG_READS_AT_EXIT } else { 1 };
        if let Some(adapter) = &mut self.adapter {
            seen.extend((0..reads).flat_map(|_| adapter.poll(&context)));
        }
        seen.into_iter().filter_map(|seen| self.as_own_thread(seen)).collect()
    }

    pub fn end_of_turn(&self) -> Option<Observation> {
        self.has_log().then(|| Observation::TurnEnded(Some(self.thread.clone())))
    }

    /// The agent's prompts, messages and sessions are not those of the run.
    fn as_own_thread(&self, mut seen: Observation) -> Option<Observation> {
        match &mut seen {
            Observation::Call(call) => call.thread = self.thread.clone(),
            Observation::Usage(response) => response.thread = self.thread.clone(),
            Observation::Result(_) => {}
            _ => return None,
        }
        Some(seen)
    }

    /// Each try has a new adapter. An adapter waits between its own searches, for longer than an agent may live.
    fn find_log(&mut self, context: &Context, surroundings: &Surroundings) -> Vec<Observation> {
        self.update_origin();
        let since = self.origin.since.max(surroundings.free_since);
        let listed = self.agent.possible_sessions(&Origin { since, ..self.origin.clone() }, &self.processes);
        self.is_session_guessed = listed.is_some();
        self.origin.session = match listed {
            Some(listed) => self.choose_session(listed, surroundings),
            None if self.ended_at.is_some() => self.past_session(),
            None => None,
        };
        if self.is_session_guessed && self.origin.session.is_none() {
            return Vec::new();
        }
        let mut adapter = self.agent.adapter(self.origin.clone());
        let seen = adapter.poll(context);
        let logged = seen.iter().find_map(|seen| match seen {
            Observation::SessionLogged(session) => Some(session),
            _ => None,
        });
        if let Some(session) = self.origin.session.as_ref().map(|session| &session.id).or(logged) {
            self.session = Some(session.clone());
        }
        if seen.contains(&Observation::LogFound) {
            self.adapter = Some(adapter);
        }
        seen
    }

    /// A launcher may give the agent another home or folder, so the innermost process is the one to ask.
    fn update_origin(&mut self) {
        let listing = self.processes.listing(Catalog::is_adapted);
        let Some(innermost) = listing.members().iter().rfind(|member| Catalog::is_adapted(&member.command))
        else {
            return;
        };
        // A process that is ending shows neither.
        let environment = os::environment(innermost.pid);
        if let Some(folder) = Process::of(innermost.pid).and_then(|process| process.folder)
            && !environment.is_empty()
        {
            let invocation = self.agent.inspect(&self.agent.command_line(&innermost.command));
            self.origin.folder = invocation.unwrap_or_default().folder_from(&folder);
            self.origin.environment = Environment::of(environment);
        }
    }

    fn choose_session(&mut self, listed: Vec<Session>, surroundings: &Surroundings) -> Option<Session> {
        let is_free = |session: &Session| {
            !session.subject.is_empty() && !surroundings.taken_sessions.contains(&session.id)
        };
        let session = listed.into_iter().find(is_free)?;
        self.has_neighbour =
            self.has_neighbour || self.origin.has_neighbour(&self.agent.programs(), &surroundings.processes);
        (!self.has_neighbour).then_some(session)
    }

    /// The agent has named its session, and has written its log only as it ended.
    fn past_session(&self) -> Option<Session> {
        let id = self.session.clone()?;
        let logs = self.agent.past_logs(&self.origin.environment);
        let log = logs.into_iter().find(|log| log.file_stem().is_some_and(|name| *name == *id))?;
        Some(Session { id, log, subject: String::new() })
    }

    pub fn warn_without_log(&mut self) -> Option<Input> {
        if self.has_log() {
            return None;
        }
        let waiting_since = self.waiting_since.as_mut()?;
        let pid = self.identity.living();
        if pid.is_some_and(os::is_stopped) {
            *waiting_since = Instant::now();
        }
        if self.ended_at.is_none() && waiting_since.elapsed() < LOG_WAIT {
            return None;
        }
        let is_interface_of_daemon = || {
            pid.is_some_and(os::is_in_foreground)
                && self.agent.works_in_daemon(&self.agent.command_line(&self.origin.command), &self.processes)
        };
        if !self.makes_requests && !self.has_neighbour && !is_interface_of_daemon() {
            return None;
        }
        self.waiting_since = None;
        let name = self.agent.name();
        let reason = if self.has_neighbour {
            msg!("Another `%{name}` works in the same folder, and their logs cannot be told apart.", name)
        } else {
            msg!("A flag may have switched that log off.")
        };
        let message = msg!(
            "The agent has started `%{name}`, whose log cannot be found, so its calls and tokens are not counted. %{reason}",
            name,
            reason
        );
        Some(Input::Warning { kind: WarningKind::Uncounted, message })
    }
}
