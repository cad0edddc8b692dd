//! Review, rollback, restore and resume: what each task has changed, which files to bring back, and what has changed while a run had no host.

mod agreed;
mod at_pause;
mod catch_up;
mod leftovers;
mod only_copies;
mod other_runs;
mod outline;
mod parts;
mod path_history;
mod proposal;
mod restore_points;
mod revalidate;
mod target;
#[cfg(test)]
mod tests;
pub mod tools;
mod versions;

use std::collections::BTreeMap;

use anyhow::Result;

use crate::facts::{Author, Change, Clues, Place, Record, Rollback, Snapshot, WarningKind};
use crate::journal::RunDir;
use crate::state::State;
use crate::text::{Message, list_first};
use crate::workspace::Workspace;

pub use self::agreed::ConfirmedRollback;
pub use self::at_pause::proposals_at_pause;
pub use self::catch_up::{Reopened, catch_up, ensure_is_here, reopen_workspace};
pub use self::leftovers::{Leftovers, ProcessList};
pub use self::other_runs::OtherRuns;
pub use self::outline::{Outline, OutlinedCheck};
pub use self::parts::{FileChange, Part};
pub use self::proposal::{Doubt, Extent, Proposal, ProposedFile};
pub use self::restore_points::RestorePoints;
pub use self::revalidate::revalidate;
pub use self::target::Target;

/// What a rollback to `target` would do, with a note on any later run that may have built on those changes.
pub fn propose(dir: &RunDir, points: &RestorePoints, target: Target, state: &State) -> Result<Proposal> {
    let mut proposal = points.propose(target, state)?;
    if proposal.files.is_empty() || target == Target::Undo {
        return Ok(proposal);
    }
    let since = points.first_change_at(target, state);
    let later = since.map(|since| OtherRuns::new(dir).that_wrote(&state.root, since)).unwrap_or_default();
    if !later.is_empty() {
        let runs = list_first(later, 3);
        let note =
            tr!("Run %{runs} has changed this project since, and may have built on these changes.", runs);
        proposal.notes.insert(0, note);
    }
    Ok(proposal)
}

/// Restores files, journaling the intent first. The workspace must have just been scanned in full.
///
/// Until the intent is journaled, a failure changes nothing. Returns a sentence for each file left as it was.
pub fn roll_back(
    workspace: &mut Workspace,
    state: &State,
    rollback: &Rollback,
    mut journal: impl FnMut(Record) -> Result<()>,
) -> Result<Vec<Message>> {
    let staged = workspace.stage(&rollback.restorations)?;
    journal(Record::RollbackStarted(rollback.clone()))?;
    let failures = staged.put_in_place();
    let left: Vec<Message> = failures
        .iter()
        .map(|(path, why)| msg!("The rollback left %{path} as it was: %{why}.", path, why = why.to_string()))
        .collect();
    let is_restored = rollback.recognizer();
    let author = |change: &Change| {
        if is_restored(change) || change.path.ends_with('/') { Author::Rollback } else { Author::Person }
    };
    if let Some(snapshot) = workspace.rescan()? {
        attributed(snapshot, workspace, state, author).into_iter().try_for_each(&mut journal)?;
    }
    for message in &left {
        journal(Record::Warned { kind: WarningKind::Rollback, message: message.clone() })?;
    }
    journal(Record::RollbackFinished)?;
    Ok(left)
}

/// One record for each author, for a snapshot that the engine does not judge.
///
/// The text of the changes is left out, since nothing has masked it.
fn attributed(
    mut snapshot: Snapshot,
    workspace: &Workspace,
    state: &State,
    author_of: impl Fn(&Change) -> Author,
) -> Vec<Record> {
    state.measure(&mut snapshot.changes, |old, new| workspace.lines_between(old, new));
    let mut by_author: BTreeMap<Author, (Vec<Change>, Vec<Change>)> =
        BTreeMap::from([(Author::Person, Default::default())]);
    for change in snapshot.changes {
        let author = author_of(&change);
        let is_incidental = change.place == Place::Ignored && author == Author::Doubtful;
        let change = Change { hunks: Vec::new(), clues: Clues::default(), is_incidental, ..change };
        by_author.entry(author).or_default().0.push(change);
    }
    for folder in snapshot.folders {
        by_author.entry(author_of(&folder)).or_default().1.push(folder);
    }
    let record = |(author, (changes, folders))| Record::TreeChanged {
        tree: snapshot.tree.clone(),
        manifest: snapshot.manifest.clone(),
        author,
        changes,
        folders,
    };
    by_author.into_iter().map(record).collect()
}
