//! `supervise gate SOCKET`: the hook that an agent runs. It is a pipe to the host, and fails closed.
//!
//! A hook that the user has installed names the folder of claims in place of a socket. Such a hook fails open,
//! since an attached agent must keep working after its host has ended.

use std::env;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::claim::{self, Subject};
use super::protocol::{MAX_PAYLOAD_BYTES, Request, line};
use crate::agents::Envelope;
use crate::os::installed_binary;

const VERB: &str = "gate";
/// The exit code with which a hook denies.
const DENY: u8 = 2;

/// `supervise-gate` if it is installed beside our binary. Otherwise our binary, which starts more slowly.
pub fn program() -> Result<PathBuf> {
    let ours = installed_binary().context(tr!("cannot find our own binary"))?;
    Ok(Some(ours.with_file_name("supervise-gate")).filter(|small| small.is_file()).unwrap_or(ours))
}

/// The shell command for a hook. It names our binary in full, as other programs are called `supervise` too.
pub fn command(socket: &Path) -> Result<String> {
    let program = program()?;
    let [program, socket] = [&*program, socket].map(|path| {
        path.to_str()
            .with_context(|| tr!("%{path} is not UTF-8, so no hook can name it", path = path.display()))
    });
    Ok(shlex::try_join([program?, VERB, socket?])?)
}

pub fn dispatch() -> Option<ExitCode> {
    let mut arguments = env::args_os().skip(1);
    if arguments.next()? != VERB {
        return None;
    }
    let socket = &PathBuf::from(arguments.next()?);
    let mut payload = Vec::new();
    let read = io::stdin().take(MAX_PAYLOAD_BYTES + 1).read_to_end(&mut payload);
    if socket.ends_with(claim::FOLDER) {
        let session = Envelope::parse(&payload).and_then(|envelope| envelope.session_id);
        if let Some(holder) = session.and_then(|id| Subject::Session(&id).holder(socket)) {
            let _ = relay(&holder.socket, &payload);
        }
        return Some(ExitCode::SUCCESS);
    }
    Some(match read.and_then(|_| relay(socket, &payload)) {
        Ok(()) => ExitCode::SUCCESS,
        // Denying the end of a turn would tell the agent to keep working.
        Err(_) if ends_turn(&payload) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(
                io::stderr(),
                "supervise gave no answer ({error}), so nothing may run. Stop, and tell the user."
            );
            ExitCode::from(DENY)
        }
    })
}

fn ends_turn(payload: &[u8]) -> bool {
    Envelope::parse(payload).is_some_and(|envelope| envelope.ends_turn())
}

fn relay(socket: &Path, payload: &[u8]) -> io::Result<()> {
    if payload.len() as u64 > MAX_PAYLOAD_BYTES {
        return Err(io::Error::other(format!("this call is larger than {} MiB", MAX_PAYLOAD_BYTES >> 20)));
    }
    let mut host = UnixStream::connect(socket)?;
    host.write_all(&[&line(&Request::Gate(payload.len() as u64)), payload].concat())?;
    let mut reply = Vec::new();
    BufReader::new(host).read_until(b'\n', &mut reply)?;
    io::stdout().write_all(reply.strip_suffix(b"\n").ok_or(ErrorKind::UnexpectedEof)?)?;
    io::stdout().flush()
}
