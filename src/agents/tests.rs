//! The adapters against what the real agents wrote, which is in `tests/fixtures`.

use std::fs::{self, OpenOptions};
use std::io::Write;

use serde_json::{Value, json};

use super::*;
use crate::config::Dirs;
use crate::facts::{Finality, HookPoint, Reply, ResponseUsage, Usage, UsageLimit, Window, WindowUse};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// An adapter that follows the log at `path`, as if attached to a process that started at `since`.
fn following(agent: &str, path: &Path, since: u64) -> Box<dyn Adapter> {
    let session = Some(Session { log: path.to_owned(), ..Session::default() });
    Catalog::restore(agent, None).unwrap().unwrap().adapter(Origin { since, session, ..Origin::default() })
}

fn poll(adapter: &mut dyn Adapter) -> Vec<Observation> {
    adapter.poll(&Context { test_runners: &[], processes: &Tree::default() })
}

fn read_log(agent: &str, path: &Path, since: u64) -> Vec<Observation> {
    poll(&mut *following(agent, path, since))
}

/// Each call as its verb, followed by its exit code if it has one.
fn calls(observations: &[Observation]) -> String {
    let words = observations.iter().filter_map(|seen| match seen {
        Observation::Call(call) => Some(call.verb().english()),
        Observation::Result(result) => result.exit_code.map(|code| code.to_string()),
        Observation::Unreadable => Some("unreadable".to_owned()),
        _ => None,
    });
    words.collect::<Vec<_>>().join(" ")
}

fn usage(observations: &[Observation]) -> Usage {
    let responses: std::collections::HashMap<&String, Usage> = (observations.iter())
        .filter_map(|seen| {
            if let Observation::Usage(ResponseUsage { response, usage, .. }) = seen {
                Some((response, *usage))
            } else {
                None
            }
        })
        .collect();
    responses.into_values().fold(Usage::default(), |sum, usage| sum.combine(usage, |a, b| a + b))
}

fn words(line: &str) -> Vec<OsString> {
    shlex::split(line).unwrap().into_iter().map(Into::into).collect()
}

#[test]
fn a_codex_rollout_gives_calls_exit_codes_and_tokens() {
    let seen = read_log("codex", &fixture("codex/0.177.3/exec-rollout.jsonl"), 0);
    assert_eq!(calls(&seen), "plan read 0 read 0 edit test 1 edit edit test 0 plan");
    assert_eq!(usage(&seen), Usage { input: 16_200, cached: 13_600, output: 370, ..Usage::default() });
    let direct = read_log("codex", &fixture("codex/0.177.3/exec-rollout-direct-tools.jsonl"), 0);
    assert_eq!(calls(&direct), "plan read read 0 0 edit test 1 edit edit test 0 plan");
}

fn read_rows(agent: &str, rows: &[Value]) -> Vec<Observation> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.jsonl");
    fs::write(&path, rows.iter().map(|row| format!("{row}\n")).collect::<String>()).unwrap();
    read_log(agent, &path, 0)
}

/// The two rows of a Claude Code call. `details` is the structured result.
fn claude_call(tool: &str, input: &Value, shown: &str, is_error: bool, details: &Value) -> [Value; 2] {
    let call = json!({ "type": "tool_use", "id": tool, "name": tool, "input": input });
    let result =
        json!({ "type": "tool_result", "tool_use_id": tool, "content": shown, "is_error": is_error });
    [
        json!({ "type": "assistant", "message": { "content": [call] } }),
        json!({ "type": "user", "message": { "content": [result] }, "toolUseResult": details }),
    ]
}

#[test]
fn a_failed_poll_does_not_end_its_job() {
    let job = json!({ "backgroundTaskId": "b1" });
    let started = claude_call("Bash", &json!({ "command": "cargo test" }), "", false, &job);
    let polled = claude_call("TaskOutput", &json!({ "task_id": "b1" }), "Error", true, &Value::Null);
    let report = "<status>failed</status><exit_code>101</exit_code>";
    let ended = claude_call("BashOutput", &json!({ "bash_id": "b1" }), report, false, &Value::Null);
    assert_eq!(calls(&read_rows("claude", &[started, polled, ended].concat())), "test wait wait 101");
}

#[test]
fn a_large_output_is_read_beyond_the_preview_that_the_model_was_shown() {
    let shown = "<persisted-output>\nOutput too large\n\nPreview (first 2KB):\nok\n</persisted-output>";
    let details = json!({ "stdout": "ok\nFAILED", "stderr": "" });
    let seen =
        read_rows("claude", &claude_call("Bash", &json!({ "command": "make" }), shown, false, &details));
    assert!(seen.iter().any(|seen| matches!(seen, Observation::Result(it) if it.output.contains("FAILED"))));
}

#[test]
fn a_scripts_command_that_never_ran_is_not_counted() {
    let script = r#"const r = await tools.exec_command({cmd: "cargo test"});
        if (r.exit_code === 0) await tools.exec_command({cmd: "git push"});"#;
    let item = json!({ "type": "CommandExecution", "id": "i", "command": ["bash", "-lc", "cargo test"], "exit_code": 1 });
    let rows = [
        ("session_meta", json!({ "id": "thread", "history_mode": "paginated" })),
        (
            "response_item",
            json!({ "type": "custom_tool_call", "call_id": "c", "name": "exec", "input": script }),
        ),
        ("event_msg", json!({ "type": "item_completed", "item": item })),
        ("response_item", json!({ "type": "custom_tool_call_output", "call_id": "c", "output": "" })),
        ("event_msg", json!({ "type": "task_complete" })),
    ];
    let rows = rows.map(|(kind, payload)| json!({ "type": kind, "payload": payload }));
    assert_eq!(calls(&read_rows("codex", &rows)), "test 1");
}

fn codex_event(payload: &Value) -> Value {
    json!({ "type": "event_msg", "payload": payload })
}

/// A row with the figures of one limit. Each window is its minutes, its percent and the second of its reset.
fn codex_quota(limit: &str, windows: &[(u64, f64, u64)]) -> Value {
    let mut limits = json!({ "limit_id": limit });
    for (slot, (minutes, used, resets_at)) in ["primary", "secondary"].into_iter().zip(windows) {
        limits[slot] = json!({ "window_minutes": minutes, "used_percent": used, "resets_at": resets_at });
    }
    codex_event(&json!({ "type": "token_count", "info": null, "rate_limits": limits }))
}

#[test]
fn a_codex_quota_window_is_named_by_its_length_and_only_the_accounts_limit_counts() {
    let rows = [
        codex_quota("codex", &[(299, 42.5, 1000), (10_080, 7.0, 2000)]),
        codex_quota("codex_spark", &[(300, 99.0, 1000), (10_080, 99.0, 2000)]),
        codex_quota("codex", &[(10_080, 8.0, 2000), (43_200, 50.0, 3000)]),
        codex_quota("codex", &[]),
    ];
    let reading = |window, used, at| WindowUse { window, used, resets_at: Some(at) };
    let both = vec![reading(Window::FiveHour, 4250, 1_000_000), reading(Window::Weekly, 700, 2_000_000)];
    assert_eq!(
        read_rows("codex", &rows)[1..],
        [Observation::Quota(both), Observation::Quota(vec![reading(Window::Weekly, 800, 2_000_000)])]
    );
}

#[test]
fn a_codex_usage_limit_names_the_full_window_that_is_reset_last() {
    let error = json!({ "message": "You have hit your limit", "codex_error_info": "usage_limit_exceeded" });
    let refusal = codex_event(&json!({ "type": "task_complete", "error": error }));
    let limit_after = |earlier: &[Value]| {
        let seen = read_rows("codex", &[earlier, std::slice::from_ref(&refusal)].concat());
        assert!(!seen.iter().any(|seen| matches!(seen, Observation::Said { .. })));
        seen.iter()
            .find_map(|seen| if let Observation::UsageLimit(limit) = seen { Some(*limit) } else { None })
    };
    let limit = |window, at| Some(UsageLimit { window, resets_at: Some(at) });
    let short = [(300, 100.0, 1000), (10_080, 17.0, 2000)];
    let both = [(300, 100.0, 1000), (10_080, 100.0, 2000)];
    assert_eq!(limit_after(&[codex_quota("codex", &short)]), limit(Some(Window::FiveHour), 1_000_000));
    assert_eq!(limit_after(&[codex_quota("codex", &both)]), limit(Some(Window::Weekly), 2_000_000));
    assert_eq!(limit_after(&[codex_quota("codex_spark", &short)]), limit(None, 1_000_000));
    assert_eq!(limit_after(&[]), Some(UsageLimit::default()));
    let subagent = json!({ "type": "session_meta", "payload": { "id": "a", "source": { "subagent": {} } } });
    assert_eq!(limit_after(&[subagent]), None);
}

#[test]
fn a_codex_compaction_is_charged_and_a_sub_agents_inherited_history_is_not() {
    let compacted = read_log("codex", &fixture("codex/0.177.3/compaction-rollout.jsonl"), 0);
    assert_eq!(usage(&compacted).input, 93_000);
    let child = read_log("codex", &fixture("codex/0.177.3/subagent-child-rollout.jsonl"), 0);
    assert_eq!(usage(&child).input, 2000);
    assert!(matches!(child.last(), Some(Observation::TurnEnded(Some(thread))) if !thread.is_main()));
}

#[test]
fn a_claude_transcript_gives_calls_exit_codes_and_tokens() {
    let seen = read_log("claude", &fixture("claude/2.1.358/all-actions.transcript.jsonl"), 0);
    assert_eq!(calls(&seen), "plan test 1 read read 0 edit edit edit test 0 plan");
    assert_eq!(usage(&seen), Usage { input: 10_200, cached: 1700, output: 510, ..Usage::default() });
    let child = read_log("claude", &fixture("claude/2.1.358/subagent.child-transcript.jsonl"), 0);
    assert_eq!(usage(&child).input, 8000);
    assert!(!child.iter().any(|seen| matches!(seen, Observation::Prompt(_))));
}

#[test]
fn a_slash_command_is_no_prompt() {
    let seen = read_log("claude", &fixture("claude/2.1.358/all-actions.interactive-transcript.jsonl"), 0);
    let prompts = seen
        .iter()
        .filter_map(|seen| if let Observation::Prompt(prompt) = seen { Some(&*prompt.text) } else { None });
    assert_eq!(prompts.collect::<Vec<_>>(), ["Fix the failing test"]);
}

#[test]
fn history_from_before_the_run_is_not_spent() {
    assert_eq!(
        read_log("codex", &fixture("codex/0.177.3/exec-rollout.jsonl"), u64::MAX),
        [Observation::LogFound, Observation::SessionLogged("01a2ab75-bd70-70c2-8a16-619a91fc5773".into())]
    );
}

#[test]
fn torn_unknown_and_huge_lines_are_counted_and_skipped_and_a_partial_one_waits() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.jsonl");
    fs::write(&path, "").unwrap();
    let mut adapter = following("codex", &path, 0);
    assert_eq!(poll(&mut *adapter), [Observation::LogFound]);
    let huge = format!(r#"{{"type":"compacted","text":"{}"}}"#, "x".repeat(17 << 20));
    fs::write(&path, format!("{{\"torn\n{{\"type\":\"novel\"}}\n[1]\n\n{huge}\n{{\"type\":\"event_msg\","))
        .unwrap();
    assert_eq!(calls(&poll(&mut *adapter)), "unreadable unreadable unreadable unreadable");
    OpenOptions::new()
        .append(true)
        .open(&path)
        .unwrap()
        .write_all(b"\"payload\":{\"type\":\"task_complete\"}}\r\n")
        .unwrap();
    assert!(matches!(poll(&mut *adapter)[..], [Observation::TurnEnded(_)]));
}

#[test]
fn captured_hooks_hold_the_agent_before_each_call_and_request() {
    for (agent, hooks, expected) in [
        (
            "codex",
            "codex/0.177.3/exec-hooks.jsonl",
            "prompt | plan | read read | edit | test | edit | edit | test | plan | end",
        ),
        (
            "claude",
            "claude/2.1.358/all-actions.hooks.jsonl",
            "prompt plan | test | read read | edit | | edit | test | plan | end",
        ),
    ] {
        let mut adapter = Catalog::restore(agent, None).unwrap().unwrap().adapter(Origin::default());
        let context = Context { test_runners: &[], processes: &Tree::under(rustix::process::getpid()) };
        let lines = fs::read_to_string(fixture(hooks)).unwrap();
        let waits = lines
            .lines()
            .filter_map(|line| adapter.read_hook(&Payload::parse(line.as_bytes()).unwrap(), &context).waits);
        let points = waits.map(|(_, point)| match point {
            HookPoint::Prompt(_) => "prompt".to_owned(),
            HookPoint::BeforeCall(call) => call.verb().english(),
            HookPoint::BeforeModelRequest => "|".to_owned(),
            HookPoint::TurnEnd { .. } => "end".to_owned(),
        });
        assert_eq!(points.collect::<Vec<_>>().join(" "), expected);
    }
}

#[test]
fn under_hooks_a_codex_rollout_names_each_call_by_the_id_that_its_hook_has() {
    let hooks = fs::read_to_string(fixture("codex/0.177.3/exec-hooks.jsonl")).unwrap();
    let mut adapter = following("codex", &fixture("codex/0.177.3/exec-rollout.jsonl"), 0);
    let context = Context { test_runners: &[], processes: &Tree::default() };
    adapter.read_hook(&Payload::parse(br#"{"hook_event_name":"SessionStart"}"#).unwrap(), &context);
    let observations = poll(&mut *adapter);
    assert_eq!(calls(&observations), "read 0 read 0 edit test 1 edit test 0");
    for observation in &observations {
        if let Observation::Call(call) = observation {
            assert!(hooks.contains(&format!("\"{}\"", call.id.0)), "{call:?}");
        }
    }
}

#[test]
fn a_resumed_codex_rollout_does_not_charge_the_earlier_total() {
    let count = |input: u64| {
        let info = serde_json::json!({ "total_token_usage": { "input_tokens": input } });
        format!(
            "{}\n",
            serde_json::json!({ "type": "event_msg", "payload": { "type": "token_count", "info": info } })
        )
    };
    let log = tempfile::NamedTempFile::new().unwrap();
    fs::write(&log, count(90_000) + &count(90_500)).unwrap();
    assert_eq!(usage(&read_log("codex", log.path(), 0)).input, 500);
}

#[test]
fn no_reply_grants_a_permission() {
    let payload = Payload::parse(br#"{"hook_event_name":"PreToolUse"}"#).unwrap();
    assert_eq!(payload.output_for(&Reply::Pass), "");
    assert!(!payload.output_for(&Reply::Inform("note".into())).contains("permissionDecision"));
    assert!(payload.output_for(&Reply::EndTurn).contains(r#""permissionDecision":"deny""#));
}

#[test]
fn the_agent_and_its_mode_are_told_from_the_command() {
    for (line, name, interactive) in [
        ("codex", "codex", true),
        ("codex -m exec 'exec the plan'", "codex", true),
        ("/opt/bin/codex -s read-only exec hi", "codex", false),
        ("npx -y @openai/codex@latest e hi", "codex", false),
        ("env A=1 claude --model opus", "claude", true),
        ("claude --print hi", "claude", false),
        ("claude -cp again", "claude", false),
        ("claude -- -p", "claude", true),
        ("gemini -m x 'Fix it'", "gemini", true),
        ("node --no-warnings /opt/bin/gemini --prompt=hi", "gemini", false),
        ("opencode --prompt run", "opencode", true),
        ("opencode -m a/b run hi", "opencode", false),
        ("/venv/bin/python3.12 /venv/bin/aider -m hi", "aider", false),
        ("python3 -m aider", "aider", true),
        ("hermes chat -q hi", "hermes", false),
        ("timeout -s KILL 5m pnpm dlx @openai/codex exec hi", "codex", false),
        ("timeout 3 tail -f codex", "other", false),
        ("python3 report.py codex", "other", false),
        ("bash -c codex", "other", false),
        ("grep codex notes.txt", "other", false),
    ] {
        let agent = Catalog(&Dirs { state: "/none".into(), config: "/none".into() })
            .started_by(&words(line))
            .unwrap();
        assert_eq!(
            (agent.name(), agent.inspect(&agent.command_line(&words(line))).unwrap().interactive),
            (name, interactive),
            "{line}"
        );
    }
    assert_eq!(
        codex::Codex.inspect(&codex::Codex.command_line(&words("codex exec --cd=../app hi"))).unwrap().folder,
        Some("../app".into())
    );
}

#[test]
fn our_flags_go_after_any_launcher_and_before_the_users() {
    for (line, expected) in [
        ("npx -y @openai/codex exec", "npx -y @openai/codex --ours exec"),
        ("my-wrapper exec", "my-wrapper --ours exec"),
        ("bash wrapper.sh exec", "bash wrapper.sh --ours exec"),
        ("sh -c 'codex exec'", "sh -c 'codex exec'"),
    ] {
        assert_eq!(codex::Codex.command_line(&words(line)).with_flags(["--ours".into()]), words(expected));
    }
}

#[test]
fn a_codex_mode_that_works_elsewhere_is_refused() {
    let inspect = |line: &str| codex::Codex.inspect(&codex::Codex.command_line(&words(line)));
    for line in [
        "codex --cloud hi",
        "codex exec resume --last --cloud --env e",
        "codex exec --remote=unix:// hi",
        "codex -m m cloud exec hi",
        "codex app",
        "codex agents",
        "codex queue --thread t --message hi",
        "codex remote-control start",
        "codex app-server daemon start",
    ] {
        assert!(inspect(line).unwrap_err().to_string().contains("cannot hold it"), "{line}");
    }
    for line in [
        "codex exec queue",
        "codex -m cloud",
        "codex exec -- --cloud",
        "codex -i a.png app",
        "codex app-server",
    ] {
        assert!(inspect(line).is_ok(), "{line}");
    }
}

#[test]
fn a_codex_restart_keeps_the_flags_that_still_apply() {
    let session = Some("ID");
    for (line, session, expected) in [
        ("codex exec -i a.png b.png -m m", session, "codex exec -m m resume ID go"),
        ("codex -ia.png --image=b.png", session, "codex resume ID go"),
        ("codex exec -i a.png b.png", None, "codex exec --image=a.png --image=b.png go"),
        ("codex exec --worktree -o resume", session, "codex exec -o resume resume ID go"),
        ("codex exec resume --json -i a.png OLD", session, "codex exec --json resume ID go"),
        ("codex resume --all --include-non-interactive --last", session, "codex resume ID go"),
        ("codex exec fork -m m OLD", None, "codex exec -m m go"),
        ("codex -m m review", None, "codex -m m review go"),
        (
            "codex exec review --base main --json",
            None,
            "codex exec review --json 'go\n\nReview the changes that `codex review --base main` selects.'",
        ),
    ] {
        let command =
            codex::Codex.resume_command(codex::Codex.command_line(&words(line)), session, Some("go"));
        assert_eq!(command.with_flags([]), words(expected), "{line}");
    }
    let reused = |line| {
        codex::Codex.reuse_worktree(codex::Codex.command_line(&words(line)), Path::new("/w")).with_flags([])
    };
    assert_eq!(reused("codex exec -C app --worktree --json"), words("codex --cd /w exec --json"));
    assert_eq!(reused("codex exec -C app"), words("codex exec -C app"));
}

/// The two rows of a call to one of Codex's tools.
fn codex_call(id: &str, name: &str, input: &Value, output: &str) -> [Value; 2] {
    [
        json!({ "type": "function_call", "call_id": id, "name": name, "arguments": input.to_string() }),
        json!({ "type": "function_call_output", "call_id": id, "output": output }),
    ]
    .map(|payload| json!({ "type": "response_item", "payload": payload }))
}

#[test]
fn what_codex_types_into_a_job_is_a_command_only_if_the_job_is_a_shell() {
    let running = |job: u8| format!("Process running with session ID {job}\nOutput:\n");
    let typed = |id, job: u8, text: &str, output: &str| {
        codex_call(id, "write_stdin", &json!({ "session_id": job, "chars": text }), output)
    };
    let rows = [
        codex_call("a", "exec_command", &json!({ "cmd": "bash -i" }), &running(1)),
        codex_call("b", "exec_command", &json!({ "cmd": "python3 -i" }), &running(2)),
        typed("c", 1, "pytest\n", &running(1)),
        typed("d", 2, "pytest\n", &running(2)),
        typed("e", 2, "", &running(2)),
        typed("f", 2, "\u{3}", &running(2)),
        typed("g", 2, "exit(3)\n", "Process exited with code 3\nOutput:\n"),
    ];
    assert_eq!(calls(&read_rows("codex", &rows.concat())), "run run test run wait wait run 3");
}

#[test]
fn only_a_new_codex_sub_agent_is_a_delegation() {
    let rows = ["spawn_agent", "send_message", "followup_task", "wait_agent", "clocksleep"]
        .map(|name| codex_call(name, name, &json!({}), ""));
    assert_eq!(calls(&read_rows("codex", &rows.concat())), "agent run run wait wait");
}

#[test]
fn only_the_persons_codex_prompts_and_goals_are_from_the_person() {
    let turn = |trigger| {
        codex_event(&json!({ "type": "task_started", "turn_attribution": { "turn_trigger": trigger } }))
    };
    let prompt = |text| codex_event(&json!({ "type": "user_message", "message": text }));
    let context = |source, text| {
        let content =
            format!("<codex_internal_context source=\"{source}\">\n{text}\n</codex_internal_context>");
        json!({ "type": "response_item", "payload": { "type": "message", "role": "user", "content": content } })
    };
    let rows = [
        [turn("user"), prompt("typed")],
        [turn("queue"), prompt("queued")],
        [prompt("steered"), context("user_goal", r#"User set the goal: "a \"goal\"""#)],
        [turn("goal"), context("goal", "Continue")],
        [turn("some_new_timer"), prompt("timed")],
        [turn("user"), prompt("<heartbeat>check</heartbeat>")],
    ];
    let seen = read_rows("codex", &rows.concat());
    let persons = seen.iter().filter_map(|seen| match seen {
        Observation::Prompt(prompt) if prompt.from_person => Some(&*prompt.text),
        _ => None,
    });
    assert_eq!(persons.collect::<Vec<_>>(), ["typed", "steered", "a \"goal\""]);
}

#[test]
fn a_denial_in_a_codex_script_declines_the_denied_call_and_not_a_running_job() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut adapter = following("codex", log.path(), 0);
    let context = Context { test_runners: &[], processes: &Tree::default() };
    let mut declined_after = |ids: &[&str], output: &str| {
        for id in ids {
            let fields = json!({ "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_use_id": id });
            let payload = Payload::parse(fields.to_string().as_bytes()).unwrap();
            adapter.read_hook(&payload, &context);
            adapter.answer(&payload, &Reply::Pass);
        }
        let payload = json!({ "type": "custom_tool_call_output", "output": output });
        writeln!(log.as_file(), "{}", json!({ "type": "response_item", "payload": payload })).unwrap();
        let declined = poll(&mut *adapter).into_iter().filter_map(|seen| match seen {
            Observation::Result(result) if result.finality == Finality::Declined => Some(result.id.0),
            _ => None,
        });
        declined.collect::<Vec<_>>()
    };
    let denial = "Script failed\nScript error:\nCommand blocked by PreToolUse hook: no";
    assert_eq!(declined_after(&["job", "denied"], denial), ["denied"]);
    assert!(declined_after(&[], denial).is_empty());
    assert!(declined_after(&["thrown"], "Script failed\nScript error:\nTypeError").is_empty());
}
