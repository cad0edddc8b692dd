//! The example project, with an agent set up to talk to a scripted model of its own.

use std::ops::Deref;
use std::path::PathBuf;
use std::process::Output;
use std::time::Duration;
use std::{env, fs};

use serde_json::{Value, json};

use crate::support::{Job, Project, assert_exit, let_pass, stdout, wait_for};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Agent {
    Codex,
    Claude,
    Gemini,
    Opencode,
    Aider,
    Openhands,
    Hermes,
    Mini,
    Qwen,
    Kimi,
    Copilot,
    Pi,
    Omnigent,
    Autogpt,
}

/// Each agent with its program, and the arguments before the prompt in a headless command.
const AGENTS: [(Agent, &str, &str); 14] = [
    (Agent::Codex, "codex", "exec FLAGS"),
    (Agent::Claude, "claude", "FLAGS -p"),
    (Agent::Gemini, "gemini", "FLAGS -p"),
    (Agent::Opencode, "opencode", "run FLAGS"),
    (Agent::Aider, "aider", "FLAGS --yes-always -m"),
    (Agent::Openhands, "openhands", "FLAGS --headless -t"),
    (Agent::Hermes, "hermes", "chat FLAGS --yolo -q"),
    (Agent::Mini, "mini", "FLAGS -y --exit-immediately -t"),
    (Agent::Qwen, "qwen", "FLAGS --yolo -p"),
    (Agent::Kimi, "kimi", "FLAGS -p"),
    (Agent::Copilot, "copilot", "FLAGS --allow-all-tools -p"),
    (Agent::Pi, "pi", "FLAGS -p"),
    (Agent::Omnigent, "omni", "run ~/coder.yaml FLAGS -p"),
    (
        Agent::Autogpt,
        "autogpt",
        "FLAGS --continuous --skip-news -w . --ai-name Coder --ai-role Coder --ai-goal",
    ),
];

impl Agent {
    pub fn named(program: &str) -> Self {
        AGENTS.iter().find(|(_, own, _)| *own == program).unwrap().0
    }

    pub fn program(self) -> &'static str {
        AGENTS[self as usize].1
    }

    /// The whole headless command, with more of the agent's own flags.
    pub fn headless(self, flags: &str) -> String {
        format!("{} {} 'Fix add()'", self.program(), AGENTS[self as usize].2.replace("FLAGS", flags))
    }

    /// The call that starts a sub-agent.
    pub fn delegation(self, name: &str) -> Value {
        let (tool, args) = match self {
            Self::Codex => {
                ("spawn_agent", json!({ "task_name": name, "message": "Work", "fork_turns": "none" }))
            }
            Self::Claude => (
                "Agent",
                json!({ "description": name, "prompt": "Work", "subagent_type": "general-purpose", "run_in_background": false }),
            ),
            Self::Kimi => ("Agent", json!({ "description": name, "prompt": "Work" })),
            Self::Copilot => (
                "task",
                json!({ "name": name, "description": name, "prompt": "Work", "agent_type": "general-purpose", "mode": "sync" }),
            ),
            Self::Gemini => {
                ("invoke_agent", json!({ "agent_name": "generalist", "prompt": format!("Work as {name}") }))
            }
            _ => (
                "task",
                json!({ "description": name, "prompt": format!("Work as {name}"), "subagent_type": "general" }),
            ),
        };
        json!({ "tool": tool, "args": args })
    }
}

pub struct Rig {
    pub agent: Agent,
    project: Project,
    models: Vec<Job>,
}

impl Deref for Rig {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Drop for Rig {
    /// Codex's daemon outlives the interface that started it, and would work on.
    fn drop(&mut self) {
        let daemon = serde_json::from_str::<Value>(&self.read("../home/.codex/app-server-daemon/daemon.pid"));
        daemon.iter().for_each(|daemon| drop(self.run(&format!("kill -KILL {}", daemon["pid"]))));
    }
}

pub fn kit() -> PathBuf {
    assert!(env::var_os("SEALED").is_some(), "real agents run only under tests/agents/run");
    PathBuf::from(env::var_os("SUPERVISE_TEST_STAGE").unwrap()).join("agents")
}

/// A scenario from `tests/agents/example`.
pub fn example(name: &str) -> Value {
    serde_json::from_slice(&fs::read(kit().join(format!("example/{name}.json"))).unwrap()).unwrap()
}

/// A response that runs these commands.
pub fn run(commands: &[&str]) -> Value {
    json!({ "do": commands.iter().map(|command| json!({ "run": command })).collect::<Vec<_>>() })
}

impl Rig {
    pub fn new(agent: Agent, scenario: &Value) -> Self {
        Self::in_project(Project::new(), agent, scenario)
    }

    /// With a made-up subscription login in place of an API key, so that the agent learns a scenario's `quota`.
    pub fn subscribed(agent: Agent, scenario: &Value) -> Self {
        let mut project = Project::new();
        project.env.extend([("SUBSCRIPTION".into(), "1".into())]);
        Self::in_project(project, agent, scenario)
    }

    fn in_project(project: Project, agent: Agent, scenario: &Value) -> Self {
        project.shell(&format!(
            "cp {}/example/project/* . && git add . && git commit -qm start",
            kit().display()
        ));
        let mut rig = Self { agent, project, models: Vec::new() };
        rig.start_model("", scenario);
        rig.set_up(agent);
        rig
    }

    /// Sets another agent up with a model of its own, whose requests go to `~/AGENT-requests.jsonl`.
    pub fn add(&mut self, agent: Agent, scenario: &Value) {
        let prefix = format!("{}-", agent.program());
        self.start_model(&prefix, scenario);
        self.point_at(&prefix, agent);
    }

    /// Points an agent at this rig's model.
    pub fn set_up(&mut self, agent: Agent) {
        self.point_at("", agent);
    }

    fn start_model(&mut self, prefix: &str, scenario: &Value) {
        self.write(&format!("../home/{prefix}scenario.json"), scenario.to_string());
        let files =
            format!("~/{prefix}scenario.json --port-file ~/{prefix}port --log ~/{prefix}requests.jsonl");
        let model = self.start(&format!("exec python3 {}/model/scripted_model.py {files}", kit().display()));
        self.models.push(model);
    }

    fn point_at(&mut self, prefix: &str, agent: Agent) {
        let url = format!("http://127.0.0.1:{}", self.pid(&format!("{prefix}port")));
        let mut launch = self.command(kit().join("model/launch").join(agent.program()));
        let output = launch.env("MODEL_URL", url).envs(env::vars().filter(|(name, _)| name == "AUTOGPT_DIR"));
        let output = output.output().unwrap();
        assert_exit(&output, 0);
        let exports = stdout(&output);
        for word in shlex::split(&exports).unwrap() {
            self.project.env.extend(word.split_once('=').map(|(name, value)| (name.into(), value.into())));
        }
    }

    /// Runs the headless agent to its end, under these options of ours.
    pub fn supervise(&self, options: &str) -> Output {
        self.run(&format!("exec supervise {options} -- {}", self.agent.headless("")))
    }

    /// Makes every conversation of this rig's agent get a run.
    pub fn enabled(self) -> Self {
        self.shell(&format!("supervise enable {}", self.agent.program()));
        self
    }

    /// The summary of each run, the oldest first.
    pub fn runs(&self) -> Vec<Value> {
        let rows: Vec<Value> = serde_json::from_str(&self.shell("supervise list --json")).unwrap();
        let show =
            |row: &Value| self.shell(&format!("supervise show --json {}", row["run"].as_str().unwrap()));
        let mut runs: Vec<Value> = rows.iter().map(|row| serde_json::from_str(&show(row)).unwrap()).collect();
        runs.sort_by_key(|run| run["started_at"].to_string());
        runs
    }

    /// Checks that the stuck example is held after its fourth test run, and that the model is asked nothing meanwhile.
    #[track_caller]
    pub fn assert_held_when_stuck(&self) {
        let summary = self.wait_until("/state", "paused");
        assert_eq!(
            (&summary["pauses"][0]["reasons"], &summary["used"]["test_rounds"]),
            (&json!(["retries"]), &json!(4))
        );
        let before = self.requests().len();
        let_pass(Duration::from_secs(1));
        assert_eq!(self.requests().len(), before);
    }

    /// The prompts that have refilled the limits.
    pub fn count_prompts(&self) -> usize {
        self.summary()["prompts"].as_array().unwrap().len()
    }

    /// The body of each request that took a step of the scenario.
    pub fn requests(&self) -> Vec<String> {
        let log = self.read("../home/requests.jsonl");
        let requests = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        requests
            .filter(|request| !request["step"].is_null())
            .map(|request| request["body"].to_string())
            .collect()
    }

    /// The first request that has `text`, once there is one.
    #[track_caller]
    pub fn request_with(&self, text: &str) -> String {
        let index = self.model_reads(text);
        self.requests().swap_remove(index)
    }

    /// Waits for the model to be sent `text`, and returns how many requests came before that one.
    #[track_caller]
    pub fn model_reads(&self, text: &str) -> usize {
        wait_for(&format!("the model to read `{text}`"), || {
            self.requests()
                .iter()
                .position(|body| body.contains(text))
                .ok_or_else(|| format!("{:#}", self.summary()))
        })
    }
}
