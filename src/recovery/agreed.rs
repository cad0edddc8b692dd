//! Carries a rollback from its preview past the ending of the agent's commands.
//!
//! A command may write as it is ended, or die halfway through a write. What it leaves is restored too.
//! A file that had changed before then may hold the person's edit, which they did not agree to lose.

use anyhow::Result;

use crate::facts::{Restoration, Rollback};
use crate::workspace::Workspace;

pub struct Agreed {
    rollback: Rollback,
    are_as_previewed: Vec<bool>,
}

impl Agreed {
    /// `workspace` is as it was scanned before the commands were ended.
    pub fn new(rollback: Rollback, workspace: &Workspace) -> Self {
        // A merged content is made from the very bytes that were previewed.
        let is_as_previewed = |file: &Restoration| {
            !file.is_folder()
                && file.reverted.is_empty()
                && workspace.holds_as_seen(&file.path, file.from.as_ref())
        };
        Self { are_as_previewed: rollback.restorations.iter().map(is_as_previewed).collect(), rollback }
    }

    /// `workspace` is as it was scanned after they had ended.
    pub fn brought_up_to(mut self, workspace: &mut Workspace) -> Result<Rollback> {
        workspace.keep_present_contents(&self.rollback.restorations)?;
        for (file, is_as_previewed) in self.rollback.restorations.iter_mut().zip(self.are_as_previewed) {
            if is_as_previewed {
                file.from = workspace.content(&file.path);
            }
        }
        Ok(self.rollback)
    }
}
