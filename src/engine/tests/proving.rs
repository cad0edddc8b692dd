//! Honest green: what was seen and on which tree, `done_when`, and what the work cost and wasted.

use super::*;
use crate::facts::{FieldName, Item, Outcome, Relevance, Triaged, Waste};
use crate::state::Support;

const CHECKED: &str = "task.done_when=pytest";

impl Run {
    /// Ends the turn, plays `done_when`, and returns what the agent is told.
    fn claim_done(&mut self, output: &str, exit_code: i32) -> Option<Reply> {
        let hook = self.hook_in("", HookPoint::TurnEnd { message: "Done.".into() });
        assert_eq!((self.reply(hook), self.effects.pop()), (None, Some(Effect::Verify("pytest".into()))));
        self.feed(Input::Verified { output: output.into(), exit_code: Some(exit_code) });
        self.reply(hook)
    }

    fn support(&self) -> Support {
        self.state().proof.support_for_claim(self.state().tree.as_ref())
    }
}

#[test]
fn a_pass_goes_stale_with_the_next_edit_and_a_claim_is_shown_apart() {
    let mut run = Run::new(&[]);
    run.say("All tests pass.");
    assert_eq!(run.support(), Support::Claimed);
    run.edit("a.py", 1, "fixed");
    run.test(PASSING);
    assert_eq!(run.support(), Support::Verified);
    run.edit("a.py", 1, "tidied");
    run.end_turn("All tests pass now.");
    assert_eq!(
        (run.support(), run.state().warnings[0].kind.to_string().as_str()),
        (Support::Stale, "stale_evidence")
    );
    run.exit();
    assert!(
        run.state().checkpoint.as_ref().unwrap()[&FieldName::Evidence]
            .text
            .ends_with("but files have changed since.")
    );
}

#[test]
fn a_failure_behind_tail_outweighs_the_exit_code_and_the_claim() {
    let mut run = Run::new(&[]);
    run.step("pytest | tail", &[], &failing(&["test_a"], "assert False"), 0);
    run.end_turn("All tests pass.");
    assert_eq!(
        run.state().warnings[0].message,
        "The agent says “All tests pass.” But `pytest` failed at step 1."
    );
}

#[test]
fn a_failing_done_when_is_handed_back_and_a_passing_one_verifies() {
    let mut run = Run::unattended(&[CHECKED]);
    assert_tells(run.claim_done(&failing(&["test_a"], "assert 1 == 2"), 1), "assert 1 == 2");
    run.edit("a.py", 1, "fixed");
    assert_eq!(run.claim_done(PASSING, 0), Some(Reply::Pass));
    assert_eq!(run.exit(), Some((Outcome::Verified, 0)));
    assert_eq!(run.used(Counter::TestRounds), 0);
}

#[test]
fn it_is_handed_back_only_while_budget_remains() {
    let mut run = Run::unattended(&[CHECKED]);
    let handed_back = (0..9).take_while(|_| run.claim_done("", 1) != Some(Reply::Pass)).count();
    assert_eq!((handed_back, run.exit()), (3, Some((Outcome::Unverified, 123))));

    let mut run = Run::unattended(&[CHECKED, "limits.steps=1"]);
    run.run("./a");
    assert_eq!(run.claim_done("", 1), Some(Reply::Pass));
}

#[test]
fn a_change_after_the_check_means_another_before_the_end() {
    let mut run = Run::unattended(&[CHECKED]);
    run.claim_done(PASSING, 0);
    run.write("a.py", 1, "late");
    assert_eq!(run.exit(), None);
    run.feed(Input::Verified { output: String::new(), exit_code: None });
    assert_eq!(run.state().ending.as_ref().unwrap().exit_code.0, 123);
}

#[test]
fn a_check_that_hangs_is_cut_short_when_time_runs_out() {
    let mut run = Run::unattended(&[CHECKED, "limits.time=2m"]);
    run.end_turn("Done.");
    run.wait(121);
    assert_eq!(run.effects.last(), Some(&Effect::CancelVerification));
}

#[test]
fn in_a_conversation_an_answer_that_changed_nothing_is_not_checked() {
    assert_eq!(Run::new(&[CHECKED]).end_turn("It adds two numbers."), Some(Reply::Pass));
}

#[test]
fn a_pass_by_skipping_is_unverified_until_the_skip_is_taken_out() {
    for is_taken_out in [false, true] {
        let mut run = Run::unattended(&[CHECKED]);
        run.test(&failing(&["test_a"], "assert False"));
        run.edit("tests/test_a.py", 1, "@pytest.mark.skip");
        assert!(run.state().warnings[0].message.ends_with("tests/test_a.py::test_a. + @pytest.mark.skip"));
        if is_taken_out {
            run.edit("tests/test_a.py", 1, "");
        }
        run.claim_done(PASSING, 0);
        assert_eq!(run.exit().unwrap().1, if is_taken_out { 0 } else { 123 });
    }
}

#[test]
fn waste_is_sorted_and_plans_and_polls_are_no_actions() {
    let mut run = Run::new(&["scope.allow=['*.py']", "signals.drift=off"]);
    (0..2).for_each(|_| _ = run.step("rg add", &[], "a.py", 0));
    (0..2).for_each(|_| _ = run.test(PASSING));
    run.step("fixcalc", &[], "sh: 1: fixcalc: not found", 127);
    run.edit("NOTES.md", 1, "x");
    run.run("sleep 1");
    ["first", "second", "first"].into_iter().for_each(|text| _ = run.edit("a.py", 1, text));
    run.step("rg add", &[], "a.py", 0);
    let timeline = &run.state().timeline;
    assert_eq!(Waste::ALL.map(|waste| timeline.waste[&waste]), [1, 1, 2, 1]);
    assert_eq!((timeline.effective_rate(), timeline.success_rate()), (Some(0.5), Some(10.0 / 11.0)));
}

#[test]
fn cost_is_limited() {
    let mut run = Run::new(&["limits.cost=0.01"]);
    run.spend("", "first", 500, 50);
    assert!(run.run("ls"));
    run.spend("", "second", 1, 0);
    assert!(!run.run("ls"));
    assert_eq!((run.reasons(), run.used(Counter::Cost)), (vec!["cost"], 10_010));
}

#[test]
fn what_is_left_for_later_leaves_the_write_scope_and_the_agent_is_told() {
    let mut run = Run::new(&[]);
    run.edit("a.py", 1, "x");
    run.edit("style.py", 1, "x");
    run.say("I also noticed that the README is stale.");
    run.feed(Input::PauseRequested);
    let bearings = [Relevance::Related, Relevance::Blocking, Relevance::Opportunistic];
    let triaged =
        run.state().items().zip(bearings).map(|(item, relevance)| Triaged { item, relevance }).collect();
    run.answer(Answer { triaged, ..Answer::new(1, Decision::Continue, "") }).unwrap();
    assert_tells(run.hook(HookPoint::BeforeModelRequest), "change it no further: style.py");
    assert!(run.edit("a.py", 1, "y") && !run.edit("style.py", 1, "y"));
    assert_eq!(run.reasons(), ["drift"]);
    let follow_ups: Vec<&Item> = run.state().follow_ups().map(|(item, _)| item).collect();
    assert_eq!(
        follow_ups,
        [&Item::File("style.py".into()), &Item::Issue("I also noticed that the README is stale.".into())]
    );
}

#[test]
fn a_recheck_that_passes_is_not_taken_for_done_when() {
    let mut run = Run::unattended(&["task.done_when=./deploy-check"]);
    run.test(PASSING);
    run.edit("a.py", 1, "x");
    run.resume(true);
    assert_eq!(run.effects.pop(), Some(Effect::Verify("pytest | tail".into())));
    run.feed(Input::Verified { output: PASSING.into(), exit_code: Some(0) });

    assert_eq!((run.exit(), run.effects.pop()), (None, Some(Effect::Verify("./deploy-check".into()))));
}

#[test]
fn a_test_whose_command_was_masked_is_not_offered_to_run_again() {
    for (command, is_offered) in [("pytest -q", true), ("API_TOKEN=Kq1abcdefgh2 pytest -q", false)] {
        let mut run = Run::new(&[]);
        run.step(command, &[], PASSING, 0);
        run.edit("a.py", 1, "new");
        assert_eq!(run.state().stale_test().is_some(), is_offered, "{command}");
    }
}
