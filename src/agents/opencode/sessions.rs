//! Follows a session in opencode's database. Nothing there ties one to a process.

use std::path::PathBuf;

use serde_json::Value;

use super::{Opencode, parts};
use crate::agents::database::Database;
use crate::agents::guess::Guess;
use crate::agents::{Agent, Context, Origin, Session, number, text};
use crate::facts::{Observation, Seen, ThreadId};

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
pub fn active(origin: &Origin) -> Vec<Session> {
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

#[derive(Default)]
pub struct Follower {
    origin: Origin,
    guess: Guess,
    followed: Option<(String, Database)>,
    read_until: u64,
    told: Seen,
}

impl Follower {
    pub fn new(origin: Origin) -> Self {
        Self { read_until: origin.since, origin, ..Self::default() }
    }

    pub fn read(&mut self, context: &Context) -> Vec<Observation> {
        let (mut told, test_runners) = (self.find(context), context.test_runners);
        let Some((session, database)) = &mut self.followed else { return told };
        if !database.has_changed() {
            return told;
        }
        let from = self.read_until.saturating_sub(OVERLAP_MILLIS).max(self.origin.since);
        let Ok(rows) = database.rows(PARTS, (&*session, from as i64)) else {
            told.push(Observation::Unreadable);
            return told;
        };
        for mut row in rows {
            self.read_until = self.read_until.max(number(&row["time_updated"]));
            let mut part = row["data"].take();
            let stage = format!("{} {} {}", row["id"], part["state"]["status"], part["time"]["end"]);
            if !part.is_object() || !self.told.insert(&stage) {
                continue;
            }
            part["id"] = row["id"].take();
            let thread = ThreadId(
                Some(text(&row["session_id"])).filter(|id| id != session).unwrap_or_default().to_owned(),
            );
            if row["role"] == "user" {
                let is_prompt = thread.is_main() && part["type"] == "text" && part["synthetic"] != true;
                told.extend(is_prompt.then(|| Observation::Prompt(parts::prompt(text(&part["text"])))));
                continue;
            }
            told.extend(parts::read(&part, &thread, text(&row["model"]), &self.origin.folder, test_runners));
            if part["reason"] == "stop" || part["state"]["metadata"]["interrupted"] == true {
                told.push(Observation::TurnEnded(Some(thread)));
            }
        }
        told
    }

    fn find(&mut self, context: &Context) -> Vec<Observation> {
        let found =
            self.guess.next(&self.origin, &Opencode.programs(), context.processes, || active(&self.origin));
        let Some(session) = found else { return Vec::new() };
        let Some(database) = Database::open(&session.log) else { return Vec::new() };
        self.followed = Some((session.id.clone(), database));
        vec![Observation::LogFound, Observation::SessionLogged(session.id)]
    }
}
