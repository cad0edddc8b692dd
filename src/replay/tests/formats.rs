use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;
use crate::agents::{Catalog, Environment};

const CAPTURED: [(&str, &str, usize, (u64, u64)); 9] = [
    ("claude/2.1.358/all-actions.transcript.jsonl", "claude-transcript", 9, (10_200, 510)),
    ("claude/2.1.358/all-actions.interactive-transcript.jsonl", "claude-transcript", 9, (10_200, 510)),
    ("claude/2.1.358/all-actions.stream.jsonl", "claude-stream", 9, (10_200, 510)),
    ("codex/0.177.3/exec-rollout.jsonl", "codex-rollout", 9, (16_200, 370)),
    ("codex/0.177.3/exec-rollout-direct-tools.jsonl", "codex-rollout", 9, (16_200, 370)),
    ("codex/0.177.3/exec-stream.jsonl", "codex-exec", 6, (16_200, 370)),
    ("gemini/0.72.0/all-actions.transcript.jsonl", "gemini-chat", 9, (10_200, 510)),
    ("gemini/0.72.0/all-actions.stream.jsonl", "gemini-stream", 9, (10_200, 510)),
    ("opencode/1.19.5/all-actions.stream.jsonl", "opencode-run", 9, (10_200, 510)),
];

fn gzipped(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn captured_logs_give_each_call_with_its_result_and_each_token_once() {
    for (name, format, calls, tokens) in CAPTURED {
        let run = Run::at(&fixture(name));
        assert_eq!((run.reading.format, run.calls().len(), run.tokens()), (format, calls, tokens), "{name}");
        let ids = run.observed(|seen| match seen {
            Observation::Call(call) => Some(&call.id),
            Observation::Result(result) => Some(&result.id),
            _ => None,
        });
        assert!(ids.chunks(2).all(|pair| pair[0] == pair[1]), "{name}");
        let changed: Vec<_> = run.snapshots().iter().map(|tree| tree.changes[0].path.as_str()).collect();
        assert!(changed.len() == 2 && changed.contains(&"calc.py"), "{name}: {changed:?}");
        assert!(!run.reading.is_cut_off, "{name}");
    }
}

#[test]
fn packing_a_byte_order_mark_and_line_ends_change_nothing() {
    for text in [fs::read_to_string(fixture(CAPTURED[0].0)).unwrap(), atif(&[bash("ls")])] {
        let dressed = gzipped(&format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n")));
        let (plain, dressed) = (Run::of(text), Run::of(dressed));
        assert_eq!((plain.reading, plain.events), (dressed.reading, dressed.events));
    }
}

#[test]
fn rows_read_the_same_in_a_list_indented_with_carriage_returns_or_as_utf16() {
    for (name, ..) in CAPTURED {
        let text = fs::read_to_string(fixture(name)).unwrap();
        let rows: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let plain = Run::of(&text);
        for other in [
            Run::of(json!(rows).to_string()),
            Run::of(text.replace('\n', "\r")),
            Run::of(rows.iter().map(|row| format!("{row:#}\n")).collect::<String>()),
            Run::of(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()),
        ] {
            assert_eq!((&plain.reading, &plain.events), (&other.reading, &other.events), "{name}");
        }
    }
}

#[test]
fn times_read_the_same_as_dates_seconds_or_milliseconds() {
    let text = fs::read_to_string(fixture(CAPTURED[0].0)).unwrap();
    let dated = Run::of(&text);
    assert!(dated.events.iter().any(|event| matches!(event, Event::Time(_))));
    for unit in [1.0, 1000.0] {
        let mut rows: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        for date in rows.iter_mut().filter_map(|row| row.get_mut("timestamp")) {
            let millis = date.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond();
            *date = json!(millis as f64 / unit);
        }
        assert_eq!(Run::of_rows(&rows).events, dated.events);
    }
}

#[test]
fn a_cut_off_log_gives_what_it_has() {
    let document = atif(&vec![bash("ls"); 10]);
    let rows = fs::read_to_string(fixture(CAPTURED[3].0)).unwrap();
    for whole in [gzipped(&document), gzipped(&rows), document.into_bytes(), rows.into_bytes()] {
        let run = Run::of(&whole[..whole.len() * 3 / 4]);
        assert!(run.reading.is_cut_off);
        assert!((1..9).contains(&run.calls().len()));
    }
}

#[test]
fn an_unknown_file_is_refused_with_the_formats_that_we_read() {
    for text in [
        "hello\n",
        r#"{"steps": [1], "messages": []}"#,
        "\u{1f}\u{8b}",
        r#"{"type": "result", "session_id": "s"}"#,
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        let error = read(file.path(), &[], &mut |_| {}, &mut |_| {}).unwrap_err();
        assert!(error.to_string().contains("Codex rollouts"), "{error}");
    }
}

#[test]
fn totals_add_only_what_the_responses_left_out() {
    let run = Run::of_calls(&[bash("ls")]);
    assert_eq!((run.reading.agent.as_str(), run.tokens()), ("gemini", (5000, 500)));
    assert_eq!(Run::at(&fixture("claude/2.1.358/subagent.stream.jsonl")).tokens(), (10_000, 220));
}

#[test]
fn subagents_belong_to_their_parents_run_and_are_not_runs_themselves() {
    let home = tempfile::tempdir().unwrap();
    let place = |name: &str, path: &str| {
        let path = home.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::copy(fixture(name), &path).unwrap();
        path
    };
    let transcript = place("claude/2.1.358/subagent.transcript.jsonl", "projects/p/s.jsonl");
    place("claude/2.1.358/subagent.child-transcript.jsonl", "projects/p/s/subagents/agent-a.jsonl");
    let rollout = place("codex/0.177.3/subagent-parent-rollout.jsonl", "sessions/2026/12/24/rollout-p.jsonl");
    let child = "sessions/2026/12/25/rollout-01a2ab70-a2c2-75e2-a67d-e798af555407.jsonl";
    place("codex/0.177.3/subagent-child-rollout.jsonl", child);

    for (path, tokens) in [(&transcript, (10_000, 220)), (&rollout, (4000, 200))] {
        let run = Run::at(path);
        assert_eq!(run.tokens(), tokens);
        assert_eq!(run.calls().iter().filter(|call| !call.thread.is_main()).count(), 1);
    }
    let environment = Environment::of(
        ["CLAUDE_CONFIG_DIR", "CODEX_HOME"].map(|name| (name.into(), home.path().into())).into(),
    );
    for (agent, log) in [("claude", transcript), ("codex", rollout)] {
        assert_eq!(Catalog::restore(agent, None).unwrap().unwrap().past_logs(&environment), [log]);
    }
}

#[test]
fn an_older_rollout_counts_function_calls_and_cumulative_tokens() {
    let count = |input: u64| {
        let info = json!({ "total_token_usage": { "input_tokens": input, "output_tokens": input / 10 } });
        json!({ "type": "event_msg", "payload": { "type": "token_count", "info": info } })
    };
    let arguments = json!({ "command": ["bash", "-lc", "pytest"] }).to_string();
    let call = json!({ "type": "function_call", "name": "shell", "call_id": "a", "arguments": arguments });
    let output = json!({ "output": "1 failed", "metadata": { "exit_code": 1 } }).to_string();
    let result = json!({ "type": "function_call_output", "call_id": "a", "output": output });
    let wrapped = |item: &Value| json!({ "type": "response_item", "payload": item });

    let run = Run::of_rows(&[count(100), wrapped(&call), count(100), wrapped(&result), count(250)]);
    assert_eq!(run.tokens(), (250, 25));
    for run in [run, Run::of_rows(&[call, result])] {
        assert_eq!((run.calls()[0].subject.as_str(), run.results()[0].exit_code), ("pytest", Some(1)));
    }
}

#[test]
fn a_gemini_document_counts_thoughts_as_output() {
    let reply = json!({ "id": "b", "type": "gemini", "tokens": { "input": 90, "output": 5, "thoughts": 2 } });
    let run = Run::of(format!("{:#}", json!({ "sessionId": "s", "projectHash": "h", "messages": [reply] })));
    assert_eq!((run.reading.format, run.tokens()), ("gemini-chat", (90, 7)));
}

#[test]
fn aider_gives_its_applied_edits_and_its_commands() {
    let run = Run::of(
        "# aider chat started at 2025-01-01 10:00:00\n\n#### fix it  \n\ncalc.py\n```\n<<<<<<< SEARCH\na - b\n\
         =======\na + b\n>>>>>>> REPLACE\n```\n\n> Tokens: 1.5k sent, 40 received.  \n\
         > Applied edit to calc.py  \n\n#### /run pytest  \n> F\n1 failed  \n> Add the output to the chat? y  \n",
    );
    assert_eq!(run.snapshots()[0].changes[0].hunks[0].new_text, "a + b\n");
    assert_eq!((run.results()[1].output.as_str(), run.tokens()), ("F\n1 failed\n", (1500, 40)));
}
