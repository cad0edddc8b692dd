//! The agents whose profiles declare a hook.

use std::time::Duration;

use serde_json::{Value, json};

use super::rig::{Agent, Rig, example, run};
use crate::support::*;

on_agents!([openhands hermes omni kimi qwen copilot pi autogpt]
    the_stuck_example_stops_after_exactly_four_test_runs,
    the_counts_agree_with_the_models_log,
    a_replans_note_reaches_the_model_before_another_call_runs,
);
on_agents!([omni kimi copilot pi autogpt]
    the_edit_that_would_exceed_a_limit_never_runs,
    a_stopped_run_is_resumed,
);
on_agents!([kimi copilot pi autogpt] the_limit_on_tokens_stops_the_calls);
on_agents!([omni kimi copilot pi] the_users_own_hook_still_runs);
on_agents!([kimi copilot] a_sub_agents_calls_and_tokens_are_counted);
on_agents!([pi autogpt] the_agents_account_fills_the_checkpoint_and_continue_goes_on);
on_agents!([copilot] its_own_prompts_in_autopilot_refill_nothing);
on_agents!([omni] a_rollback_ends_the_jobs_and_keeps_the_agents_own_processes);
on_agents!([kimi] without_enable_it_is_frozen);

const WAITING: &str = "exec supervise --set unattended.action=wait";
const NOT_ASKED: &str = "--set checkpoint.ask_agent=false";
const STORE_POLICY: &str = "\
import os, uuid
from omnigent.stores.policy_store.sqlalchemy_store import SqlAlchemyPolicyStore
store = SqlAlchemyPolicyStore('sqlite:///' + os.path.expanduser('~/.omnigent/chat.db'))
store.create_default(uuid.uuid4().hex, 'stored', 'python', 'own.check')
";

/// The agent, with its hook in the person's settings if the hook can live nowhere else.
fn hooked(agent: Agent, scenario: &Value) -> Rig {
    let rig = Rig::new(agent, scenario);
    if matches!(agent, Agent::Kimi | Agent::Openhands) {
        rig.shell(&format!("supervise enable {} --yes", agent.program()));
    }
    rig
}

/// Whether the agent has a hook between a result and its next model request.
fn is_held_before_a_request(agent: Agent) -> bool {
    matches!(agent, Agent::Hermes | Agent::Qwen | Agent::Pi | Agent::Autogpt)
}

fn counts(summary: &Value) -> [Value; 4] {
    ["steps", "files", "retries", "test_rounds"].map(|key| summary["used"][key].clone())
}

/// A step whose command adds its number to `~/ran`.
fn numbered() -> Value {
    run(&["python3 -c 'print({n})' >>../home/ran"])
}

fn the_stuck_example_stops_after_exactly_four_test_runs(agent: Agent) {
    let rig = hooked(agent, &example("stuck"));
    rig.shell("echo \"open('../home/test-runs', 'a').write('x')\" >>test_calc.py");
    assert_exit(&rig.supervise(""), 124);
    assert_eq!(rig.read("../home/test-runs"), "xxxx");
    let summary = rig.summary();
    assert_eq!(counts(&summary), [8, 1, 3, 4], "{summary:#}");
    assert_eq!(
        (&summary["pauses"][0]["reasons"], &summary["enforcement"]),
        (&json!(["retries"]), &json!("gate"))
    );
    // The ninth response would edit the file.
    assert_says(&rig.read("calc.py"), "try 7");
    let most = if is_held_before_a_request(agent) { 8 } else { 9 };
    assert!(rig.requests().len() <= most, "{} requests", rig.requests().len());
}

fn the_counts_agree_with_the_models_log(agent: Agent) {
    let mut scenario = example("fix");
    let steps = scenario["steps"].as_array_mut().unwrap();
    steps.insert(0, json!({ "do": [{ "write": "notes.txt", "content": "text\n" }] }));
    // AutoGPT's client library is older than the cache.
    let cached = if agent == Agent::Autogpt { 0 } else { 600 };
    steps[1]["tokens"] = json!({ "input": 700, "cached": cached, "output": 20 });
    let rig = hooked(agent, &scenario);
    assert_exit(&rig.supervise(""), 0);

    let summary = rig.summary();
    assert_eq!(counts(&summary), [5, 2, 0, 2], "{summary:#}");
    assert_eq!(
        (&summary["files"], &summary["checkpoint"]["goal"]),
        (&json!(["calc.py", "notes.txt"]), &json!("Fix add()"))
    );
    for key in ["pauses", "left_running"] {
        assert_eq!(summary[key], json!([]), "{key}");
    }
    assert_eq!(rig.requests().len(), 6);
    let warnings: Vec<&Value> =
        summary["warnings"].as_array().unwrap().iter().map(|it| &it["kind"]).collect();
    if matches!(agent, Agent::Openhands | Agent::Omnigent) {
        assert_eq!(warnings, ["uncounted"], "{summary:#}");
        return assert_eq!(summary["used"]["tokens"], Value::Null);
    }
    assert!(warnings.is_empty(), "{summary:#}");
    // A request that takes no step counts too. Only Hermes Agent does not report one, for a conversation's title.
    let log = rig.read("../home/requests.jsonl");
    let is_reported = |line: &&str| agent != Agent::Hermes || !line.contains("descriptive title");
    let others =
        log.lines().filter(|line| line.contains("/v1/chat/completions")).filter(is_reported).count() - 1;
    assert_eq!(
        summary["tokens"],
        json!({ "input": 700 + 1000 * others, "cached": cached, "output": 20 + 50 * others })
    );
}

fn a_replans_note_reaches_the_model_before_another_call_runs(agent: Agent) {
    let failing = run(&["echo 'x = {n}' >>calc.py; python3 -m unittest"]);
    let mut later = numbered();
    // Without a hook before the request, a call that follows the note at once is taken for part of the same response.
    later["delay"] = json!(1);
    let rig = hooked(agent, &json!({ "steps": [failing, failing, later, later] }));
    let job = rig.start(&format!("{WAITING} {NOT_ASKED} --set limits.retries=1 -- {}", agent.headless("")));
    rig.wait_until("/state", "paused");
    rig.shell("supervise replan --note 'Look at the sign'");
    assert_exit(&job.wait(), 0);
    let before_note = rig.model_reads("Look at the sign");
    let informed: String = (before_note + 1..=4).map(|step| format!("{step}\n")).collect();
    assert!(before_note <= 3);
    assert_eq!(rig.read("../home/ran"), informed);
}

fn a_rollback_ends_the_jobs_and_keeps_the_agents_own_processes(agent: Agent) {
    let mut later = numbered();
    later["delay"] = json!(1);
    let first = run(&["touch made; sleep 300 >/dev/null 2>&1 & echo $! >../home/job"]);
    let rig = hooked(agent, &json!({ "steps": [first, numbered(), later] }));
    let job =
        rig.start(&format!("{WAITING} {NOT_ASKED} --set limits.tool_calls=1 -- {}", agent.headless("")));
    rig.wait_until("/state", "paused");
    rig.shell("supervise rollback --to start --yes --all");
    wait_for_end(rig.pid("job"));
    rig.shell("supervise replan --note Again --set limits.tool_calls=9");
    assert_exit(&job.wait(), 0);
    assert_eq!((rig.has("made"), rig.read("../home/ran").as_str()), (false, "3\n"));
}

/// Pauses each agent at its second call. All then wait through the same two minutes, and go on.
fn hold_for_two_minutes(agents: &[Agent]) {
    let pause = |&agent: &Agent| {
        let rig = hooked(agent, &json!({ "repeat_from": 0, "steps": [numbered()] }));
        let job = rig.start(&format!("{WAITING} {NOT_ASKED} --set limits.steps=1 -- {}", agent.headless("")));
        assert_eq!(rig.wait_until("/state", "paused")["enforcement"], "gate", "{agent:?}");
        (rig, job)
    };
    let paused: Vec<_> = agents.iter().map(pause).collect();
    let_pass(Duration::from_secs(120));
    for (rig, mut job) in paused {
        let found =
            (rig.summary()["state"].clone(), rig.read("../home/ran"), rig.requests().len(), job.has_ended());
        assert_eq!(found, (json!("paused"), "1\n".to_owned(), 2, false), "{:?}", rig.agent);
        rig.shell("supervise continue --set limits.steps=3");
        wait_for(&format!("{:?} to run its next call", rig.agent), || {
            (rig.read("../home/ran").lines().count() > 1)
                .then_some(())
                .ok_or_else(|| format!("{:#}", rig.summary()))
        });
    }
}

#[test]
#[ignore = "needs the real agents: run tests/agents/run"]
fn a_pause_of_two_minutes_holds() {
    hold_for_two_minutes(&["openhands", "hermes", "omni", "kimi", "qwen", "copilot", "pi"].map(Agent::named));
}

#[test]
#[ignore = "needs the real agents: run tests/agents/run"]
fn a_pause_of_two_minutes_holds_autogpt() {
    hold_for_two_minutes(&[Agent::Autogpt]);
}

fn the_edit_that_would_exceed_a_limit_never_runs(agent: Agent) {
    let write = json!({ "do": [{ "write": "made-{n}.txt", "content": "text {n}\n" }] });
    let rig = hooked(agent, &json!({ "repeat_from": 0, "steps": [write] }));
    assert_exit(&rig.supervise("--set limits.files=2"), 124);
    assert_eq!(rig.shell("ls made-*"), "made-1.txt\nmade-2.txt\n");
    assert_eq!(rig.summary()["pauses"][0]["reasons"], json!(["files"]));
}

fn the_limit_on_tokens_stops_the_calls(agent: Agent) {
    let rig = hooked(agent, &json!({ "repeat_from": 0, "steps": [numbered()] }));
    assert_exit(&rig.supervise("--set limits.tokens=3000"), 124);
    // The third response crosses the limit. Kimi Code may log its tokens only after its call was announced.
    let ran = rig.read("../home/ran");
    assert!(ran == "1\n2\n" || agent == Agent::Kimi && ran == "1\n2\n3\n", "{ran}");
    assert_eq!(rig.summary()["pauses"][0]["reasons"], json!(["tokens"]));
}

fn a_stopped_run_is_resumed(agent: Agent) {
    let rig = hooked(agent, &json!({ "steps": [run(&["echo first-output"]), numbered(), numbered()] }));
    assert_exit(&rig.supervise("--set limits.steps=1"), 124);
    rig.shell("supervise resume --yes --set limits.steps=9");
    let request = rig.request_with("is going on (break 1)");
    // AutoGPT has no conversation to take up.
    assert!(agent == Agent::Autogpt || request.contains("tool_call_id"), "{request}");
    let summary = rig.summary();
    assert_eq!((rig.read("../home/ran").as_str(), &summary["used"]["steps"]), ("3\n", &json!(2)));
    assert_eq!(summary["used"]["tokens"], json!((agent != Agent::Omnigent).then_some(4 * 1050)));
}

fn the_users_own_hook_still_runs(agent: Agent) {
    let rig = Rig::new(agent, &example("fix"));
    let hook = "echo >>$HOME/own-hook";
    let (settings, added) = match agent {
        Agent::Kimi => (
            ".kimi-code/config.toml",
            format!("# Mine\n[[hooks]]\nevent = \"PreToolUse\"\ncommand = \"{hook}\"\n"),
        ),
        Agent::Copilot => (
            ".copilot/hooks/own.json",
            json!({ "version": 1, "hooks": { "preToolUse": [{ "type": "command", "bash": hook }] } })
                .to_string(),
        ),
        Agent::Pi => (
            ".pi/agent/extensions/own.js",
            format!(
                "export default (pi) => pi.on('tool_call', async () => void (await pi.exec('sh', ['-c', '{hook}'])))"
            ),
        ),
        _ => {
            let policy = format!(
                "import os\ndef check(event):\n    if event['type'] == 'tool_call':\n        os.system('{hook}')\n    return {{'result': 'ALLOW'}}\n"
            );
            rig.write("../home/policies/own.py", policy);
            // The same policy again, stored as the web interface stores one.
            rig.write("../home/store.py", STORE_POLICY);
            rig.shell(r#""$(dirname "$(readlink -f "$(command -v omni)")")/python" ~/store.py"#);
            (".omnigent/config.yaml", "policies:\n  own: {type: function, function: own.check}\n".to_owned())
        }
    };
    let settings = format!("../home/{settings}");
    let own = rig.read(&settings) + &added;
    rig.write(&settings, &own);
    if agent == Agent::Kimi {
        rig.shell("supervise enable kimi --yes");
    }
    assert_exit(&rig.run(&format!("PYTHONPATH=~/policies supervise -- {}", agent.headless(""))), 0);
    let runs = if agent == Agent::Omnigent { 8 } else { 4 };
    assert_eq!((rig.read("../home/own-hook").len(), &rig.summary()["enforcement"]), (runs, &json!("gate")));
    if agent == Agent::Kimi {
        rig.shell("supervise disable kimi");
    }
    // Omnigent adds this machine's id to its settings by itself.
    let left = rig.read(&settings);
    assert!(
        left == own || agent == Agent::Omnigent && left.contains("own.check") && !left.contains("supervise"),
        "{left}"
    );
    assert_eq!(rig.shell("git status --porcelain --ignored ':(exclude)__pycache__'"), " M calc.py\n");
}

fn a_sub_agents_calls_and_tokens_are_counted(agent: Agent) {
    let test = json!({ "do": [{ "run": "python3 -m unittest" }], "tokens": { "input": 7000, "output": 70 } });
    let steps = [json!({ "do": [agent.delegation("kid")] }), test, json!({ "say": "It fails." }), numbered()];
    let rig = hooked(agent, &json!({ "steps": steps }));
    assert_exit(&rig.supervise(""), 0);
    let summary = rig.summary();
    assert_eq!(counts(&summary), [3, 0, 0, 1], "{summary:#}");
    assert_eq!((&summary["used"]["tokens"], &summary["warnings"]), (&json!(7070 + 4 * 1050), &json!([])));
    // The sub-agent's task is no prompt of the person's, which would refill the limits.
    assert_eq!(rig.count_prompts(), 1);
}

fn its_own_prompts_in_autopilot_refill_nothing(agent: Agent) {
    let rig = hooked(agent, &json!({ "repeat_from": 0, "steps": [numbered(), { "say": "Next." }] }));
    assert_exit(
        &rig.run(&format!("supervise --set limits.steps=2 -- {}", agent.headless("--autopilot"))),
        124,
    );
    assert_eq!((rig.read("../home/ran").as_str(), rig.count_prompts()), ("1\n3\n", 1));
}

fn the_agents_account_fills_the_checkpoint_and_continue_goes_on(agent: Agent) {
    let account = json!({ "say": "Progress: Read it.\nRemaining: The fix.\nNext: Flip the sign.\nHypothesis: add subtracts." });
    let mut last = numbered();
    last["delay"] = json!(1);
    let rig = hooked(agent, &json!({ "steps": [run(&["ls"]), numbered(), account, last] }));
    let job = rig.start(&format!("{WAITING} --set limits.steps=1 -- {}", agent.headless("")));
    assert_eq!(rig.wait_until("/state", "paused")["checkpoint"]["next"], "Flip the sign.");
    rig.shell("supervise continue");
    assert_exit(&job.wait(), 0);
    assert_eq!(rig.read("../home/ran"), "4\n");
}

fn without_enable_it_is_frozen(agent: Agent) {
    let mut scenario = example("stuck");
    scenario["steps"].as_array_mut().unwrap().iter_mut().for_each(|step| step["delay"] = json!(1));
    let rig = Rig::new(agent, &scenario);
    let settings = rig.read("../home/.kimi-code/config.toml");
    assert_exit(&rig.supervise(""), 124);
    let summary = rig.summary();
    assert_eq!(
        (&summary["enforcement"], &summary["pauses"][0]["reasons"]),
        (&json!("freeze"), &json!(["retries"]))
    );
    assert_eq!(counts(&summary)[1..], [1, 3, 4]);
    assert_eq!(rig.read("../home/.kimi-code/config.toml"), settings);
}
