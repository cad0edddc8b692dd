//! The caps that a run shares with other runs.

use super::*;
use crate::facts::{Amounts, Limits, Loan, ReturnedLoan};

const DAY: u64 = 86_400_000;

fn tokens(amount: u64) -> Amounts {
    [(Counter::Tokens, amount)].into_iter().collect()
}

fn today(used: u64, reserved: u64) -> OtherRuns {
    let today = Sum {
        used: tokens(used),
        reserved: tokens(reserved),
        largest_response: tokens(100),
        ..Sum::default()
    };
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

/// A run on a worker, and the head's view of it. The test plays the host.
struct Borrower {
    run: Run,
    loan: Loan,
}

impl Borrower {
    fn new(settings: &[&str]) -> Self {
        Self { run: Run::new(settings), loan: Loan::default() }
    }

    /// Returns the loan if it is not enough, and asks for another. Returns whether the run can go on.
    fn borrow(&mut self, others: &OtherRuns, inputs: &[Input]) -> bool {
        self.run.learn(OtherRuns { loan: Some(self.loan.clone()), ..others.clone() });
        let Some(needed) = self.run.engine.need_beyond_loan(inputs, 0) else { return true };
        self.run.engine.note(Record::LoanReturned(ReturnedLoan { number: self.loan.number, needed }));
        self.loan.up_to = Limits::default();
        let Some(loan) = others.lend(self.run.state(), 0, &self.loan, &Amounts::default(), 2).unwrap() else {
            return false;
        };
        self.loan = loan;
        self.run.learn(OtherRuns { loan: Some(self.loan.clone()), ..others.clone() });
        assert_eq!(self.run.engine.need_beyond_loan(inputs, 0), None, "a loan must cover what was asked for");
        true
    }

    fn spent(&self) -> u64 {
        self.run.state().total(Counter::Tokens)
    }
}

fn with_ceiling(others: OtherRuns, counter: Counter, allowed: u64) -> OtherRuns {
    let mut plan_ceiling = Limits::default();
    plan_ceiling.set(counter, Some(allowed));
    OtherRuns { plan_ceiling, plan: others.today.clone(), ..others }
}

#[test]
fn a_run_that_is_cut_off_sends_no_request_beyond_its_loan() {
    let mut worker = Borrower::new(&["daily.tokens=1000"]);
    worker.run.respond(100);
    worker.borrow(&today(0, 0), &[]);
    worker.run.hook(HookPoint::BeforeModelRequest);
    worker.borrow(&today(0, 0), &[]);
    assert_eq!((worker.loan.up_to.get(Counter::Tokens), worker.loan.until), (Some(325), Some(DAY)));
    worker.run.respond(100);
    assert_eq!(worker.run.hook(HookPoint::BeforeModelRequest), Some(Reply::Pass));
    worker.run.respond(100);
    assert_eq!((worker.run.hook(HookPoint::BeforeModelRequest), worker.run.reasons()), (None, vec![]));
    assert!(worker.run.engine.need_beyond_loan(&[], 0).is_some());
}

#[test]
fn a_loan_of_a_daily_cap_ends_with_its_day() {
    let mut worker = Borrower::new(&["daily.tokens=1000"]);
    worker.loan.until = Some(DAY);
    assert!(worker.borrow(&today(0, 0), &[]));
    assert!(worker.run.engine.need_beyond_loan(&[], DAY).is_some());
}

#[test]
fn a_call_waits_for_a_loan_only_while_others_hold_the_room_for_it() {
    let mut worker = Borrower::new(&[]);
    let call = Call::shell(CallId("1".into()), ThreadId::MAIN, "make", "/".as_ref(), &[]);
    let hook =
        [Input::Hook { id: HookId(99), thread: ThreadId::MAIN, point: HookPoint::BeforeCall(call.into()) }];
    let calls = |amount| Amounts::from_iter([(Counter::ToolCalls, amount)]);
    let mut others = with_ceiling(OtherRuns::default(), Counter::ToolCalls, 10);
    (others.plan.used, others.plan.reserved) = (calls(6), calls(4));
    assert!(!worker.borrow(&others, &hook));
    others.plan.reserved = calls(3);
    assert!(worker.borrow(&others, &hook));
    assert_eq!(worker.loan.up_to.get(Counter::ToolCalls), Some(1));
}

#[test]
fn two_borrowers_in_any_order_reach_the_lower_cap_and_pass_it_by_one_response_at_most() {
    for seed in 0..30 {
        let mut chance = fastrand::Rng::with_seed(seed);
        let (daily, ceiling) = (chance.u64(300..1500), chance.u64(300..1500));
        let mut workers = [(); 2]
            .map(|()| Borrower::new(&[&format!("daily.tokens={daily}"), "checkpoint.ask_agent=false"]));
        workers.iter_mut().for_each(|worker| worker.run.respond(100));
        let mut hooks = [None; 2];
        for _ in 0..400 {
            let own = chance.usize(..2);
            let other = &workers[1 - own];
            let others = today(other.spent(), other.loan.left(Counter::Tokens, other.spent()));
            let others = with_ceiling(others, Counter::Tokens, ceiling);
            let worker = &mut workers[own];
            if worker.run.state().open_pause().is_some() {
                worker.loan.up_to = Limits::default();
                continue;
            }
            worker.run.learn(OtherRuns { loan: Some(worker.loan.clone()), ..others.clone() });
            let hook =
                *hooks[own].get_or_insert_with(|| worker.run.hook_in("", HookPoint::BeforeModelRequest));
            if worker.run.reasons().is_empty()
                && worker.borrow(&others, &[])
                && worker.run.reply(hook) == Some(Reply::Pass)
            {
                worker.run.respond(100);
                hooks[own] = None;
            }
        }
        let (spent, cap) = (workers[0].spent() + workers[1].spent(), daily.min(ceiling));
        assert!((cap..cap + 100).contains(&spent), "seed {seed}: {spent} of {cap}");
        assert!(workers.iter().all(|worker| worker.run.state().open_pause().is_some()), "seed {seed}");
    }
}
