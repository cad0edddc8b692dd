//! Follows a session in opencode's database. Nothing in that database ties a session to a process.

use std::path::PathBuf;

use serde_json::Value;

use super::INFO;
use super::parts::{self, Part};
use crate::agents::database::Database;
use crate::agents::log::Recorder;
use crate::agents::session_finder::SessionFinder;
use crate::agents::tools::Caller;
use crate::agents::{Context, Origin, Session, json, text};
use crate::facts::{Observation, Seen, ThreadId};
use crate::os::{self, Tree};

const SESSIONS: &str =
    "SELECT id, title FROM session WHERE directory = ?1 AND parent_id IS NULL AND time_updated >= ?2";
/// The latest parts of a session and of its sub-agents, oldest first.
const PARTS: &str = "
    WITH RECURSIVE family(id) AS (VALUES (?1) UNION SELECT session.id FROM session, family WHERE parent_id = family.id)
    SELECT * FROM (
        SELECT part.id, part.session_id, part.time_updated, part.data, message.data ->> 'role' AS role,
            message.data ->> 'modelID' AS model
        FROM part JOIN message ON message.id = part.message_id
        WHERE part.session_id IN family AND part.time_updated >= ?2
        ORDER BY part.time_updated DESC, part.id DESC LIMIT 2000
    ) ORDER BY time_updated, id";
/// A row may be committed after one with a later time.
const OVERLAP_MILLIS: u64 = 2_000;

fn database_path(origin: &Origin) -> Option<PathBuf> {
    let folder = origin.environment.home("XDG_DATA_HOME", ".local/share")?.join("opencode");
    Some(folder.join(origin.environment.get("OPENCODE_DB").unwrap_or("opencode.db".as_ref())))
}

/// The sessions in the agent's folder that have been used since it started.
fn active(origin: &Origin) -> Vec<Session> {
    let listed = || {
        let log =
            origin.session.as_ref().map(|session| session.log.clone()).or_else(|| database_path(origin))?;
        let rows =
            Database::open(&log)?.rows(SESSIONS, (origin.folder.to_str()?, origin.since as i64)).ok()?;
        let session = |row: &Value| Session {
            id: text(&row["id"]).to_owned(),
            log: log.clone(),
            subject: text(&row["title"]).to_owned(),
        };
        Some(rows.iter().map(session).collect())
    };
    listed().unwrap_or_default()
}

/// Like [`active`], but empty while the agent is opening its database.
pub fn active_once_open(origin: &Origin, processes: &Tree) -> Vec<Session> {
    if is_opening_database(origin, processes) { Vec::new() } else { active(origin) }
}

/// While opencode opens its database, a reader's lock can make opencode exit with "database is locked".
/// Once the write-ahead log is open, readers do not block opencode.
fn is_opening_database(origin: &Origin, processes: &Tree) -> bool {
    let Some(log) =
        database_path(origin).and_then(|path| Some(format!("{}-wal", path.file_name()?.display())))
    else {
        return false;
    };
    let members = processes.members();
    !members.is_empty() && !members.into_iter().flat_map(os::open_files).any(|file| file.ends_with(&log))
}

#[derive(Default)]
pub struct Follower {
    origin: Origin,
    finder: SessionFinder,
    followed: Option<(String, Database)>,
    read_until: u64,
    /// Each part that has been read, with its stage at that time.
    stages: Seen,
}

impl Follower {
    pub fn new(origin: Origin) -> Self {
        Self { read_until: origin.since, origin, ..Self::default() }
    }

    pub fn read(&mut self, context: &Context) -> Vec<Observation> {
        let mut observations = self.find_session(context);
        let Some((session, database)) = &mut self.followed else { return observations };
        if !database.has_changed() {
            return observations;
        }
        let from = self.read_until.saturating_sub(OVERLAP_MILLIS).max(self.origin.since);
        let Ok(rows) = database.rows(PARTS, (&*session, from as i64)) else {
            observations.push(Observation::Unreadable);
            return observations;
        };
        for row in &rows {
            self.read_until = self.read_until.max(row["time_updated"].as_u64().unwrap_or_default());
            let mut part: Part = json::from_value(&row["data"]);
            part.id = json::Field::Text(text(&row["id"]).into());
            let stage = format!("{} {} {}", row["id"], part.state.status.text(), part.time.end.count());
            if !row["data"].is_object() || !self.stages.insert(&stage) {
                continue;
            }
            let is_main = row["session_id"] == *session;
            if row["role"] == "user" {
                if is_main && part.r#type.text() == "text" && !part.synthetic.is_true() {
                    observations.push(Observation::Prompt(parts::prompt(part.text.text())));
                }
                continue;
            }
            let thread = if is_main { ThreadId::MAIN } else { ThreadId(text(&row["session_id"]).to_owned()) };
            let mut recorder =
                Recorder::for_event(Caller::new(thread, &self.origin.folder, context.test_runners));
            part.record(part.call_id.text(), text(&row["model"]), &mut recorder);
            if part.reason.text() == "stop" || part.state.metadata.interrupted.is_true() {
                recorder.end_turn();
            }
            observations.extend(recorder.end_row());
        }
        observations
    }

    fn find_session(&mut self, context: &Context) -> Vec<Observation> {
        let knows_session = self.followed.is_some() || self.origin.session.is_some();
        let list = || {
            if knows_session {
                active(&self.origin)
            } else {
                active_once_open(&self.origin, context.processes)
            }
        };
        let found = self.finder.next(&self.origin, INFO.programs, context.processes, list);
        let Some(session) = found else { return Vec::new() };
        let Some(database) = Database::open(&session.log) else { return Vec::new() };
        self.followed = Some((session.id.clone(), database));
        vec![Observation::LogFound, Observation::SessionLogged(session.id)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_database_is_left_alone_until_the_agent_has_its_write_ahead_log_open() {
        let folder = tempfile::tempdir().unwrap();
        let origin = Origin {
            environment: crate::agents::Environment::of(vec![("HOME".into(), folder.path().into())]),
            ..Origin::default()
        };
        let start = |file: &str| {
            let output = std::fs::File::create(folder.path().join(file)).unwrap();
            std::process::Command::new("cat")
                .stdin(std::process::Stdio::piped())
                .stdout(output)
                .spawn()
                .unwrap()
        };
        for (file, is_opening) in [("opencode.db", true), ("opencode.db-wal", false)] {
            let mut agent = start(file);
            let processes = os::Identity::of(os::Pid::from_child(&agent)).unwrap().tree().unwrap();
            assert_eq!(is_opening_database(&origin, &processes), is_opening, "{file}");
            agent.wait().unwrap();
        }
    }
}
