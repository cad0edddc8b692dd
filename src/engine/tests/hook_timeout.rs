//! Agents whose hooks can do less: they wait only for a minute, add no text, or are missing at some points.

use super::*;

fn with_timeout() -> AgentFeatures {
    AgentFeatures {
        longest_hold: Some(Duration::from_secs(60)),
        may_lack_request_hook: true,
        cannot_inform: true,
        may_keep_hooks_at_interrupt: true,
        can_resume: true,
        ..AgentFeatures::default()
    }
}

fn headless(settings: &[&str], features: AgentFeatures) -> Run {
    let settings = [&["unattended.action=wait"], settings].concat();
    Run::of(Launch { interactive: false, foreground: true, ..launch(&settings) }, features)
}

/// Runs one call with no hook after it, and asks for a second.
fn second_call(run: &mut Run) -> HookId {
    let (_, id) = run.ask("./first");
    run.finish(id, "", 0);
    run.ask("./second").0
}

#[track_caller]
fn assert_refuses(reply: Option<Reply>, expected: &str) {
    assert!(matches!(&reply, Some(Reply::Refuse(note)) if note.contains(expected)), "{reply:?}");
}

#[test]
fn a_held_call_is_refused_before_the_timeout_and_the_agent_is_frozen_until_the_decision() {
    let mut run = headless(&["limits.steps=1"], with_timeout());
    let call = second_call(&mut run);
    run.wait(44);
    assert_eq!((run.reply(call), &run.effects[..]), (None, &[][..]));
    run.wait(1);
    assert_refuses(run.reply(call), "did not run");
    assert_eq!(run.effects, [], "the agent must read the refusal before it is frozen");
    let request = run.hook_in("", HookPoint::BeforeModelRequest);
    run.wait(600);
    assert_eq!((run.reply(request), &run.effects[..]), (None, &[Effect::Freeze][..]));

    run.decide(Decision::Replan, "Look at the sign");
    assert_eq!((run.reply(request), &run.effects[1..]), (Some(Reply::Pass), &[Effect::Thaw][..]));
    let (again, _) = run.ask("./second");
    assert_refuses(run.reply(again), "Look at the sign");
    assert_eq!(run.used(Counter::Steps), 1);
}

#[test]
fn an_approval_outlasts_the_refusal_at_the_timeout_and_is_for_one_run() {
    let mut run = headless(&["commands.confirm=['deploy']"], with_timeout());
    run.ask("./deploy");
    run.wait(50);
    run.decide(Decision::Continue, "");
    assert!(run.run("./deploy"));
    assert!(!run.run("./deploy"));

    run.decide(Decision::Continue, "");
    assert!(!run.run("./deploy"), "an approval that was used at once must not serve a second call");
}

#[test]
fn an_agent_that_is_frozen_already_is_thawed_to_read_the_refusal() {
    let mut run = headless(&["limits.time=10s"], with_timeout());
    run.ask("./endless");
    run.wait(11);
    let (call, _) = run.ask("./beside");
    run.wait(50);
    assert_refuses(run.reply(call), "did not run");
    assert_eq!(run.effects, [Effect::Thaw, Effect::Freeze]);
}

#[test]
fn a_pause_that_waits_for_a_long_call_does_not_freeze_that_call() {
    let mut run = headless(&["limits.steps=1"], with_timeout());
    let (_, long) = run.ask("./long");
    let (call, _) = run.ask("./beside");
    run.wait(100);
    assert_refuses(run.reply(call), "did not run");
    assert_eq!(run.effects, []);
    run.finish(long, "", 0);
    assert_eq!((run.hook(HookPoint::BeforeModelRequest), run.reasons()), (None, vec!["steps"]));
}

#[test]
fn a_note_starts_a_new_turn_where_the_hook_at_the_end_cannot_carry_it() {
    for (cannot_continue_turn, seconds, restarts) in
        [(false, 10, false), (false, 100, true), (true, 10, true)]
    {
        let features = AgentFeatures { cannot_continue_turn, ..with_timeout() };
        let mut run = headless(&["limits.steps=1", "checkpoint.ask_agent=true"], features);
        second_call(&mut run);
        let end = run.hook_in("", HookPoint::TurnEnd { message: "Progress: none".into() });
        run.wait(seconds);
        run.decide(Decision::Continue, "");
        match run.reply(end) {
            Some(Reply::Restart(note)) if restarts => assert!(note.contains("./second"), "{note}"),
            Some(Reply::GoOn(note)) if !restarts => assert!(note.contains("./second"), "{note}"),
            other => panic!("{other:?} after {seconds} s"),
        }
    }
}

#[test]
fn an_agent_is_frozen_while_done_when_outlasts_the_timeout() {
    let mut run = headless(&["task.done_when=./check"], with_timeout());
    let end = run.hook_in("", HookPoint::TurnEnd { message: String::new() });
    run.wait(100);
    assert_eq!(run.effects.last(), Some(&Effect::Freeze));
    run.feed(Input::Verified { output: failing(&["a"], "no"), exit_code: Some(1) });
    assert!(matches!(run.reply(end), Some(Reply::Restart(_))));
    assert_eq!(run.effects.last(), Some(&Effect::Thaw));
}

#[test]
fn without_a_request_hook_a_replan_refuses_one_response_and_a_self_report_costs_two() {
    let mut run = headless(&["limits.steps=1", "checkpoint.ask_agent=true"], with_timeout());
    let first = second_call(&mut run);
    let [second, third] = [(); 2].map(|()| run.ask("./stubborn").0);
    assert_eq!([first, second, third].map(|hook| run.reply(hook).is_some()), [true, true, false]);

    run.decide(Decision::Replan, "Look at the sign");
    let (sibling, _) = run.ask("./sibling");
    assert_refuses(run.reply(third), "Look at the sign");
    assert_refuses(run.reply(sibling), "Look at the sign");
    run.wait(1);
    assert!(run.run("./new-plan"));
}

#[test]
fn without_a_hook_at_the_end_no_self_report_is_asked_for_and_a_missed_note_restarts_the_agent() {
    let features = AgentFeatures { has_no_turn_end_hook: true, ..with_timeout() };
    let mut run = headless(&["limits.steps=1", "checkpoint.ask_agent=true"], features);
    let call = second_call(&mut run);
    assert_eq!(run.reply(call), None);
    run.wait(50);
    run.decide(Decision::Replan, "Look at the sign");
    run.observe(Observation::TurnEnded(None));
    assert_eq!(run.exit(), None);
    assert!(run.start_again(features).note.unwrap().contains("Look at the sign"));
}

#[test]
fn a_take_over_does_not_wait_for_a_hook_that_the_interruption_leaves_running() {
    let mut run = Run::of(launch(&[]), with_timeout());
    run.feed(Input::PauseRequested);
    let request = run.hook_in("", HookPoint::BeforeModelRequest);
    run.wait(100);
    run.decide(Decision::TakeOver, "");
    run.wait(1);
    assert_eq!(run.effects, [Effect::Freeze, Effect::Interrupt, Effect::Thaw]);
    assert_eq!(run.reply(request), Some(Reply::Pass));
}

#[test]
fn a_turn_that_the_timeout_of_a_hook_has_ended_is_started_again() {
    let features = AgentFeatures { fails_at_timeout: true, ..with_timeout() };
    let held_for = |mut run: Run, seconds| {
        run.feed(Input::PauseRequested);
        run.hook_in("", HookPoint::BeforeModelRequest);
        run.wait(seconds);
        run.decide(Decision::Replan, "Look at the sign");
        run
    };
    assert_eq!(held_for(headless(&[], features), 50).effects, [Effect::Freeze, Effect::Thaw]);

    let mut run = held_for(headless(&[], features), 100);
    assert_eq!(run.effects.last(), Some(&Effect::Terminate));
    assert_eq!(run.exit_with(143), None);
    assert!(run.start_again(features).note.unwrap().contains("Look at the sign"));

    let run = held_for(Run::of(launch(&[]), features), 100);
    assert!(matches!(&run.effects[1], Effect::Submit(note) if note.contains("Look at the sign")));
}

#[test]
fn the_timeout_of_a_hook_during_done_when_is_no_failure_of_the_run() {
    let mut run =
        headless(&["task.done_when=./check"], AgentFeatures { fails_at_timeout: true, ..with_timeout() });
    run.end_turn("Done");
    run.wait(100);
    run.feed(Input::Verified { output: PASSING.into(), exit_code: Some(0) });
    assert_eq!(run.exit_with(1).map(|(_, code)| code), Some(0));
}

#[test]
fn a_wait_that_the_engine_has_not_seen_counts_towards_the_timeout() {
    let mut run = headless(&[], AgentFeatures { fails_at_timeout: true, ..with_timeout() });
    let id = HookId(1000);
    run.engine.add_unseen_wait(id, Duration::from_secs(100));
    run.feed(Input::Hook { id, thread: ThreadId::MAIN, point: HookPoint::BeforeModelRequest });
    assert_eq!(run.effects.last(), Some(&Effect::Terminate));
    assert_eq!(run.exit_with(143), None);
}
