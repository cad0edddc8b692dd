//! The host's end of the keeper. Dropping it without a release ends the agent and all that it started.

use std::env;
use std::sync::mpsc::Sender;

use anyhow::{Context, Result, bail};
use pty_process::Pts;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::process::{Child, Command};

use super::protocol::line;
use super::server::Server;
use super::supervisor::Event;
use crate::agents::Prepared;
use crate::process::keeper::{NAME, Orders, SOCKET_VARIABLE};
use crate::process::{Pid, Tree};

pub struct KeeperLink {
    child: Child,
    pid: Pid,
    reports: Option<OwnedReadHalf>,
    orders: OwnedWriteHalf,
}

impl KeeperLink {
    /// Starts the keeper, in charge of `terminal` if there is one.
    pub async fn start(server: &Server, terminal: Option<Pts>) -> Result<Self> {
        let program = env::current_exe()?;
        let mut child = match terminal {
            Some(pts) => pty_process::Command::new(program)
                .arg0(NAME)
                .env(SOCKET_VARIABLE, server.path())
                .spawn(pts)?,
            None => Command::new(program).arg0(NAME).env(SOCKET_VARIABLE, server.path()).spawn()?,
        };
        let pid =
            child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).context("the keeper has no id")?;
        let (reports, orders) = tokio::select! {
            stream = server.accept_from(pid) => stream?.into_split(),
            status = child.wait() => bail!("the keeper ended before it started the agent ({})", status?),
        };
        Ok(Self { child, pid, reports: Some(reports), orders })
    }

    pub fn tree(&self) -> Tree {
        Tree::under(self.pid)
    }

    pub async fn start_agent(
        &mut self,
        agent: Prepared,
        stays_in_job: bool,
        events: Sender<Event>,
    ) -> Result<()> {
        self.orders
            .write_all(&line(&Orders { command: agent.command, env: agent.env, stays_in_job }))
            .await?;
        let mut reports = BufReader::new(self.reports.take().context("the agent has been started")?).lines();
        tokio::spawn(async move {
            while let Some(report) =
                reports.next_line().await.ok().flatten().and_then(|line| serde_json::from_str(&line).ok())
            {
                let _ = events.send(Event::Keeper(report));
            }
            let _ = events.send(Event::KeeperLost);
        });
        Ok(())
    }

    /// Lets the keeper go, leaving alone whatever still runs.
    pub async fn release(mut self) {
        // It fails only if the keeper has gone already.
        let _ = self.orders.write_all(b"\n").await;
        let _ = self.child.wait().await;
    }
}
