//! Follows one start of a profiled agent.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::rows::Rows;
use super::rules::Translator;
use super::{places, sessions, words};
use crate::agents::session_finder::SessionFinder;
use crate::agents::{Adapter, CommandLine, Context, Gate, Origin, PreparedCommand};
use crate::config::profile::{Event, Log, Profile};
use crate::facts::Observation;

/// If an agent's log does not mark the end of a turn, a silence of this length with almost no CPU time ends the turn.
const IDLE_TIME: Duration = Duration::from_secs(2);
const MAX_IDLE_CPU: Duration = Duration::from_millis(10);

pub struct ProfiledAdapter {
    profile: Arc<Profile>,
    origin: Origin,
    is_interactive: bool,
    /// One for each of the profile's logs, once the session is known.
    logs: Option<Vec<Option<Rows>>>,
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
            translator: Translator::with_prefix(origin.since.to_string()),
            has_started: origin.is_attached,
            profile,
            origin,
            is_interactive,
            logs: None,
            finder: SessionFinder::default(),
            has_found_log: false,
            silence: None,
        }
    }

    fn command_line(&self) -> CommandLine {
        CommandLine::split(&self.origin.command, &words(&self.profile.programs))
    }

    fn open_logs(&self, session: &str) -> Vec<Option<Rows>> {
        let given = self.origin.session.as_ref().map(|session| &session.log).filter(|log| log.is_absolute());
        let open = |(index, log): (usize, &Log)| {
            let moved =
                self.command_line().value(&words(&log.path_flags)).map(|path| self.origin.folder.join(path));
            let glob = match if index == 0 { given.or(moved.as_ref()) } else { moved.as_ref() } {
                Some(file) => places::literal(file),
                None => places::glob_of(&log.path, &self.origin, &glob::Pattern::escape(session))?,
            };
            Some(Rows::new(glob, self.origin.since, session))
        };
        self.profile.logs.iter().map(AsRef::as_ref).enumerate().map(open).collect()
    }

    /// Follows any session that the agent has started to use. An agent without sessions resumes under its own name.
    fn find_session(&mut self, context: &Context) -> Option<String> {
        let Some(table) = &self.profile.sessions else {
            self.logs = self.logs.take().or_else(|| Some(self.open_logs("")));
            return (!self.has_found_log).then(|| self.profile.name.clone());
        };
        let list = || sessions::active(table.as_ref(), &self.origin);
        let session =
            self.finder.next(&self.origin, &words(&self.profile.programs), context.processes, list)?;
        self.logs = Some(self.open_logs(&session.id));
        self.translator.forget_totals();
        Some(session.id)
    }

    /// Whether the agent has just been idle for a whole [`IDLE_TIME`].
    fn has_been_idle(&mut self, is_silent: bool, context: &Context) -> bool {
        if is_silent && self.silence.is_some_and(|(since, _)| since.elapsed() < IDLE_TIME) {
            return false;
        }
        let worked = context.processes.cpu_time().unwrap_or(0);
        let before = self.silence.replace((Instant::now(), worked));
        let runs_command = self.translator.awaits_result() && context.processes.members().len() > 1;
        is_silent
            && !runs_command
            && before.is_some_and(|(_, before)| {
                Duration::from_nanos(worked.saturating_sub(before)) <= MAX_IDLE_CPU
            })
    }
}

impl Adapter for ProfiledAdapter {
    fn prepare(&mut self, mut command: CommandLine, _gate: &Gate, scratch: &Path) -> Result<PreparedCommand> {
        for (index, log) in self.profile.logs.iter().map(AsRef::as_ref).enumerate() {
            if log.private && command.takes_flags && command.flag(&words(&log.path_flags)).is_none() {
                let path: PathBuf = scratch.join(format!("agent-log-{}-{index}", self.origin.since));
                command.arguments.splice(..0, [log.path_flags[0].clone().into(), path.into()]);
            }
        }
        let in_run = |value: &str| value.replace("{run}", &scratch.to_string_lossy());
        let env: Vec<_> =
            self.profile.env.iter().map(|(name, value)| (name.into(), in_run(value).into())).collect();
        let prepared = PreparedCommand { command: command.with_flags([]), env };
        self.origin.environment.add(&prepared.env);
        self.origin.command.clone_from(&prepared.command);
        if self.profile.sessions.is_none() {
            let mut logs = self.open_logs("");
            for (rows, log) in logs.iter_mut().zip(&self.profile.logs) {
                if let Some(rows) = rows {
                    rows.skip_earlier_runs(log.as_ref());
                }
            }
            self.logs = Some(logs);
        }
        Ok(prepared)
    }

    fn poll(&mut self, context: &Context) -> Vec<Observation> {
        let mut observations = Vec::new();
        if let Some(session) = self.find_session(context) {
            let resumes = self.profile.resume.as_ref().is_some_and(|resume| !resume.session.is_empty());
            if resumes {
                observations.push(Observation::SessionLogged(session));
            }
        }
        for (rows, log) in self.logs.iter_mut().flatten().zip(&self.profile.logs) {
            let Some(rows) = rows else { continue };
            let log = log.as_ref();
            let new = rows.read(log);
            if rows.is_reading() && !std::mem::replace(&mut self.has_found_log, true) {
                observations.push(Observation::LogFound);
            }
            for row in new {
                let Some(row) = row else {
                    observations.push(Observation::Unreadable);
                    continue;
                };
                let before = observations.len();
                for rule in &log.rules {
                    observations.extend(self.translator.translate(
                        rule.as_ref(),
                        &row,
                        &self.origin.folder,
                        context.test_runners,
                    ));
                }
                if log.strict && observations.len() == before {
                    observations.push(Observation::Unreadable);
                }
            }
        }
        let is_silent =
            observations.iter().all(|observation| matches!(observation, Observation::SessionLogged(_)));
        let ends_in_silence = self.profile.rules().all(|rule| rule.event != Event::TurnEnd);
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
