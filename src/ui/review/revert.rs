//! A revert from the review, between its preview and the person's answer.

use anyhow::{Result, ensure};

use crate::facts::Activity;
use crate::host::{Consent, Restorer};
use crate::journal::RunDir;
use crate::recovery::{FileChange, Part, Target, propose};
use crate::state::{Status, StoredRun};
use crate::text::{list_first, sentences};
use crate::ui::preview::Preview;

pub enum Subject {
    Part(Part),
    File(Part, FileChange),
    Hunk(Part, FileChange, usize),
    Undo,
}

pub struct PendingRevert {
    restorer: Restorer,
    pub preview: Preview,
}

impl PendingRevert {
    pub fn new(dir: &RunDir, subject: &Subject) -> Result<Self> {
        let run = StoredRun::open(dir.clone())?;
        let is_at_work = run.status == Status::Running && run.state.activity != Activity::Idle;
        ensure!(
            !is_at_work,
            tr!("The agent is at work. Pause the run first, or wait for the end of its turn.")
        );
        let restorer = Restorer::open(dir.state_folder(), run)?;
        let target = match subject {
            Subject::Part(part) | Subject::File(part, _) | Subject::Hunk(part, ..) => Target::Without(*part),
            Subject::Undo => Target::Undo,
        };
        let mut proposal = propose(dir, &restorer.points, target, restorer.state())?;
        match subject {
            Subject::File(_, file) => proposal.restrict_to(&file.paths()),
            Subject::Hunk(_, file, index) => restorer.points.narrow_to_hunk(&mut proposal, file, *index)?,
            Subject::Part(_) | Subject::Undo => {}
        }
        let has_work = !proposal.shown_files().is_empty() || target == Target::Undo;
        ensure!(has_work, tr!("There is nothing to revert: the files no longer have this change."));
        let leftovers = list_first(restorer.leftovers(), 3);
        if !leftovers.is_empty() {
            proposal
                .notes
                .insert(0, tr!("This first ends what the run has left running: %{leftovers}", leftovers));
        }
        Ok(Self { restorer, preview: Preview::of(proposal) })
    }

    /// Returns what to tell the person.
    pub fn carry_out(self) -> Result<String> {
        let Some(rollback) = self.preview.rollback() else {
            return Ok(tr!("Nothing was changed.").to_owned());
        };
        let left = self.restorer.restore(&rollback, Consent::AfterPreview)?;
        let files = plural!(rollback.files().count().saturating_sub(left.len()), "file");
        let done = if rollback.undoes.is_some() {
            tr!("Restored %{files}.", files)
        } else {
            tr!("Restored %{files}. Press u to undo that.", files)
        };
        Ok(sentences([done, sentences(left).to_string()]).to_string())
    }
}
