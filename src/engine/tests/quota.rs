//! A subscription's quota, its usage limit, and waiting for a reset.

use super::*;
use crate::facts::{Conversation, POINT, UsageLimit, Window, WindowUse};

const HOUR: u64 = 3_600_000;
const WEEKLY_RESET: u64 = 100 * HOUR;

impl Run {
    fn report(&mut self, window: Window, percent: u64, resets_at: u64) {
        self.observe(Observation::Quota(vec![WindowUse {
            window,
            used: percent * POINT,
            resets_at: Some(resets_at),
        }]));
    }

    /// A response of 1,000 tokens, with which the service reports this use of the week.
    fn respond_at(&mut self, percent: u64) {
        self.respond(1000);
        self.report(Window::Weekly, percent, WEEKLY_RESET);
    }

    fn hit_usage_limit(&mut self) {
        self.observe(Observation::UsageLimit(UsageLimit {
            window: Some(Window::FiveHour),
            resets_at: Some(HOUR),
        }));
    }

    /// The steady clock stands still while a machine sleeps.
    fn wake_at(&mut self, wall: u64) {
        self.set_wall_clock(wall);
        self.sleep(0);
    }
}

fn resumable() -> AgentFeatures {
    AgentFeatures { can_resume: true, ..full_hook_features() }
}

fn headless(settings: &[&str]) -> Run {
    Run::of(Launch { interactive: false, foreground: true, ..launch(settings) }, resumable())
}

#[test]
fn a_level_pauses_when_it_is_reached_and_continuing_allows_five_points_more() {
    let mut run = Run::new(&["quota.weekly=80"]);
    run.respond_at(79);
    assert!(run.run("true"));
    run.respond_at(80);
    assert!(!run.run("true"));
    assert_eq!(run.reasons(), ["quota"]);
    assert!(run.state().open_pause().unwrap().why().contains("resets at Mon 5 Jan 04:00. Other devices"));
    run.decide(Decision::Continue, "");
    run.respond_at(84);
    assert!(run.run("true"));
    run.respond_at(85);
    assert!(!run.run("true"));
}

#[test]
fn ninety_percent_warns_once_for_each_window() {
    let mut run = Run::new(&[]);
    for percent in [89, 90, 91, 95] {
        run.respond_at(percent);
    }
    assert_eq!(run.warnings(), ["quota"]);
    run.report(Window::FiveHour, 92, HOUR);
    run.wake_at(2 * HOUR);
    run.report(Window::FiveHour, 93, 7 * HOUR);
    assert_eq!(run.warnings().len(), 3);
}

#[test]
fn a_task_is_charged_the_rises_while_it_works_and_no_others() {
    let mut run = Run::new(&[]);
    assert!(!run.state().knows(Counter::Quota));
    for percent in [10, 12, 15] {
        run.respond_at(percent);
    }
    assert_eq!(run.used(Counter::Quota), 5 * POINT);
    run.feed(Input::PauseRequested);
    run.decide(Decision::Continue, "");
    run.respond_at(45);
    run.respond_at(46);
    assert_eq!(run.used(Counter::Quota), 6 * POINT, "a rise during a pause is another device's");
    run.end_turn("Done.");
    run.prompt("Next");
    run.respond_at(60);
    assert_eq!((run.used(Counter::Quota), run.state().total(Counter::Quota)), (0, 6 * POINT));
    run.respond_at(81);
    assert!(!run.run("true"));
    assert_eq!(run.reasons(), ["quota"]);
}

#[test]
fn a_rise_is_shared_with_other_runs_by_tokens() {
    let mut run = Run::new(&[]);
    run.respond_at(10);
    run.feed(Input::OtherRuns(Box::new(OtherRuns { tokens_of_same_agent: 3000, ..OtherRuns::default() })));
    run.respond_at(18);
    assert_eq!(run.used(Counter::Quota), 2 * POINT);
}

#[test]
fn a_figure_that_arrives_late_is_not_charged_twice_and_a_new_week_starts_from_zero() {
    let mut run = Run::new(&[]);
    for percent in [10, 14, 12, 14] {
        run.respond_at(percent);
    }
    assert_eq!(run.used(Counter::Quota), 4 * POINT);
    run.report(Window::Weekly, 1, WEEKLY_RESET + 168 * HOUR);
    assert_eq!(run.used(Counter::Quota), 5 * POINT);
}

#[test]
fn the_burn_rate_says_when_a_window_runs_out() {
    let mut run = Run::new(&[]);
    run.report(Window::FiveHour, 40, 4 * HOUR);
    run.report(Window::Weekly, 40, 4 * HOUR);
    assert!(run.state().quota.statuses().all(|status| status.rate.is_none()));
    run.wake_at(HOUR / 2);
    run.report(Window::FiveHour, 60, 4 * HOUR);
    run.report(Window::Weekly, 41, 4 * HOUR);
    let seen: Vec<_> =
        run.state().quota.statuses().map(|status| (status.rate, status.runs_out_at())).collect();
    assert_eq!(seen, [(Some(40 * POINT), Some(HOUR * 3 / 2)), (Some(2 * POINT), None)]);
}

#[test]
fn a_quota_that_is_never_reported_warns_only_about_limits_that_a_person_set() {
    for (settings, warnings) in [(&[][..], 0), (&["quota.weekly=80"], 1), (&["limits.quota=5"], 1)] {
        let mut with_api_key = Run::new(settings);
        for _ in 0..5 {
            with_api_key.respond(10);
        }
        let other_agent = Run::of(launch(settings), AgentFeatures::default());
        for run in [with_api_key, other_agent] {
            assert!(run.state().quota.is_unreported);
            assert_eq!(run.warnings().len(), warnings, "{settings:?}");
        }
    }
}

#[test]
fn a_wait_at_a_level_holds_the_agent_costs_no_time_and_ends_after_a_sleep() {
    let mut run = Run::new(&["quota.five_hour=80"]);
    run.report(Window::FiveHour, 85, HOUR);
    let (hook, _) = run.ask("true");
    run.decide(Decision::Wait, "");
    run.wait(600);
    assert_eq!((run.reply(hook), run.used(Counter::Time)), (None, 0));
    run.wake_at(2 * HOUR);
    assert_eq!((run.reply(hook), run.decisions()), (Some(Reply::Pass), vec![Decision::Wait]));
}

#[test]
fn a_person_who_cancels_a_wait_is_not_overruled() {
    let mut run = Run::new(&["quota.five_hour=80", "unattended.at_usage_limit=wait"]);
    run.report(Window::FiveHour, 85, HOUR);
    run.ask("true");
    assert!(run.state().wait().is_some_and(|wait| wait.automatic));
    run.feed(Input::PauseRequested);
    run.wake_at(2 * HOUR);
    assert_eq!((run.state().wait(), run.reasons()), (None, vec!["quota"]));
}

#[test]
fn by_default_the_usage_limit_stops_a_headless_run_and_says_why() {
    let mut run = headless(&[]);
    run.hit_usage_limit();
    run.exit_with(1);
    assert_eq!(run.exit_with(0), Some((Outcome::Stopped, 124)));
    assert_eq!(run.state().quota.latest(Window::FiveHour).unwrap().used, 100 * POINT);
    let message = &run.state().ending.as_ref().unwrap().message;
    assert!(message.contains("5-hour usage limit") && message.contains("resets at 01:00"), "{message}");
}

#[test]
fn a_ladder_or_the_policy_waits_for_the_reset_and_spends_no_attempt() {
    for setting in ["recovery.resumes=1", "unattended.at_usage_limit=wait"] {
        let mut run = headless(&[setting]);
        run.run("true");
        run.hit_usage_limit();
        assert_eq!(run.exit_with(1), None);
        run.wake_at(HOUR - 1);
        assert_eq!(run.effects, []);
        run.wake_at(HOUR + 5000);
        assert_eq!(run.start_again(resumable()).conversation, Conversation::Existing);
        assert_eq!((run.state().history.restart_attempts, run.used(Counter::ToolCalls)), (0, 1));
    }
}

#[test]
fn a_refusal_after_the_reset_time_is_not_tried_again_at_once() {
    let mut run = headless(&["unattended.at_usage_limit=wait"]);
    run.wake_at(2 * HOUR);
    run.hit_usage_limit();
    run.exit_with(1);
    assert_eq!(run.state().wait().unwrap().until, 2 * HOUR + 60_000);
}

#[test]
fn an_interactive_agent_is_never_ended_at_the_usage_limit_and_may_go_on_by_itself() {
    let mut run = Run::new(&["unattended.action=stop", "unattended.after=1s"]);
    run.run("true");
    run.hit_usage_limit();
    run.wait(60);
    assert_eq!(
        run.state().open_pause().unwrap().choices,
        [Decision::Continue, Decision::Wait, Decision::Stop]
    );
    run.wake_at(HOUR + 60_000);
    let own_prompt = HookPoint::Prompt(Prompt { text: "Continue".into(), from_person: false });
    assert_eq!(run.hook(own_prompt), Some(Reply::Pass));
    assert_eq!((run.used(Counter::ToolCalls), run.state().since_prompt.extensions), (1, 0));
    assert_eq!(run.effects, []);
}

#[test]
fn an_interactive_agent_is_prompted_after_the_wait_unless_the_person_was_first() {
    let mut run = Run::new(&["unattended.at_usage_limit=wait"]);
    run.hit_usage_limit();
    run.wake_at(HOUR + 5000);
    assert!(matches!(run.effects.last(), Some(Effect::Submit(text)) if text.contains("has been reset")));

    let mut run = Run::new(&["unattended.at_usage_limit=wait"]);
    run.hit_usage_limit();
    assert_eq!(run.prompt("Use the other account"), Some(Reply::Pass));
    run.wake_at(HOUR + 5000);
    assert_eq!((run.decisions(), run.effects), (vec![Decision::Continue], vec![]));
}

#[test]
fn a_wait_does_not_allow_a_call_that_needs_confirming() {
    let mut run = Run::new(&["quota.five_hour=80", "commands.confirm=^deploy"]);
    run.report(Window::FiveHour, 85, HOUR);
    let (hook, _) = run.ask("deploy");
    run.decide(Decision::Wait, "");
    run.wake_at(2 * HOUR);
    assert_eq!((run.reply(hook), run.reasons()), (None, vec!["confirm"]));
}

#[test]
fn a_rise_during_the_machines_sleep_is_not_charged() {
    let mut run = Run::new(&[]);
    run.respond_at(10);
    run.respond_at(11);
    run.wake_at(8 * HOUR);
    run.run("true");
    run.respond_at(40);
    assert_eq!(run.used(Counter::Quota), POINT);
}

#[test]
fn the_agent_cannot_end_a_pause_that_a_person_has_taken_back() {
    let mut run = Run::new(&["unattended.at_usage_limit=wait"]);
    run.hit_usage_limit();
    run.feed(Input::PauseRequested);
    run.wake_at(2 * HOUR);
    assert_eq!(run.hook(HookPoint::Prompt(Prompt { text: "Continue".into(), from_person: false })), None);
}
