//! Seeded stories in which two runs, a person, kills, rollbacks and undos take turns on the same files.
//!
//! `STORIES=N cargo test --test supervise interleaving` plays more of them, and `STORY_SEED=N` is the first one's seed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use serde_json::json;

use super::*;

const MOVES: usize = 22;
/// Committed, new and ignored.
const FILES: [&str; 6] = ["a.txt", "b.txt", "c.txt", "new.txt", "other.txt", "local.db"];
/// No limit and no signal may hold the agent, since the story waits for each hook's answer.
const OPTIONS: &str = "--foreground --set signals.cycle=off --set signals.blind=off";
/// The agent runs each line of its input.
const OBEY: &str = r#"echo ready; while read -r line; do eval "$line" >/dev/null 2>&1; echo ready; done"#;

/// Each file's content.
type Picture = BTreeMap<&'static str, String>;

struct Agent {
    host: Child,
    answers: BufReader<ChildStdout>,
}

impl Agent {
    fn start(project: &Project, arguments: &str) -> Self {
        let mut shell = project.command("sh");
        let shell = shell.args(["-c", &format!("exec supervise {arguments}")]).stderr(Stdio::null());
        let mut host = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut agent = Self { answers: BufReader::new(host.stdout.take().unwrap()), host };
        agent.wait_until_ready();
        agent
    }

    fn obey(&mut self, line: &str) {
        writeln!(self.host.stdin.as_ref().unwrap(), "{line}").unwrap();
        self.wait_until_ready();
    }

    fn hook(&mut self, event: &str, fields: &serde_json::Value) {
        let fields = fields.to_string();
        self.obey(&format!("hook {event} {}", shlex::try_quote(&fields[1..fields.len() - 1]).unwrap()));
    }

    fn wait_until_ready(&mut self) {
        assert!((&mut self.answers).lines().any(|line| line.unwrap() == "ready"), "the agent has ended");
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.host.kill().unwrap();
        self.host.wait().unwrap();
    }
}

struct Run {
    id: String,
    journal: PathBuf,
    /// `None` after a kill.
    agent: Option<Agent>,
}

struct Story {
    project: Project,
    rng: Rng,
    runs: Vec<Run>,
    /// What has happened, for the message of a failure.
    told: Vec<String>,
    /// Each line that the person has saved, with its file, unless a call wrote that file at that moment.
    persons_lines: BTreeMap<String, &'static str>,
    /// How many rollbacks changed a file, and how many of those were undone.
    rollbacks: [usize; 2],
}

impl Story {
    fn new(seed: u64) -> Self {
        let project = project();
        for file in &FILES[..3] {
            project.write(file, format!("{file} first\n{file} middle\n{file} last\n"));
        }
        project.shell("git add . && git commit -qm files");
        let told = vec![format!("seed {seed}")];
        let (persons_lines, rng) = (BTreeMap::new(), Rng::with_seed(seed));
        Self { project, rng, runs: Vec::new(), told, persons_lines, rollbacks: [0, 0] }
    }

    fn play(&mut self) {
        for _ in 0..MOVES {
            let run = self.rng.usize(..2).min(self.runs.len());
            match self.rng.u8(..12) {
                _ if run == self.runs.len() => self.start_run(),
                0..3 => drop(self.save()),
                3..9 => self.call(run),
                9 => self.kill(run),
                _ => self.roll_back(run),
            }
        }
        for run in 0..self.runs.len() {
            self.roll_back(run);
        }
        self.assert_every_line_can_be_restored();
    }

    fn start_run(&mut self) {
        let agent = Some(Agent::start(&self.project, &format!("{OPTIONS} {}", self.project.agent(OBEY))));
        let id = self.project.summary()["run"].as_str().unwrap().to_owned();
        assert!(self.runs.iter().all(|run| run.id != id));
        self.told.push(format!("run {} starts", self.runs.len()));
        self.runs.push(Run { id, journal: self.project.journal(), agent });
    }

    fn kill(&mut self, run: usize) {
        self.told.push(format!("run {run} is killed"));
        self.runs[run].agent = None;
        let id = &self.runs[run].id;
        wait_for("the run to be lost", || {
            let summary = self.project.shell(&format!("supervise show {id} --json"));
            summary.contains("\"lost\"").then_some(()).ok_or(summary)
        });
    }

    /// The person adds a line somewhere in a file.
    fn save(&mut self) -> (&'static str, String) {
        let (file, line) = (self.any_file(), format!("mine{}", self.told.len()));
        let text = self.project.read(file);
        let mut lines: Vec<&str> = text.lines().collect();
        lines.insert(self.rng.usize(..=lines.len()), &line);
        self.project.write(file, lines.join("\n") + "\n");
        // After a kill, only the date tells a save from the last call's write. So a minute passes before each save.
        let written = File::open(self.project.root.join(file)).unwrap();
        written.set_modified(SystemTime::now() + Duration::from_mins(1)).unwrap();
        self.told.push(format!("the person saves {line} in {file}"));
        self.persons_lines.insert(line.clone(), file);
        (file, line)
    }

    /// The person may save before and after the command, and the run may be killed before the call ends.
    fn call(&mut self, run: usize) {
        let resume = format!("resume {} --yes --foreground", self.runs[run].id);
        let mut agent = self.runs[run].agent.take().unwrap_or_else(|| Agent::start(&self.project, &resume));
        let (id, (command, named)) = (self.told.len().to_string(), self.any_command(run));
        self.told.push(format!("run {run} calls `{command}`"));
        agent.hook("PreToolUse", &json!({ "tool_use_id": id, "command": command }));
        let mut saves = Vec::from_iter((self.rng.u8(..4) == 0).then(|| self.save()));
        let stamps = self.stamps();
        agent.obey(&command);
        self.told.push("the command has run".to_owned());
        let written: Vec<_> = self.stamps().symmetric_difference(&stamps).map(|(file, _)| *file).collect();
        saves.extend((self.rng.u8(..3) == 0).then(|| self.save()));
        for (_, line) in saves.iter().filter(|(file, _)| written.contains(file) || named.contains(file)) {
            self.persons_lines.remove(line);
        }
        if self.rng.u8(..8) == 0 {
            drop(agent);
            return self.kill(run);
        }
        agent.hook("PostToolUse", &json!({ "tool_use_id": id, "exit_code": 0, "output": "" }));
        agent.obey("hook PreModelRequest");
        self.runs[run].agent = Some(agent);
    }

    /// With the files that it names as its own to write.
    fn any_command(&mut self, run: usize) -> (String, Vec<&'static str>) {
        let (file, other, line) = (self.any_file(), self.any_file(), format!("run{run}x{}", self.told.len()));
        match self.rng.u8(..10) {
            0 | 1 => (format!("echo {line} >>{file}"), vec![file]),
            2 => (format!("echo {line} >{file}"), vec![file]),
            3 => (format!("sed -i '1i {line}' {file}"), vec![file]),
            4 => (format!("rm -f {file}"), vec![file]),
            5 => (format!("mv {file} {other}"), vec![file, other]),
            6 => ("git reset -q --hard".to_owned(), vec![]),
            7 => (format!("grep -l middle *.txt | head -n1 | xargs sed -i s/middle/{line}/"), vec![]),
            8 => {
                self.project.write("../home/unseen", format!("echo {line} >>{file}"));
                ("eval \"$(cat ~/unseen)\"".to_owned(), vec![])
            }
            _ => ("sleep 0; date".to_owned(), vec![]),
        }
    }

    /// Rolls back once or twice, and then may undo as often.
    fn roll_back(&mut self, run: usize) {
        let id = self.runs[run].id.clone();
        if self.runs[run].agent.is_some() {
            self.project.shell(&format!("supervise pause {id}"));
        }
        let mut earlier_pictures = Vec::new();
        for target in [&["start"][..], &["@1"], &["@2", "start"]][self.rng.usize(..3)] {
            let before = self.picture();
            let output = self.project.run(&format!("supervise rollback {id} --to {target} --yes"));
            self.told.push(format!(
                "run {run} goes back to {target}\n{}{}",
                stdout(&output),
                stderr(&output)
            ));
            self.check(output.status.success() || *target == "@2", "the rollback failed");
            self.assert_keeps_persons_lines(&before);
            if self.picture() == before {
                continue;
            }
            self.rollbacks[0] += 1;
            let is_killed = self.runs[run].agent.is_none() && self.rng.u8(..3) == 0;
            if is_killed {
                self.cut_rollback_short(run, &before);
            }
            earlier_pictures.push(before);
            // The next rollback would finish this one, and the two would be undone together.
            if is_killed {
                break;
            }
        }
        let undo = format!("supervise rollback {id} --undo --yes");
        match self.rng.u8(..4) {
            0 => {}
            1 if !earlier_pictures.is_empty() => {
                let (file, line) = self.save();
                self.told.push(format!("undo\n{}", self.project.shell(&undo)));
                self.check(
                    self.picture()[file].lines().any(|kept| kept == line),
                    "the undo lost a later save",
                );
            }
            _ => {
                while let Some(expected) = earlier_pictures.pop() {
                    self.told.push(format!("undo\n{}", self.project.shell(&undo)));
                    self.check(self.picture() == expected, &format!("the undo should give {expected:?}"));
                    self.rollbacks[1] += 1;
                }
            }
        }
        if self.runs[run].agent.is_some() {
            self.project.shell(&format!("supervise continue {id}"));
        }
    }

    /// Leaves the journal and the files as a kill in the middle of the last rollback would.
    fn cut_rollback_short(&mut self, run: usize, before: &Picture) {
        let journal = fs::read_to_string(&self.runs[run].journal).unwrap();
        let start = journal.rfind("\"rollback_started\"").unwrap();
        fs::write(&self.runs[run].journal, &journal[..=start + journal[start..].find('\n').unwrap()])
            .unwrap();
        let after = self.picture();
        for file in FILES.into_iter().filter(|file| before.get(file) != after.get(file) && self.rng.bool()) {
            match before.get(file) {
                Some(text) => self.project.write(file, text),
                None => fs::remove_file(self.project.root.join(file)).unwrap(),
            }
        }
        self.told.push(format!("that rollback was killed, and left {:?}", self.picture()));
    }

    fn assert_keeps_persons_lines(&self, before: &Picture) {
        let lost = &self.persons_lines_in(before) - &self.persons_lines_in(&self.picture());
        self.check(lost.is_empty(), &format!("{lost:?} is gone from {before:?}"));
    }

    /// A call may have destroyed a line where no rollback brings it back, as under a later save.
    fn assert_every_line_can_be_restored(&self) {
        let mut found = self.persons_lines_in(&self.picture());
        for (line, file) in &self.persons_lines {
            for run in &self.runs {
                let restore = format!("supervise restore {file} --run {}", run.id);
                let versions = if found.contains(line) {
                    String::new()
                } else {
                    stdout(&self.project.run(&format!("{restore} --list")))
                };
                for point in versions.split_whitespace().filter(|word| word.starts_with('@')) {
                    if !found.contains(line) {
                        self.project.run(&format!("{restore} --from {point} --yes"));
                        found.extend(self.persons_lines_in(&self.picture()));
                    }
                }
            }
            self.check(found.contains(line), &format!("no kept version of {file} has {line}"));
        }
    }

    #[track_caller]
    fn check(&self, holds: bool, fault: &str) {
        assert!(holds, "{}\n\n{fault}\nnow: {:?}", self.told.join("\n"), self.picture());
    }

    fn persons_lines_in(&self, picture: &Picture) -> BTreeSet<String> {
        let lines = picture.values().flat_map(|text| text.lines());
        lines.filter(|line| self.persons_lines.contains_key(*line)).map(str::to_owned).collect()
    }

    fn picture(&self) -> Picture {
        FILES
            .into_iter()
            .filter(|file| self.project.has(file))
            .map(|file| (file, self.project.read(file)))
            .collect()
    }

    /// What changes when a file is written, even with the same content.
    fn stamps(&self) -> BTreeSet<(&'static str, [i64; 3])> {
        let stamp = |file| {
            let found = fs::metadata(self.project.root.join(file)).ok()?;
            Some((file, [found.ino() as i64, found.mtime(), found.mtime_nsec()]))
        };
        FILES.into_iter().filter_map(stamp).collect()
    }

    fn any_file(&mut self) -> &'static str {
        FILES[self.rng.usize(..FILES.len())]
    }
}

#[test]
#[ignore = "slow: run tests/agents/run"]
fn no_rollback_loses_a_persons_line_and_undo_is_exact() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let first = setting("STORY_SEED", 0);
    let (mut rollbacks, mut undos) = (0, 0);
    for seed in first..first + setting("STORIES", 4) {
        let mut story = Story::new(seed);
        story.play();
        (rollbacks, undos) = (rollbacks + story.rollbacks[0], undos + story.rollbacks[1]);
    }
    println!("{rollbacks} rollbacks changed files, and {undos} of them were undone exactly");
    assert!(undos > 0, "the stories tested no undo");
}
