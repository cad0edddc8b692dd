//! The payloads of the profiles' hooks, and the settings files into which `enable` merges such a hook.

use super::*;
use crate::agents::wire;

/// Each line is a hook's name and its payload. The fields are those of several agents at once.
const PAYLOADS: &str = r#"start {"session_id": "s", "cwd": "/a"}
prompt {"session_id": "s", "message": "Fix it", "extra": {"user_message": "Fix it"}}
send {"session_id": "s", "prompt": ""}
response {"session_id": "s", "extra": {"model": "m", "usage": {"prompt_tokens": 9, "output_tokens": 2}}}
call {"session_id": "s", "tool_name": "terminal", "tool_use_id": "1", "tool_input": {"command": "pytest"}}
call {"session_id": "other", "agent_id": "a", "tool_name": "agent", "tool_input": {}, "extra": {"tool_call_id": "2"}}
result {"session_id": "s", "tool_name": "terminal", "extra": {"result": "{\"output\": \"1 failed\", \"exit_code\": 1}"}}
failure {"session_id": "s", "tool_use_id": "1", "error": "Output: no\nError: (none)\nExit Code: 1\nSignal: (none)"}
stop {"session_id": "s", "last_assistant_message": "Done", "extra": {"interrupted": false}}
"#;

const PROFILE: &str = r#"programs = []
hook.answer.refuse.stderr = "{note}"
hook.rule = [{ on = "call", event = "call" }]
hook.settings.content = { version = 1, hooks.call = [{ type = "command", command = "{gate} call" }] }
"#;

#[test]
fn payloads() {
    fuzz(60, |rng| {
        let (folder, path) = scratch_log();
        let mut adapter = adapter(pick::<&str>(rng, &["hermes", "openhands", "qwen"]), folder.path(), &path);
        let mut run = Run::new(&[]);
        let context = Context { test_runners: &[], processes: &Tree::default() };
        for line in PAYLOADS.lines() {
            let (name, payload) = line.split_once(' ').unwrap();
            let payload = if rng.bool() { mutated_log(rng, payload) } else { payload.into() };
            let Some(payload) = Payload::parse(&wire::named(name, &payload)) else { continue };
            let hook = adapter.read_hook(&payload, &context);
            hook.observations.into_iter().for_each(|seen| run.observe(seen));
            let waiting = hook.waits.map(|(thread, point)| run.hook_in(&thread.0, point));
            go_on(&mut run);
            let answer =
                adapter.answer(&payload, &waiting.and_then(|id| run.reply(id)).unwrap_or(Reply::Pass));
            assert!(serde_json::from_str::<wire::Output>(&answer).is_ok(), "{answer}");
        }
        assert_journal_loads(&run);
    });
}

#[test]
fn settings_files() {
    let samples = [
        ("json", r#"{"a": [1, "中"], "version": 2, "hooks": {"Call": [{"command": "mine"}]}}"#),
        ("toml", "version = 2 # kept\n\n[[hooks.call]]\ncommand = 'mine'\n\n[other]\na = [1]\n"),
        ("toml", "version = 2\nhooks = { call = [{ command = 'mine' }] }\n"),
    ];
    fuzz(150, move |rng| {
        let folder = tempfile::tempdir().unwrap();
        let (format, sample) = *pick(rng, &samples);
        let profile = format!("{PROFILE}hook.settings.path = '~/settings.{format}'");
        let agent = Catalog::restore("bot", Some(&profile)).unwrap().unwrap();
        let settings =
            agent.profile_settings(&Environment::of(vec![("HOME".into(), folder.path().into())])).unwrap();
        fs::write(&settings.file, mutated_text(rng, sample)).unwrap();
        let Ok(Some(addition)) = settings.change(true) else { return };
        addition.apply().unwrap();
        assert!(settings.is_installed(), "{addition:?}");
        let removal = settings.change(false).unwrap().unwrap();
        let [before, after] = [addition.before, removal.after].map(Option::unwrap);
        assert!(!after.contains("SUPERVISE_HOOK"), "{after}");
        assert_eq!(before.matches("mine").count(), after.matches("mine").count(), "{after}");
    });
}
