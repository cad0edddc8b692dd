//! A subscription's quota, the usage limit and the daily cap.

use serde_json::{Value, json};

use super::rig::{Agent, Rig, run};
use super::tmux::Tmux;
use crate::support::*;

on_agents!([codex claude]
    a_level_pauses_before_the_next_request,
    a_task_pauses_after_its_points_of_the_week,
    the_usage_limit_is_named_and_a_ladder_waits_for_its_reset,
    the_form_waits_for_the_reset_and_the_chat_goes_on,
    the_daily_cap_holds_over_runs,
    twenty_runs_pass_the_daily_cap_by_one_response,
    a_plan_passes_its_ceiling_by_one_response,
);

const RESPONSE_TOKENS: u64 = 20_000;

fn with(mut step: Value, key: &str, value: Value) -> Value {
    step[key] = value;
    step
}

fn at_weekly_use(percents: &[u32]) -> Value {
    let step = |used: &u32| with(run(&["echo {n}"]), "quota", json!({ "weekly": { "used": used } }));
    json!({ "steps": percents.iter().map(step).collect::<Vec<_>>() })
}

fn refused_for(seconds: u32) -> Value {
    let refusal = json!({ "quota": { "reached": "short", "short": { "resets_in": seconds } } });
    json!({ "steps": [run(&["echo first-result"]), refusal, run(&["touch ~/went-on"])] })
}

/// Work without end, in which responses overlap if they are allowed to.
fn endless_spending() -> Value {
    let step = with(run(&["echo {n} >>~/ran"]), "tokens", json!({ "input": RESPONSE_TOKENS, "output": 0 }));
    json!({ "steps": [with(step, "delay", json!(0.5))], "repeat_from": 0 })
}

fn a_level_pauses_before_the_next_request(agent: Agent) {
    let rig = Rig::subscribed(agent, &at_weekly_use(&[70, 76, 81, 84, 87]));
    assert_exit(&rig.supervise("--set quota.weekly=80"), 124);
    let summary = rig.summary();
    assert_eq!((&summary["pauses"][0]["reasons"], rig.requests().len()), (&json!(["quota"]), 3));
    assert_eq!(
        (&summary["quota"][0]["window"], &summary["quota"][0]["used_percent"]),
        (&json!("weekly"), &json!(81))
    );
}

fn a_task_pauses_after_its_points_of_the_week(agent: Agent) {
    let rig = Rig::subscribed(agent, &at_weekly_use(&[40, 50, 60, 70, 80]));
    assert_says(&stderr(&rig.supervise("")), "Weekly quota 30%/20%");
    assert_eq!((&rig.summary()["used"]["quota"], rig.requests().len()), (&json!(30), 4));
}

fn the_usage_limit_is_named_and_a_ladder_waits_for_its_reset(agent: Agent) {
    let rig = Rig::subscribed(agent, &refused_for(3600));
    assert_exit(&rig.supervise(""), 124);
    assert_says(&rig.shell("supervise report"), "5-hour usage limit");

    let rig = Rig::subscribed(agent, &refused_for(8));
    assert_exit(&rig.supervise("--set recovery.resumes=1 --set recovery.backoff=1s"), 0);
    assert_says(&rig.request_with("has been reset"), "first-result");
    let summary = rig.summary();
    assert_eq!(
        (&summary["total"]["tool_calls"], &summary["pauses"][0]["decision"]),
        (&json!(2), &json!("wait"))
    );
    assert_eq!(rig.read("../home/requests.jsonl").matches(r#""refused": true"#).count(), 1);
}

fn the_form_waits_for_the_reset_and_the_chat_goes_on(agent: Agent) {
    let rig = Rig::subscribed(agent, &refused_for(15));
    let tmux = Tmux::prompting(&rig, "", "Fix add()");
    assert_says(&tmux.form(1), "wait for the reset, then go on");
    tmux.press(&["w", "Enter"]);
    rig.wait_for_file("went-on");
    let summary = rig.wait_until("/waiting_for", "prompt");
    assert_eq!(summary["used"]["tool_calls"], 2);
}

fn the_daily_cap_holds_over_runs(agent: Agent) {
    let rig = Rig::new(agent, &endless_spending());
    rig.write("../home/.config/supervise/budget.toml", "[daily]\ntokens = \"70k\"\n");
    assert_exit(&rig.supervise("--set limits.requests=2"), 124);
    for _ in 0..2 {
        assert_exit(&rig.supervise("-b overnight"), 124);
        assert_eq!((&rig.summary()["pauses"][0]["reasons"], rig.requests().len()), (&json!(["daily"]), 4));
    }
}

fn twenty_runs_pass_the_daily_cap_by_one_response(agent: Agent) {
    let rig = Rig::new(agent, &endless_spending());
    rig.write("../home/.config/supervise/budget.toml", "[daily]\ntokens = \"990k\"\n");
    let runs: Vec<Job> =
        (0..20).map(|_| rig.start(&format!("exec supervise -- {}", agent.headless("")))).collect();
    let outputs: Vec<_> = runs.into_iter().map(Job::wait).collect();
    for output in &outputs {
        assert_exit(output, 124);
        assert_says(&stderr(output), "Daily cap on tokens 1M/990k");
    }
    let counted = rig.shell("supervise list; supervise usage");
    assert_eq!(rig.requests().len() as u64 * RESPONSE_TOKENS, 1_000_000, "{counted}");
}

fn a_plan_passes_its_ceiling_by_one_response(agent: Agent) {
    let rig = Rig::new(agent, &endless_spending());
    let command = shlex::split(&agent.headless("")).unwrap();
    let tasks: Vec<Value> =
        (0..4).map(|number| json!({ "id": format!("t{number}"), "prompt": "Go" })).collect();
    let plan = json!({ "goal": "Spend", "agent": command[..2], "parallel": 4, "ceiling": { "tokens": "190k" }, "task": tasks });
    rig.write("../home/plan.json", plan.to_string());
    assert_exit(&rig.run("supervise plan run ~/plan.json"), 124);
    let shown: Value = serde_json::from_str(&rig.shell("supervise plan show --json")).unwrap();
    assert_eq!(
        (rig.requests().len() as u64 * RESPONSE_TOKENS, &shown["total"]["tokens"]),
        (200_000, &json!(200_000))
    );
}
