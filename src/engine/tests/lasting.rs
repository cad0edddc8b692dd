//! What a long run keeps, and what it lets go of.

use super::*;

#[test]
fn old_tries_keep_their_gist_but_not_their_diffs() {
    let mut run = Run::new(&["limits.retries=off", "limits.test_rounds=off", "signals.no_new_evidence=off"]);
    for attempt in 0..12 {
        run.edit("a.py", 1, &format!("guess{attempt}"));
        run.test(&failing(&["a"], "no"));
    }
    let attempts = &run.state().ledger.hypotheses[0].attempts;
    let with_diffs =
        attempts.iter().filter(|attempt| attempt.edits.iter().any(|edit| !edit.hunks.is_empty()));
    assert_eq!((attempts.len(), with_diffs.count()), (12, 6));
    assert_eq!(attempts[1].edit_in_brief, "a.py: guess1");
}

#[test]
fn calls_that_never_report_back_do_not_pile_up() {
    let mut run = Run::new(&["limits.tool_calls=off"]);
    for _ in 0..50 {
        (0..3).for_each(|_| _ = run.ask("ls"));
        run.hook(HookPoint::BeforeModelRequest);
    }
    assert_eq!((run.used(Counter::ToolCalls), run.engine.agent.calls.all().count()), (150, 64));
}

#[test]
fn the_files_outside_the_scope_follow_each_change_and_the_scope_itself() {
    let mut run = Run::new(&["scope.allow=['src/']", "signals.drift=off"]);
    for (path, text) in [("src/a", "x"), ("b", "x"), ("c", "x"), ("b", "original")] {
        run.edit(path, 1, text);
    }
    assert_eq!(Vec::from_iter(&run.state().task.out_of_scope), ["c"]);
    run.feed(Input::PauseRequested);
    let overrides = vec!["scope.allow=['c']".parse().unwrap()];
    run.answer(Answer { overrides, ..Answer::new(1, Decision::Continue, "") }).unwrap();
    assert_eq!(Vec::from_iter(&run.state().task.out_of_scope), ["src/a"]);
}
