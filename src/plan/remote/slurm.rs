//! A Slurm job for one run. The job's script serves the links, and `srun` carries each link into the job.
//!
//! So the agent belongs to the job, and Slurm's limits and accounting apply to it.

use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::link::{NoContact, POLL, WaitCheck, start_line};
use super::worker::{JOB_LINK_VERB, JOB_VERB};
use crate::text::excerpt;

/// Administrators ask that no program calls `squeue` all the time, so each wait is longer, up to this.
const LONGEST_QUEUE_POLL: Duration = Duration::from_secs(15);
const FIRST_QUEUE_POLL: Duration = Duration::from_millis(200);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub id: String,
    pub node: String,
}

/// A job that has no run yet. Dropping this cancels the job.
pub struct Submitted {
    id: Option<String>,
}

impl Submitted {
    /// The options come after our defaults, and so replace them.
    pub fn new(name: &str, program: &str, options: &[String]) -> Result<Self> {
        // If the program cannot start, the job stays for a moment, so that our link can find out why.
        let line = format!("({}) || sleep 30", start_line(program, JOB_VERB)?);
        let mut script = tempfile::tempfile()?;
        writeln!(script, "#!/bin/sh\n{}", in_login_shell(&line)?)?;
        script.rewind()?;
        let mut sbatch = Command::new("sbatch");
        // By default, Slurm would copy our environment, with any key in it, to the job.
        sbatch.args(["--export=NONE", "--output=/dev/null", "--chdir=/", &format!("--job-name={name}")]);
        sbatch.args(options).args(["--parsable", "--no-requeue"]).stdin(script);
        let printed = output_of(&mut sbatch)?;
        let id = pattern!(r"(?m)^(\d+)(;|$)").captures(&printed).map(|found| found[1].to_owned());
        Ok(Self {
            id: Some(id.ok_or_else(|| {
                NoContact(tr!("sbatch has named no job: %{printed}", printed = excerpt(&printed, 200)))
            })?),
        })
    }

    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    /// Waits in the queue. A job for one `node` stops waiting if that node is down.
    pub fn wait(&self, node: Option<&str>, may_wait: WaitCheck) -> Result<Job> {
        let mut interval = FIRST_QUEUE_POLL;
        loop {
            let asked = Instant::now();
            while asked.elapsed() < interval {
                may_wait()?;
                thread::sleep(POLL);
            }
            match standing(self.id())? {
                Standing::Running(node) => return Ok(Job { id: self.id().to_owned(), node }),
                Standing::Queued => node.map_or(Ok(()), require_node)?,
                Standing::Gone => {
                    return Err(NoContact(tr!(
                        "Slurm's job %{id} has ended before its run began",
                        id = self.id()
                    ))
                    .into());
                }
            }
            interval = interval.mul_f32(1.3).min(LONGEST_QUEUE_POLL);
        }
    }

    /// From here on, the job ends when the head tells it to, or by itself once it is idle.
    pub fn keep(mut self) {
        self.id = None;
    }
}

impl Drop for Submitted {
    fn drop(&mut self) {
        if let Some(id) = &self.id {
            cancel(id);
        }
    }
}

impl Job {
    pub fn link(&self, program: &str) -> Result<Command> {
        let mut srun = Command::new("srun");
        srun.args([format!("--jobid={}", self.id), format!("--nodelist={}", self.node)]);
        srun.args([
            "--overlap",
            "--nodes=1",
            "--ntasks=1",
            "--export=NONE",
            "--chdir=/",
            "--quiet",
            "--job-name=link",
        ]);
        srun.args(["/bin/sh", "-c", &in_login_shell(&start_line(program, JOB_LINK_VERB)?)?]);
        Ok(srun)
    }

    pub fn is_running(&self) -> Result<bool> {
        Ok(matches!(standing(&self.id)?, Standing::Running(_)))
    }
}

pub fn cancel(id: &str) {
    // A job that we cannot cancel ends by itself, since no link comes.
    let _ = output_of(Command::new("scancel").arg(id));
}

/// Fails if Slurm will start no job on this node for now.
pub fn require_node(node: &str) -> Result<()> {
    let states =
        output_of(Command::new("sinfo").args(["--noheader", "--format=%T", &format!("--nodes={node}")]))?;
    match states.lines().find(|state| pattern!(r"down|drain|fail|\*").is_match(state)) {
        Some(state) => {
            Err(NoContact(tr!("Slurm has the node as `%{state}`", state = excerpt(state, 40))).into())
        }
        None => Ok(()),
    }
}

enum Standing {
    Queued,
    Running(String),
    Gone,
}

fn standing(id: &str) -> Result<Standing> {
    // With `--jobs`, squeue fails for a job that has gone, just as it does when the controller is down.
    let user = format!("--user={}", rustix::process::getuid().as_raw());
    let jobs = output_of(Command::new("squeue").args(["--noheader", "--all", &user, "--format=%A %T %B"]))?;
    let mut lines = jobs.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    Ok(match lines.find(|words| words.first() == Some(&id)).as_deref() {
        Some([_, "RUNNING", node]) => Standing::Running((*node).to_owned()),
        Some([_, "COMPLETING", ..]) | None => Standing::Gone,
        Some(_) => Standing::Queued,
    })
}

/// A job that gets none of our environment may lack even its HOME.
fn in_login_shell(line: &str) -> Result<String> {
    Ok(format!(r#"eval "export HOME=~$(id -un)"; exec bash -l -c {}"#, shlex::try_quote(line)?))
}

fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    // These variables change what the two commands list.
    for (name, _) in std::env::vars_os() {
        if [&b"SQUEUE_"[..], b"SINFO_"].iter().any(|start| name.as_encoded_bytes().starts_with(start)) {
            command.env_remove(name);
        }
    }
    let output = command.process_group(0).stdout(Stdio::piped()).output();
    let output =
        output.map_err(|error| NoContact(tr!("cannot start `%{program}` here: %{error}", program, error)))?;
    if !output.status.success() {
        return Err(NoContact(excerpt(&String::from_utf8_lossy(&output.stderr), 300)).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
