//! Talking to a run's host from another process, and starting a detached one.

use std::env;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow};

use super::Spec;
use super::protocol::{Control, Request, Response, line};
use crate::journal::RunDir;

/// Returns once the host has journaled the request.
pub fn control(socket: &Path, control: Control) -> Result<()> {
    let is_stop = matches!(control, Control::Stop | Control::Signalled(_));
    let mut host = UnixStream::connect(socket).context("cannot reach the run's host")?;
    host.write_all(&line(&Request::Control(control)))?;
    let mut response = String::new();
    BufReader::new(host).read_line(&mut response)?;
    if is_stop && response.is_empty() {
        return Ok(());
    }
    let response: Response = serde_json::from_str(&response).context("the run ended before it answered")?;
    response.map_err(|refusal| anyhow!(refusal))
}

/// Starts a host that outlives this process, and returns once its run can be opened.
pub fn start_detached(spec: &Spec) -> Result<()> {
    let log = RunDir::named(&spec.state, &spec.run).host_log();
    let mut host = Command::new(env::current_exe()?)
        .arg("host")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(File::create(&log)?)
        .spawn()
        .context("cannot start the run's host")?;
    let (mut input, output) = host.stdin.take().zip(host.stdout.take()).context("the host has no pipes")?;
    input.write_all(&serde_json::to_vec(spec)?)?;
    drop(input);
    let mut response = String::new();
    BufReader::new(output).read_line(&mut response)?;
    let response: Response = serde_json::from_str(&response)
        .with_context(|| format!("the run's host died as it started; see {}", log.display()))?;
    response.map_err(|failure| anyhow!(failure))
}

/// The other end of [`start_detached`].
pub fn serve_detached() -> Result<u8> {
    let spec = serde_json::from_reader(io::stdin()).context("a host is started by `supervise -- COMMAND`")?;
    rustix::process::setsid()?;
    // The launcher reads only the first of these.
    let respond = |response: Response| drop(io::stdout().write_all(&line(&response)));
    super::run(spec, || respond(Ok(()))).inspect_err(|error| respond(Err(format!("{error:#}"))))
}
