//! The example project, with an agent set up to talk to a scripted model of its own.

use std::ops::Deref;
use std::path::PathBuf;
use std::process::Output;
use std::{env, fs};

use serde_json::{Value, json};

use crate::support::{Job, Project, wait_for};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Agent {
    Codex,
    Claude,
}

impl Agent {
    pub fn program(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
        }
    }

    /// The whole headless command, with more of the agent's own flags.
    pub fn headless(self, flags: &str) -> String {
        match self {
            Self::Codex => format!("codex exec {flags} 'Fix add()'"),
            Self::Claude => format!("claude {flags} -p 'Fix add()'"),
        }
    }
}

pub struct Rig {
    pub agent: Agent,
    project: Project,
    _model: Job,
}

impl Deref for Rig {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

fn kit() -> PathBuf {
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
        let kit = kit().display().to_string();
        let project = Project::new();
        project.shell(&format!("cp {kit}/example/project/* . && git add . && git commit -qm start"));
        project.write("../home/scenario.json", scenario.to_string());
        let model = project.start(&format!("exec python3 {kit}/model/scripted_model.py ~/scenario.json --port-file ~/port --log ~/requests.jsonl"));
        let mut rig = Self { agent, project, _model: model };
        rig.set_up(agent);
        rig
    }

    /// Points an agent at this rig's model.
    pub fn set_up(&mut self, agent: Agent) {
        let url = format!("http://127.0.0.1:{}", self.pid("port"));
        let exports =
            self.shell(&format!("MODEL_URL={url} {}/model/launch/{}", kit().display(), agent.program()));
        for word in shlex::split(&exports).unwrap() {
            self.project.env.extend(word.split_once('=').map(|(name, value)| (name.into(), value.into())));
        }
    }

    /// Runs the headless agent to its end, under these options of ours.
    pub fn supervise(&self, options: &str) -> Output {
        self.run(&format!("exec supervise {options} -- {}", self.agent.headless("")))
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
