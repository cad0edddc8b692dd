//! Restores a run's files for a client: through the run's host if it is alive, and otherwise in this process.

use std::path::Path;

use anyhow::Result;

use super::client::control;
use super::protocol::Control;
use super::{wall_clock, workspace_settings};
use crate::facts::{Counter, Entry, Record, Rollback, WarningKind};
use crate::recovery::{
    ConfirmedRollback, Leftovers, Reopened, RestorePoints, catch_up, ensure_is_here, reopen_workspace,
    roll_back,
};
use crate::state::{State, StoredRun};
use crate::text::Message;
use crate::workspace::Workspace;

/// Whether the person agreed to a rollback before its preview, as with `--yes`, or after reading the preview.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Consent {
    InAdvance,
    AfterPreview,
}

/// A run whose journal is up to date with the files, ready for a preview and then a rollback.
pub struct Restorer {
    pub points: RestorePoints,
    run: StoredRun,
    /// `None` while the run has a host.
    direct: Option<(Reopened, Workspace)>,
}

impl Restorer {
    pub fn open(state_folder: &Path, mut run: StoredRun) -> Result<Self> {
        ensure_is_here(&run)?;
        if run.status.is_live() {
            control(&run.state.launch.socket, Control::Rescan)?;
            run.refresh()?;
            return Ok(Self { points: RestorePoints::read(&run.dir)?, run, direct: None });
        }
        let reopened = Reopened::of(&run.dir)?;
        let settings = workspace_settings(&reopened.state.root, state_folder, Vec::new());
        let mut workspace = reopen_workspace(&run.dir, &reopened.state, settings)?;
        let mut points = RestorePoints::read(&run.dir)?;
        for record in catch_up(&run.dir, &reopened, &mut workspace)? {
            points.add(&entry(&reopened.state, record));
        }
        Ok(Self { points, run, direct: Some((reopened, workspace)) })
    }

    pub fn state(&self) -> &State {
        self.direct.as_ref().map_or(&self.run.state, |(reopened, _)| &reopened.state)
    }

    pub fn has_damaged_journal(&self) -> bool {
        self.direct.as_ref().is_some_and(|(reopened, _)| reopened.has_gap)
    }

    /// The processes that have outlived the run. A rollback ends them first.
    pub fn leftovers(&self) -> Vec<String> {
        if self.direct.is_some() { Leftovers::of(&self.run.dir).descriptions() } else { Vec::new() }
    }

    /// Returns a sentence for each file that was left as it was.
    pub fn restore(self, rollback: &Rollback, consent: Consent) -> Result<Vec<Message>> {
        let Self { mut run, direct, .. } = self;
        let Some((mut reopened, mut workspace)) = direct else {
            let earlier = run.state.warnings.len();
            control(&run.state.launch.socket, Control::Rollback(rollback.clone()))?;
            run.refresh()?;
            let left = run.state.warnings.iter().skip(earlier).filter(|it| it.kind == WarningKind::Rollback);
            return Ok(left.map(|warning| warning.message.clone()).collect());
        };
        // The person may have edited a file while the question waited. Without a question, a file that has changed
        // since the preview is treated as written by a leftover process, and is still restored.
        if consent == Consent::AfterPreview {
            workspace.rescan()?;
        }
        let agreed = ConfirmedRollback::new(rollback.clone(), &workspace);
        let leftovers = Leftovers::of(&run.dir);
        if !rollback.is_restore && !leftovers.descriptions().is_empty() {
            leftovers.end();
            workspace.rescan()?;
        }
        let mut caught_up = catch_up(&run.dir, &reopened, &mut workspace)?;
        let rollback = agreed.updated_for(&mut workspace)?;
        let Reopened { state, journal, .. } = &mut reopened;
        roll_back(&mut workspace, state, &rollback, |record| {
            let records = caught_up.drain(..).chain([record]);
            journal.append(&records.map(|record| entry(state, record)).collect::<Vec<_>>())
        })
    }
}

fn entry(state: &State, record: Record) -> Entry {
    Entry { at: wall_clock(), worked: state.total(Counter::Time), record }
}
