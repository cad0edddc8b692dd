//! A plan's dashboard: the graph, live, from which a person opens any task's run or answers its question.

mod draw;
mod model;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::Result;

use self::model::{Board, Wish};
use super::full_screen::FullScreen;
use super::list::Account;
use super::{Preferences, notification};
use crate::os::Interruption;
use crate::plan::StoredPlan;
use crate::plan::report::rows;
use crate::state::StoredRun;
use crate::terminal::{self, Passthrough};

const REFRESH_INTERVAL: Duration = Duration::from_millis(250);

/// Returns when the person leaves, or when a plan that was live ends.
pub fn show(plan: &mut StoredPlan, preferences: &Preferences, interruption: &Interruption) -> Result<()> {
    let (mut board, was_live) = (Board::default(), plan.is_live);
    while let Some(mut run) = attend(plan, &mut board, preferences, interruption, was_live)? {
        let shown = super::show(&mut run, preferences.clone(), terminal::probe());
        board.notice = shown.err().map(|error| format!("Run {}: {error:#}", run.dir.id));
    }
    Ok(())
}

/// Holds the terminal until the person chooses a live run, or it is time to leave.
fn attend(
    plan: &mut StoredPlan,
    board: &mut Board,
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
        if let Some(news) = board.follow(&rows).filter(|_| plan.is_live) {
            let told =
                if preferences.notifies { notification(format!("supervise: {news}")) } else { Vec::new() };
            screen.send(&[Passthrough::Bell.to_bytes(), told].concat())?;
        }
        screen.draw(|frame| draw::draw(frame, plan, &rows, board, &preferences.theme))?;
        match screen.next_key(REFRESH_INTERVAL)?.and_then(|key| board.press(&key, &rows)) {
            Some(Wish::Open(id)) => match StoredRun::open(plan.dir.run(&id)) {
                Ok(run) if run.status.is_live() => {
                    screen.discard_typed_keys()?;
                    return Ok(Some(run));
                }
                Ok(run) => board.account = Some(Account::of(&run)),
                Err(error) => board.notice = Some(format!("{error:#}")),
            },
            Some(Wish::Request(request)) => {
                let sent = request.check(&plan.state).and_then(|()| request.send(&plan.dir));
                let waits = (!plan.is_live)
                    .then(|| format!("Noted. `supervise plan resume {}` goes on from there.", plan.dir.id));
                board.notice = sent.err().map(|error| format!("{error:#}")).or(waits);
            }
            Some(Wish::Suspend) => screen.suspend()?,
            Some(Wish::Leave) => break,
            None => {}
        }
    }
    Ok(None)
}
