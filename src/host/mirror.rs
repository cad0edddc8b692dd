//! Stands in for the host of a run that is on a worker.
//!
//! A mirror holds the run's lock here, copies the run's journal and logs, serves a socket and sends the run's
//! notifications. So every command, dashboard and phone treats the run like one on this machine.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::console::Console;
use super::notify::Notifier;
use super::other_runs::announce_run;
use super::protocol::{Control, Response};
use super::server::Server;
use super::supervisor::Event;
use crate::config::Notifications;
use crate::journal::{Contact, MirrorStatus, RunDir, RunLock, SideFile};
use crate::os::Tree;
use crate::report;
use crate::state::StoredRun;
use crate::workspace::CopiedContents;

/// A file of a run that grows, and that the mirror copies.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunFile {
    Output,
    Errors,
    Journal,
}

impl RunFile {
    pub const ALL: [Self; 3] = [Self::Output, Self::Errors, Self::Journal];

    pub fn path_in(self, dir: &RunDir) -> PathBuf {
        match self {
            Self::Output => dir.output(),
            Self::Errors => dir.errors(),
            Self::Journal => dir.journal(),
        }
    }

    pub fn length_in(self, dir: &RunDir) -> u64 {
        fs::metadata(self.path_in(dir)).map_or(0, |file| file.len())
    }
}

/// Takes the host's answer to a client's request.
pub type Responder = oneshot::Sender<Response>;

pub struct Mirror {
    pub dir: RunDir,
    /// `None` until the journal's first entry has arrived.
    run: Option<StoredRun>,
    contents: Option<CopiedContents>,
    status: MirrorStatus,
    console: Console,
    events: Receiver<Event>,
    notifier: Notifier,
    viewers: usize,
    server: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    _lock: RunLock,
}

impl Mirror {
    pub fn open(dir: RunDir, notifications: Notifications) -> Result<Self> {
        let lock = dir.try_lock()?.with_context(|| tr!("%{run} is running already", run = dir.id))?;
        let (sender, events) = mpsc::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (server, (console, _)) = {
            let _context = runtime.enter();
            (Server::bind(&dir)?, Console::start(None, sender.clone())?)
        };
        let status = MirrorStatus { socket: server.path().to_owned(), contact: Contact::Connected };
        status.write(&dir)?;
        let notifier = Notifier::new(notifications, sender.clone());
        let (stop, stopped) = oneshot::channel();
        let served = console.clone();
        let serving = thread::spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    never = server.serve(sender, served, Tree::default()) => match never {},
                    _ = stopped => {}
                }
            });
        });
        let mut mirror = Self {
            dir,
            run: None,
            contents: None,
            status,
            console,
            events,
            notifier,
            viewers: 0,
            server: Some((stop, serving)),
            _lock: lock,
        };
        mirror.read_journal().map(|()| mirror)
    }

    pub fn run(&self) -> Option<&StoredRun> {
        self.run.as_ref()
    }

    /// Writes these bytes at `offset`. A log starts again when its run is resumed, but a journal only grows.
    pub fn write(&mut self, file: RunFile, offset: u64, bytes: &[u8]) -> Result<()> {
        let length = file.length_in(&self.dir);
        ensure!(
            offset == length || (offset == 0 && file != RunFile::Journal),
            tr!("the worker's copy of run %{run} does not match the copy here", run = self.dir.id)
        );
        if file == RunFile::Journal {
            // A content is stored before the entry that names it, and a reader of the journal expects a store.
            self.contents()?.flush()?;
        }
        let path = file.path_in(&self.dir);
        let written =
            OpenOptions::new().write(true).create(true).truncate(offset == 0).mode(0o600).open(&path);
        written
            .and_then(|file| file.write_all_at(bytes, offset))
            .with_context(|| tr!("cannot write to %{folder}", folder = self.dir.path.display()))?;
        if file == RunFile::Journal { self.read_journal() } else { Ok(()) }
    }

    /// Keeps a version of a changed file, for the run's diffs.
    pub fn add_content(&mut self, content: Vec<u8>) -> Result<()> {
        self.contents()?.add(content)
    }

    fn contents(&mut self) -> Result<&mut CopiedContents> {
        let contents =
            self.contents.take().map_or_else(|| CopiedContents::create(&self.dir.snapshots()), Ok)?;
        Ok(self.contents.insert(contents))
    }

    fn read_journal(&mut self) -> Result<()> {
        if let Some(run) = &mut self.run {
            run.refresh()?;
        } else if let Ok(run) = StoredRun::open(self.dir.clone()) {
            self.run = Some(run);
            announce_run(&self.dir)?;
        }
        self.console.announce_journal();
        Ok(())
    }

    /// Sends the notifications that are due, and returns the requests for the run's host.
    pub fn take_requests(&mut self) -> Vec<(Control, Responder)> {
        let mut requests = Vec::new();
        for event in self.events.try_iter() {
            match event {
                Event::Control(control, responder) => requests.push((control, responder)),
                Event::Viewers(count) => self.viewers = count,
                // Only the worker's host writes the journal, where such a warning would go.
                Event::Warning { message, .. } => {
                    report::print_message(&tr!("supervise: warning: %{error}", error = message));
                }
                _ => {}
            }
        }
        if let Some(run) = &self.run {
            self.notifier.follow(&run.state, false, self.viewers > 0);
        }
        requests
    }

    pub fn set_contact(&mut self, contact: Contact, worker: &str) -> Result<()> {
        if std::mem::replace(&mut self.status.contact, contact) == contact {
            return Ok(());
        }
        self.console.alert(contact.alert(worker).map(|alert| alert.to_string()));
        self.status.write(&self.dir)
    }
}

impl Drop for Mirror {
    /// The socket is removed before the lock is released, as a host does it.
    fn drop(&mut self) {
        if let Some((stop, serving)) = self.server.take() {
            drop(stop);
            let _ = serving.join();
        }
    }
}
