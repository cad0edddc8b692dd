//! Asks the installed Codex whether it would run our hooks. That makes no request to a model.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::launch::{EVENTS, with_hooks};
use crate::agents::{CommandLine, items, json, text};

const TIMEOUT: Duration = Duration::from_secs(30);
/// Stands for the gate. The hooks are listed, and never run.
const COMMAND: &str = "supervise gate";
const LIST_ID: u8 = 2;

/// The events for which Codex does not list our hook as enabled and trusted. `None` if Codex gives no list.
pub fn missing_hooks(program: &Path, folder: &Path) -> Option<Vec<&'static str>> {
    let command = with_hooks(CommandLine::split(&[program.into(), "app-server".into()], &[]), COMMAND);
    let mut server = Command::new(program)
        .args(&command[1..])
        .current_dir(folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let (mut input, output) = server.stdin.take().zip(server.stdout.take())?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut messages =
            BufReader::new(output).split(b'\n').map_while(Result::ok).filter_map(|line| json::parse(&line));
        sender.send(messages.find(|message| message["id"] == LIST_ID))
    });
    let client = json!({ "name": "supervise", "version": env!("CARGO_PKG_VERSION") });
    let greeting = json!({ "id": 1, "method": "initialize", "params": { "clientInfo": client } });
    let question = json!({ "id": LIST_ID, "method": "hooks/list", "params": { "cwds": [] } });
    let answer =
        writeln!(input, "{greeting}\n{question}").ok().and_then(|()| receiver.recv_timeout(TIMEOUT).ok()?);
    // npm's launcher would not pass a kill on, but the server behind it ends with its input.
    drop(input);
    if answer.is_none() {
        let _ = server.kill();
    }
    let _ = server.wait();
    missing_from(&answer?)
}

fn missing_from(answer: &Value) -> Option<Vec<&'static str>> {
    let hooks = items(answer["result"]["data"][0].get("hooks")?);
    let runs = |event: &str, hook: &Value| {
        text(&hook["eventName"]).eq_ignore_ascii_case(event)
            && text(&hook["command"]).starts_with(COMMAND)
            && hook["enabled"] == true
            && hook["trustStatus"] == "trusted"
    };
    let events = EVENTS.into_iter().map(|(event, _)| event);
    Some(events.filter(|event| !hooks.iter().any(|hook| runs(event, hook))).collect())
}
