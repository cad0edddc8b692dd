//! Follows one start of a profiled agent.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::calls::Source;
use super::hooks::{HookReader, NewSession};
use super::install::{self, Installer};
use super::rows::Rows;
use super::rules::{RuleMatch, Scope, Translator};
use super::{places, sessions, words};
use crate::agents::session_finder::SessionFinder;
use crate::agents::{Adapter, CommandLine, Context, Gate, Hook, Origin, Payload, PreparedCommand};
use crate::config::profile::{Event, Log, Profile};
use crate::facts::{Observation, Reply, ThreadId};

/// If an agent's log does not mark the end of a turn, a silence of this length with almost no CPU time ends the turn.
const IDLE_TIME: Duration = Duration::from_secs(2);
const MAX_IDLE_CPU: Duration = Duration::from_millis(10);

pub struct ProfiledAdapter {
    profile: Arc<Profile>,
    origin: Origin,
    is_interactive: bool,
    hooks: HookReader,
    /// One for each of the profile's logs, once the session is known.
    logs: Option<Vec<Option<Rows>>>,
    /// The session whose logs those are.
    session: Option<String>,
    finder: SessionFinder,
    translator: Translator,
    has_found_log: bool,
    has_started: bool,
    /// Since when the log has been silent, and the agent's CPU time at that point.
    silence: Option<(Instant, u64)>,
}

impl ProfiledAdapter {
    pub fn new(profile: Arc<Profile>, origin: Origin, is_interactive: bool) -> Self {
        Self {
            translator: Translator::new(origin.since.to_string(), profile.tools.clone()),
            has_started: origin.is_attached,
            profile,
            origin,
            is_interactive,
            hooks: HookReader::default(),
            logs: None,
            session: None,
            finder: SessionFinder::default(),
            has_found_log: false,
            silence: None,
        }
    }

    fn command_line(&self) -> CommandLine {
        CommandLine::split(&self.origin.command, &words(&self.profile.programs))
    }

    /// Follows the logs of `session`, or with `None`, the logs that name no session. An open log of that kind stays open.
    fn open_logs(&mut self, session: Option<&str>, skips_earlier_runs: bool) {
        let given = self.origin.session.as_ref().map(|session| &session.log).filter(|log| log.is_absolute());
        let mut earlier = self.logs.take().unwrap_or_default().into_iter();
        let open = |(index, log): (usize, &Log)| {
            let earlier = earlier.next().flatten();
            if !log.names_session() && earlier.is_some() {
                return earlier;
            }
            let moved =
                self.command_line().value(&words(&log.path_flags)).map(|path| self.origin.folder.join(path));
            let session = if log.names_session() { session? } else { "" };
            let glob = match if index == 0 { given.or(moved.as_ref()) } else { moved.as_ref() } {
                Some(file) => places::literal(file),
                None => places::glob_of(&log.path, &self.origin, &glob::Pattern::escape(session))?,
            };
            let mut rows = Rows::new(glob, self.origin.since, session);
            if skips_earlier_runs {
                rows.skip_earlier_runs(log);
            }
            Some(rows)
        };
        self.logs = Some(self.profile.logs.iter().map(AsRef::as_ref).enumerate().map(open).collect());
    }

    fn follow(&mut self, session: &str, skips_earlier_runs: bool) {
        if self.session.as_deref() != Some(session) {
            self.open_logs(Some(session), skips_earlier_runs);
            self.session = Some(session.to_owned());
            self.translator.forget_totals();
        }
    }

    /// Follows any session that the agent has started to use. An agent without sessions resumes under its own name.
    fn find_session(&mut self, context: &Context) -> Option<String> {
        let Some(table) = &self.profile.sessions else {
            if self.logs.is_none() {
                self.open_logs(None, false);
            }
            let has_no_sessions = self.profile.hook().is_none();
            return (has_no_sessions && !self.has_found_log).then(|| self.profile.name.clone());
        };
        if self.hooks.has_named_session() {
            return None;
        }
        let list = || sessions::active(table.as_ref(), &self.origin);
        let session =
            self.finder.next(&self.origin, &words(&self.profile.programs), context.processes, list)?;
        self.follow(&session.id, false);
        Some(session.id)
    }

    /// Whether the hooks report this event, so that the log's report of it would be a second one.
    fn is_hooked(&self, event: Event) -> bool {
        let is_alike = |other: Event| other == event || (other.is_usage() && event.is_usage());
        self.hooks.has_heard
            && self.profile.hook().is_some_and(|hook| hook.rules().any(|rule| is_alike(rule.event)))
    }

    fn read_logs(&mut self, context: &Context) -> Vec<Observation> {
        let mut observations = Vec::new();
        let profile = self.profile.clone();
        let mut logs = self.logs.take();
        for (rows, log) in logs.iter_mut().flatten().zip(&profile.logs) {
            let Some(rows) = rows else { continue };
            let log = log.as_ref();
            let new = rows.read(log);
            if rows.is_reading() && !std::mem::replace(&mut self.has_found_log, true) {
                observations.push(Observation::LogFound);
            }
            for row in &new {
                let rules = log.rules.iter().map(AsRef::as_ref);
                let matches: Vec<_> =
                    rules.flat_map(|rule| row.iter().flat_map(|row| RuleMatch::all(rule, row))).collect();
                let before = observations.len();
                for found in &matches {
                    observations.extend(self.read_logged(found, context));
                }
                let is_understood =
                    observations.len() > before || (self.hooks.has_heard && !matches.is_empty());
                if row.is_none() || (log.strict && !is_understood) {
                    observations.push(Observation::Unreadable);
                }
            }
        }
        self.logs = logs;
        observations
    }

    fn read_logged(&mut self, found: &RuleMatch, context: &Context) -> Vec<Observation> {
        let event = found.rule.event;
        // The translator pairs the two reports of a call or a result.
        if !matches!(event, Event::Call | Event::Result) && self.is_hooked(event) {
            return Vec::new();
        }
        let (folder, test_runners) = (&self.origin.folder, context.test_runners);
        let scope = Scope { source: Source::Log, thread: ThreadId::MAIN, folder, test_runners };
        let under_hooks = |observation| match observation {
            Observation::Prompt(prompt) => Observation::UnhookedPrompt(prompt),
            Observation::TurnEnded(_) if event == Event::Interrupt => Observation::Interrupted,
            other => other,
        };
        let observations = self.translator.translate(found, &scope);
        if self.hooks.has_heard { observations.into_iter().map(under_hooks).collect() } else { observations }
    }

    /// Whether the agent has just been idle for a whole [`IDLE_TIME`].
    fn has_been_idle(&mut self, is_silent: bool, context: &Context) -> bool {
        if is_silent && self.silence.is_some_and(|(since, _)| since.elapsed() < IDLE_TIME) {
            return false;
        }
        let worked = context.processes.cpu_time().unwrap_or(0);
        let before = self.silence.replace((Instant::now(), worked));
        let runs_command =
            self.translator.calls.has_open_call(&ThreadId::MAIN) && context.processes.members().len() > 1;
        is_silent
            && !runs_command
            && before.is_some_and(|(_, before)| {
                Duration::from_nanos(worked.saturating_sub(before)) <= MAX_IDLE_CPU
            })
    }
}

impl Adapter for ProfiledAdapter {
    fn prepare(&mut self, mut command: CommandLine, gate: &Gate, scratch: &Path) -> Result<PreparedCommand> {
        for (index, log) in self.profile.logs.iter().map(AsRef::as_ref).enumerate() {
            if log.private && command.takes_flags && command.flag(&words(&log.path_flags)).is_none() {
                let path: PathBuf = scratch.join(format!("agent-log-{}-{index}", self.origin.since));
                command.arguments.splice(..0, [log.path_flags[0].clone().into(), path.into()]);
            }
        }
        let in_run = |value: &str| value.replace("{run}", &scratch.to_string_lossy());
        let mut env: Vec<_> =
            self.profile.env.iter().map(|(name, value)| (name.into(), in_run(value).into())).collect();
        if let Some(hook) = self.profile.hook()
            && install::obstacle(&self.profile.name, hook, &self.origin).is_none()
        {
            let installer = Installer::new(hook, gate, scratch)?;
            installer.write_files()?;
            installer.add_arguments(&mut command);
            env.extend(installer.variables(&self.profile.name, &self.origin.environment));
        }
        let prepared = PreparedCommand { command: command.with_flags([]), env };
        self.origin.environment.add(&prepared.env);
        self.origin.command.clone_from(&prepared.command);
        if self.profile.sessions.is_none() {
            self.open_logs(None, true);
        }
        Ok(prepared)
    }

    fn read_hook(&mut self, payload: &Payload, context: &Context) -> Hook {
        let Some(hook) = self.profile.hook() else { return Hook::default() };
        let read = self.hooks.read(hook, payload, &mut self.translator, &self.origin.folder, context);
        self.has_started |= read.waits.is_some();
        self.silence = None;
        read
    }

    fn is_before_call(&self, payload: &Payload) -> bool {
        self.profile.hook().is_some_and(|hook| hook.call_hooks().any(|name| *name == payload.event))
    }

    fn answer(&mut self, payload: &Payload, reply: &Reply) -> String {
        let answer = |hook| self.hooks.answer(hook, payload, reply, &mut self.translator);
        self.profile.hook().map(answer).unwrap_or_default()
    }

    fn take_unsent_note(&mut self) -> Option<String> {
        self.hooks.unsent_note.take()
    }

    fn poll(&mut self, context: &Context) -> Vec<Observation> {
        let mut observations = Vec::new();
        if let Some(session) = self.find_session(context) {
            let resumes = self.profile.resume.as_ref().is_some_and(|resume| !resume.session.is_empty());
            if resumes {
                observations.push(Observation::SessionLogged(session));
            }
        }
        observations.extend(self.read_logs(context));
        if let Some(NewSession { id, is_before_work }) = self.hooks.new_session.take() {
            self.follow(&id, is_before_work);
            observations.extend(self.read_logs(context));
        }
        let is_silent =
            observations.iter().all(|observation| matches!(observation, Observation::SessionLogged(_)));
        let ends_in_silence =
            self.profile.rules(self.hooks.has_heard).all(|rule| rule.event != Event::TurnEnd);
        if self.is_interactive
            && (ends_in_silence || !self.has_started)
            && self.has_been_idle(is_silent, context)
        {
            self.has_started = true;
            if ends_in_silence {
                observations.push(Observation::TurnEnded(None));
            }
        }
        self.has_started |=
            observations.iter().any(|observation| matches!(observation, Observation::Prompt(_)));
        observations
    }

    fn accepts_text(&self) -> bool {
        self.has_started
    }
}
