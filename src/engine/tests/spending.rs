//! Spending that no tool call shows: requests, talk, waiting, nested agents and background jobs.

use super::*;
use crate::facts::{Action, Finality};

impl Run {
    /// A new response of the main thread.
    pub(super) fn respond(&mut self, tokens: u64) {
        self.ids += 1;
        self.spend("", &format!("response-{}", self.ids), tokens, 0);
    }

    fn call(&mut self, action: Action) -> Option<Reply> {
        let id = CallId(format!("call-{}", self.ids));
        let reply =
            self.hook(HookPoint::BeforeCall(Box::new(Call::new(id.clone(), ThreadId::MAIN, action, &id.0))));
        self.finish(id, &format!("output {}", self.ids), 0);
        reply
    }
}

#[test]
fn a_limit_of_two_requests_allows_two() {
    let mut run = Run::new(&["limits.requests=2"]);
    run.respond(10);
    assert!(run.run("true"));
    run.respond(10);
    assert!(run.run("true"));
    assert_eq!((run.reasons(), run.used(Counter::Requests)), (vec!["requests"], 2));
}

#[test]
fn a_sum_of_responses_leaves_the_requests_unknown() {
    let mut run = Run::new(&[]);
    let usage = Usage { input: 5, ..Usage::default() };
    run.observe(Observation::Usage(ResponseUsage { usage, is_sum: true, ..ResponseUsage::default() }));
    assert!(run.state().knows(Counter::Tokens) && !run.state().knows(Counter::Requests));
}

#[test]
fn the_sub_agent_that_would_cross_the_limit_is_held() {
    let mut run = Run::new(&["limits.subagents=1"]);
    assert_eq!([run.call(Action::Delegate), run.call(Action::Delegate)], [Some(Reply::Pass), None]);
    assert_eq!(run.reasons(), ["subagents"]);
}

#[test]
fn an_agent_that_is_made_to_continue_and_only_talks_is_held_at_the_end_of_a_turn() {
    let mut run = Run::new(&[]);
    let passed = (0..30).take_while(|_| {
        run.respond(10);
        run.end_turn("Nothing is left.").is_some()
    });
    assert_eq!(passed.count(), 9);
    assert_eq!(run.reasons(), ["only_talk"]);
}

#[test]
fn a_chat_without_calls_is_no_loop() {
    let mut run = Run::new(&[]);
    for _ in 0..30 {
        run.respond(10);
        run.end_turn("It is so.");
        run.prompt("Why?");
    }
    assert!(run.state().pauses.is_empty());
}

#[test]
fn the_agents_own_prompts_refill_nothing() {
    let mut run = Run::new(&["limits.requests=3", "signals.only_talk=off"]);
    let passed = (0..30).take_while(|_| {
        run.respond(10);
        run.end_turn("The queue is empty.");
        run.hook(HookPoint::Prompt(Prompt { text: "Look at the queue".into(), from_person: false })).is_some()
    });
    assert_eq!(passed.count(), 2);
    assert_eq!(run.state().task.goal.as_deref(), Some("Fix the order test"));
}

#[test]
fn only_the_input_of_waiting_counts_towards_its_warning() {
    for (action, warnings) in [(Action::Poll, vec!["costly_wait"]), (Action::Run, vec![])] {
        let mut run = Run::new(&[]);
        for _ in 0..40 {
            run.call(action);
            run.respond(200_000);
        }
        assert_eq!(run.warnings(), warnings);
    }
}

#[test]
fn a_call_that_the_person_declines_is_not_charged() {
    let mut run = Run::new(&["limits.tool_calls=1"]);
    let (_, id) = run.ask("pytest");
    run.observe(Observation::Result(CallResult {
        finality: Finality::Declined,
        ..CallResult::of(id, String::new(), Some(false))
    }));
    let counters = [Counter::Steps, Counter::ToolCalls, Counter::TestRounds];
    assert_eq!(counters.map(|counter| run.state().total(counter)), [0; 3]);
    assert_eq!(run.state().timeline.actions, 0);
    assert!(run.run("pytest"));
}

#[test]
fn a_nested_agent_is_charged_and_frozen_and_leaves_the_gate_in_place() {
    let mut run = Run::new(&["limits.tokens=100"]);
    run.respond(1);
    run.ask("codex exec review");
    run.feed(Input::HasNestedAgents(true));
    let thread = ThreadId::nested("7");
    run.observe(Observation::Call(Box::new(Call::new(
        CallId("inner".into()),
        thread.clone(),
        Action::Run,
        "ls",
    ))));
    run.spend(&thread.0, "inner", 500, 0);
    assert_eq!((run.reasons(), run.used(Counter::ToolCalls)), (vec!["tokens"], 2));
    assert!(run.state().is_gated() && run.state().open_pause().unwrap().held.contains("frozen"));
    run.observe(Observation::TotalCost(1));
    assert_eq!(run.used(Counter::Cost), 5001, "the agent's own figure leaves the nested agent out");
}

#[test]
fn a_pause_names_the_background_jobs_and_can_freeze_them() {
    let mut run = Run::new(&[]);
    run.feed(Input::JobsListed(vec!["sh job.sh".into()]));
    run.feed(Input::PauseRequested);
    assert!(
        run.state().open_pause().unwrap().held.starts_with("Still running in the background: `sh job.sh`.")
    );
    let output = run.engine.freeze_jobs(run.now).unwrap();
    run.absorb(output);
    run.decide(Decision::Continue, "");
    assert_eq!(run.effects, [Effect::Freeze, Effect::Thaw]);
    assert_eq!(run.engine.freeze_jobs(run.now).err(), Some(Refusal::NothingToFreeze));
}

#[test]
fn a_model_with_no_price_is_charged_an_estimate_that_is_marked() {
    let mut run = Run::new(&["limits.cost=1"]);
    let usage = Usage { output: 1_000_000, ..Usage::default() };
    run.observe(Observation::Usage(ResponseUsage {
        model: "new-model".into(),
        usage,
        ..ResponseUsage::default()
    }));
    assert!(!run.run("true"));
    assert!(run.state().spending.is_cost_estimated);
    assert!(run.state().open_pause().unwrap().why().contains("upper estimate"));
}

#[test]
fn typed_calls_have_no_hook_and_still_stop_at_the_limit() {
    let mut run = Run::new(&["limits.tool_calls=3", "checkpoint.ask_agent=true"]);
    run.run("python3 -i");
    let passed = (0..9).take_while(|number| {
        let call =
            Call::new(CallId(format!("typed-{number}")), ThreadId::MAIN, Action::Run, format!("f({number})"));
        run.observe(Observation::Call(Box::new(Call { is_typed: true, ..call.clone() })));
        run.observe(Observation::Result(CallResult::of(call.id, number.to_string(), None)));
        run.hook(HookPoint::BeforeModelRequest).is_some()
    });
    assert_eq!(passed.count(), 1);
    assert_eq!((run.reasons(), run.used(Counter::ToolCalls)), (vec!["tool_calls"], 3));
}
