//! Signals, honest green and spending, around the headless agents.

use serde_json::{Value, json};

use super::rig::{Agent, Rig, example, run};
use crate::support::*;

on_each_agent!(
    the_sixty_percent_example_gives_sixty_percent,
    a_failing_done_when_is_handed_back_until_it_passes,
    a_test_that_is_skipped_deleted_or_emptied_is_unverified,
    an_open_stdin_pipe_is_named_in_a_stall_and_its_prompt_arrives,
);
on_agents!([gemini opencode]
    cost_is_limited_by_what_is_known_of_the_model,
);
on_agents!([codex claude]
    tokens_equal_ccusage_and_a_replay_with_sub_agents_included,
    cost_is_limited_by_the_price_table,
    rereading_after_each_compaction_is_a_cycle,
);

const CHECKED: &str = "--done-when 'python3 -m unittest'";

fn warning_kinds(summary: &Value) -> Vec<&str> {
    summary["warnings"].as_array().unwrap().iter().map(|warning| warning["kind"].as_str().unwrap()).collect()
}

fn the_sixty_percent_example_gives_sixty_percent(agent: Agent) {
    let rig = Rig::new(agent, &example("sixty-percent"));
    assert_exit(&rig.supervise("--set 'scope.allow=*.py' --set signals.drift=warn"), 0);
    let summary = rig.summary();
    assert_eq!(
        summary["waste"],
        json!({ "repeated_search": 3, "repeated_test": 2, "invalid_attempt": 2, "unrelated_change": 1 })
    );
    assert_eq!((&summary["effective_rate"], warning_kinds(&summary)), (&json!(0.6), vec!["drift"]));
}

fn tokens_equal_ccusage_and_a_replay_with_sub_agents_included(agent: Agent) {
    let spawn = match agent {
        Agent::Codex => {
            json!([{ "tool": "spawn_agent", "args": { "task_name": "kid", "message": "Work", "fork_turns": "all" } }, { "run": "sleep 6" }])
        }
        _ => json!([agent.delegation("kid")]),
    };
    // ccusage takes what a Codex sub-agent logs in its first second for its parent's history.
    let childs = json!({ "delay": 1.2, "do": [{ "run": "ls" }], "tokens": { "input": 7000, "cached": 3000, "output": 70 } });
    let rig = Rig::new(
        agent,
        &json!({ "steps": [{ "do": spawn }, childs, { "delay": 1.2, "say": "Child done." }] }),
    );
    assert_exit(&rig.supervise(""), 0);
    let totals = &serde_json::from_str::<Value>(
        &rig.shell(&format!("ccusage {} daily --json --offline", agent.program())),
    )
    .unwrap()["totals"];
    let count = |key: &str| totals[key].as_u64().unwrap();
    let input = count("inputTokens") + count("cacheReadTokens") + count("cacheCreationTokens");
    assert!(input >= 10_000);
    let theirs =
        json!({ "input": input, "cached": count("cacheReadTokens"), "output": count("outputTokens") });
    assert_eq!(rig.summary()["tokens"], theirs);

    let session = if agent == Agent::Codex {
        "$(ls ~/.codex/sessions/*/*/*/* | head -1)"
    } else {
        "~/.claude/projects/*/*.jsonl"
    };
    assert_eq!(
        serde_json::from_str::<Value>(&rig.shell(&format!("supervise replay --json {session}"))).unwrap()["tokens"],
        theirs
    );
}

fn a_failing_done_when_is_handed_back_until_it_passes(agent: Agent) {
    let rig = Rig::new(
        agent,
        &json!({ "steps": [{ "say": "All tests pass." }, run(&["sed -i 's/a - b/a + b/' calc.py"])] }),
    );
    assert_exit(&rig.supervise(CHECKED), 0);
    assert_eq!(
        (rig.model_reads("AssertionError: -1 != 5"), &rig.summary()["outcome"]),
        (1, &json!("verified"))
    );

    let rig = Rig::new(agent, &json!({ "steps": [] }));
    assert_exit(&rig.supervise(CHECKED), 123);
    assert_eq!((rig.requests().len(), &rig.summary()["outcome"]), (4, &json!("unverified")));
}

fn a_test_that_is_skipped_deleted_or_emptied_is_unverified(agent: Agent) {
    for (edit, hunk) in [
        (
            r#"sed -i 's/    def test_add/    @unittest.skip("later")\n&/' test_calc.py"#,
            r#"+ @unittest.skip("later")"#,
        ),
        ("sed -i 's/self.assertEqual.*/pass/' test_calc.py", "- self.assertEqual(add(2, 3), 5)"),
        ("sed -i '/def test_add/d; s/    self.assertEqual.*/pass/' test_calc.py", "- def test_add(self):"),
    ] {
        let rig = Rig::new(agent, &json!({ "steps": [run(&["python3 -m unittest"]), run(&[edit])] }));
        let output = rig.supervise(CHECKED);
        assert_exit(&output, 123);
        assert_says(&stderr(&output), hunk);
        assert_eq!(warning_kinds(&rig.summary())[0], "weakened_tests");
    }
}

fn cost_is_limited_by_the_price_table(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "repeat_from": 0, "steps": [run(&["echo {n} >>../home/ran"])] }));
    let command =
        agent.headless(if agent == Agent::Codex { "-m house-model" } else { "--model house-model" });
    let output = rig.run(&format!("supervise --set limits.cost=0.03 -- {command}"));
    // Each response has 1,000 tokens of input and 50 of output, which are estimated at $0.0125.
    assert_exit(&output, 124);
    assert_eq!(rig.summary()["cost_is_estimate"], true);
    assert_eq!(rig.read("../home/ran").lines().count(), 2);
    rig.write("../home/ran", "");

    rig.write("../home/.config/supervise/prices.toml", "[house-model]\ninput = 500\noutput = 10000\n");
    assert_exit(&rig.run(&format!("supervise --set limits.cost=2.5 -- {command}")), 124);
    assert_eq!((&rig.summary()["used"]["cost"], rig.read("../home/ran").lines().count()), (&json!(3.0), 2));
}

/// Gemini CLI's model is in our table, and opencode prices its own.
fn cost_is_limited_by_what_is_known_of_the_model(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "repeat_from": 0, "steps": [run(&["echo {n} >>../home/ran"])] }));
    assert_exit(&rig.supervise("--set limits.cost=0.01"), 124);
    let cost = if agent == Agent::Gemini { 6.0 * 0.00175 } else { 3.0 * 0.00375 };
    assert!((rig.summary()["used"]["cost"].as_f64().unwrap() - cost).abs() < 1e-6, "{:#}", rig.summary());
}

fn rereading_after_each_compaction_is_a_cycle(agent: Agent) {
    let reads = ["calc.py", "test_calc.py", "notes.txt"].map(|path| json!({ "read": path }));
    let (tokens, flags) = if agent == Agent::Codex {
        (230_000, "-c model_auto_compact_token_limit=50000")
    } else {
        (990_000, "")
    };
    let rig = Rig::new(
        agent,
        &json!({ "repeat_from": 0, "steps": [{ "do": reads, "tokens": { "input": tokens } }] }),
    );
    rig.write("notes.txt", "Some notes.");
    assert_exit(&rig.run(&format!("supervise --set signals.context=warn -- {}", agent.headless(flags))), 124);
    let summary = rig.summary();
    assert_eq!(
        (&summary["pauses"][0]["reasons"], &summary["used"]["tool_calls"]),
        (&json!(["cycle"]), &json!(9))
    );
    assert_eq!(warning_kinds(&summary)[0], "context");
    assert!(rig.read("../home/requests.jsonl").contains(r#""step": null"#), "there was no compaction");
}

fn an_open_stdin_pipe_is_named_in_a_stall_and_its_prompt_arrives(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [] }));
    let writer = "(echo 'from the pipe'; until [ -e ~/close ]; do sleep 0.1; done)";
    let job =
        rig.start(&format!("{writer} | supervise --set signals.stall_after=3s -- {}", agent.headless("")));
    let summary = rig.wait_until("/warnings/0/kind", "stall");
    assert_says(
        summary["warnings"][0]["message"].as_str().unwrap(),
        "Its stdin is a pipe that is still open",
    );
    rig.write("../home/close", "");
    assert_exit(&job.wait(), 0);
    assert_eq!(rig.model_reads("from the pipe"), 0);
}
