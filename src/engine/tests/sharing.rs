//! The caps that a run shares with other runs.

use super::*;
use crate::facts::{Amounts, Limits};

const DAY: u64 = 86_400_000;

fn tokens(amount: u64) -> Amounts {
    [(Counter::Tokens, amount)].into_iter().collect()
}

fn today(used: u64, reserved: u64) -> OtherRuns {
    let today = Sum { used: tokens(used), reserved: tokens(reserved), largest_response: tokens(100) };
    OtherRuns { day: 0..DAY, today, ..OtherRuns::default() }
}

impl Run {
    fn learn(&mut self, others: OtherRuns) {
        self.feed(Input::OtherRuns(Box::new(others)));
    }
}

#[test]
fn a_request_waits_while_reservations_would_fill_the_cap_and_pauses_once_it_is_full() {
    let mut run = Run::new(&["daily.tokens=1000"]);
    run.respond(100);
    run.learn(today(700, 200));
    let hook = run.hook_in("", HookPoint::BeforeModelRequest);
    assert_eq!((run.reply(hook), run.reasons()), (None, vec![]));
    run.learn(today(850, 0));
    assert_eq!((run.reply(hook), &run.state().spending.reserved), (Some(Reply::Pass), &tokens(100)));
    run.respond(50);
    assert!(run.state().spending.reserved.is_empty());
    assert_eq!(run.hook(HookPoint::BeforeModelRequest), None);
    assert_eq!(run.reasons(), ["daily"]);
}

#[test]
fn only_a_person_raises_the_daily_cap_and_only_for_the_day() {
    let mut alone =
        Run::unattended(&["daily.tokens=1000", "unattended.action=replan", "unattended.extensions=3"]);
    alone.respond(100);
    alone.learn(today(900, 0));
    alone.hook(HookPoint::BeforeModelRequest);
    assert_eq!(alone.decisions(), [Decision::Stop]);

    let mut run = Run::new(&["daily.tokens=1000"]);
    run.respond(100);
    run.learn(today(900, 0));
    let hook = run.hook_in("", HookPoint::BeforeModelRequest);
    run.decide(Decision::Continue, "");
    assert!(run.reply(hook).is_some());
    assert_eq!(run.state().spending.raised_daily_caps(0), tokens(1500));
    assert!(run.state().spending.raised_daily_caps(DAY).is_empty());
}

#[test]
fn a_cap_that_another_run_has_raised_is_not_raised_again() {
    let mut run = Run::new(&["daily.tokens=1000"]);
    run.respond(100);
    run.learn(today(900, 0));
    let hook = run.hook_in("", HookPoint::BeforeModelRequest);
    run.learn(OtherRuns { raised_daily_caps: tokens(1500), ..today(1200, 0) });
    run.decide(Decision::Continue, "");
    assert!(run.reply(hook).is_some() && run.state().spending.raised_daily_caps(0).is_empty());
}

#[test]
fn what_a_run_spent_yesterday_is_not_in_the_daily_total() {
    let mut run = Run::new(&["daily.tokens=1000"]);
    run.respond(900);
    run.set_wall_clock(DAY);
    run.learn(OtherRuns { day: DAY..2 * DAY, ..OtherRuns::default() });
    run.respond(900);
    assert!(run.run("true"));
    assert_eq!(run.reasons(), Vec::<&str>::new());
}

#[test]
fn a_plans_ceiling_holds_the_very_call_that_would_cross_it() {
    let mut plan_ceiling = Limits::default();
    plan_ceiling.set(Counter::ToolCalls, Some(10));
    let plan = Sum { used: [(Counter::ToolCalls, 9)].into_iter().collect(), ..Sum::default() };
    let mut run = Run::new(&[]);
    run.learn(OtherRuns { plan_ceiling, plan, ..OtherRuns::default() });
    assert!(run.run("true") && !run.run("true"));
    assert_eq!(run.answer(Answer::new(1, Decision::Continue, "")), Err(Refusal::AtPlanCeiling));
}
