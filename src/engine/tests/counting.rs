//! What each counter counts, and the exact moment at which its limit holds the agent.

use super::*;

#[test]
fn steps_follow_the_contract() {
    let mut run = Run::new(&[]);
    for (command, steps) in [
        ("cat a.py", 1),
        ("rg add | head", 1),
        ("sleep 1; cat status", 1),
        ("ls", 1),
        ("sed -i s/a/b/ a.py", 2),
        ("cat > b.py <<EOF\npytest\nEOF", 2),
        ("npm install", 3),
        ("git commit -m x", 4),
        ("sed -i s/b/c/ a.py && CI=1 pytest", 6),
    ] {
        run.run(command);
        assert_eq!(run.used(Counter::Steps), steps, "{command}");
    }
    assert_eq!((run.used(Counter::ToolCalls), run.used(Counter::TestRounds)), (9, 1));
}

#[test]
fn a_narrowed_test_run_is_no_round_and_the_budget_can_name_more_runners() {
    let mut run = Run::new(&["limits.test_rounds=2", r"commands.test=['^\./check']"]);
    for command in
        ["pytest tests/", "pytest tests/test_a.py::test_b", "bash -lc 'X=1 ./check'", "cargo test adds"]
    {
        assert!(run.run(command), "{command}");
    }
    assert!(!run.run("go test ./..."));
    assert_eq!(run.reasons(), ["test_rounds"]);
}

#[test]
fn of_parallel_calls_only_those_within_the_limit_run_and_they_finish_first() {
    let mut run = Run::new(&["limits.files=2"]);
    let [a, b, c] = ["echo >a", "echo >b", "echo >c"].map(|command| run.ask(command));
    assert_eq!([a.0, b.0, c.0].map(|hook| run.reply(hook)), [Some(Reply::Pass), Some(Reply::Pass), None]);
    assert!(run.reasons().is_empty());
    for (id, path) in [(a.1, "a"), (b.1, "b")] {
        run.write(path, 1, "x");
        run.finish(id, "", 0);
    }
    assert_eq!((run.reasons(), run.used(Counter::Files)), (vec!["files"], 2));
}

#[test]
fn files_that_only_a_snapshot_shows_hold_the_next_request() {
    let mut run = Run::new(&["limits.files=1", "scope.ignore=['*.snap']"]);
    run.step("./generate", &[("a", 1, "x"), ("a.snap", 1, "x"), ("Cargo.lock", 1, "x")], "", 0);
    assert!(run.reasons().is_empty());
    run.step("./generate more", &[("b", 1, "x")], "", 0);
    assert_eq!(run.reasons(), ["files"]);
}

#[test]
fn a_change_between_calls_is_the_persons() {
    let mut run = Run::new(&[]);
    run.edit("theirs", 1, "x");
    run.write("mine", 1, "x");
    assert_eq!(run.used(Counter::Files), 1);
}

#[test]
fn a_change_may_be_a_jobs_only_while_that_job_and_the_agent_are_at_work() {
    let mut run = Run::new(&[]);
    run.run("npm run build &");
    for (jobs, files) in [(Jobs::Quiet, 0), (Jobs::Active, 1), (Jobs::None, 1)] {
        run.feed(Input::Jobs(jobs));
        run.write(&format!("{jobs:?}"), 1, "x");
        assert_eq!(run.used(Counter::Files), files);
    }
    run.end_turn("It is building.");
    run.feed(Input::Jobs(Jobs::Active));
    run.write("beside the idle agent", 1, "x");
    assert_eq!(run.used(Counter::Files), 1);
}

#[test]
fn a_shell_to_type_into_needs_confirming_where_commands_do() {
    let mut run = Run::new(&["commands.confirm=['^git push']"]);
    assert!(run.run("bash build.sh") && !run.run("/bin/bash"));
}

#[test]
fn lines_that_share_a_response_count_once() {
    let mut run = Run::new(&[]);
    [5, 5, 200].into_iter().for_each(|output| run.spend("", "message", 100, output));
    assert_eq!(run.state().spending.usage, Usage { input: 100, cached: 0, output: 200, ..Usage::default() });
    assert_eq!(run.used(Counter::Tokens), 300);
}

#[test]
fn near_the_token_limit_a_call_waits_for_its_responses_usage() {
    let mut run = Run::new(&["limits.tokens=1000"]);
    let (hook, _) = run.ask_in("new sub-agent", "ls");
    assert!(run.engine.is_waiting_for_log());
    run.spend("new sub-agent", "first", 1001, 0);
    assert_eq!((run.reply(hook), run.reasons()), (None, vec!["tokens"]));
}

#[test]
fn ten_sub_agents_share_one_limit_and_all_pause() {
    let mut run = Run::new(&["limits.tokens=200k", "checkpoint.ask_agent=true"]);
    let admitted = (0..10).filter(|number| {
        let thread = format!("agent-{number}");
        run.spend(&thread, &thread, 50_000, 0);
        let (hook, id) = run.ask_in(&thread, "ls");
        run.finish(id, "", 0);
        run.reply(hook).is_some()
    });
    assert_eq!(admitted.count(), 4);
    assert_eq!((run.reasons(), run.used(Counter::Tokens)), (vec!["tokens"], 500_000));
}

#[test]
fn two_idle_hours_are_free_and_a_new_prompt_restarts_the_limits_but_not_the_ceiling() {
    let mut run = Run::new(&["limits.steps=20", "ceiling.steps=24"]);
    assert!((0..19).all(|step| run.run(&format!("./step {step}"))));
    run.wait(60);
    run.end_turn("Done.");
    run.wait(2 * 3600);
    run.prompt("Five more");
    assert!((0..5).all(|step| run.run(&format!("./more {step}"))));
    assert_eq!((run.used(Counter::Steps), run.state().total(Counter::Time)), (5, 60_000));
    assert!(run.state().pauses.is_empty());
    assert!(!run.run("./one-too-many"));
    assert!(run.state().open_pause().unwrap().reasons[0].message.starts_with("Ceiling on steps 24/24"));
}

#[test]
fn only_a_persons_prompt_to_an_idle_agent_starts_a_task() {
    let mut run = Run::new(&[]);
    run.run("./a");
    run.prompt("and in mid-turn");
    run.end_turn("Done.");
    run.hook(HookPoint::Prompt(Prompt { text: "<task-notification>".into(), from_person: false }));
    run.end_turn("Done.");
    run.prompt("[supervise] Go on.");
    assert_eq!((run.used(Counter::Steps), run.state().task.goal.as_deref()), (1, Some("Fix the order test")));
}

#[test]
fn a_prompt_during_a_pause_starts_its_task_afterwards() {
    let mut run = Run::new(&[]);
    run.run("./a");
    run.end_turn("Done.");
    run.feed(Input::PauseRequested);
    assert_eq!(run.prompt("Add a changelog"), None);
    run.decide(Decision::Continue, "");
    run.run("./b");
    assert_eq!((run.used(Counter::Steps), run.state().task.goal.as_deref()), (1, Some("Add a changelog")));
}

#[test]
fn a_sleep_a_permission_prompt_a_suspension_and_a_pause_cost_no_time() {
    let mut run = Run::new(&[]);
    run.wait(10);
    run.sleep(8 * 3600);
    run.observe(Observation::PermissionAsked);
    run.wait(100);
    run.observe(Observation::PermissionAnswered);
    run.feed(Input::Suspended(true));
    run.wait(100);
    run.feed(Input::Suspended(false));
    run.feed(Input::PauseRequested);
    run.wait(100);
    run.decide(Decision::Continue, "");
    run.wait(5);
    assert_eq!(run.used(Counter::Time), 15_000);
    assert!(run.state().warnings.is_empty());
}

#[test]
fn an_agent_that_acts_without_hooks_is_frozen_and_we_say_so() {
    let (mut engine, _) =
        Engine::start(launch(&["limits.steps=0"]), AgentFeatures::default(), settings(), Now::default());
    let call = Call::shell(CallId("1".into()), ThreadId::MAIN, "ls", Path::new(""), &[]);
    let output = engine.decide(Now::default(), Input::Observed(Observation::Call(Box::new(call))));
    assert_eq!(output.effects, [Effect::Hold { freeze: true }]);
    assert_eq!(
        (engine.state().enforcement, engine.state().warnings[0].kind.to_string().as_str()),
        (Enforcement::Freeze, "enforcement")
    );
}

#[test]
fn a_limit_crossed_by_the_last_response_is_reported() {
    let mut run = Run::unattended(&["limits.tokens=100"]);
    run.spend("", "last", 500, 0);
    assert_eq!(run.end_turn("Done."), Some(Reply::Pass));
    run.feed(Input::AgentExited(Exit::default()));
    assert_eq!(run.state().warnings[0].kind.to_string(), "over_budget");
}
