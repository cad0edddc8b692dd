//! Updates a rollback that the person has agreed to, after the agent's commands have been ended.
//!
//! A command may write as it is ended, or die in the middle of a write. Such a file is still restored.
//! A file that changed between the preview and that moment may have an edit by the person, and is left alone.

use anyhow::Result;

use crate::facts::{Restoration, Rollback};
use crate::workspace::Workspace;

pub struct ConfirmedRollback {
    rollback: Rollback,
    are_as_previewed: Vec<bool>,
}

impl ConfirmedRollback {
    /// `workspace` must have been scanned just before the commands are ended.
    pub fn new(rollback: Rollback, workspace: &Workspace) -> Self {
        // A merged content was computed from the previewed bytes, so it is valid only for those bytes.
        let is_as_previewed = |file: &Restoration| {
            !file.is_folder()
                && file.reverted.is_empty()
                && workspace.holds_as_seen(&file.path, file.from.as_ref())
        };
        Self { are_as_previewed: rollback.restorations.iter().map(is_as_previewed).collect(), rollback }
    }

    /// `workspace` must have been scanned after the commands have ended.
    pub fn updated_for(mut self, workspace: &mut Workspace) -> Result<Rollback> {
        workspace.keep_present_contents(&self.rollback.restorations)?;
        for (file, is_as_previewed) in self.rollback.restorations.iter_mut().zip(self.are_as_previewed) {
            if is_as_previewed {
                file.from = workspace.content(&file.path);
            }
        }
        Ok(self.rollback)
    }
}
