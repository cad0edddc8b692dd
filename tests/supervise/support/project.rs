//! A repository, a home and a cleared environment. Dropping it stops every run that it started.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use super::{assert_exit, wait_for};

/// Shell functions with which a script acts as an agent, through the demo's hooks.
const AGENT_FUNCTIONS: &str = include_str!("agent.sh");

fn binary() -> PathBuf {
    env::var_os("SUPERVISE_TEST_STAGE")
        .map_or(env!("CARGO_BIN_EXE_supervise").into(), |stage| PathBuf::from(stage).join("supervise"))
}

pub struct Project {
    pub root: PathBuf,
    pub home: PathBuf,
    pub env: Vec<(OsString, OsString)>,
    _folder: TempDir,
}

impl Project {
    /// An empty repository.
    pub fn new() -> Self {
        let project = Self::without_repository();
        project.shell("git init -q -b main");
        project
    }

    pub fn without_repository() -> Self {
        let folder = TempDir::new().unwrap();
        let [root, home] = ["project", "home"].map(|name| folder.path().canonicalize().unwrap().join(name));
        fs::create_dir(&root).unwrap();
        fs::create_dir(&home).unwrap();
        let inherited = env::var_os("PATH").unwrap();
        let path = env::join_paths(
            [home.join("tools"), binary().parent().unwrap().to_owned()]
                .into_iter()
                .chain(env::split_paths(&inherited)),
        )
        .unwrap();
        let mut env = vec![
            ("HOME".into(), home.clone().into()),
            ("TMPDIR".into(), home.clone().into()),
            ("PATH".into(), path),
        ];
        for (name, value) in [
            ("TERM", "xterm-256color"),
            ("LANG", "C.UTF-8"),
            ("SHELL", "/bin/bash"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("PYTHONDONTWRITEBYTECODE", "1"),
        ] {
            env.push((name.into(), value.into()));
        }
        fs::write(home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n").unwrap();
        Self { root, home, env, _folder: folder }
    }

    pub fn command(&self, program: impl Into<OsString>) -> Command {
        let mut command = Command::new(program.into());
        command.env_clear().envs(self.env.iter().cloned()).current_dir(&self.root).stdin(Stdio::null());
        command
    }

    /// Runs a command line that may fail.
    pub fn run(&self, line: &str) -> Output {
        self.start(line).wait()
    }

    /// Runs a command line that must succeed, and returns what it printed.
    #[track_caller]
    pub fn shell(&self, line: &str) -> String {
        let output = self.run(line);
        assert_exit(&output, 0);
        super::stdout(&output)
    }

    /// Output goes to files, so that nothing which the command leaves running can keep us waiting.
    pub fn start(&self, line: &str) -> Job {
        let [stdout, stderr] = [(); 2].map(|()| tempfile::NamedTempFile::new_in(&self.home).unwrap());
        let mut shell = self.command("sh");
        let child = shell
            .args(["-c", line])
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap();
        Job { child, stdout, stderr }
    }

    /// Writes an agent, and returns the end of a command line that starts it.
    pub fn agent(&self, script: &str) -> String {
        let path = self.home.join(format!("agent-{}.sh", fastrand::u32(..)));
        fs::write(&path, format!("{AGENT_FUNCTIONS}\n{script}\n")).unwrap();
        format!("--agent demo -- sh {}", path.display())
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Empty if the file is missing. `../home/NAME` is outside the working tree.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_default()
    }

    pub fn has(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    /// The process id that a script has written to `$HOME/NAME`.
    #[track_caller]
    pub fn pid(&self, name: &str) -> i32 {
        wait_for(name, || {
            self.read(&format!("../home/{name}")).trim().parse().map_err(|_| "no id yet".to_owned())
        })
    }

    /// Waits for a script to write `$HOME/NAME`.
    #[track_caller]
    pub fn wait_for_file(&self, name: &str) {
        wait_for(name, || {
            self.has(&format!("../home/{name}")).then_some(()).ok_or_else(|| format!("{:#}", self.summary()))
        });
    }

    /// The latest run's summary, or null.
    pub fn summary(&self) -> Value {
        let output = self.command(binary()).args(["show", "--json"]).output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_default()
    }

    /// Waits for the summary to hold `expected` at a JSON pointer.
    #[track_caller]
    pub fn wait_until(&self, pointer: &str, expected: impl Into<Value>) -> Value {
        let expected = expected.into();
        wait_for(&format!("{pointer} to be {expected}"), || {
            let summary = self.summary();
            if summary.pointer(pointer) == Some(&expected) {
                Ok(summary)
            } else {
                Err(format!("{summary:#}"))
            }
        })
    }

    /// The entries of the latest run's journal.
    pub fn entries(&self) -> Vec<Value> {
        let journal = fs::read_to_string(self.journal()).unwrap();
        journal.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// The latest run's journal.
    pub fn journal(&self) -> PathBuf {
        let run = self.summary()["run"].as_str().unwrap().to_owned();
        self.home.join(".local/state/supervise/runs").join(run).join("journal.jsonl")
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        // A plan first, or it would start new runs.
        if self.home.join(".local/state/supervise/plans").exists() {
            let _ = self.command(binary()).args(["plan", "stop"]).output();
        }
        let listed = self.command(binary()).args(["list", "--json"]).output();
        let runs: Vec<Value> =
            listed.ok().and_then(|listed| serde_json::from_slice(&listed.stdout).ok()).unwrap_or_default();
        for run in runs.iter().filter(|run| run["state"] == "running" || run["state"] == "paused") {
            // A stop would leave the run of a conversation alive.
            for verb in ["stop", "release"] {
                let _ = self.command(binary()).args([verb, run["run"].as_str().unwrap()]).output();
            }
        }
    }
}

pub struct Job {
    child: Child,
    stdout: tempfile::NamedTempFile,
    stderr: tempfile::NamedTempFile,
}

impl Job {
    /// The shell's id, which is the command's too after an `exec`.
    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn wait(mut self) -> Output {
        let so_far = || String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned();
        let status = wait_for("the command to end", || self.child.try_wait().unwrap().ok_or_else(so_far));
        Output { status, stdout: fs::read(&self.stdout).unwrap(), stderr: fs::read(&self.stderr).unwrap() }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
