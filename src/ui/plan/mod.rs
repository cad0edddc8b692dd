//! A plan's dashboard: the graph, live, from which a person opens any task's run or answers its question.

mod activity;
mod draw;
mod model;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::Result;

use self::activity::Activity;
use self::model::{PlanAction, PlanView};
use super::Preferences;
use super::full_screen::FullScreen;
use super::list::RunDetails;
use super::review::{self, Review};
use crate::os::Interruption;
use crate::plan::report::rows;
use crate::plan::{Stage, StoredPlan};
use crate::state::StoredRun;
use crate::terminal::{self, Passthrough};

const REFRESH_INTERVAL: Duration = Duration::from_millis(250);

/// Returns when the person leaves, or when a plan that was live ends.
pub fn show(plan: &mut StoredPlan, preferences: &Preferences, interruption: &Interruption) -> Result<()> {
    let mut view = PlanView::default();
    let was_live = plan.is_live;
    while let Some(mut run) = show_graph(plan, &mut view, preferences, interruption, was_live)? {
        let shown = super::show(&mut run, preferences.clone(), terminal::probe());
        view.notice = shown
            .err()
            .map(|error| tr!("Run %{run}: %{error}", run = run.dir.id, error = format!("{error:#}")));
    }
    Ok(())
}

/// Shows the plan until the person chooses a live run or leaves, or the plan ends.
fn show_graph(
    plan: &mut StoredPlan,
    view: &mut PlanView,
    preferences: &Preferences,
    interruption: &Interruption,
    was_live: bool,
) -> Result<Option<StoredRun>> {
    let mut screen = FullScreen::enter()?;
    while interruption.signal().is_none() {
        plan.refresh()?;
        if was_live && !plan.is_live {
            break;
        }
        let rows = rows(plan);
        if let Some(message) = view.follow(&rows)
            && plan.is_live
        {
            screen.send(&Passthrough::Bell.to_bytes())?;
            screen.send(&preferences.notification(format!("supervise: {message}")))?;
        }
        // A reviewer's run changes nothing, so the author's run says more about the task.
        let run = rows
            .get(view.selected)
            .and_then(|row| row.progress.runs.iter().rfind(|(_, stage)| *stage != Stage::Review));
        view.activity = run.and_then(|(run, _)| Activity::follow(view.activity.take(), &plan.dir.run(run)));
        screen.draw(|frame| draw::draw(frame, plan, &rows, view, &preferences.theme))?;
        match screen.next_key(REFRESH_INTERVAL)?.and_then(|key| view.press(&key, &rows)) {
            Some(PlanAction::Open(id)) => match StoredRun::open(plan.dir.run(&id)) {
                Ok(run) if run.status.is_live() => {
                    screen.discard_typed_keys()?;
                    return Ok(Some(run));
                }
                Ok(run) => view.details = Some(RunDetails::of(&run)),
                Err(error) => view.notice = Some(format!("{error:#}")),
            },
            Some(PlanAction::Send(request)) => {
                let sent = request.check(&plan.state).and_then(|()| request.send(&plan.dir));
                let waits = (!plan.is_live).then(|| {
                    tr!("Noted. `supervise plan resume %{plan}` goes on from there.", plan = plan.dir.id)
                });
                view.notice = sent.err().map(|error| format!("{error:#}")).or(waits);
            }
            Some(PlanAction::Review(run)) => match Review::open(&run) {
                Ok(review) => review::show(review, &mut screen, preferences, interruption)?,
                Err(error) => view.notice = Some(format!("{error:#}")),
            },
            Some(PlanAction::Suspend) => screen.suspend()?,
            Some(PlanAction::Leave) => break,
            None => {}
        }
    }
    Ok(None)
}
