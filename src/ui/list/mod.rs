//! The list of all runs, from which a person opens one.
//!
//! `List` turns keys into actions, with no I/O. This file connects it to the user's terminal and the stored
//! runs. A pause is answered on that run's own form.

mod columns;
mod details;
mod draw;
mod model;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use self::model::{List, ListAction};
use super::Preferences;
use super::full_screen::FullScreen;
use super::review::{self, Review};
use crate::facts::ExitCode;
use crate::host::client::control;
use crate::host::protocol::Control;
use crate::journal::RunDir;
use crate::os::Interruption;
use crate::plan::report::PlanIndex;
use crate::plan::{PlanDir, PlanRequest, StoredPlan};
use crate::report::{RunIndex, clock};
use crate::state::StoredRun;
use crate::terminal::{self, Passthrough};

pub use self::details::RunDetails;

const REFRESH_INTERVAL: Duration = Duration::from_millis(500);
/// How long one refresh may spend on journals that have no digest. Later refreshes read the rest.
const READ_TIME_LIMIT: Duration = Duration::from_millis(80);

/// Shows the runs in the `state` folder until the person leaves, and returns our exit code.
///
/// `resume` takes the id of a run or a plan, and returns when the person has left its dashboard.
pub fn browse(
    state: &Path,
    preferences: &Preferences,
    resume: impl Fn(&str) -> Result<()>,
) -> Result<ExitCode> {
    let mut browser = Browser {
        state,
        preferences,
        index: RunIndex::default(),
        list: List::default(),
        plans: PlanIndex::default(),
        interruption: Interruption::catch()?,
    };
    while let Some(chosen) = browser.choose()? {
        match chosen {
            Chosen::Run(mut run) => browser.visit(&mut run),
            Chosen::Resume(id) => {
                browser.list.notice = resume(&id).err().map(|error| format!("{error:#}"));
                browser.list.details = None;
                browser.list.typing_guard.start(Instant::now());
            }
            Chosen::Plan(mut plan) => {
                let shown = super::plan::show(&mut plan, preferences, &browser.interruption);
                browser.list.notice = shown.err().map(|error| format!("{}: {error:#}", plan.dir.id));
            }
        }
    }
    Ok(browser.interruption.signal().map_or(ExitCode::SUCCESS, |signal| ExitCode::of_signal(signal.into())))
}

enum Chosen {
    Run(Box<StoredRun>),
    Plan(Box<StoredPlan>),
    Resume(String),
}

struct Browser<'a> {
    state: &'a Path,
    preferences: &'a Preferences,
    index: RunIndex,
    list: List,
    plans: PlanIndex,
    interruption: Interruption,
}

impl Browser<'_> {
    /// Shows the list until the person chooses a live run or a plan, or leaves.
    fn choose(&mut self) -> Result<Option<Chosen>> {
        let mut screen = FullScreen::enter()?;
        let mut next_refresh = Instant::now();
        while self.interruption.signal().is_none() {
            if Instant::now() >= next_refresh {
                self.refresh(&mut screen)?;
                let wait = if self.index.unread() > 0 { Duration::ZERO } else { REFRESH_INTERVAL };
                next_refresh = Instant::now() + wait;
            }
            self.list.typing_guard.update(Instant::now());
            screen.draw(|frame| draw::draw(frame, &mut self.list, &self.preferences.theme, clock::now()))?;
            let next_draw =
                self.list.typing_guard.ends_at().map_or(next_refresh, |end| end.min(next_refresh));
            let key = screen.next_key(next_draw.saturating_duration_since(Instant::now()))?;
            match key.and_then(|key| self.list.press(&key, Instant::now())) {
                Some(ListAction::Open(id) | ListAction::Review(id)) if id.starts_with(PlanDir::PREFIX) => {
                    match StoredPlan::open(PlanDir::named(self.state, &id)) {
                        Ok(plan) => return Ok(Some(Chosen::Plan(plan.into()))),
                        Err(error) => self.list.notice = Some(format!("{error:#}")),
                    }
                }
                Some(ListAction::Open(id)) => match StoredRun::open(RunDir::named(self.state, &id)) {
                    Ok(run) if run.status.is_live() => {
                        screen.discard_typed_keys()?;
                        return Ok(Some(Chosen::Run(run.into())));
                    }
                    Ok(run) => self.list.details = Some(RunDetails::of(&run)),
                    Err(error) => self.list.notice = Some(format!("{error:#}")),
                },
                Some(ListAction::Review(id)) => match Review::open(&RunDir::named(self.state, &id)) {
                    Ok(review) => review::show(review, &mut screen, self.preferences, &self.interruption)?,
                    Err(error) => self.list.notice = Some(format!("{error:#}")),
                },
                Some(ListAction::Stop(id)) => {
                    self.list.notice = Some(
                        self.stop(&id)
                            .map_or_else(|error| format!("{error:#}"), |()| tr!("Stopping %{id}.", id)),
                    );
                    next_refresh = Instant::now();
                }
                Some(ListAction::Resume(id)) => return Ok(Some(Chosen::Resume(id))),
                Some(ListAction::Suspend) => screen.suspend()?,
                Some(ListAction::Quit) => break,
                None => {}
            }
        }
        Ok(None)
    }

    fn stop(&self, id: &str) -> Result<()> {
        if id.starts_with(PlanDir::PREFIX) {
            return PlanRequest::Stop.send(&PlanDir::named(self.state, id));
        }
        control(&StoredRun::open(RunDir::named(self.state, id))?.state.launch.socket, Control::Stop)
    }

    /// Shows a run's dashboard. An error there becomes a notice in the list.
    fn visit(&mut self, run: &mut StoredRun) {
        let shown =
            super::show(run, self.preferences.clone(), terminal::probe()).and_then(|()| run.refresh());
        let row = run.row();
        if shown.is_err() || !row.standing.is_live() {
            self.list.typing_guard.start(Instant::now());
        }
        self.list.notice = Some(match shown {
            Err(error) => tr!("Run %{id}: %{error}", id = row.id, error = format!("{error:#}")),
            Ok(()) if row.standing.is_live() => tr!("Run %{id} goes on under its budget.", id = row.id),
            Ok(()) => tr!(
                "Run %{id} %{standing}. %{doing}",
                id = row.id,
                standing = row.standing.label(),
                doing = row.doing
            ),
        });
    }

    fn refresh(&mut self, screen: &mut FullScreen) -> Result<()> {
        self.index.refresh(RunDir::all(self.state)?, READ_TIME_LIMIT);
        self.list.unread = self.index.unread();
        self.list.unreadable = self.index.problems().count();
        if self.list.update(self.plans.add_rows(self.index.rows(), self.state)?, Instant::now()) {
            screen.send(&Passthrough::Bell.to_bytes())?;
        }
        Ok(())
    }
}
