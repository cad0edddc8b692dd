//! What Codex spends where no hook shows it, and the calls that it does not spend.

use serde_json::{Value, json};

use super::rig::{Agent, Rig, run};
use super::tmux::Tmux;
use crate::support::*;

on_agents!(
    [codex]
    a_goal_that_only_talks_is_one_prompt_and_is_paused,
    a_queued_message_refills_no_limit,
    each_kind_of_waiting_is_a_poll,
    a_failing_test_that_is_typed_into_a_repl_again_and_again_is_a_cycle,
    typed_commands_stop_at_the_limit,
    a_call_that_the_persons_hook_denies_is_not_charged,
    a_call_that_the_person_declines_is_not_charged,
    a_call_that_the_sandbox_blocks_is_charged,
    a_crashed_gate_denies_the_call,
    a_resume_goes_on_in_the_same_place_whatever_the_flags,
);

fn tool(name: &str, args: &Value) -> Value {
    json!({ "do": [{ "tool": name, "args": args }] })
}

fn script(code: &str) -> Value {
    tool("exec", &json!({ "input": code }))
}

/// Opens `program`, and then types `line` into it for ever. Each response waits until the program prints `prompt`.
fn typing(program: &str, line: &str, prompt: &str) -> Value {
    let wait = format!(
        r#"let shown = r.output;
        while (!shown.endsWith("{prompt}")) shown += (await tools["write_stdin"]({{session_id: load("id")}})).output;
        text(shown);"#
    );
    let open = format!(
        r#"const r = await tools.exec_command({{cmd: "{program}", tty: true, yield_time_ms: 500}});
        store("id", r.session_id); {wait}"#
    );
    let type_line = format!(
        r#"const r = await tools.write_stdin({{session_id: load("id"), chars: "{line}\n", yield_time_ms: 500}}); {wait}"#
    );
    json!({ "steps": [script(&open), script(&type_line)], "repeat_from": 1 })
}

/// The journal's entries of one type.
fn records(rig: &Rig, kind: &str) -> Vec<Value> {
    let journal = rig.shell("cat ~/.local/state/supervise/runs/*/journal.jsonl");
    let entries = journal.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    entries.filter(|entry| entry["type"] == kind).collect()
}

fn a_goal_that_only_talks_is_one_prompt_and_is_paused(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [{ "say": "Answer {n}." }], "repeat_from": 0 }));
    let tmux = Tmux::prompting(&rig, "", "Hello");
    tmux.see("Answer 1.");
    tmux.prompt("/goal Keep talking");
    tmux.form(1);
    assert_eq!(rig.summary()["pauses"][0]["reasons"], json!(["only_talk"]));
    assert!(rig.requests().len() <= 11, "{}", rig.requests().len());
    let prompts = [records(&rig, "task_started"), records(&rig, "prompted")].concat();
    assert_eq!(
        prompts.iter().map(|it| it["prompt"].as_str().unwrap()).collect::<Vec<_>>(),
        ["Hello", "Keep talking"]
    );
}

fn a_queued_message_refills_no_limit(agent: Agent) {
    let steps = [run(&["touch one"]), json!({ "say": "First done." }), run(&["touch two"])];
    let rig = Rig::new(agent, &json!({ "steps": steps }));
    let tmux = Tmux::prompting(&rig, "--set limits.tool_calls=1", "Hello");
    tmux.see("First done.");
    rig.shell(&format!(
        "codex queue --thread {} --message More",
        records(&rig, "session_started")[0]["session"]
    ));
    tmux.form(1);
    assert!(rig.has("one") && !rig.has("two"));
}

fn each_kind_of_waiting_is_a_poll(agent: Agent) {
    let steps = [
        script(
            r#"store("id", (await tools.exec_command({cmd: "cat", tty: true, yield_time_ms: 250})).session_id);"#,
        ),
        script(r#"text(await tools.write_stdin({session_id: load("id"), chars: "", yield_time_ms: 250}));"#),
        tool("list_agents", &json!({})),
        tool("sleep", &json!({ "duration_ms": 10 })),
        tool("wait", &json!({ "cell_id": "99" })),
    ];
    let rig = Rig::new(agent, &json!({ "steps": steps }));
    assert_exit(&rig.supervise(""), 0);
    let calls = records(&rig, "call_admitted");
    let actions: Vec<&Value> = calls.iter().skip(1).map(|entry| &entry["call"]["action"]).collect();
    assert_eq!(actions, ["poll"; 4], "{calls:#?}");
}

fn a_failing_test_that_is_typed_into_a_repl_again_and_again_is_a_cycle(agent: Agent) {
    let line = "import os; os.system('python3 -m unittest; printf x >>~/runs')";
    let rig = Rig::new(agent, &typing("python3 -i", line, ">>> "));
    assert_exit(&rig.supervise(""), 124);
    let summary = rig.summary();
    assert_eq!(
        (&summary["pauses"][0]["reasons"], &summary["enforcement"]),
        (&json!(["cycle"]), &json!("gate"))
    );
    assert_eq!(rig.read("../home/runs"), "xxxx");
}

fn typed_commands_stop_at_the_limit(agent: Agent) {
    let rig = Rig::new(agent, &typing("sh", "printf {n} >>~/typed", "$ "));
    assert_exit(&rig.supervise("--set limits.tool_calls=4 --set checkpoint.ask_agent=true"), 124);
    assert_eq!(rig.read("../home/typed"), "234");
}

fn a_call_that_the_persons_hook_denies_is_not_charged(agent: Agent) {
    for model in ["", "-m gpt-5.5"] {
        let patch = json!({ "do": [{ "write": "FORBIDDEN.txt", "content": "x" }] });
        let steps = [
            run(&["echo FORBIDDEN"]),
            patch,
            run(&["false"]),
            run(&["echo FORBIDDEN again"]),
            run(&["touch done"]),
        ];
        let rig = Rig::new(agent, &json!({ "steps": steps }));
        let hook = json!({ "type": "command", "command": "! grep -q FORBIDDEN || { echo No >&2; exit 2; }" });
        rig.write(
            "../home/.codex/hooks.json",
            json!({ "hooks": { "PreToolUse": [{ "hooks": [hook] }] } }).to_string(),
        );
        let command = agent.headless(&format!("--dangerously-bypass-hook-trust {model}"));
        assert_exit(&rig.run(&format!("exec supervise --set limits.tool_calls=2 -- {command}")), 0);
        assert!(rig.has("done"));
        assert_eq!(rig.summary()["used"]["tool_calls"], 2, "{model}");
    }
}

fn a_call_that_the_person_declines_is_not_charged(agent: Agent) {
    let input =
        json!({ "cmd": "touch made", "sandbox_permissions": "require_escalated", "justification": "Needed" });
    let patch = json!({ "do": [{ "write": "made.txt", "content": "x" }] });
    for model in ["", "-m gpt-5.5"] {
        let rig = Rig::new(agent, &json!({ "steps": [tool("exec_command", &input), patch] }));
        let tmux =
            Tmux::running(&rig, &format!("supervise -- codex -s read-only -a on-request {model} Hello"));
        if !model.is_empty() {
            tmux.see("Use existing model");
            tmux.press(&["Down", "Enter"]);
        }
        for (declined, question) in [(1, "run the following command"), (2, "make the following edits")] {
            tmux.see(question);
            tmux.press(&["Escape"]);
            wait_for("the refund", || {
                if records(&rig, "call_declined").len() == declined { Ok(()) } else { Err(tmux.screen()) }
            });
            assert_eq!(rig.summary()["used"]["tool_calls"], 0, "{model}");
            tmux.prompt("Go on");
        }
    }
}

fn a_call_that_the_sandbox_blocks_is_charged(agent: Agent) {
    let patch = json!({ "do": [{ "write": "made.txt", "content": "x" }] });
    let rig = Rig::new(agent, &json!({ "steps": [run(&["touch made"]), patch] }));
    assert_exit(&rig.run(&format!("exec supervise -- {}", agent.headless("-s read-only"))), 0);
    assert!(!rig.has("made") && !rig.has("made.txt"));
    assert_eq!(rig.summary()["used"]["tool_calls"], 2);
}

fn a_crashed_gate_denies_the_call(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "steps": [run(&["chmod -x ~/copy/*"]), run(&["touch made"])] }));
    rig.shell("mkdir ~/copy; cp $(realpath $(command -v supervise))* ~/copy");
    rig.run(&format!("exec ~/copy/supervise -- {}", agent.headless("")));
    rig.model_reads("The gate of supervise has failed");
    assert!(!rig.has("made"));
}

fn a_resume_goes_on_in_the_same_place_whatever_the_flags(agent: Agent) {
    const PIXEL: &str =
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
    for arguments in [
        "exec 'Fix add()' -i shot.png",
        "exec --worktree -C . 'Fix add()'",
        "exec --ephemeral 'Fix add()'",
        "review --uncommitted",
        "exec --json review --commit HEAD --title Start",
    ] {
        let steps = [run(&["touch work"]), run(&["true"]), run(&["cp work ~/same-place"])];
        let rig = Rig::new(agent, &json!({ "steps": steps }));
        rig.shell(&format!("echo {PIXEL} | base64 -d >shot.png"));
        let stopped = rig.run(&format!("exec supervise --set limits.tool_calls=1 -- codex {arguments}"));
        assert_exit(&stopped, 124);
        rig.shell("supervise resume --yes --set limits.tool_calls=9");
        assert!(rig.has("../home/same-place"), "{arguments}");
    }
}
