//! Many runs at once, with one state folder.

use std::time::Duration;

use serde_json::{Value, json};

use super::rig::{Agent, Rig, run};
use crate::support::*;

const RUNS: u64 = 20;
/// Twenty agents start slowly on a small machine.
const PATIENCE: Duration = Duration::from_secs(120);

/// Each run has figures of its own, so that none can pass with another's.
fn scenario(number: u64) -> Value {
    let mut steps: Vec<Value> =
        (0..=number % 3).map(|file| run(&[&format!("python3 calc.py; touch {file}.txt")])).collect();
    steps.push(json!({ "say": "Done.", "tokens": { "input": 100 * number, "output": 1 } }));
    json!({ "steps": steps })
}

#[test]
#[ignore = "needs the real agents: run tests/agents/run"]
fn twenty_runs_at_once_are_each_counted_exactly() {
    let shared = Project::new();
    let state = format!("XDG_STATE_HOME={}/.local/state", shared.home.display());
    let list = || serde_json::from_str::<Vec<Value>>(&shared.shell("supervise list --json")).unwrap();
    let all_are = |state: &str| {
        wait_up_to(PATIENCE, &format!("every run to be {state}"), || {
            let runs = list();
            let count = runs.iter().filter(|run| run["state"] == state).count() as u64;
            if count == RUNS { Ok(runs) } else { Err(shared.shell("supervise list")) }
        })
    };
    let agents = [Agent::Codex, Agent::Claude].into_iter().cycle();
    let rigs: Vec<Rig> =
        (1..=RUNS).zip(agents).map(|(number, agent)| Rig::new(agent, &scenario(number))).collect();

    // Each agent is held before its first command, so that all agents are alive together and then work at once.
    let held = r#"--set 'commands.confirm=["touch 0"]' --set unattended.action=wait --set checkpoint.ask_agent=false"#;
    let start =
        |rig: &Rig| rig.start(&format!("{state} exec supervise {held} -- {}", rig.agent.headless("")));
    let jobs: Vec<Job> = rigs.iter().map(start).collect();
    let paused = all_are("paused");
    Terminal::running(&shared, (80, 24), "supervise").see("20 NEED YOU  20 runs, 20 live");
    let answer = |run: &Value| format!("supervise continue {} & ", run["run"].as_str().unwrap());
    shared.shell(&(paused.iter().map(answer).collect::<String>() + "wait"));

    let ended = all_are("ended");
    for ((number, rig), job) in (1..).zip(&rigs).zip(jobs) {
        assert_exit(&job.wait(), 0);
        let run = ended.iter().find(|run| run["root"] == json!(rig.root)).unwrap();
        let calls = number % 3 + 1;
        let tokens = calls * 1050 + 100 * number + 1;
        let counts =
            ["steps", "tool_calls", "files", "tokens"].map(|key| run["total"][key].as_u64().unwrap());
        assert_eq!((counts, &run["warnings"]), ([calls, calls, calls, tokens], &json!([])), "{run:#}");
        assert_eq!(rig.requests().len() as u64, calls + 1);

        let trace = Trace::parse(&rig.shell(&format!("{state} supervise report --otlp -"))).unwrap();
        let usage =
            |chat: &&Value, kind| chat["attributes"][format!("gen_ai.usage.{kind}_tokens")].as_u64().unwrap();
        let chats = trace.named("chat");
        let traced: u64 = chats.iter().map(|chat| usage(chat, "input") + usage(chat, "output")).sum();
        assert_eq!((chats.len() as u64, traced), (calls + 1, tokens));
        for chat in chats {
            let model = chat["attributes"]["gen_ai.request.model"].as_str().unwrap();
            assert_eq!(chat["name"], format!("chat {model}"));
        }
    }
}
