//! What `supervise enable` keeps in the state folder: a record for each agent, and a copy of the gate.
//!
//! The agents' hooks name that copy. So they stay the same across upgrades, and a live run keeps its gate when our
//! programs are moved or removed.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::protocol::line;
use super::{claim, gate};
use crate::agents::installed::FileChange;
use crate::os::{Durability, create_private_folder, write_atomically};

const FOLDER: &str = "enabled";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Enabled {
    /// Our main program, which starts each conversation's run.
    pub program: PathBuf,
    /// An editor may start the agent without the variables that name this folder.
    pub config: PathBuf,
    pub language: String,
    /// What a hook prints if `program` has gone. The gate has no translations of its own.
    pub output_without_program: String,
    pub hooks_file: PathBuf,
    /// What `enable` did to the agent's settings.
    pub changes: Vec<FileChange>,
}

impl Enabled {
    fn path(state: &Path, agent: &str) -> PathBuf {
        state.join(FOLDER).join(format!("{agent}.json"))
    }

    pub fn read(state: &Path, agent: &str) -> Option<Self> {
        serde_json::from_slice(&fs::read(Self::path(state, agent)).ok()?).ok()
    }

    pub fn write(&self, state: &Path, agent: &str) -> Result<()> {
        let path = Self::path(state, agent);
        write_atomically(&path, &line(self), Durability::Synced)
            .with_context(|| tr!("cannot write %{path}", path = path.display()))
    }

    /// With the last record, the copy of the gate goes too.
    pub fn remove(state: &Path, agent: &str) {
        let _ = fs::remove_file(Self::path(state, agent));
        let mut files = fs::read_dir(state.join(FOLDER)).into_iter().flatten().flatten();
        if !files.any(|file| file.path().extension().is_some_and(|extension| extension == "json")) {
            let _ = fs::remove_dir_all(state.join(FOLDER));
        }
    }
}

pub fn gate_copy(state: &Path) -> PathBuf {
    state.join(FOLDER).join("supervise-gate")
}

/// Copies the installed gate, unless the copy is of that version.
pub fn update_gate_copy(state: &Path) -> Result<()> {
    let (original, copy) = (gate::program()?, gate_copy(state));
    let stamp = |path: &Path| fs::metadata(path).and_then(|file| Ok((file.len(), file.modified()?)));
    let replace = || {
        let (length, modified) = stamp(&original)?;
        if stamp(&copy).ok() == Some((length, modified)) {
            return Ok(());
        }
        create_private_folder(&state.join(FOLDER))?;
        let new = tempfile::NamedTempFile::new_in(state.join(FOLDER))?.into_temp_path();
        fs::copy(&original, &new)?;
        fs::File::open(&new)?.set_modified(modified)?;
        anyhow::Ok(new.persist(&copy)?)
    };
    replace().with_context(|| tr!("cannot write %{path}", path = copy.display()))
}

/// The shell commands for an enabled agent's hooks and for its notices. Without the copy, they do nothing.
pub fn hook_commands(state: &Path, agent: &str) -> Result<(String, String)> {
    let copy = gate_copy(state);
    let command = format!(
        "test ! -x {} || exec {} {agent}",
        gate::quoted(&copy)?,
        gate::command_of(&copy, &state.join(claim::FOLDER))?
    );
    let notice = gate::notice_command(&command);
    Ok((command, notice))
}

/// Whether a hooks file names a copy of the gate.
pub fn is_named_in(hooks_file: &Path) -> bool {
    let copy = gate_copy(Path::new("supervise"));
    fs::read_to_string(hooks_file).is_ok_and(|text| text.contains(&*copy.to_string_lossy()))
}
