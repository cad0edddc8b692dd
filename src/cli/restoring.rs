//! What `rollback` and `restore` share: updating the journal, and restoring the files.

use anyhow::Result;

use crate::config::Dirs;
use crate::facts::{Counter, Entry, ExitCode, Record, Rollback, WarningKind};
use crate::host::client::control;
use crate::host::protocol::Control;
use crate::host::{wall_clock, workspace_settings};
use crate::recovery::{
    ConfirmedRollback, Leftovers, Proposal, Reopened, RestorePoints, catch_up, reopen_workspace, roll_back,
};
use crate::report::print_message;
use crate::state::{State, StoredRun};
use crate::text::plural;

/// Decides what to restore, given the run as it is now and its processes that are still running.
pub type Choose<'a> = &'a mut dyn FnMut(&RestorePoints, &State, &[String]) -> Result<Option<Rollback>>;

pub fn carry_out(dirs: &Dirs, run: StoredRun, choose: Choose) -> Result<ExitCode> {
    let id = run.dir.id.clone();
    let outcome = if run.status.is_live() {
        restore_through_host(run, choose)
    } else {
        restore_directly(dirs, &run, choose)
    };
    if let Some((rollback, left)) = outcome? {
        for warning in &left {
            print_message(&format!("warning: {warning}"));
        }
        let restored = plural(rollback.files().count().saturating_sub(left.len()) as u64, "file");
        match rollback.undoes {
            None => print_message(&format!(
                "Restored {restored}. `supervise rollback {id} --undo` takes that back."
            )),
            Some(_) => print_message(&format!("Restored {restored}.")),
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The rollback, and a sentence for each file that it left as it was.
type Done = Option<(Rollback, Vec<String>)>;

fn restore_through_host(mut run: StoredRun, choose: Choose) -> Result<Done> {
    let socket = run.state.launch.socket.clone();
    control(&socket, Control::Rescan)?;
    run.refresh()?;
    let Some(rollback) = choose(&RestorePoints::read(&run.dir)?, &run.state, &[])? else { return Ok(None) };
    let earlier = run.state.warnings.len();
    control(&socket, Control::Rollback(rollback.clone()))?;
    run.refresh()?;
    let left =
        run.state.warnings.iter().skip(earlier).filter(|warning| warning.kind == WarningKind::Rollback);
    Ok(Some((rollback, left.map(|warning| warning.message.clone()).collect())))
}

fn restore_directly(dirs: &Dirs, run: &StoredRun, choose: Choose) -> Result<Done> {
    let mut reopened = Reopened::of(&run.dir)?;
    if reopened.has_gap {
        print_message(
            "warning: the journal has a damaged line, so a change that it held is listed as one that may be yours",
        );
    }
    let settings = workspace_settings(&reopened.state.root, &dirs.state, Vec::new());
    let mut workspace = reopen_workspace(&run.dir, &reopened.state, settings)?;
    let mut points = RestorePoints::read(&run.dir)?;
    let leftovers = Leftovers::of(&run.dir);
    let worked = reopened.state.total(Counter::Time);
    let entry = |record| Entry { at: wall_clock(), worked, record };
    for record in catch_up(&run.dir, &reopened, &mut workspace)? {
        points.add(&entry(record));
    }
    let Some(rollback) = choose(&points, &reopened.state, &leftovers.descriptions())? else {
        return Ok(None);
    };

    // The person may have edited a file while the question waited.
    workspace.rescan()?;
    let agreed = ConfirmedRollback::new(rollback.clone(), &workspace);
    if !rollback.is_restore && !leftovers.descriptions().is_empty() {
        leftovers.end();
        workspace.rescan()?;
    }
    let mut caught_up = catch_up(&run.dir, &reopened, &mut workspace)?;
    let rollback = agreed.updated_for(&mut workspace)?;
    let Reopened { state, journal, .. } = &mut reopened;
    let append =
        |record: Record| journal.append(&caught_up.drain(..).chain([record]).map(entry).collect::<Vec<_>>());
    let left = roll_back(&mut workspace, &state.task.spent.files, &rollback, append)?;
    Ok(Some((rollback, left)))
}

/// A line for each file of a preview, and for each folder whose change the files' lines do not imply.
pub fn rows(proposal: &Proposal, rollback: &Rollback) -> Vec<String> {
    let row = |verb: &str, path: &str, remark: &str| {
        let remark = if remark.is_empty() { String::new() } else { format!("  ({remark})") };
        format!("  {verb:11}{}{remark}", path.escape_debug())
    };
    let mut rows: Vec<_> =
        proposal.files.iter().map(|file| row(file.verb(), &file.path, &file.remark())).collect();
    for folder in rollback.restorations.iter().filter(|restoration| restoration.is_folder()) {
        if folder.from.is_some() && folder.to.is_some() {
            rows.push(row(folder.verb(), &folder.path, "its mode"));
        } else if !proposal.files.iter().any(|file| file.path.starts_with(&folder.path)) {
            rows.push(row(folder.verb(), &folder.path, ""));
        }
    }
    rows
}
