//! Going on after a break, in the agent's own conversation or from the handoff.

use serde_json::{Value, json};

use super::rig::{Agent, Rig, example, run};
use crate::support::*;

on_each_agent!(
    more_tokens_take_up_the_same_conversation,
    a_deployment_is_repeated_only_without_once,
    a_lost_conversation_starts_again_from_the_handoff,
    the_ladder_outlasts_an_api_error,
    the_other_agent_takes_over_from_the_handoff,
    torn_logs_lose_no_count,
    the_original_flags_still_apply,
    a_filling_context_leaves_a_handoff,
);

fn more_tokens_take_up_the_same_conversation(agent: Agent) {
    let rig = Rig::new(agent, &example("fix"));
    assert_exit(&rig.supervise("--set limits.tokens=2500"), 124);
    let requests = rig.requests().len();
    assert_says(&rig.shell("supervise handoff"), "Fix add()");
    assert_eq!(rig.requests().len(), requests);

    rig.shell("supervise resume --yes --set limits.tokens=50k");
    let first = &rig.requests()[requests];
    assert!(first.contains("is going on (break 1)") && first.contains("Traceback"), "{first}");
    let summary = rig.summary();
    assert_eq!(summary["pauses"].as_array().unwrap().len(), 1);
    assert_eq!(summary["used"]["tokens"], rig.requests().len() * 1050);
}

fn a_deployment_is_repeated_only_without_once(agent: Agent) {
    for (once, deployments) in [("", "x\n"), ("--set 'commands.once=[]'", "x\nx\n")] {
        let steps: Vec<Value> =
            ["sh deploy.sh", "echo one", "sh deploy.sh"].map(|command| run(&[command])).into();
        let rig = Rig::new(agent, &json!({ "steps": steps }));
        rig.write("deploy.sh", "echo x >>../home/deployed; echo release $((40 + 2)) is live");
        assert_exit(&rig.supervise(&format!("--set limits.steps=1 {once}")), 124);
        rig.shell("supervise resume --yes");
        assert_eq!(rig.read("../home/deployed"), deployments);
        assert_eq!(rig.requests().last().unwrap().contains("not run again"), once.is_empty());
    }
}

fn a_lost_conversation_starts_again_from_the_handoff(agent: Agent) {
    let rig = Rig::new(agent, &example("fix"));
    assert_exit(&rig.supervise("--set limits.steps=2"), 124);
    rig.shell("cd; rm -rf .codex/sessions/*/*/*/* .claude/projects/*/*.jsonl .gemini/tmp/*/chats .local/share/opencode/opencode.db*");
    let output = rig.run("supervise resume --yes --set limits.steps=9");
    assert_exit(&output, 0);
    assert_says(&stderr(&output), "a new one starts from the handoff");
    rig.model_reads("Next action");
}

fn the_ladder_outlasts_an_api_error(agent: Agent) {
    // Claude Code tries again by itself before it gives up.
    let errors = vec![json!({ "http_error": 400 }); if agent == Agent::Claude { 5 } else { 1 }];
    let steps = [vec![run(&["echo one >one.txt"])], errors, vec![run(&["echo two >two.txt"])]].concat();
    let rig = Rig::new(agent, &json!({ "steps": steps }));
    assert_exit(&rig.supervise("--set recovery.resumes=3 --set recovery.backoff=1s"), 0);
    let summary = rig.summary();
    assert_eq!((&summary["files"], &summary["used"]["retries"]), (&json!(["one.txt", "two.txt"]), &json!(0)));
    rig.model_reads("is going on (break 1)");
}

fn the_other_agent_takes_over_from_the_handoff(agent: Agent) {
    let mut rig = Rig::new(agent, &example("fix"));
    assert_exit(&rig.supervise("--set limits.tokens=2500"), 124);
    let (other, command) =
        if agent == Agent::Codex { (Agent::Claude, "claude -p") } else { (Agent::Codex, "codex exec") };
    rig.set_up(other);
    let requests = rig.requests().len();
    rig.shell(&format!("supervise resume --yes --set limits.tokens=50k -- {command}"));
    assert_eq!(rig.model_reads("Next action"), requests);
    let summary = rig.summary();
    assert_eq!(summary["agent"], other.program());
    assert_eq!(summary["used"]["tokens"], rig.requests().len() * 1050);
}

fn torn_logs_lose_no_count(agent: Agent) {
    let rig = Rig::new(agent, &example("fix"));
    assert_exit(&rig.supervise("--set limits.tokens=2500"), 124);
    rig.shell(
        r#"find ~ -mindepth 2 -name '*.jsonl' | while read -r log; do printf '{"type":"res' >>"$log"; done"#,
    );
    rig.write("notes.txt", "mine");
    let output = rig.run("supervise resume --yes --set limits.tokens=50k");
    assert_exit(&output, 0);
    assert_says(&stderr(&output), "not by the agent: notes.txt");
    assert_eq!(rig.summary()["used"]["tokens"], rig.requests().len() * 1050);
}

fn a_filling_context_leaves_a_handoff(agent: Agent) {
    let mut filling = run(&["true"]);
    filling["tokens"] = json!({ "input": match agent { Agent::Codex => 215_000, Agent::Opencode => 165_000, Agent::Gemini => 840_000, _ => 820_000 } });
    let copy = run(&["cp ../home/.local/state/supervise/runs/*/handoff.md ../home/then.md"]);
    let rig = Rig::new(agent, &json!({ "steps": [filling, copy] }));
    assert_exit(&rig.supervise("--set signals.context=warn"), 0);
    assert_eq!(rig.summary()["warnings"][0]["kind"], "context");
    assert_says(&rig.read("../home/then.md"), "Fix add()");
}

fn the_original_flags_still_apply(agent: Agent) {
    let (flags, signs) = match agent {
        Agent::Codex => ("-m gpt-5.5 --sandbox read-only", ["gpt-5.5", "read-only"]),
        Agent::Claude => ("--model haiku --append-system-prompt 'Mind the gap'", ["haiku", "Mind the gap"]),
        Agent::Gemini => {
            ("--include-directories /usr/share/git-core -y", ["/usr/share/git-core", "(break 1)"])
        }
        _ => ("--agent plan", ["Plan Mode", "(break 1)"]),
    };
    let rig = Rig::new(agent, &json!({ "steps": [run(&["true"]), run(&["true"]), run(&["touch written"])] }));
    assert_exit(
        &rig.run(&format!("exec supervise --set limits.tokens=1500 -- {}", agent.headless(flags))),
        124,
    );
    rig.shell("supervise resume --yes --set limits.tokens=50k");
    let request = rig.requests().pop().unwrap();
    assert!(signs.iter().chain(&["(break 1)"]).all(|sign| request.contains(sign)), "{request}");
    assert_eq!(rig.has("written"), agent != Agent::Codex);
}
