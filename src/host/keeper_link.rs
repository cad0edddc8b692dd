//! The host's end of the keeper. If the host exits without a release, the keeper ends the agent and all that it started.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::Sender;
use std::thread;

use anyhow::{Context, Result, bail};
use pty_process::Pts;
use tokio::process::{Child, Command};

use super::server::Server;
use super::supervisor::Event;
use crate::os::keeper::{NAME, SOCKET_VARIABLE};
use crate::os::{Pid, Tree, own_binary};

pub struct KeeperLink {
    child: Child,
    pid: Pid,
    stream: UnixStream,
}

impl KeeperLink {
    /// Starts the keeper, in charge of `terminal` if there is one.
    pub async fn start(server: &Server, terminal: Option<Pts>, events: Sender<Event>) -> Result<Self> {
        let program = own_binary::running()?;
        let mut child = match terminal {
            Some(pts) => pty_process::Command::new(program)
                .arg0(NAME)
                .env(SOCKET_VARIABLE, server.path())
                .spawn(pts)?,
            None => Command::new(program).arg0(NAME).env(SOCKET_VARIABLE, server.path()).spawn()?,
        };
        let pid =
            child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).context("the keeper has no id")?;
        let stream = tokio::select! {
            stream = server.accept_from(pid) => stream?.into_std()?,
            status = child.wait() => bail!("the keeper ended before it started the agent ({})", status?),
        };
        stream.set_nonblocking(false)?;
        let reports = BufReader::new(stream.try_clone()?)
            .lines()
            .map_while(|line| serde_json::from_str(&line.ok()?).ok());
        thread::spawn(move || {
            reports.map(Event::Keeper).chain([Event::KeeperLost]).all(|event| events.send(event).is_ok())
        });
        Ok(Self { child, pid, stream })
    }

    pub fn tree(&self) -> Tree {
        Tree::under(self.pid)
    }

    /// Where to write the keeper's orders.
    pub fn orders(&self) -> Result<UnixStream> {
        Ok(self.stream.try_clone()?)
    }

    /// Lets the keeper go, leaving alone whatever still runs.
    pub async fn release(mut self) {
        // It fails only if the keeper has gone already.
        let _ = self.stream.write_all(b"\n");
        let _ = self.child.wait().await;
    }
}
