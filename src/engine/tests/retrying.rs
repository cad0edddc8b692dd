//! Retries on one hypothesis.

use super::*;
use crate::state::ledger::HypothesisStanding;

#[test]
fn a_failure_is_seen_four_times_and_the_next_call_does_not_run() {
    let mut run = Run::new(&[]);
    for attempt in 0..4 {
        assert!(run.edit("a.py", attempt * 10 + 1, &format!("try {attempt}")));
        assert!(run.test(&failing(
            &["test_retry"],
            &format!("OSError: /tmp/tmp{attempt}x7k2ab/db at 0x7f3a{attempt}c0de0")
        )));
    }
    assert_eq!((run.reasons(), run.used(Counter::Retries)), (vec!["retries"], 3));
    assert!(!run.run("ls"));
}

#[test]
fn guessing_at_one_line_is_one_hypothesis_whatever_the_wrong_number() {
    let mut run = Run::new(&[]);
    run.test(&failing(&["test_total"], "assert 0 == 600"));
    for guess in 1..=3 {
        assert!(run.edit("a.py", 7, &format!("rate = {guess}")));
        run.test(&failing(&["test_total"], &format!("assert {guess} == 600")));
    }
    assert_eq!(run.reasons(), ["retries"]);
}

#[test]
fn fewer_failures_and_red_then_green_are_progress() {
    let mut run = Run::new(&["limits.retries=1"]);
    let tests = ["a", "b", "c", "d", "e", "f", "g", "h", "i"];
    for count in [9, 7, 4, 2, 1] {
        run.test(&failing(&tests[..count], "assert False"));
        run.edit("a.py", 1, &format!("fix {count}"));
    }
    for new_test in ["x", "y", "z"] {
        run.test(PASSING);
        run.edit("tests/test_a.py", 1, new_test);
        run.test(&failing(&[new_test], "assert False"));
        run.edit("a.py", 1, new_test);
    }
    run.test(PASSING);
    assert!(run.state().pauses.is_empty() && run.state().ledger.open().next().is_none());
}

fn fail_after_guesses(run: &mut Run, times: u32) {
    for guess in 0..times {
        run.edit("a.py", 1, &format!("guess = {guess}"));
        run.test(&failing(&["a"], "assert False"));
    }
}

#[test]
fn a_pass_closes_the_failure_and_the_total_keeps_the_peak() {
    let mut run = Run::new(&[]);
    fail_after_guesses(&mut run, 3);
    run.step("cargo build", &[], "Finished", 0);
    assert_eq!(run.used(Counter::Retries), 2);
    run.test(PASSING);
    assert_eq!((run.used(Counter::Retries), run.state().total(Counter::Retries)), (0, 2));
}

#[test]
fn a_search_that_finds_nothing_is_no_failure() {
    let mut run = Run::new(&["limits.retries=1"]);
    (0..2).for_each(|_| _ = run.step("grep -r missing .", &[], "", 1));
    assert!(run.state().ledger.hypotheses.is_empty());
}

#[test]
fn adding_and_removing_prints_is_an_investigation() {
    let mut run = Run::new(&["limits.retries=1"]);
    run.write("a.py", 1, "");
    run.test(&failing(&["a"], "assert False"));
    for line in ["print(total)", "print(total, rate)", ""] {
        assert!(run.edit("a.py", 1, line) && run.test(&failing(&["a"], "assert False")));
    }
    assert_eq!((run.used(Counter::Retries), run.state().ledger.hypotheses[0].attempts.len()), (0, 4));
}

#[test]
fn the_ledger_links_theory_diff_and_result_and_feeds_the_note_in_a_later_task() {
    let mut run = Run::new(&["limits.retries=1"]);
    run.test(&failing(&["a"], "assert False"));
    run.end_turn("It fails.");
    run.prompt("Try again");
    run.say("Let me see. It must be the pool size. I will raise it.");
    run.edit("db.py", 1, "POOL = 20");
    run.say("Now the tests.");
    run.test(&failing(&["a"], "assert False"));
    run.decide(Decision::Replan, "");
    assert_tells(
        run.reply(HookId(run.ids)),
        "Ruled out: It must be the pool size.\n  This did not help: db.py: POOL = 20",
    );
    assert_eq!(
        (run.state().ledger.hypotheses[0].standing, run.used(Counter::Retries)),
        (HypothesisStanding::RuledOut, 1)
    );
    run.test(PASSING);
    assert_eq!(run.state().ledger.hypotheses[0].standing, HypothesisStanding::Solved);
}

#[test]
fn a_correction_corrects_the_count() {
    for (correction, retries) in
        [(Correction::NotARetry, 2), (Correction::RuledOut, 0), (Correction::Solved, 0)]
    {
        let mut run = Run::new(&[]);
        fail_after_guesses(&mut run, 4);
        assert_eq!(run.engine.correct(run.now, 2, correction).unwrap_err(), Refusal::NoSuchHypothesis(2));
        run.engine.correct(run.now, 1, correction).unwrap();
        run.decide(Decision::Continue, "");
        assert_eq!(
            (run.used(Counter::Retries), run.state().limits.get(Counter::Retries)),
            (retries, Some(3))
        );
    }
}
