//! The adapters against what the real agents wrote, which is in `tests/fixtures`.

use std::fs::{self, OpenOptions};
use std::io::Write;

use serde_json::{Value, json};

use super::*;
use crate::config::Dirs;
use crate::facts::{HookPoint, Reply, ResponseUsage, Usage, UsageLimit, Window, WindowUse};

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
        Observation::Call(call) => Some(call.verb().to_owned()),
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
            HookPoint::Prompt(_) => "prompt",
            HookPoint::BeforeCall(call) => call.verb(),
            HookPoint::BeforeModelRequest => "|",
            HookPoint::TurnEnd { .. } => "end",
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
