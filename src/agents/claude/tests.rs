//! What Claude Code's hooks, module and transcript say about spending.

use std::fs;

use serde_json::{Value, json};

use super::*;
use crate::agents::Session;
use crate::facts::{Usage, UsageLimit, Window, WindowUse};
use crate::os::Tree;

const MODULE_EVENTS: &str = include_str!("../../../tests/fixtures/claude/2.1.358/module.hooks.jsonl");

fn payload(fields: &Value) -> Payload {
    Payload::parse(fields.to_string().as_bytes()).unwrap()
}

fn module_event(name: &str) -> Value {
    serde_json::from_str(MODULE_EVENTS.lines().find(|line| line.contains(name)).unwrap()).unwrap()
}

/// What the last of these hooks means.
fn last_hook(events: &[Value]) -> Hook {
    let mut adapter = Claude.adapter(Origin::default());
    let context = Context { test_runners: &[], processes: &Tree::default() };
    let mut hooks: Vec<Hook> =
        events.iter().map(|event| adapter.read_hook(&payload(event), &context)).collect();
    hooks.pop().unwrap()
}

fn read_rows(rows: &[Value]) -> Vec<Observation> {
    let log = tempfile::NamedTempFile::new().unwrap();
    fs::write(&log, rows.iter().map(|row| format!("{row}\n")).collect::<String>()).unwrap();
    let session = Some(Session { log: log.path().to_owned(), ..Session::default() });
    let mut adapter = Claude.adapter(Origin { session, ..Origin::default() });
    let mut observations = adapter.poll(&Context { test_runners: &[], processes: &Tree::default() });
    assert_eq!(observations.remove(0), Observation::LogFound);
    observations
}

fn finalities(observations: &[Observation]) -> Vec<Finality> {
    let finality = |seen: &Observation| {
        if let Observation::Result(result) = seen { Some(result.finality) } else { None }
    };
    observations.iter().filter_map(finality).collect()
}

#[test]
fn the_module_gives_both_windows_and_no_other_limit() {
    let windows = vec![
        WindowUse { window: Window::FiveHour, used: 4240, resets_at: Some(1_798_574_516_000) },
        WindowUse { window: Window::Weekly, used: 4000, resets_at: Some(1_798_579_914_000) },
    ];
    assert_eq!(last_hook(&[module_event("QuotaMeasured")]).observations, [Observation::Quota(windows)]);
    for unknown in [json!([]), json!([{ "kind": "five_hour" }]), json!(7)] {
        let event = json!({ "hook_event_name": "QuotaMeasured", "windows": unknown });
        assert_eq!(last_hook(&[event]).observations, []);
    }
}

#[test]
fn each_side_request_is_a_response_outside_the_main_thread() {
    let event = module_event("SideRequestEnded");
    let [first, second] =
        [1, 2].map(|count| match last_hook(&vec![event.clone(); count]).observations.pop() {
            Some(Observation::Usage(response)) => response,
            other => panic!("{other:?}"),
        });
    let usage =
        Usage { input: 990_030, cached: 980_000, cache_written: 10, cache_written_long: 20, output: 50 };
    assert_eq!((first.usage, first.is_fast, first.thread.is_main()), (usage, true, false));
    assert_ne!(first.response, second.response);
}

#[test]
fn only_the_main_threads_refusal_is_the_usage_limit_and_its_text_is_not_the_agents() {
    let mut row = json!({
        "type": "assistant",
        "apiError": "usage_limit_reached",
        "quotaLimits": { "rateLimitType": "seven_day", "resetsAt": 1_798_544_269 },
        "message": { "id": "1", "model": "<synthetic>", "usage": {}, "content": [{ "type": "text", "text": "Limit" }] },
    });
    let limit = UsageLimit { window: Some(Window::Weekly), resets_at: Some(1_798_544_269_000) };
    assert_eq!(read_rows(&[row.clone()]), [Observation::UsageLimit(limit)]);
    row["agentId"] = json!("a1");
    assert!(matches!(&read_rows(&[row])[..], [Observation::TurnEnded(Some(thread))] if thread.0 == "a1"));
}

fn is_from_person(earlier: &[Value], text: &str) -> bool {
    let submit = json!({ "hook_event_name": "UserPromptSubmit", "prompt": text });
    match last_hook(&[earlier, &[submit]].concat()).waits {
        Some((_, HookPoint::Prompt(prompt))) => prompt.from_person,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_origin_of_a_prompt_decides_and_not_its_words() {
    let sent = |kind: &str, text: &str| json!({ "hook_event_name": "PromptSent", "prompt": text, "origin": { "kind": kind } });
    for own in ["scheduled-trigger", "auto-continuation", "peer", "plugin", "unclassified", "a-new-kind"] {
        assert!(!is_from_person(&[sent(own, "Go on")], "Go on"), "{own}");
    }
    for text in ["Look at the queue.", "<task-notification>"] {
        assert!(is_from_person(&[module_event("\"Stop\""), sent("composer", text)], text));
    }
    assert!(is_from_person(&[sent("composer", "Mine"), sent("peer", "Theirs")], "Mine"));
    assert!(!is_from_person(&[sent("peer", "A secret")], "A ******"));
}

#[test]
fn without_the_module_earlier_hooks_show_which_prompts_are_due() {
    let mut stop = module_event("\"Stop\"");
    stop["session_crons"][0]["next_fire_at"] = json!(1);
    assert!(!is_from_person(&[stop.clone()], "Look at the queue."));
    assert!(is_from_person(&[stop.clone()], "Look at the log."));
    stop["session_crons"][0]["next_fire_at"] = json!(u64::MAX);
    assert!(is_from_person(&[stop], "Look at the queue."));

    let notice = module_event("Notification");
    assert!(!is_from_person(std::slice::from_ref(&notice), "Continue"));
    assert!(is_from_person(&[notice, module_event("UserPromptSubmit")], "Continue"));
}

#[test]
fn a_call_is_declined_if_it_came_to_the_gate_and_never_ran() {
    let hook = |event: &str| json!({ "hook_event_name": event, "tool_name": "Read", "tool_use_id": "1" });
    let call =
        json!({ "tool_name": "Read", "tool_use_id": "1", "tool_response": "Permission has been denied." });
    let batch = json!({ "hook_event_name": "PostToolBatch", "tool_calls": [call] });
    for (earlier, expected) in [
        (vec![hook("PreToolUse")], Finality::Declined),
        (vec![hook("PreToolUse"), hook("PostToolUseFailure")], Finality::Substitute),
        (vec![hook("PreToolUse"), hook("PostToolUse")], Finality::Substitute),
        (vec![], Finality::Substitute),
    ] {
        assert_eq!(finalities(&last_hook(&[earlier, vec![batch.clone()]].concat()).observations), [expected]);
    }
}

#[test]
fn a_transcript_shows_a_refusal_by_its_fields_and_not_by_its_text() {
    let call = json!({ "type": "tool_use", "id": "1", "name": "Bash", "input": { "command": "make" } });
    let call = json!({ "type": "assistant", "message": { "content": [call] } });
    let text = "The user doesn't want to proceed with this tool use.";
    let result = json!({ "type": "tool_result", "tool_use_id": "1", "is_error": true, "content": text });
    for (mut row, expected) in [
        (json!({ "permissionDecision": { "decision": "reject" } }), Finality::Declined),
        (json!({ "toolDenialKind": "user-rejected", "toolDenialBeforeRun": true }), Finality::Declined),
        (json!({ "permissionDecision": { "decision": "accept" } }), Finality::Interrupted),
        // The person has pressed Esc while the command ran.
        (json!({ "toolDenialKind": "user-rejected" }), Finality::Interrupted),
    ] {
        row["type"] = json!("user");
        row["message"] = json!({ "content": [result] });
        assert_eq!(finalities(&read_rows(&[call.clone(), row])), [expected]);
    }
}

#[test]
fn claude_codes_own_total_counts_only_for_its_own_models_and_for_this_run() {
    let has_total = |model: &str, input_so_far: u64| {
        let usage = json!({ "input_tokens": 1000 });
        let so_far = json!({ model: { "inputTokens": input_so_far } });
        read_rows(&[
            json!({ "type": "system", "subtype": "init", "model": model }),
            json!({ "type": "assistant", "message": { "id": "1", "model": model, "usage": usage } }),
            json!({ "type": "result", "usage": usage, "modelUsage": so_far, "total_cost_usd": 0.5 }),
        ])
        .contains(&Observation::TotalCost(500_000))
    };
    assert!(has_total("claude-opus-5-6", 1000));
    assert!(!has_total("claude-opus-5-6", 9000));
    assert!(!has_total("glm-5.3", 1000));
}

#[test]
fn work_that_would_leave_the_run_is_refused() {
    let is_refused = |line: &str| {
        let words: Vec<_> = line.split(' ').map(Into::into).collect();
        Claude.inspect(&Claude.command_line(&words)).is_err()
    };
    for mode in
        ["--desktop", "--environment=x hi", "attach abc", "-w x --tmux=classic", "--model opus ultrareview"]
    {
        assert!(is_refused(&format!("claude {mode}")), "{mode}");
    }
    for mode in ["-w attach", "--remote-control", "--teleport", "-- attach", "--name agents hi"] {
        assert!(!is_refused(&format!("claude {mode}")), "{mode}");
    }
    let answer = |isolation: &str| {
        let input = json!({ "isolation": isolation });
        let hook = json!({ "hook_event_name": "PreToolUse", "tool_name": "Agent", "tool_input": input });
        Claude.adapter(Origin::default()).answer(&payload(&hook), &Reply::Pass)
    };
    assert!(answer("remote").contains(r#""permissionDecision":"deny""#));
    assert_eq!(answer("worktree"), "");
}

#[test]
fn the_last_part_of_the_managed_settings_decides() {
    let folder = tempfile::tempdir().unwrap();
    let parts = folder.path().join("managed-settings.d");
    fs::create_dir(&parts).unwrap();
    let file_after = |file: PathBuf, is_on: bool| {
        fs::write(file, json!({ "disableSideloadFlags": is_on }).to_string()).unwrap();
        settings::managed_switch(folder.path()).map(|(_, file)| file)
    };
    let main = folder.path().join("managed-settings.json");
    assert_eq!(file_after(main.clone(), true), Some(main));
    assert_eq!(file_after(parts.join("10.json"), false), None);
    assert_eq!(file_after(parts.join("30.json.old"), true), None);
    assert_eq!(file_after(parts.join("20.json"), true), Some(parts.join("20.json")));
}
