//! One interface's threads on the shared daemon. Each thread reports the port on which its interface listens.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::daemon::Connection;
use crate::agents::{Origin, Remote, Session, items, text};
use crate::facts::Observation;
use crate::os::{self, Pid, Tree};

/// How often another interface's thread is checked again, since a resumed thread changes its interface.
const RECHECK_INTERVAL: Duration = Duration::from_secs(2);

pub struct Threads {
    home: Option<PathBuf>,
    folder: PathBuf,
    chosen: Option<String>,
    connection: Option<Connection>,
    own: BTreeMap<String, Thread>,
    /// Other interfaces' threads, and when that was last checked.
    foreign: BTreeMap<String, Instant>,
    /// The main thread that worked last.
    current: Option<String>,
    awaits_approval: bool,
}

struct Thread {
    rollout: PathBuf,
    is_main: bool,
}

impl Threads {
    pub fn new(origin: &Origin) -> Self {
        let home = super::home(&origin.environment);
        Self {
            connection: home.as_deref().and_then(|home| Connection::open(home).ok()),
            home,
            folder: origin.folder.clone(),
            chosen: origin.session.as_ref().map(|session| session.id.clone()),
            own: BTreeMap::new(),
            foreign: BTreeMap::new(),
            current: None,
            awaits_approval: false,
        }
    }

    /// The threads in the interface's folder, if the interface has started and no thread reports its port. That happens
    /// when the interface has resumed a thread that was busy, or that another interface uses.
    pub fn candidate_sessions(mut self, processes: &Tree) -> Option<Vec<Session>> {
        self.refresh(processes);
        if self.connection.is_none() || !self.own.is_empty() || ports(processes).is_empty() {
            return None;
        }
        let ids: Vec<String> = self.foreign.keys().cloned().collect();
        let threads: Vec<Value> = ids.iter().filter_map(|id| self.read(id).ok()).collect();
        let is_here = |thread: &&Value| is_main(thread) && Path::new(text(&thread["cwd"])) == self.folder;
        let session = |thread: &Value| Session {
            id: text(&thread["id"]).to_owned(),
            log: text(&thread["path"]).into(),
            subject: text(&thread["preview"]).to_owned(),
        };
        Some(threads.iter().filter(is_here).map(session).collect())
    }

    pub fn rollouts(&self) -> impl Iterator<Item = &Path> {
        self.own.values().map(|thread| &*thread.rollout)
    }

    /// Looks for new threads, and reports permission prompts, which no rollout shows.
    pub fn refresh(&mut self, processes: &Tree) -> Vec<Observation> {
        let Ok(loaded) = self.request("thread/loaded/list", json!({})) else { return Vec::new() };
        let loaded: Vec<&str> = items(&loaded["data"]).iter().map(text).collect();
        self.own.retain(|id, _| loaded.contains(&id.as_str()));
        self.foreign
            .retain(|id, checked| loaded.contains(&id.as_str()) && checked.elapsed() < RECHECK_INTERVAL);
        let mut awaits_approval = false;
        for id in loaded {
            if self.foreign.contains_key(id) {
                continue;
            }
            let Ok(thread) = self.read(id) else { continue };
            if !self.own.contains_key(id) && !self.claim(id, &thread, processes) {
                self.foreign.insert(id.to_owned(), Instant::now());
                continue;
            }
            if is_main(&thread) && thread["status"]["type"] == "active" {
                self.current = Some(id.to_owned());
            }
            awaits_approval |= !items(&thread["status"]["activeFlags"]).is_empty();
        }
        if std::mem::replace(&mut self.awaits_approval, awaits_approval) == awaits_approval {
            return Vec::new();
        }
        vec![if awaits_approval { Observation::PermissionAsked } else { Observation::PermissionAnswered }]
    }

    fn claim(&mut self, id: &str, thread: &Value, processes: &Tree) -> bool {
        let is_own = thread["ephemeral"] != true
            && (self.chosen.as_deref() == Some(id)
                || self.own.contains_key(text(&thread["sessionId"]))
                || self.port_of(id).is_some_and(|port| ports(processes).contains(&port)));
        if is_own {
            self.own.insert(
                id.to_owned(),
                Thread { rollout: text(&thread["path"]).into(), is_main: is_main(thread) },
            );
            // Ids sort by their age, and after `/new` the younger thread is the one on the screen.
            self.current = self.own.iter().rfind(|(_, thread)| thread.is_main).map(|(id, _)| id.clone());
        }
        is_own
    }

    fn port_of(&mut self, id: &str) -> Option<u16> {
        let query = json!({ "threadId": id, "serverName": "codex_tui", "detail": "toolsAndAuthOnly" });
        let servers = self.request("mcpServerStatus/list", query).ok()?;
        servers["data"][0]["httpOrigin"].as_str()?.rsplit_once(':')?.1.parse().ok()
    }

    fn read(&mut self, id: &str) -> Result<Value> {
        Ok(self.request("thread/read", json!({ "threadId": id }))?["thread"].take())
    }

    /// The daemon restarts when it is updated, so a connection that has failed is opened again.
    fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => Connection::open(self.home.as_deref().context(tr!("Codex has no home folder"))?)?,
        };
        let answer = connection.request(method, params);
        let is_broken = answer.as_ref().is_err_and(anyhow::Error::is::<tungstenite::Error>);
        self.connection = (!is_broken).then_some(connection);
        answer
    }

    /// Sends the request for each of our threads, even after one has failed.
    fn request_for_each_thread(&mut self, method: &str, mut params: Value) -> Result<()> {
        let ids: Vec<String> = self.own.keys().cloned().collect();
        let answers = ids.into_iter().map(|id| {
            params["threadId"] = id.into();
            self.request(method, params.clone()).map(drop)
        });
        answers.collect::<Vec<_>>().into_iter().collect()
    }
}

impl Remote for Threads {
    fn daemon(&self) -> Option<Pid> {
        self.connection.as_ref()?.daemon
    }

    fn interrupt(&mut self) -> Result<()> {
        // With the turn's real id, a turn that has only just started is missed.
        self.request_for_each_thread("turn/interrupt", json!({ "turnId": "" }))
    }

    fn end_commands(&mut self) -> Result<()> {
        self.request_for_each_thread("thread/backgroundTerminals/clean", json!({}))
    }

    fn submit(&mut self, prompt: &str) -> Result<()> {
        let thread = self.current.clone().context(tr!("the interface has no thread"))?;
        self.request(
            "turn/start",
            json!({ "threadId": thread, "input": [{ "type": "text", "text": prompt }] }),
        )
        .map(drop)
    }
}

fn is_main(thread: &Value) -> bool {
    thread["parentThreadId"].is_null() && thread["ephemeral"] != true
}

fn ports(processes: &Tree) -> Vec<u16> {
    processes.members().into_iter().flat_map(os::listening_ports).collect()
}
