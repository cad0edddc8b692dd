//! Starting the agent again: the retry ladder, a hung agent, a note that needs a restart, and a resume.

use super::*;
use crate::facts::Conversation::{Existing, New};

const LADDER: [&str; 2] = ["recovery.resumes=2", "recovery.backoff=10s"];

impl Run {
    /// The agent crashes, and is started again. Returns the seconds that this took, and how it was started.
    fn crash(&mut self) -> (u64, Start) {
        assert_eq!(self.exit_with(1), None);
        let mut seconds = 0;
        while self.effects.is_empty() {
            assert!(seconds < 1_000, "the agent was not started again");
            self.wait(1);
            seconds += 1;
        }
        (seconds, self.start_again(full_hook_features()))
    }
}

/// A headless agent that has no hooks, but can be started again in its conversation.
fn resumable_without_hooks(settings: &[&str]) -> (Run, AgentFeatures) {
    let features = AgentFeatures { can_resume: true, ..AgentFeatures::default() };
    let launch = Launch { enforcement: Enforcement::Freeze, interactive: false, ..launch(settings) };
    (Run::unheard_of(launch, features), features)
}

#[test]
fn the_ladder_resumes_then_starts_anew_then_falls_back_and_waits_twice_as_long_each_time() {
    let mut run = Run::unattended(&[LADDER[0], LADDER[1], "recovery.fallback=['other']"]);
    let mut attempts = Vec::new();
    for _ in 0..4 {
        let (seconds, start) = run.crash();
        attempts.push((seconds, start.conversation, start.is_fallback));
        run.prompt(&start.note.unwrap());
    }
    assert_eq!(attempts, [(10, Existing, false), (20, Existing, false), (40, New, false), (80, New, true)]);
    assert_eq!(run.exit_with(7), Some((Outcome::Failed, 7)));
}

#[test]
fn a_restart_keeps_the_task_and_its_counters_and_the_wait_is_free() {
    let mut run = Run::unattended(&LADDER);
    assert!(run.run("make") && run.run("make install"));
    let (_, start) = run.crash();
    let note = start.note.unwrap();
    assert!(note.contains("broke off after step 2"), "{note}");
    run.prompt(&note);
    assert!(run.run("make check"));
    assert_eq!((run.used(Counter::Steps), run.used(Counter::Time), run.state().task.number), (3, 0, 1));
}

#[test]
fn a_call_of_the_crashed_agent_does_not_delay_a_later_pause() {
    let mut run = Run::unattended(&[LADDER[0], "limits.steps=1"]);
    run.ask("make");
    run.crash();
    assert!(!run.run("make"));
    assert_eq!(run.decisions(), [Decision::Stop]);
}

#[test]
fn a_restarted_agent_must_show_again_that_it_runs_our_hooks() {
    let mut run = Run::unattended(&LADDER);
    run.crash();
    run.spend("", "response", 10, 10);
    assert_eq!(run.state().enforcement, Enforcement::Freeze);
}

#[test]
fn a_lost_conversation_starts_a_new_one_at_once_and_uses_no_attempt() {
    let mut run = Run::unattended(&LADDER);
    run.crash();
    let (seconds, start) = run.crash();
    assert_eq!((seconds, start.conversation), (0, New));
    assert_eq!(run.warnings(), ["resume"]);
    assert_eq!(run.state().history.restart_attempts, 1);
}

#[test]
fn there_is_no_ladder_by_default_or_for_an_interactive_agent() {
    assert_eq!(Run::unattended(&[]).exit_with(3), Some((Outcome::Failed, 3)));
    assert_eq!(Run::new(&LADDER).exit_with(3), Some((Outcome::Failed, 3)));
}

#[test]
fn a_hung_agent_is_ended_and_started_again_and_what_that_kills_is_no_evidence() {
    let mut run = Run::unattended(&[LADDER[0], LADDER[1], "signals.stall_after=1m"]);
    let (_, call) = run.ask("pytest");
    run.wait(60);
    assert_eq!(run.effects.pop(), Some(Effect::Terminate));
    run.finish(call, &failing(&["a"], "killed"), 1);
    assert_eq!(run.exit(), None);
    run.wait(10);
    assert_eq!(run.start_again(full_hook_features()).conversation, Existing);
    assert!(run.state().ledger.hypotheses.is_empty());
}

#[test]
fn a_stop_during_the_wait_ends_the_run() {
    let mut run = Run::unattended(&LADDER);
    run.exit_with(1);
    run.feed(Input::StopRequested(Stop::because("Enough.")));
    run.wait(20);
    assert_eq!(run.effects, [Effect::Terminate]);
    assert_eq!(run.exit(), Some((Outcome::Stopped, 124)));
}

#[test]
fn a_pause_during_the_wait_holds_the_start_and_continuing_starts_at_once() {
    let mut run = Run::unattended(&["recovery.resumes=1", "recovery.backoff=5m"]);
    run.exit_with(1);
    run.feed(Input::PauseRequested);
    run.wait(30);
    assert_eq!((run.reasons(), run.effects.len()), (vec!["manual"], 0));
    run.decide(Decision::Continue, "");
    assert_eq!(run.start_again(full_hook_features()).conversation, Existing);
}

#[test]
fn an_agent_without_hooks_is_started_again_to_get_a_replan() {
    let (mut run, features) = resumable_without_hooks(&[]);
    run.feed(Input::PauseRequested);
    run.decide(Decision::Replan, "Try the cache");
    assert_eq!(std::mem::take(&mut run.effects), [Effect::Terminate]);
    assert_eq!(run.exit_with(143), None);
    let start = run.start_again(features);
    assert_eq!(start.conversation, Existing);
    assert!(start.note.unwrap().contains("Try the cache"));
    assert_eq!(run.state().history.restart_attempts, 0);
}

#[test]
fn a_stop_wins_over_a_restart_for_a_replan() {
    let (mut run, _) = resumable_without_hooks(&[]);
    run.feed(Input::PauseRequested);
    run.decide(Decision::Replan, "Try the cache");
    run.feed(Input::StopRequested(Stop::for_signal(15)));
    assert_eq!(run.exit(), Some((Outcome::Stopped, 143)));
}

#[test]
fn a_resume_raises_the_limit_that_stopped_the_run_and_goes_on_in_the_same_conversation() {
    let mut run = Run::unattended(&["limits.steps=2"]);
    assert!(run.run("make a") && run.run("make b") && !run.run("make c"));
    run.exit();
    run.resume(false);
    assert_eq!(run.start_again(full_hook_features()).conversation, Existing);
    assert!(run.run("make c"));
    assert_eq!(run.state().limits.get(Counter::Steps), Some(3));
}

#[test]
fn an_idle_interactive_agent_is_resumed_without_a_prompt() {
    let mut run = Run::new(&[]);
    run.end_turn("Done.");
    run.exit();
    run.resume(false);
    assert_eq!(run.start_again(full_hook_features()).note, None);
}
