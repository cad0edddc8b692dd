//! An agent with hooks that is only a TOML file. The agent is a shell script.

use serde_json::json;

use crate::support::*;

/// Its log reports each call too, under another id.
const PROFILE: &str = r#"
programs = ["bot"]
resume = { session = ["--resume", "{session}"], prompt = ["--task", "{prompt}"], drop = ["--task"] }

[[log]]
path = "~/bot.log"
format = "json-lines"
rule = [{ event = "call", when = "@.command" }, { event = "result", when = "@.exit_code" }]

[hook]
answer.refuse = { stdout = "{note}", exit = 3 }
rule = [
  { on = "prompt", event = "prompt" },
  { on = "request", event = "request" },
  { on = "call", event = "call" },
  { on = "result", event = "result" },
  { on = "result", event = "tokens", uncached_tokens = "$.fresh" },
  { on = "stop", event = "turn_end" },
]
"#;

const FOR_ONE_RUN: &str = r#"file = [{ name = "hooks.sh", text = 'gate() { sh -c "$SUPERVISE_HOOK" "$1"; }' }]
env.BOT_HOOKS = "{hook}/hooks.sh"
unless = [{ file = "~/.bot-off", match = "hooks *= *off" }]"#;

/// Like the real agents, it runs a call unless the hook has ended in exactly the form of a refusal.
const FUNCTIONS: &str = r#"
gate() { :; }
[ -z "$BOT_HOOKS" ] || . "$BOT_HOOKS"
hook() { printf '%s' "$2" | gate "$1"; }
echo $$ >~/pid
echo "$*" >>~/read
hook prompt '{"session_id": "s1", "text": "Fix it"}'
call() {
  n=$((n + 1))
  hook request ''
  echo "{\"id\": \"log-$n\", \"command\": \"$1\"}" >>~/bot.log
  hook call "{\"command\": \"$1\"}" >>~/read
  [ $? != 3 ] || return 0
  sh -c "$1"
  hook result '{"exit_code": 0, "fresh": 10, "cached_tokens": 90}'
  echo "{\"id\": \"log-$n\", \"exit_code\": 0}" >>~/bot.log
}
"#;

const THREE_CALLS: &str = "for name in a b c; do call \"./work $name\"; done; hook stop '{}'";

fn bot(hook_keys: &str, script: &str) -> Project {
    let project = Project::new();
    project.write("../home/.config/supervise/agents/bot.toml", format!("{PROFILE}{hook_keys}\n"));
    project.write("../home/bot", format!("#!/bin/sh\n{FUNCTIONS}\n{script}\n"));
    project.write("work", "#!/bin/sh\nprintf $1 >>~/ran\n");
    project.shell("chmod +x ~/bot work");
    project
}

fn start_waiting(project: &Project, options: &str) -> Job {
    let job = project.start(&format!(
        "exec supervise --set limits.steps=1 --set unattended.action=wait {options} -- ~/bot --task 'Fix it'"
    ));
    project.wait_until("/state", "paused");
    job
}

#[test]
fn a_call_that_the_hook_and_the_log_report_is_counted_once() {
    let project = bot(FOR_ONE_RUN, THREE_CALLS);
    project.shell("supervise -- ~/bot");
    let summary = project.summary();
    assert_eq!((&summary["enforcement"], &summary["used"]["tool_calls"]), (&json!("gate"), &json!(3)));
    assert_eq!(
        (&summary["tokens"]["input"], &summary["checkpoint"]["goal"]),
        (&json!(300), &json!("Fix it"))
    );
}

#[test]
fn a_call_that_only_the_log_reports_is_counted() {
    let unhooked =
        r#"printf '%s\n' '{"id": "x", "command": "./other"}' '{"id": "x", "exit_code": 0}' >>~/bot.log"#;
    let project = bot(FOR_ONE_RUN, &format!("call './work a'; {unhooked}; call './work b'"));
    project.shell("supervise -- ~/bot");
    assert_eq!(project.summary()["used"]["tool_calls"], 3);
}

#[test]
fn a_call_is_held_before_it_runs_and_a_replan_refuses_it_with_the_note() {
    let project = bot(FOR_ONE_RUN, THREE_CALLS);
    let job = start_waiting(&project, "--set checkpoint.ask_agent=false");
    assert_eq!(project.read("../home/ran"), "a");
    project
        .shell(r#"supervise replan --set limits.steps=9 --note 'Mind the "sign" {gate} $(touch ~/quoted)'"#);
    assert_exit(&job.wait(), 0);
    assert_eq!(project.read("../home/ran"), "ac");
    assert_says(&project.read("../home/read"), r#"Mind the "sign" {gate} $(touch ~/quoted)"#);
}

#[test]
fn before_the_timeout_the_call_is_refused_and_the_agent_is_frozen() {
    let project = bot(&format!("{FOR_ONE_RUN}\nlongest_hold = '2s'"), THREE_CALLS);
    let job = start_waiting(&project, "--set checkpoint.ask_agent=false");
    let agent = project.pid("pid");
    wait_for("the freeze", || (process_state(agent) == Some('T')).then_some(()).ok_or_else(String::new));
    assert_eq!(project.read("../home/ran"), "a");
    project.shell("supervise continue --set limits.steps=9");
    assert_exit(&job.wait(), 0);
    assert_eq!(project.read("../home/ran"), "ac");
}

#[test]
fn an_agent_whose_turn_cannot_go_on_is_started_again_with_the_note() {
    let project = bot(FOR_ONE_RUN, "call './work a'; call './work b'; hook stop '{}'");
    let job = start_waiting(&project, "--set checkpoint.ask_agent=true");
    project.shell("supervise continue --set limits.steps=9");
    assert_exit(&job.wait(), 0);
    assert_says(&project.read("../home/read"), "--resume s1 --task [supervise] The checkpoint is over");
    assert_eq!(project.read("../home/ran"), "aab");
}

#[test]
fn without_its_host_the_gate_refuses_a_call_in_the_profiles_form_and_lets_a_turn_end() {
    let project = bot(FOR_ONE_RUN, r#"printf '%s' "$SUPERVISE_HOOK" >~/script"#);
    project.shell("supervise -- ~/bot");
    let [call, stop] =
        ["call", "stop"].map(|name| project.run(&format!(r#"sh -c "$(cat ~/script)" {name}"#)));
    assert_exit(&call, 3);
    assert_says(&stdout(&call), "supervise gave no answer");
    assert_eq!((stop.status.code(), stdout(&stop)), (Some(0), String::new()));
}

#[test]
fn with_an_obstacle_the_agent_is_counted_from_its_log_and_the_cause_is_named() {
    let project = bot(FOR_ONE_RUN, THREE_CALLS);
    project.write("../home/.bot-off", "hooks = off\n");
    assert_says(&stderr(&project.run("supervise -- ~/bot")), "because of `hooks = off` in");
    let summary = project.summary();
    assert_eq!((&summary["enforcement"], &summary["used"]["tool_calls"]), (&json!("freeze"), &json!(3)));
    assert_eq!(summary["used"]["tokens"], json!(null));
}

fn in_settings(file: &str) -> String {
    format!(
        "settings = {{ path = '~/{file}', wrapper = 'all', content.on_call = [{{ run = '{{gate}} call' }}] }}"
    )
}

#[test]
fn a_hook_in_the_persons_settings_acts_only_under_a_run_and_after_enable() {
    let script = r#"gate() { [ $1 != call ] || eval "$(sed -n "s/^run = '\(.*\)'/\1/p" ~/bot.toml)"; }; call './work a'"#;
    let project = bot(&in_settings("bot.toml"), script);
    project.write("../home/bot.toml", "");
    assert_says(&stderr(&project.run("supervise -- ~/bot")), "`supervise enable bot` adds them");
    assert_eq!(project.summary()["enforcement"], "freeze");

    project.shell("supervise enable bot --yes; ~/bot");
    assert_exit(&project.run(r#"supervise --set "commands.confirm=['work']" -- ~/bot"#), 124);
    assert_eq!(
        (project.read("../home/ran"), &project.summary()["enforcement"]),
        ("aa".into(), &json!("gate"))
    );
}

#[test]
fn disable_keeps_what_the_person_has_written_before_and_since() {
    for (file, original, edit) in [
        ("bot.json", "\u{feff}{\r\n  \"all\": {\"OnCall\": [{\"run\": \"mine\"}]}\r\n}", "s/mine/newer/"),
        ("bot.toml", "# Mine\n[[on_call]]\nrun = 'mine' # why\n\n[model]\nname = 'm'\n", "s/mine/newer/"),
    ] {
        let project = bot(&in_settings(file), "");
        let path = format!("../home/{file}");
        project.write(&path, original);
        project.shell("supervise enable bot --yes && supervise enable bot --yes");
        assert_eq!(project.read(&path).matches("SUPERVISE_HOOK_BOT").count(), 1);
        assert_eq!(project.read(&path).matches("on_call").count(), if file == "bot.json" { 0 } else { 2 });
        project.shell("supervise disable");
        assert_eq!(project.read(&path), original);

        project.shell(&format!(
            "supervise enable bot --yes && sed -i.old '{edit}' ~/{file} && supervise disable bot"
        ));
        let words = |text: String| text.split_whitespace().collect::<String>();
        assert_eq!(words(project.read(&path)), words(original.replace("mine", "newer")));
    }
}

#[test]
fn settings_that_we_cannot_extend_are_left_alone() {
    for (text, cause) in [("{\"on_call\": \"mine\"}", "`on_call` has an unexpected kind"), ("{\n,", "line 2")]
    {
        let project = bot(&in_settings("bot.json"), "");
        project.write("../home/bot.json", text);
        assert_says(&stderr(&project.run("supervise enable bot --yes")), cause);
        assert_eq!(project.read("../home/bot.json"), text);
    }
}

#[test]
fn a_faulty_hook_table_is_named_with_its_line() {
    for (keys, cause) in [
        ("longest_hold = '60'", "no time of two seconds or more"),
        ("file = [{ name = '../up', text = '' }]", "without `..`"),
        ("answer.go_on.stdout = 'go on'", "needs {note}"),
        ("unless = [{ match = 'x' }]", "give either `variable`"),
        ("settings = { path = 'a', content.hook = '{gate}' }", "needs a list with {gate}"),
    ] {
        let error = stderr(&bot(keys, "").run("supervise -- ~/bot"));
        assert_says(&error, cause);
        assert_says(&error, &format!("bot.toml:{}", PROFILE.lines().count() + 1));
    }
}
