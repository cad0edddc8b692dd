//! A chat as a run with tasks in it.

use super::*;
use crate::facts::{Allowance, WarningKind};

fn goals(run: &Run) -> Vec<String> {
    run.state().tasks().map(|task| task.goal).collect()
}

fn turn(run: &mut Run, prompt: &str, file: Option<&str>, reply: &str) {
    run.prompt(prompt);
    if let Some(file) = file {
        run.edit(file, 1, prompt);
    }
    run.end_turn(reply);
}

/// The first task has edited `a.py`, and the agent is at its prompt.
fn chat(settings: &[&str]) -> Run {
    let mut run = Run::new(settings);
    run.edit("a.py", 1, "x");
    run.end_turn("It is fixed.");
    run
}

#[test]
fn thanks_keeps_the_task_and_its_closing_words_and_refills_the_limits() {
    let mut run = chat(&[]);
    turn(&mut run, "thanks, looks good", None, "You are welcome.");
    let task = run.state().tasks().last().unwrap();
    assert_eq!((task.number, task.files, task.closing_words.as_deref()), (1, 1, Some("It is fixed.")));
    assert_eq!((run.used(Counter::Steps), run.used(Counter::Files)), (0, 0));
}

#[test]
fn a_request_becomes_a_task_only_with_a_call() {
    let mut run = chat(&[]);
    turn(&mut run, "What is a monad?", None, "A burrito.");
    turn(&mut run, "continue", Some("b.py"), "Done.");
    assert_eq!(goals(&run), ["Fix the order test"]);
    turn(&mut run, "Could we cache the prices?", None, "A map would do.");
    turn(&mut run, "yes, do it", Some("c.py"), "Done.");
    turn(&mut run, "Write a changelog", Some("d.md"), "Done.");
    assert_eq!(goals(&run), ["Fix the order test", "Could we cache the prices?", "Write a changelog"]);
    assert_eq!(run.state().tasks().map(|task| task.files).collect::<Vec<_>>(), [2, 1, 1]);
}

#[test]
fn a_greeting_is_no_task() {
    let mut run = Run::new(&[]);
    run.end_turn("Hello.");
    turn(&mut run, "Write a changelog", Some("d.md"), "Done.");
    assert_eq!(goals(&run), ["Write a changelog"]);
}

#[test]
fn the_tokens_before_a_tasks_first_call_belong_to_that_task() {
    let mut run = chat(&[]);
    run.prompt("Write a changelog");
    run.spend("", "first", 7_000, 0);
    run.edit("d.md", 1, "x");
    let state = run.state();
    let prompts: Vec<u32> = state.spending.input.keys().map(|period| period.prompt).collect();
    assert_eq!((prompts.last(), run.used(Counter::Tokens)), (Some(&state.task.first_prompt), 7_000));
}

#[test]
fn a_person_can_rename_the_goal_and_open_a_task() {
    let mut run = chat(&[]);
    for (goal, is_new) in [("Orders", false), ("", true)] {
        let now = run.now;
        let output = if is_new { run.engine.open_task(now, goal) } else { run.engine.rename_goal(now, goal) };
        run.journal.extend(output.unwrap().entries);
    }
    turn(&mut run, "commit it", Some("b.py"), "Done.");
    assert_eq!(goals(&run), ["Orders", "commit it"]);
}

#[test]
fn complaints_are_noted_and_offer_a_replan_but_never_pause() {
    let mut run = chat(&[]);
    let offers =
        |run: &Run| run.state().warnings.iter().filter(|it| it.kind == WarningKind::Complaints).count();
    for (complaint, offered) in [("still failing", 0), ("还是不行", 0), ("that didn't work", 1)] {
        turn(&mut run, complaint, Some("a.py"), "Try it now.");
        assert_eq!(offers(&run), offered);
    }
    assert_eq!((goals(&run).len(), run.state().ledger.complaints.len(), run.state().pauses.len()), (1, 3, 0));
    run.feed(Input::PauseRequested);
    assert!(run.state().open_pause().unwrap().choices.contains(&Decision::Rollback));
    run.decide(Decision::Replan, "");
    assert!(format!("{:?}", run.effects).contains("the user said: 还是不行"));
}

#[test]
fn a_limit_that_is_lifted_for_a_task_returns_with_the_next_task() {
    let mut run = Run::new(&["limits.steps=1", "ceiling.steps=50", "checkpoint.ask_agent=false"]);
    run.run("true");
    let (_, held) = run.ask("false");
    run.answer(Answer { allowance: Allowance::RestOfTask, ..Answer::new(1, Decision::Continue, "") })
        .unwrap();
    run.finish(held, "", 0);
    run.end_turn("Shall I go on?");
    let limits = |run: &Run| [&run.state().limits, &run.state().ceiling].map(|it| it.get(Counter::Steps));
    turn(&mut run, "yes", Some("a.py"), "Done.");
    assert_eq!(limits(&run), [None, Some(50)]);
    run.prompt("Write a changelog");
    assert_eq!(limits(&run), [Some(1), Some(50)]);
}

#[test]
fn the_retries_that_were_allowed_stay_as_long_as_their_failure() {
    let mut run = Run::new(&[]);
    for attempt in 0..4 {
        run.edit("a.py", 1, &format!("try {attempt}"));
        run.test(&failing(&["test_a"], "AssertionError"));
    }
    run.decide(Decision::Continue, "");
    let allowed = run.state().limits.get(Counter::Retries);
    assert!(allowed > Some(3));
    run.end_turn("I give up.");
    turn(&mut run, "Add a licence line", Some("b.py"), "Done.");
    assert_eq!((run.used(Counter::Retries), run.state().limits.get(Counter::Retries)), (3, allowed));
}
