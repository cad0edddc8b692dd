//! The control socket of the daemon in which Codex's interfaces do their work: JSON-RPC over a WebSocket.

use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

use super::arguments::operands;
use crate::agents::{CommandLine, command_line, json, text};
use crate::os::Pid;

const TIMEOUT: Duration = Duration::from_secs(3);

/// Whether a command is that daemon or its updater, which all of the user's Codex sessions depend on.
pub fn is_daemon(command: &[OsString]) -> bool {
    command_line::starts(command, &["codex"])
        && operands(&CommandLine::split(command, &["codex"])).first().is_some_and(|word| word == "app-server")
}

pub struct Connection {
    socket: WebSocket<UnixStream>,
    requests: u64,
    pub daemon: Option<Pid>,
}

impl Connection {
    pub fn open(home: &Path) -> Result<Self> {
        // This path is a link, and may itself be too long for a socket's address.
        let path = home.join("app-server-control/app-server-control.sock").canonicalize()?;
        let stream = UnixStream::connect(path)?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        let (socket, _) =
            tungstenite::client("ws://localhost/", stream).map_err(|error| anyhow!("{error}"))?;
        let record = std::fs::read(home.join("app-server-daemon/daemon.pid"))
            .ok()
            .and_then(|bytes| json::parse(&bytes));
        let daemon = record.and_then(|record| Pid::from_raw(record["pid"].as_u64()?.try_into().ok()?));
        let mut connection = Self { socket, requests: 0, daemon };
        let client = json!({ "name": "supervise", "version": env!("CARGO_PKG_VERSION") });
        connection.request(
            "initialize",
            json!({ "clientInfo": client, "capabilities": { "experimentalApi": true } }),
        )?;
        Ok(connection)
    }

    pub fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        self.requests += 1;
        self.socket.send(Message::text(
            json!({ "id": self.requests, "method": method, "params": params }).to_string(),
        ))?;
        loop {
            let Some(mut message) =
                json::parse(&self.socket.read().context(tr!("the daemon did not answer"))?.into_data())
            else {
                continue;
            };
            // The daemon's own requests have ids too. They are for the person's interface to answer.
            if message["id"] != self.requests || message.get("method").is_some() {
                continue;
            }
            if message.get("error").is_some() {
                bail!(tr!(
                    "the daemon refused %{method}: %{text}",
                    method,
                    text = text(&message["error"]["message"])
                ));
            }
            return Ok(message["result"].take());
        }
    }
}
