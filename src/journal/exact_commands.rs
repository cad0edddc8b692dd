//! The commands in a budget, which may contain secrets.
//!
//! The journal has them masked. A resume needs the exact commands, so they are stored in a file beside the journal.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::facts::{Budget, Entry, Record};
use crate::os::{Durability, write_atomically};
use crate::text::{mask_secrets, masked_command};

const FILE_NAME: &str = "budget-commands.json";

#[derive(PartialEq, Serialize, Deserialize)]
struct Commands {
    done_when: Option<String>,
    fallback: Vec<String>,
}

impl Commands {
    fn of(budget: &Budget) -> Self {
        Self { done_when: budget.task.done_when.clone(), fallback: budget.recovery.fallback.clone() }
    }

    fn masked(&self) -> Self {
        let done_when = self.done_when.as_deref().map(|command| mask_secrets(command).into_owned());
        Self { done_when, fallback: masked_command(&self.fallback) }
    }

    fn apply_to(self, budget: &mut Budget) {
        budget.task.done_when = self.done_when;
        budget.recovery.fallback = self.fallback;
    }
}

/// Returns `entry` with its commands masked, and stores the exact commands. `None` if `entry` needs no masking.
pub(super) fn store_and_mask(entry: &Entry, journal: &Path) -> Result<Option<Entry>> {
    if !matches!(entry.record, Record::RunStarted(_) | Record::BudgetChanged { .. }) {
        return Ok(None);
    }
    let mut entry = entry.clone();
    let budget = match &mut entry.record {
        Record::RunStarted(launch) => &mut launch.budget,
        Record::BudgetChanged { budget } => budget,
        _ => return Ok(None),
    };
    let exact = Commands::of(budget);
    let path = journal.with_file_name(FILE_NAME);
    if exact.masked() == exact && !path.exists() {
        return Ok(None);
    }
    write_atomically(&path, &serde_json::to_vec(&exact)?, Durability::Synced)?;
    exact.masked().apply_to(budget);
    Ok(Some(entry))
}

/// Gives a budget that was read from `journal` its exact commands again.
pub fn unmask_commands(budget: &mut Budget, journal: &Path) -> Result<()> {
    let path = journal.with_file_name(FILE_NAME);
    if path.exists() {
        serde_json::from_slice::<Commands>(&fs::read(path)?)?.apply_to(budget);
    }
    Ok(())
}
