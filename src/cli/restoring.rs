//! What `rollback` and `restore` share: the preview, and what is said afterwards.

use anyhow::Result;

use crate::config::Dirs;
use crate::facts::{ExitCode, Rollback};
use crate::host::{Consent, Restorer};
use crate::recovery::{Proposal, RestorePoints};
use crate::report::print_message;
use crate::state::{State, StoredRun};
use crate::text::pad;

/// Decides what to restore, given the run as it is now and its processes that are still running.
pub type Choose<'a> = &'a mut dyn FnMut(&RestorePoints, &State, &[String]) -> Result<Option<Rollback>>;

pub fn carry_out(dirs: &Dirs, run: StoredRun, consent: Consent, choose: Choose) -> Result<ExitCode> {
    let id = run.dir.id.clone();
    let restorer = Restorer::open(&dirs.state, run)?;
    if restorer.has_damaged_journal() {
        print_message(tr!(
            "warning: the journal has a damaged line, so a change that it held is listed as one that may be yours"
        ));
    }
    if let Some(rollback) = choose(&restorer.points, restorer.state(), &restorer.leftovers())? {
        let left = restorer.restore(&rollback, consent)?;
        for warning in &left {
            print_message(&tr!("warning: %{warning}", warning));
        }
        let restored = plural!(rollback.files().count().saturating_sub(left.len()), "file");
        match rollback.undoes {
            None => print_message(&tr!(
                "Restored %{restored}. `supervise rollback %{id} --undo` takes that back.",
                restored,
                id
            )),
            Some(_) => print_message(&tr!("Restored %{restored}.", restored)),
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A line for each file of a preview, and for each folder whose change the files' lines do not imply.
pub fn rows(proposal: &Proposal, rollback: &Rollback) -> Vec<String> {
    let row = |verb: &str, path: &str, remark: &str| {
        let remark = if remark.is_empty() { String::new() } else { format!("  ({remark})") };
        format!("  {}{}{remark}", pad(verb, 11), path.escape_debug())
    };
    let mut rows: Vec<_> =
        proposal.files.iter().map(|file| row(file.verb(), &file.path, &file.remark())).collect();
    for folder in rollback.restorations.iter().filter(|restoration| restoration.is_folder()) {
        if folder.from.is_some() && folder.to.is_some() {
            rows.push(row(folder.verb(), &folder.path, tr!("its mode")));
        } else if !proposal.files.iter().any(|file| file.path.starts_with(&folder.path)) {
            rows.push(row(folder.verb(), &folder.path, ""));
        }
    }
    rows
}
