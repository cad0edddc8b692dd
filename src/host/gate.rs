//! `supervise gate SOCKET`: the hook that an agent runs. It is a pipe to the host, and fails closed.

use std::env;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::protocol::{Request, line};
use crate::agents::Payload;

const VERB: &str = "gate";
/// The exit code with which a hook denies.
const DENY: u8 = 2;

/// The shell command for a hook. It names our binary in full, as other programs are called `supervise` too.
pub fn command(socket: &Path) -> Result<String> {
    let program = env::current_exe().context("cannot find our own binary")?;
    let words = [&*program, socket].map(|path| {
        path.to_str().with_context(|| format!("{} is not UTF-8, so no hook can name it", path.display()))
    });
    let [program, socket] = words;
    Ok(shlex::try_join([program?, VERB, socket?])?)
}

pub fn dispatch() -> Option<ExitCode> {
    let mut arguments = env::args_os().skip(1);
    let socket = arguments.next().filter(|verb| verb == VERB).and(arguments.next())?;
    let mut payload = Vec::new();
    let relayed = io::stdin().read_to_end(&mut payload).and_then(|_| relay(Path::new(&socket), &payload));
    Some(match relayed {
        Ok(()) => ExitCode::SUCCESS,
        // To deny the end of a turn is to tell the agent to go on.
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
    Payload::parse(payload).is_some_and(|payload| payload.ends_turn())
}

fn relay(socket: &Path, payload: &[u8]) -> io::Result<()> {
    let mut host = UnixStream::connect(socket)?;
    host.write_all(&[&line(&Request::Gate(payload.len() as u64)), payload].concat())?;
    let mut reply = Vec::new();
    BufReader::new(host).read_until(b'\n', &mut reply)?;
    io::stdout().write_all(reply.strip_suffix(b"\n").ok_or(ErrorKind::UnexpectedEof)?)?;
    io::stdout().flush()
}
