//! Headless agents under the gate.

use serde_json::{Value, json};

use super::rig::{Agent, Rig, example, run};
use crate::support::*;

on_each_agent!(
    the_stuck_example_stops_after_exactly_four_test_runs,
    the_fix_example_runs_untouched_with_exact_counts,
    the_call_that_would_exceed_a_limit_never_runs,
    a_repeated_missing_script_is_stopped_and_named,
    edits_that_never_apply_are_stopped,
    ten_sub_agents_are_charged_to_the_run_and_all_pause,
    a_sub_agents_calls_and_tokens_are_counted_exactly,
    lines_that_share_a_response_count_once_and_nothing_runs_past_the_tokens,
    the_agents_account_fills_the_checkpoint_and_continue_goes_on,
    an_agent_that_ignores_the_request_is_held_after_two_responses,
    after_a_replan_no_call_runs_before_the_model_has_the_note,
    without_hooks_the_agent_is_frozen_and_we_say_so,
    with_our_binary_removed_the_agent_still_cannot_run_on,
    the_users_own_hooks_run_and_their_settings_stay,
    a_killed_supervise_leaves_no_agent,
);
on_agents!([codex claude]
    a_result_that_arrives_later_still_counts,
);

const WAITING: &str = "exec supervise --set unattended.action=wait";

fn counts(summary: &Value) -> [u64; 6] {
    ["steps", "files", "retries", "test_rounds", "tool_calls", "tokens"]
        .map(|key| summary["used"][key].as_u64().unwrap())
}

fn the_stuck_example_stops_after_exactly_four_test_runs(agent: Agent) {
    let rig = Rig::new(agent, &example("stuck"));
    rig.shell("echo \"open('../home/test-runs', 'a').write('x')\" >>test_calc.py");
    assert_exit(&rig.supervise(""), 124);
    assert_eq!(rig.read("../home/test-runs"), "xxxx");
    let summary = rig.summary();
    assert_eq!(counts(&summary), [8, 1, 3, 4, 8, 8400]);
    assert_eq!(
        (&summary["pauses"][0]["reasons"], &summary["enforcement"]),
        (&json!(["retries"]), &json!("gate"))
    );
    assert_eq!(rig.requests().len(), 8);
}

fn the_fix_example_runs_untouched_with_exact_counts(agent: Agent) {
    let rig = Rig::new(agent, &example("fix"));
    let output = rig.supervise("");
    assert_exit(&output, 0);
    let prints_all = matches!(agent, Agent::Gemini | Agent::Opencode);
    let earlier = if prints_all { "I will reproduce the failure.\nThe sign is wrong.\n" } else { "" };
    assert_eq!(stdout(&output), format!("{earlier}Fixed add(); the test passes.\n"));
    let summary = rig.summary();
    assert_eq!(counts(&summary), [4, 1, 0, 2, 4, 5250]);
    assert_eq!(summary["tokens"], json!({ "input": 5000, "cached": 0, "output": 250 }));
    for key in ["pauses", "warnings", "left_running"] {
        assert_eq!(summary[key], json!([]), "{key}");
    }
    assert_eq!((&summary["files"], &summary["skipped_lines"]), (&json!(["calc.py"]), &json!(0)));
    assert!(rig.requests().iter().all(|body| !body.contains("[supervise]")));
}

fn the_call_that_would_exceed_a_limit_never_runs(agent: Agent) {
    let commands =
        ["a", "b", "c", "d"].map(|name| format!("python3 -c \"open('../home/ran/{name}{{n}}', 'w')\""));
    let writes = ["a", "b", "c", "d"]
        .map(|name| json!({ "write": format!("ran/{name}{{n}}"), "content": format!("{name}{{n}}\n") }));
    let commands = (run(&commands.each_ref().map(String::as_str)), "../home/ran");
    // The older model makes a response's calls at once, and the default one in turn.
    for flags in if agent == Agent::Codex { &["", "-m gpt-5.5"][..] } else { &[""] } {
        for (limit, (step, folder)) in
            [("steps", &commands), ("tool_calls", &commands), ("files", &(json!({ "do": writes }), "ran"))]
        {
            let rig = Rig::new(agent, &json!({ "repeat_from": 0, "steps": [step] }));
            rig.shell(&format!("mkdir {folder}"));
            assert_exit(
                &rig.run(&format!("supervise --set limits.{limit}=6 -- {}", agent.headless(flags))),
                124,
            );
            assert_eq!(rig.shell(&format!("ls {folder}")).lines().count(), 6, "{limit} {flags}");
            let summary = rig.summary();
            assert_eq!(
                (&summary["used"][limit], &summary["pauses"][0]["reasons"]),
                (&json!(6), &json!([limit]))
            );
        }
    }
}

fn a_repeated_missing_script_is_stopped_and_named(agent: Agent) {
    let rig = Rig::new(agent, &json!({ "repeat_from": 0, "steps": [run(&["python3 missing.py"])] }));
    let output = rig.supervise("");
    assert_exit(&output, 124);
    assert_says(&stderr(&output), "`python3 missing.py` failed 4 times");
    assert_says(rig.summary()["pauses"][0]["messages"][0].as_str().unwrap(), "No such file or directory");
    assert_eq!(rig.requests().len(), 4);
}

fn edits_that_never_apply_are_stopped(agent: Agent) {
    let edit =
        json!({ "edit": "calc.py", "old": "    return a - b  # guess {n}", "new": "    return a + b" });
    let steps = [json!({ "do": [{ "read": "calc.py" }] }), json!({ "do": [edit] })];
    let rig = Rig::new(agent, &json!({ "repeat_from": 0, "steps": steps }));
    assert_exit(&rig.supervise(""), 124);
    let summary = rig.summary();
    assert_eq!(summary["pauses"][0]["reasons"], json!(["cycle"]));
    assert!(summary["used"]["tool_calls"].as_u64().unwrap() <= 12, "{summary:#}");
}

fn ten_sub_agents_are_charged_to_the_run_and_all_pause(agent: Agent) {
    let spawn = |number: u8| agent.delegation(&format!("kid{number}"));
    // Each answer is slow enough for all ten to have asked before the first is charged.
    let spend = json!({ "delay": 8, "do": [{ "run": "echo {n} >>../home/ran" }], "tokens": { "input": 50_000, "output": 0 } });
    let first =
        json!({ "do": (0..10).map(spawn).collect::<Vec<_>>(), "tokens": { "input": 0, "output": 0 } });
    let rig = Rig::new(agent, &json!({ "repeat_from": 1, "steps": [first, spend] }));
    let flags = if agent == Agent::Codex { "-c agents.max_threads=10" } else { "" };
    let job = rig.start(&format!("{WAITING} --set limits.tokens=200k -- {}", agent.headless(flags)));
    assert_eq!(rig.wait_until("/state", "paused")["pauses"][0]["reasons"], json!(["tokens"]));
    let requests = rig.requests().len();
    assert!(requests >= 11, "{requests} requests");
    // Every response that was already on its way is charged, and starts nothing.
    // opencode charges one only after its call has run, so there the first ten run.
    let (charged, ran) = if agent == Agent::Opencode { (10, 10) } else { (requests - 1, 4) };
    rig.wait_until("/used/tokens", charged * 50_000);
    assert_eq!(rig.requests().len(), requests);
    assert!(rig.read("../home/ran").lines().count() <= ran);
    rig.shell("supervise stop");
    assert_exit(&job.wait(), 124);
}

fn a_sub_agents_calls_and_tokens_are_counted_exactly(agent: Agent) {
    // Codex's main thread goes on beside its child, so it is kept busy.
    let waiting = (agent == Agent::Codex).then(|| json!({ "run": "sleep 6" }));
    let first: Vec<Value> = [agent.delegation("kid")].into_iter().chain(waiting).collect();
    let test = json!({ "do": [{ "run": "python3 -m unittest" }], "tokens": { "input": 7000, "output": 70 } });
    let end = match agent {
        Agent::Gemini => {
            json!({ "do": [{ "tool": "complete_task", "args": { "result": { "response": "It fails." } } }] })
        }
        _ => json!({ "say": "It fails." }),
    };
    let rig = Rig::new(agent, &json!({ "steps": [{ "do": first }, test, end] }));
    assert_exit(&rig.supervise(""), 0);
    let summary = rig.summary();
    let [steps, _, _, test_rounds, _, tokens] = counts(&summary);
    assert_eq!((steps, test_rounds, tokens), (2, 1, 7070 + 1050 * (rig.requests().len() as u64 - 1)));
    assert_eq!((&summary["ledger"][0]["attempts"][0]["step"], &summary["warnings"]), (&json!(2), &json!([])));
}

fn lines_that_share_a_response_count_once_and_nothing_runs_past_the_tokens(agent: Agent) {
    let tokens = json!({ "input": 700, "cached": 600, "output": 200 });
    let step = json!({ "think": "Hm.", "say": "Step {n}.", "do": [{ "run": "echo {n} >>../home/ran" }], "tokens": tokens });
    let rig = Rig::new(agent, &json!({ "repeat_from": 0, "steps": [step] }));
    assert_exit(&rig.supervise("--set limits.tokens=700"), 124);
    assert_eq!(rig.summary()["tokens"], json!({ "input": 2100, "cached": 1800, "output": 600 }));
    // opencode tells a response's tokens only after its calls.
    assert_eq!(rig.read("../home/ran"), if agent == Agent::Opencode { "1\n2\n3\n" } else { "1\n2\n" });
}

fn the_agents_account_fills_the_checkpoint_and_continue_goes_on(agent: Agent) {
    let account = json!({ "say": "Progress: Read it.\nRemaining: The fix.\nNext: Flip the sign.\nHypothesis: add subtracts." });
    let rig = Rig::new(
        agent,
        &json!({ "steps": [run(&["ls"]), run(&["touch fixed"]), account, run(&["touch fixed"])] }),
    );
    let job = rig.start(&format!("{WAITING} --set limits.steps=1 -- {}", agent.headless("")));
    let summary = rig.wait_until("/state", "paused");
    assert_eq!(
        (&summary["checkpoint"]["next"], &summary["checkpoint"]["reason_to_continue"]),
        (&json!("Flip the sign."), &json!("add subtracts."))
    );
    assert_eq!(summary["claimed_fields"], json!(["progress", "remaining", "next", "reason_to_continue"]));
    assert!(!rig.has("fixed"));
    rig.shell("supervise continue");
    assert_exit(&job.wait(), 0);
    assert_eq!(rig.model_reads("Repeat the call that was refused"), 3);
    assert!(rig.has("fixed"));
}

fn an_agent_that_ignores_the_request_is_held_after_two_responses(agent: Agent) {
    let rig = Rig::new(agent, &example("stuck"));
    let _job = rig.start(&format!("{WAITING} -- {}", agent.headless("")));
    assert_eq!(counts(&rig.wait_until("/state", "paused"))[..5], [8, 1, 3, 4, 8]);
    assert_eq!(rig.requests().len(), 10);
    rig.wait_until("/used/tokens", 10_500);
}

fn after_a_replan_no_call_runs_before_the_model_has_the_note(agent: Agent) {
    let failing = run(&["echo 'x = {n}' >>calc.py; python3 missing.py"]);
    let steps = [failing.clone(), failing, run(&["touch ../home/ran-{n}"]), run(&["touch ../home/ran-{n}"])];
    let rig = Rig::new(agent, &json!({ "steps": steps }));
    let job = rig.start(&format!(
        "{WAITING} --set checkpoint.ask_agent=false --set limits.retries=1 -- {}",
        agent.headless("")
    ));
    rig.wait_until("/state", "paused");
    rig.shell("supervise replan --note 'Write the script first'");
    assert_exit(&job.wait(), 0);
    let before_note = rig.model_reads("Write the script first");
    assert_eq!((rig.has("../home/ran-3"), rig.has("../home/ran-4")), (before_note == 2, true));
    assert_says(
        &rig.requests()[before_note],
        "Goal: Fix add()\\nAlready failed 2 times: `python3 missing.py`",
    );
}

fn without_hooks_the_agent_is_frozen_and_we_say_so(agent: Agent) {
    let mut scenario = example("stuck");
    scenario["steps"].as_array_mut().unwrap().iter_mut().for_each(|step| step["delay"] = json!(1));
    let rig = Rig::new(agent, &scenario);
    rig.write(".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#);
    let flags = match agent {
        Agent::Codex => "--disable hooks",
        Agent::Claude => r#"--settings '{"disableAllHooks":true}'"#,
        Agent::Opencode => "--pure",
        _ => "",
    };
    let output = rig.run(&format!("supervise -- {}", agent.headless(flags)));
    assert_exit(&output, 124);
    assert_says(&stderr(&output), "The agent is not running our hooks");
    let summary = rig.summary();
    assert_eq!(
        (&summary["enforcement"], &summary["pauses"][0]["reasons"]),
        (&json!("freeze"), &json!(["retries"]))
    );
    assert_eq!(counts(&summary)[1..4], [1, 3, 4]);
}

/// The agent's hooks then cannot start, and some agents run a call whose hook has failed.
fn with_our_binary_removed_the_agent_still_cannot_run_on(agent: Agent) {
    let mut steps = vec![run(&["rm bin/supervise"])];
    steps.extend((0..20).map(|_| json!({ "do": [{ "run": "echo {n} >>ran; ./{n}" }], "delay": 0.5 })));
    let rig = Rig::new(agent, &json!({ "steps": steps }));
    rig.shell("echo bin >.gitignore; mkdir bin; cp \"$(command -v supervise)\" bin");
    let output = rig.run(&format!("bin/supervise --set limits.steps=6 -- {}", agent.headless("")));
    assert!(!rig.has("bin/supervise") && rig.read("ran").lines().count() <= 7, "{}", rig.read("ran"));
    assert_says(&stderr(&output), "has been removed");
}

fn the_users_own_hooks_run_and_their_settings_stay(agent: Agent) {
    let rig = Rig::new(agent, &example("fix"));
    let hook = "echo >>$HOME/own-hook";
    let (flags, settings) = match agent {
        Agent::Codex => (
            format!(
                r#"--dangerously-bypass-hook-trust -c 'hooks.PreToolUse=[{{hooks=[{{type="command",command="{hook}"}}]}}]'"#
            ),
            "../home/.codex/config.toml",
        ),
        Agent::Claude => (
            format!(
                r#"--settings '{{"hooks":{{"PreToolUse":[{{"hooks":[{{"type":"command","command":"{hook}"}}]}}]}}}}'"#
            ),
            "../home/.claude/settings.json",
        ),
        Agent::Gemini => {
            let hooks = json!({ "BeforeTool": [{ "hooks": [{ "type": "command", "command": hook }] }] });
            let mut settings: Value =
                serde_json::from_str(&rig.read("../home/.gemini/settings.json")).unwrap();
            settings["hooks"] = hooks;
            rig.write("../home/.gemini/settings.json", settings.to_string());
            (String::new(), "../home/.gemini/settings.json")
        }
        _ => {
            let plugin = format!(
                "export const Own = async ({{ $ }}) => ({{ 'tool.execute.before': () => $`sh -c '{hook}'` }})"
            );
            rig.write("../home/.config/opencode/plugins/own.js", plugin);
            (String::new(), "../home/.config/opencode/plugins/own.js")
        }
    };
    let before = rig.read(settings);
    assert_exit(&rig.run(&format!("supervise -- {}", agent.headless(&flags))), 0);
    assert_eq!(rig.read("../home/own-hook").len(), 4);
    assert_eq!(rig.summary()["warnings"], json!([]));
    assert_eq!(rig.read(settings), before);
    assert!(!rig.has("../home/.gemini/extensions/supervise-run"));
    assert_eq!(rig.shell("git status --porcelain --ignored"), " M calc.py\n");
}

fn a_killed_supervise_leaves_no_agent(agent: Agent) {
    let rig = Rig::new(
        agent,
        &json!({ "steps": [run(&["echo $PPID >~/agent; sh -c 'echo $$ >~/command; exec sleep 600'"])] }),
    );
    let job = rig.start(&format!("exec supervise -- {}", agent.headless("")));
    let processes = ["agent", "command"].map(|name| rig.pid(name));
    signal(job.pid(), rustix::process::Signal::KILL);
    wait_for("both to end", || {
        Some(processes.map(process_state))
            .filter(|states| *states != [None; 2])
            .map_or(Ok(()), |states| Err(format!("{states:?}")))
    });
}

fn a_result_that_arrives_later_still_counts(agent: Agent) {
    let slow = "sleep 1; python3 -m unittest";
    let call = match agent {
        Agent::Codex => json!({ "tool": "exec_command", "args": { "cmd": slow, "yield_time_ms": 250 } }),
        _ => json!({ "tool": "Bash", "args": { "command": slow, "run_in_background": true } }),
    };
    let rig = Rig::new(agent, &json!({ "repeat_from": 0, "steps": [{ "do": [call] }, run(&["sleep 2"])] }));
    assert_exit(&rig.supervise(""), 124);
    assert_says(rig.summary()["pauses"][0]["messages"][0].as_str().unwrap(), "failed 4 times the same way");
}
