//! Finds the moments at which a run needs its person, and words them.
//!
//! A notification can show on a locked screen and leave the machine, so it has no text of the agent's or the person's.

use std::mem::replace;
use std::time::{Duration, Instant};

use super::Notification;
use crate::config::Occasion;
use crate::facts::{Activity, Counter, Outcome};
use crate::report;
use crate::state::State;
use crate::text::one_line;

/// A person who is at the screen answers a permission prompt sooner than this.
const PERMISSION_DELAY: Duration = Duration::from_secs(6);
const FOLDER_CHARS: usize = 40;

#[derive(Default)]
pub struct OccasionWatch {
    told_pause: Option<u32>,
    was_at_usage_limit: bool,
    failed_turns: u64,
    /// When the open permission prompt appeared, and whether we have told of it.
    permission: Option<(Instant, bool)>,
    /// The working time at the start of the current turn.
    turn_began: Option<u64>,
}

impl OccasionWatch {
    /// What has come up since the last call.
    pub fn take(
        &mut self,
        state: &State,
        was_cut_short: bool,
        long_turn: Duration,
        now: Instant,
    ) -> Vec<Notification> {
        let run = &state.launch.run;
        let mut found = Vec::new();
        let is_at_usage_limit = state.quota.usage_limit.is_some();
        if !replace(&mut self.was_at_usage_limit, is_at_usage_limit) && is_at_usage_limit {
            found.push(about(
                state,
                Occasion::UsageLimit,
                tr!("Run %{run} has reached the usage limit.", run),
            ));
        }
        // A pause that the unattended policy has answered, or that only waits for a reset, needs nobody.
        if let Some(pause) = state.open_pause().filter(|_| state.wait().is_none())
            && self.told_pause.replace(pause.number) != Some(pause.number)
        {
            let text = report::pause_notification(run, pause);
            found.push(Notification { pause: Some(pause.number), ..about(state, Occasion::Pause, text) });
        }
        if state.activity != Activity::AskingPermission || state.open_pause().is_some() {
            self.permission = None;
        } else if let (since, is_told @ false) = self.permission.get_or_insert((now, false))
            && now.duration_since(*since) >= PERMISSION_DELAY
        {
            *is_told = true;
            found.push(about(
                state,
                Occasion::Permission,
                tr!("The agent of run %{run} waits for your answer.", run),
            ));
        }
        // Without a prompt, the turn ends with the run, whose end is told.
        if !state.launch.interactive {
            return found;
        }
        let has_failed = replace(&mut self.failed_turns, state.failed_turns) < state.failed_turns;
        if has_failed {
            self.turn_began = None;
            found.push(about(
                state,
                Occasion::Failure,
                tr!("The turn of run %{run} has ended with an error.", run),
            ));
        }
        let worked = state.total(Counter::Time);
        if state.activity != Activity::Idle {
            self.turn_began.get_or_insert(worked);
        } else if let Some(length) = self.turn_began.take().map(|began| worked.saturating_sub(began))
            && Duration::from_millis(length) >= long_turn
            && !(was_cut_short || is_at_usage_limit || state.open_pause().is_some())
        {
            let text = tr!(
                "The agent of run %{run} has ended its turn after %{time}.",
                run,
                time = Counter::Time.format(length)
            );
            found.push(about(state, Occasion::LongTurn, text));
        }
        found
    }
}

/// The occasions that a run's end is, the most specific first.
pub fn of_end(state: &State, long_turn: Duration) -> Vec<Notification> {
    let Some(ending) = &state.ending else { return Vec::new() };
    let is_stopped_by_policy = state.stopping_pause().is_some()
        && state.pauses.last().is_some_and(|(_, decided)| decided.as_ref().is_some_and(|it| it.automatic));
    let was_long =
        !state.launch.interactive && Duration::from_millis(state.total(Counter::Time)) >= long_turn;
    let specific = match ending.outcome {
        Outcome::Failed | Outcome::Unverified => Some(Occasion::Failure),
        Outcome::Stopped
            if is_stopped_by_policy || ending.exit_code == crate::facts::ExitCode::OUR_FAILURE =>
        {
            Some(Occasion::Failure)
        }
        Outcome::Stopped | Outcome::Released => None,
        _ => was_long.then_some(Occasion::LongTurn),
    };
    let text = tr!(
        "supervise ended run %{run}. Outcome: %{outcome}.",
        run = state.launch.run,
        outcome = ending.outcome.label()
    );
    specific.into_iter().chain([Occasion::End]).map(|occasion| about(state, occasion, text.clone())).collect()
}

fn about(state: &State, occasion: Occasion, text: String) -> Notification {
    // Chat services read these characters as markup, such as a mention of everyone.
    let folder = state.folder_name().replace(['<', '>', '&'], " ");
    let title =
        tr!("%{agent} in %{folder}", agent = state.launch.agent, folder = one_line(&folder, FOLDER_CHARS));
    Notification { occasion, title, text, pause: None }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::tests::Run;
    use crate::facts::{Observation, UsageLimit};

    const LONG: Duration = Duration::from_mins(3);

    fn take(watch: &mut OccasionWatch, run: &Run, now: Instant) -> Vec<Occasion> {
        watch.take(run.state(), false, LONG, now).iter().map(|it| it.occasion).collect()
    }

    #[test]
    fn only_a_long_turn_is_told_and_only_once() {
        let (mut run, mut watch, now) = (Run::new(&[]), OccasionWatch::default(), Instant::now());
        for (seconds, expected) in [(179, vec![]), (180, vec![Occasion::LongTurn]), (5, vec![])] {
            assert_eq!(take(&mut watch, &run, now), []);
            run.wait(seconds);
            run.end_turn("Here it is.");
            assert_eq!(take(&mut watch, &run, now), expected);
            assert_eq!(take(&mut watch, &run, now), []);
            run.prompt("Add a flag");
        }
    }

    #[test]
    fn a_permission_prompt_is_told_once_it_has_waited() {
        let (mut run, mut watch, now) = (Run::new(&[]), OccasionWatch::default(), Instant::now());
        run.observe(Observation::PermissionAsked);
        let told = [0, 5, 6, 60].map(|seconds| take(&mut watch, &run, now + Duration::from_secs(seconds)));
        assert_eq!(told, [vec![], vec![], vec![Occasion::Permission], vec![]]);
    }

    #[test]
    fn an_error_and_the_usage_limit_are_told_as_what_they_are() {
        let (mut run, mut watch, now) = (Run::new(&[]), OccasionWatch::default(), Instant::now());
        take(&mut watch, &run, now);
        run.wait(200);
        run.observe(Observation::TurnFailed);
        run.observe(Observation::TurnEnded(None));
        assert_eq!(take(&mut watch, &run, now), [Occasion::Failure]);
        run.prompt("Try again");
        run.observe(Observation::UsageLimit(UsageLimit::default()));
        assert_eq!(take(&mut watch, &run, now), [Occasion::UsageLimit, Occasion::Pause]);
    }
}
