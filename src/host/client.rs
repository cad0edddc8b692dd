//! Talking to a run's host from another process, and starting a detached host.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, anyhow};
use rustix::fs::FileType;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Spec;
use super::protocol::{Control, Request, Response, line};
use crate::facts::{ExitCode, PartOf};
use crate::os::running_binary;
use crate::text::Language;

/// Gives a detached host our language. An editor or a desktop app may have started its agent without a locale.
pub const LANGUAGE_VARIABLE: &str = "SUPERVISE_HOST_LANGUAGE";

/// Returns once the host has journaled the request.
pub fn control(socket: &Path, control: Control) -> Result<()> {
    let is_stop = control.ends_run();
    let mut host = UnixStream::connect(socket).context(tr!("cannot reach the run's supervise process"))?;
    host.write_all(&line(&Request::Control(control)))?;
    let mut response = String::new();
    BufReader::new(host).read_line(&mut response)?;
    if is_stop && response.is_empty() {
        return Ok(());
    }
    let response: Response =
        serde_json::from_str(&response).context(tr!("the run ended before it answered"))?;
    response.map_err(|refusal| anyhow!(refusal))
}

/// Starts a host that outlives this process, under one of our hidden commands, and returns once it is ready.
pub fn start_detached(verb: &str, orders: &impl Serialize, log: &Path, folder: &Path) -> Result<()> {
    let mut command = Command::new(running_binary()?);
    command.current_dir(folder).env(LANGUAGE_VARIABLE, Language::current().tag());
    let mut host = start(command.arg(verb).stdout(Stdio::piped()).stderr(File::create(log)?), orders)?;
    let mut response = String::new();
    BufReader::new(host.stdout.take().context(tr!("the host has no pipes"))?).read_line(&mut response)?;
    // We may outlive the host, which must not stay as a zombie.
    std::thread::spawn(move || host.wait());
    let response: Response = serde_json::from_str(&response).with_context(|| {
        tr!("the run's supervise process ended as it started; see %{log}", log = log.display())
    })?;
    response.map_err(|failure| anyhow!(failure))
}

/// Starts one of our hidden commands, with none of our files open, so that nobody who waits for us waits for it.
pub fn start_and_forget(verb: &str, orders: &impl Serialize) -> Result<()> {
    let mut child =
        start(Command::new(running_binary()?).arg(verb).stdout(Stdio::null()).stderr(Stdio::null()), orders)?;
    std::thread::spawn(move || child.wait());
    Ok(())
}

/// Starts the host of a run that is part of a plan. What its agent prints goes to the run's folder.
pub fn start_in_background(spec: &Spec, folder: &Path) -> Result<Child> {
    let dir = spec.dir();
    let mut host = Command::new(running_binary()?);
    host.arg("host")
        .current_dir(folder)
        .stdout(File::create(dir.output())?)
        .stderr(File::create(dir.errors())?);
    if let Some(PartOf { plan: Some(plan), task, .. }) = &spec.part_of {
        host.env("SUPERVISE_PLAN", plan).env("SUPERVISE_TASK", task);
    }
    start(&mut host, spec)
}

fn start(command: &mut Command, orders: &impl Serialize) -> Result<Child> {
    let mut host =
        command.stdin(Stdio::piped()).spawn().context(tr!("cannot start the run's supervise process"))?;
    host.stdin.take().context(tr!("the host has no pipes"))?.write_all(&serde_json::to_vec(orders)?)?;
    Ok(host)
}

/// Runs in the process that was started above. `serve` gets the orders, and a function to call once it is ready.
pub fn serve_detached<Orders: DeserializeOwned>(
    serve: impl FnOnce(Orders, &dyn Fn()) -> Result<ExitCode>,
) -> Result<ExitCode> {
    rustix::process::setsid()?;
    let orders = serde_json::from_reader(BufReader::new(io::stdin()))
        .context(tr!("a host is started by supervise itself"))?;
    // A parent that waits gives us a pipe, and reads one response. In a file, a response would look like agent output.
    let is_awaited = rustix::fs::fstat(io::stdout())
        .is_ok_and(|output| FileType::from_raw_mode(output.st_mode) == FileType::Fifo);
    let respond = |response: Response| {
        if is_awaited {
            let _ = io::stdout().write_all(&line(&response));
        }
    };
    serve(orders, &|| respond(Ok(()))).inspect_err(|error| respond(Err(format!("{error:#}"))))
}
