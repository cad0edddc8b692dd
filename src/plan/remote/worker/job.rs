//! The script of a Slurm job. It serves the head's links on a socket in the user's own folder, and ends with its run.
//!
//! Slurm kills all that a link's `srun` has started when that link drops. So the run must be a child of this process.

use std::io::{self, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result};

use super::store::{FOLDER, create_private};
use super::{LinkEnd, POLL, serve};
use crate::config::Dirs;
use crate::facts::ExitCode;
use crate::host::protocol::line;
use crate::os::Interruption;
use crate::plan::remote::protocol::Reply;

/// How long a job with no run and no link keeps its node. The run's work stays on the node's disk for a later job.
const LONGEST_IDLE_TIME: Duration = Duration::from_mins(2);
const LONGEST_WAIT_FOR_JOB: Duration = Duration::from_secs(10);

/// Enters the folder of the jobs' sockets, whose whole path may be too long for a socket.
fn socket() -> Result<PathBuf> {
    let job = env::var("SLURM_JOB_ID").context(tr!("a host is started by supervise itself"))?;
    let folder = Dirs::from_env()?.state.join(FOLDER).join("jobs");
    create_private(&folder)?;
    env::set_current_dir(folder)?;
    Ok(format!("{job}.socket").into())
}

pub fn serve_job() -> Result<ExitCode> {
    // Slurm sends its signal to the run's host too. If we ended first, Slurm would kill that host at once.
    let interruption = Interruption::catch()?;
    let socket = socket()?;
    let _ = fs::remove_file(&socket);
    let listener = UnixListener::bind(&socket)?;
    listener.set_nonblocking(true)?;
    let (hosts, links) = (Arc::new(()), Arc::new(()));
    let (ended, ends_of_links) = mpsc::channel();
    let (mut busy_at, mut is_released) = (Instant::now(), false);
    loop {
        if let Ok((stream, _)) = listener.accept() {
            stream.set_nonblocking(false)?;
            let (input, hosts, link, ended) =
                (stream.try_clone()?, hosts.clone(), links.clone(), ended.clone());
            thread::spawn(move || {
                let _ =
                    ended.send(serve(input, stream, hosts).is_ok_and(|link_end| link_end == LinkEnd::EndJob));
                drop(link);
            });
        }
        is_released |= ends_of_links.recv_timeout(POLL).unwrap_or(false) || interruption.signal().is_some();
        let (link_count, holders) = (Arc::strong_count(&links) - 1, Arc::strong_count(&hosts) - 1);
        if holders > 0 {
            busy_at = Instant::now();
        }
        // Each link holds `hosts` too, and a link that was cut may stay for long.
        if (is_released && holders <= link_count) || busy_at.elapsed() > LONGEST_IDLE_TIME {
            let _ = fs::remove_file(&socket);
            return Ok(ExitCode::SUCCESS);
        }
    }
}

/// Joins our stdin and stdout to the job's socket.
pub fn link_to_job() -> Result<ExitCode> {
    let (socket, began) = (socket()?, Instant::now());
    let mut job = loop {
        match UnixStream::connect(&socket) {
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                io::stdout().write_all(&line(&Reply::NoJob))?;
                return Ok(ExitCode::SUCCESS);
            }
            Err(_) if began.elapsed() < LONGEST_WAIT_FOR_JOB => thread::sleep(POLL),
            connected => break connected.context(tr!("cannot reach the run's supervise process"))?,
        }
    };
    let mut to_job = job.try_clone()?;
    thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut to_job);
        let _ = to_job.shutdown(std::net::Shutdown::Write);
    });
    let mut output = io::stdout();
    io::copy(&mut job, &mut output).and_then(|_| output.flush())?;
    Ok(ExitCode::SUCCESS)
}
