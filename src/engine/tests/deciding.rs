//! Asking the agent, and what each decision does to it.

use super::*;
use crate::facts::{FieldName, Source};

fn mute_barrier() -> AgentFeatures {
    AgentFeatures { refusal_lost_after: Some(Duration::from_secs(20)), ..AgentFeatures::default() }
}

fn held_at_a_call(mut run: Run) -> (Run, HookId) {
    while run.used(Counter::Steps) < run.state().limits.get(Counter::Steps).unwrap() {
        run.run(&format!("./step {}", run.ids));
    }
    let (hook, _) = run.ask("./held");
    (run, hook)
}

#[test]
fn continue_raises_by_half_the_original_limit_and_runs_the_held_call() {
    let mut run = Run::new(&["limits.steps=10"]);
    for raised in [15, 20] {
        let hook;
        (run, hook) = held_at_a_call(run);
        run.decide(Decision::Continue, "");
        assert_eq!(
            (run.reply(hook), run.state().limits.get(Counter::Steps)),
            (Some(Reply::Pass), Some(raised))
        );
        run.finish(CallId(format!("call-{}", hook.0 - 1)), "", 0);
    }
}

#[test]
fn continue_never_pauses_again_at_once() {
    let mut run = Run::new(&["limits.steps=1", "limits.tool_calls=1", "limits.test_rounds=0"]);
    run.run("./a");
    let (hook, _) = run.ask("echo >a && pytest");
    run.decide(Decision::Continue, "");
    assert_eq!((run.reply(hook), run.reasons()), (Some(Reply::Pass), vec![]));
}

#[test]
fn a_stale_or_second_answer_is_refused() {
    let (mut run, _) = held_at_a_call(Run::new(&["limits.steps=1"]));
    assert_eq!(run.answer(Answer::new(2, Decision::Stop, "")), Err(Refusal::Stale(2)));
    run.decide(Decision::Continue, "");
    assert_eq!(run.answer(Answer::new(1, Decision::Stop, "")), Err(Refusal::Stale(1)));
}

#[test]
fn edited_fields_go_to_the_agent() {
    let (mut run, hook) = held_at_a_call(Run::new(&["limits.steps=1"]));
    let edits = BTreeMap::from([(FieldName::Goal, "Only the test".to_owned())]);
    run.answer(Answer { edits, ..Answer::new(1, Decision::Continue, "") }).unwrap();
    assert_tells(run.reply(hook), "Goal: Only the test");
    assert_eq!(run.state().task.goal.as_deref(), Some("Only the test"));
}

#[test]
fn replan_refuses_the_held_call_and_its_siblings() {
    let (mut run, hook) = held_at_a_call(Run::new(&["limits.steps=2"]));
    run.decide(Decision::Replan, "Read the logs");
    assert!(matches!(run.reply(hook), Some(Reply::Refuse(note)) if note.contains("Read the logs")));
    assert!(!run.run("./sibling"));
    assert!(run.run("./after-the-note"));
}

#[test]
fn a_note_whose_refusal_may_be_lost_is_sent_again() {
    let (mut run, _) = held_at_a_call(Run::of(launch(&["limits.steps=2"]), mute_barrier()));
    run.wait(40);
    run.decide(Decision::Replan, "Read the logs");
    run.hook(HookPoint::BeforeModelRequest);
    assert_tells(run.end_turn("I think I am done."), "Read the logs");
}

#[test]
fn the_agents_self_report_is_marked_as_its_claim_and_cannot_hide_a_failure() {
    let mut run = Run::new(&["limits.retries=1", "checkpoint.ask_agent=auto"]);
    run.test(&failing(&["test_a"], "assert False"));
    run.edit("a.py", 1, "guess");
    run.test(&failing(&["test_a"], "assert False"));
    assert!(run.state().asking.is_some() && run.reasons().is_empty());
    assert_eq!(run.end_turn("Progress: All fixed.\nRemaining: Nothing."), None);
    let checkpoint = &run.state().open_pause().unwrap().checkpoint;
    let field = |name| (checkpoint[&name].text.english(), checkpoint[&name].source);
    assert_eq!(field(FieldName::Progress), ("All fixed.".to_owned(), Source::Agent));
    assert_eq!(field(FieldName::Remaining), ("tests/test_a.py::test_a fails".to_owned(), Source::Seen));
}

#[test]
fn no_self_report_is_asked_for_at_a_confirm_or_when_tokens_or_time_ran_out() {
    for (setting, reason) in [
        ("commands.confirm=['^git push']", "confirm"),
        ("limits.tokens=5", "tokens"),
        ("limits.time=2s", "time"),
    ] {
        let mut run = Run::new(&[setting, "checkpoint.ask_agent=true"]);
        run.spend("", "response", 10, 0);
        run.wait(3);
        let (hook, _) = run.ask("cd app && GIT_TRACE=1 git push");
        assert_eq!((run.reply(hook), run.reasons()), (None, vec![reason]));
    }
}

#[test]
fn a_guarded_path_pauses_beforehand_where_foreseen_and_once_for_each() {
    let mut run = Run::new(&["scope.allow=['src/', 'migrations/']", "scope.confirm=['migrations/']"]);
    assert!(run.edit("src/a.py", 1, "x"));
    for (path, reason) in [("README.md", "drift"), ("migrations/1.sql", "confirm")] {
        let (_, id) = run.ask(&format!("echo >{path}"));
        assert_eq!(run.reasons(), [reason]);
        run.decide(Decision::Continue, "");
        run.write(path, 1, "x");
        run.finish(id, "", 0);
        assert!(run.edit(path, 2, "again"));
    }
    run.step("./generate", &[("docs/api.md", 1, "x")], "", 0);
    assert_eq!(run.reasons(), ["drift"]);
}

#[test]
fn drift_can_be_a_mere_warning() {
    let mut run = Run::new(&["scope.allow=['src/']", "signals.drift=warn"]);
    assert!(run.edit("README.md", 1, "x") && run.run("ls"));
    assert_eq!(run.state().warnings[0].kind.to_string(), "drift");
}

#[test]
fn a_checkpoint_is_saved_silently_every_few_steps() {
    let mut run = Run::new(&[]);
    (0..11).for_each(|step| _ = run.run(&format!("./step {step}")));
    let saved = run.journal.iter().filter(|entry| matches!(entry.record, Record::CheckpointSaved { .. }));
    assert_eq!((saved.count(), run.state().pauses.len()), (2, 0));
}

#[test]
fn take_over_ends_the_turn_by_hook_or_by_key() {
    let (mut run, hook) = held_at_a_call(Run::new(&["limits.steps=1"]));
    run.decide(Decision::TakeOver, "");
    assert_eq!((run.reply(hook), run.effects), (Some(Reply::EndTurn), vec![]));
    let (mut run, _) = held_at_a_call(Run::of(launch(&["limits.steps=1"]), mute_barrier()));
    run.decide(Decision::TakeOver, "");
    assert_eq!(run.effects, [Effect::Interrupt]);
}

#[test]
fn stop_answers_no_hook() {
    let (mut run, hook) = held_at_a_call(Run::new(&["limits.steps=1"]));
    run.decide(Decision::Stop, "");
    assert_eq!((run.reply(hook), run.effects), (None, vec![Effect::Terminate]));
}

#[test]
fn unattended_it_replans_once_and_then_stops() {
    let mut run = Run::unattended(&["limits.steps=2", "unattended.action=replan"]);
    (0..8).for_each(|step| _ = run.run(&format!("./step {step}")));
    assert_eq!(run.decisions(), [Decision::Replan, Decision::Stop]);
}

#[test]
fn an_automatic_extension_needs_new_evidence() {
    let mut run = Run::unattended(&["limits.steps=2", "unattended.extensions=5"]);
    run.test(&failing(&["a", "b"], "assert False"));
    run.test(&failing(&["a"], "assert False"));
    (0..4).for_each(|_| _ = run.test(&failing(&["a"], "assert False")));
    assert_eq!(run.decisions(), [Decision::Continue, Decision::Stop]);
}

#[test]
fn nothing_automatic_passes_a_ceiling_a_confirm_or_a_manual_pause() {
    let lenient = ["unattended.extensions=5", "unattended.action=replan"];
    for guard in ["ceiling.steps=1", "commands.confirm=['^./held']"] {
        let mut run = Run::unattended(&[lenient[0], lenient[1], guard]);
        run.test(PASSING);
        assert!(!run.run("./held"));
        assert_eq!(run.decisions(), [Decision::Stop]);
    }
    let mut run = Run::unattended(&lenient);
    run.feed(Input::PauseRequested);
    assert_eq!(run.reasons(), ["manual"]);
}

#[test]
fn an_open_form_waits_only_as_long_as_the_budget_says() {
    let (mut run, _) =
        held_at_a_call(Run::new(&["limits.steps=1", "unattended.action=stop", "unattended.after=10m"]));
    run.wait(599);
    assert_eq!(run.decisions(), []);
    run.wait(1);
    assert_eq!(run.decisions(), [Decision::Stop]);
}

#[test]
fn a_call_is_refused_and_not_held_where_that_would_hold_its_admitted_siblings() {
    let features = AgentFeatures { starts_calls_together: true, ..AgentFeatures::default() };
    let mut run = Run::of(launch(&["limits.steps=1", "checkpoint.ask_agent=false"]), features);
    let (first, second) = (run.ask("./first"), run.ask("./second"));
    assert_eq!(run.reply(first.0), Some(Reply::Pass));
    assert!(matches!(run.reply(second.0), Some(Reply::Refuse(note)) if note.contains("Repeat it")));
}

#[test]
fn a_files_name_presses_no_key_in_a_typed_note() {
    let mut run = Run::unhooked(&["scope.allow=['src/']"]);
    run.write("a\x1b[201~\r.py", 1, "x");
    run.decide(Decision::Replan, "");
    let Some(Effect::Submit(note)) = run.effects.pop() else { panic!("nothing was typed") };
    assert!(note.contains("changed a.py, which"), "{note:?}");
}
