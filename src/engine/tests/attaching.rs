//! An agent that was at work before the run began: its history, its hooks, and a hold that fails.

use super::*;
use crate::facts::{Activity, Attached};

fn attached(settings: &[&str], enforcement: Enforcement, history: Vec<Observation>) -> Run {
    let attached = Some(Attached { pid: Some(7), is_steerable: true });
    let mut run = Run::unheard_of(Launch { attached, enforcement, ..launch(settings) }, full_hook_features());
    let output = run.engine.join(history);
    run.absorb(output);
    run
}

fn prompt(text: &str) -> Observation {
    Observation::Prompt(Prompt { text: text.into(), from_person: true })
}

fn call(id: &str) -> Observation {
    let call = Call::shell(CallId(id.into()), ThreadId::MAIN, &format!("make {id}"), Path::new(""), &[]);
    Observation::Call(Box::new(call))
}

fn working() -> Vec<Observation> {
    vec![Observation::LogFound, prompt("Fix it")]
}

#[test]
fn history_is_shown_and_not_counted_and_its_last_prompt_is_the_goal() {
    let history =
        vec![Observation::LogFound, prompt("First"), call("a"), call("a"), prompt("Last"), call("b")];
    let run = attached(&[], Enforcement::Freeze, history);
    let state = run.state();
    assert_eq!((state.total(Counter::ToolCalls), state.timeline.earlier_calls.len()), (0, 2));
    assert_eq!((state.first_prompt.as_deref(), state.task.goal.as_deref()), (Some("First"), Some("Last")));
    assert_eq!(state.activity, Activity::Working);
}

#[test]
fn an_agent_whose_turn_has_ended_is_idle() {
    let history = vec![Observation::LogFound, prompt("Fix it"), Observation::TurnEnded(None)];
    assert_eq!(attached(&[], Enforcement::Freeze, history).state().activity, Activity::Idle);
}

#[test]
fn a_missing_log_is_a_warning() {
    assert_eq!(attached(&[], Enforcement::Freeze, vec![prompt("Fix it")]).warnings(), ["uncounted"]);
    assert!(attached(&[], Enforcement::Freeze, working()).warnings().is_empty());
}

#[test]
fn the_agent_is_frozen_just_after_a_limit_and_thawed_by_continuing() {
    let mut run = attached(&["limits.steps=1"], Enforcement::Freeze, working());
    run.observe(call("a"));
    assert!(run.reasons().is_empty());
    run.observe(call("b"));
    assert_eq!(run.reasons(), ["steps"]);
    run.decide(Decision::Continue, "");
    assert_eq!(run.effects, [Effect::Thaw]);
}

#[test]
fn an_interrupted_turn_is_started_again_by_continuing() {
    let mut run = attached(&["limits.steps=0"], Enforcement::Interrupt, working());
    run.observe(call("a"));
    run.decide(Decision::Continue, "");
    assert!(matches!(&run.effects[..], [Effect::Thaw, Effect::Submit(text)] if text.contains("Go on")));
}

#[test]
fn a_call_in_both_the_log_and_the_first_hook_counts_once() {
    let mut run = attached(&[], Enforcement::Freeze, working());
    let Observation::Call(same) = call("a") else { unreachable!() };
    run.observe(call("a"));
    assert_eq!(run.hook(HookPoint::BeforeCall(same)), Some(Reply::Pass));
    assert_eq!((run.used(Counter::ToolCalls), run.state().enforcement), (1, Enforcement::Gate));
}

#[test]
fn a_new_session_is_not_gated_until_its_hooks_are_heard() {
    let mut run = attached(&[], Enforcement::Freeze, working());
    assert!(run.run("make"));
    run.observe(Observation::SessionLogged("after /clear".into()));
    assert_eq!(run.state().enforcement, Enforcement::Freeze);
    assert_eq!(run.state().session.as_deref(), Some("after /clear"));
}

#[test]
fn a_lost_hold_leaves_the_agent_watched_and_its_clock_running() {
    let mut run = attached(&[], Enforcement::Freeze, working());
    run.feed(Input::PauseRequested);
    run.feed(Input::HoldLost("It cannot be traced.".into()));
    run.wait(3);
    assert_eq!((run.state().enforcement, run.used(Counter::Time)), (Enforcement::Watch, 3_000));
    assert_eq!(run.warnings(), ["enforcement"]);
    run.decide(Decision::Continue, "");
    assert_eq!(run.effects, []);
}

#[test]
fn a_lost_hold_keeps_the_gate() {
    let mut run = attached(&["limits.steps=1"], Enforcement::Freeze, working());
    assert!(run.run("make a"));
    run.feed(Input::HoldLost("It cannot be traced.".into()));
    assert!(!run.run("make b"));
    assert_eq!(run.state().hold_without_hooks(), Enforcement::Watch);
}

#[test]
fn only_a_decision_ends_an_attached_agent() {
    for (stop, effect, ending) in [
        (Stop::because("Enough."), Effect::Terminate, (Outcome::Stopped, 124)),
        (Stop::for_signal(2), Effect::Release, (Outcome::Stopped, 130)),
        (Stop::for_failure("The disk is full."), Effect::Release, (Outcome::Stopped, 125)),
        (Stop::release(), Effect::Release, (Outcome::Released, 0)),
    ] {
        let mut run = attached(&[], Enforcement::Freeze, working());
        run.feed(Input::StopRequested(stop));
        assert_eq!(run.effects, [effect]);
        assert_eq!(run.exit(), Some(ending));
    }
}
