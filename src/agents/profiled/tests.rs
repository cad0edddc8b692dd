use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::*;
use crate::agents::{Catalog, Context, Environment, Payload};
use crate::config::Dirs;
use crate::facts::{Counter, Observation};

fn agent(name: &str) -> AgentRef {
    Catalog(&Dirs { state: "/none".into(), config: "/none".into() }).named(name).unwrap().unwrap()
}

fn origin(folder: &Path, variables: &[(&str, &str)]) -> Origin {
    let variables = variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
    Origin {
        folder: folder.to_owned(),
        environment: Environment::of(variables),
        is_attached: true,
        ..Origin::default()
    }
}

#[test]
fn a_path_takes_the_agents_variables_literally() {
    let origin = origin(Path::new("/work [1]"), &[("HOME", "/home/a"), ("SET", "/else*where")]);
    for (path, glob) in [
        ("~/.bot/{session}/*.json", Some("/home/a/.bot/s-1/*.json")),
        ("${UNSET:-{home}/.bot}/log", Some("/home/a/.bot/log")),
        ("${SET:-{home}/.bot}/log", Some("/else[*]where/log")),
        ("/{session_without_dashes}", Some("/s1")),
        ("bot.log", Some("/work [[]1[]]/bot.log")),
        ("${UNSET}/log", None),
    ] {
        assert_eq!(places::glob_of(path, &origin, "s-1").as_deref(), glob, "{path}");
    }
}

#[test]
fn what_a_profile_cannot_count_follows_from_its_rules() {
    let hidden = |name| {
        let features = agent(name).features_when_attached();
        Counter::ALL
            .into_iter()
            .filter(|counter| !features.shows(*counter))
            .map(Counter::key)
            .collect::<Vec<_>>()
    };
    assert_eq!(hidden("aider"), ["retries", "test_rounds", "quota"]);
    assert_eq!(hidden("openhands"), ["requests", "tokens", "cost", "quota"]);
    assert_eq!(hidden("hermes"), ["quota"]);
}

#[test]
fn a_resume_replaces_the_prompt_and_the_session() {
    let hermes = agent("hermes");
    let command = hermes.command_line(&["hermes", "--yolo", "-r", "old", "-z", "Fix it"].map(Into::into));
    let resumed = hermes.resume_command(command, Some("s1"), Some("Go on")).with_flags([]);
    assert_eq!(resumed, ["hermes", "chat", "--yolo", "--resume", "s1", "--query", "Go on"]);
}

#[test]
fn rounded_tokens_are_read_from_a_text_log() {
    let folder = tempfile::tempdir().unwrap();
    let line = "> Tokens: 12k sent, 1.5k cache write, 9.2k cache hit, 56 received. Cost: $0.04 message, $0.09 session.  \r\n";
    fs::write(folder.path().join(".aider.chat.history.md"), line).unwrap();
    let seen = agent("aider")
        .adapter(origin(folder.path(), &[]))
        .poll(&Context { test_runners: &[], processes: &Tree::default() });
    let Some(Observation::Usage(spending)) = seen.last() else { panic!("{seen:?}") };
    let usage = spending.usage;
    assert_eq!((usage.input, usage.cached, usage.output, spending.cost), (12_000, 9_200, 56, Some(40_000)));
}

#[test]
fn a_document_that_is_rewritten_gives_each_row_once() {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().to_str().unwrap();
    let mut adapter =
        agent("mini-swe-agent").adapter(origin(folder.path(), &[("MSWEA_GLOBAL_CONFIG_DIR", config)]));
    let mut calls_after = |document: &str| {
        fs::write(folder.path().join("last_mini_run.traj.json"), document).unwrap();
        let seen = adapter.poll(&Context { test_runners: &[], processes: &Tree::default() });
        seen.iter().filter(|seen| matches!(seen, Observation::Call(_))).count()
    };
    let step = r#"{"role": "assistant", "extra": {"actions": [{"command": "ls"}]}}"#;
    assert_eq!(calls_after(&format!(r#"{{"messages": [{step}]}}"#)), 1);
    assert_eq!(calls_after(&format!(r#"{{"messages": [{step}, {{"ro"#)), 0);
    assert_eq!(calls_after(&format!(r#"{{"messages": [{step}, {step}]}}"#)), 1);
}

#[test]
fn a_document_past_our_limits_is_reported_as_unreadable() {
    let folder = tempfile::tempdir().unwrap();
    let variables = [("MSWEA_GLOBAL_CONFIG_DIR", folder.path().to_str().unwrap())];
    let mut adapter = agent("mini-swe-agent").adapter(origin(folder.path(), &variables));
    let mut last_seen = || adapter.poll(&Context { test_runners: &[], processes: &Tree::default() }).pop();
    let path = folder.path().join("last_mini_run.traj.json");
    fs::write(&path, format!("{}{}", "[".repeat(200), "]".repeat(200))).unwrap();
    assert_eq!(last_seen(), Some(Observation::Unreadable));
    fs::File::create(&path).unwrap().set_len(65 << 20).unwrap();
    assert_eq!(last_seen(), Some(Observation::Unreadable));
}

/// Gives each hook to the agent's adapter, and returns the thread that waits at it.
fn waiting_threads(name: &str, hooks: &[(&str, Value)]) -> Vec<String> {
    let mut adapter = agent(name).adapter(origin(Path::new("/none"), &[("HOME", "/none")]));
    let context = Context { test_runners: &[], processes: &Tree::default() };
    let thread = |(name, payload): &(&str, Value)| {
        let payload = Payload::parse(&wire::named(name, payload.to_string().as_bytes())).unwrap();
        Some(adapter.read_hook(&payload, &context).waits?.0.0)
    };
    hooks.iter().filter_map(thread).collect()
}

#[test]
fn another_session_is_a_subagents_if_it_says_so_or_the_main_thread_waits_for_a_call() {
    let call = |session| ("call", json!({ "session_id": session, "tool_name": "delegate_task" }));
    let request = |session| ("request", json!({ "session_id": session }));
    let marked = ("prompt", json!({ "session_id": "marked", "extra": { "platform": "subagent" } }));
    let hooks = [
        call("main"),
        request("child"),
        request("main"),
        marked,
        call("marked"),
        call("child"),
        request("new"),
    ];
    assert_eq!(waiting_threads("hermes", &hooks), ["", "child", "", "marked", "marked", "child", ""]);
}

#[test]
fn the_hook_of_hermes_gives_way_to_the_persons_own_hooks() {
    let profile = Profile::load(&Dirs { state: "/none".into(), config: "/none".into() }, "hermes").unwrap();
    for (settings, has_hooks) in [
        ("hooks: {}\nhooks_auto_accept: false\n", false),
        ("hooks:\n  # none\nmodel:\n  hooks: 1\n", false),
        ("a: 1\r\nhooks: # mine\r\n\r\n  pre_tool_call:\r\n", true),
        ("\u{feff}hooks: {pre_tool_call: []}\n", true),
        ("\"hooks\": *shared\n", true),
    ] {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join("config.yaml"), settings).unwrap();
        let origin = origin(home.path(), &[("HERMES_HOME", home.path().to_str().unwrap())]);
        assert_eq!(
            install::obstacle("hermes", profile.hook().unwrap(), &origin).is_some(),
            has_hooks,
            "{settings}"
        );
    }
}
