//! A file with a line for each start of a host, from which other hosts learn of runs without listing all runs.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::journal::RunDir;

pub(super) const FILE_NAME: &str = "started-runs";

/// Call this once the run's journal has its first entries, and again at each resume.
pub fn announce_run(dir: &RunDir) -> Result<()> {
    let folder = dir.state_folder();
    // The line break comes before the id, so that an id is never joined to an incomplete id from a full disk.
    let written = open(folder).and_then(|mut file| file.write_all(format!("\n{}", dir.id).as_bytes()));
    written.with_context(|| tr!("cannot write to %{folder}", folder = folder.display()))
}

fn open(state_folder: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).open(state_folder.join(FILE_NAME))
}

pub struct Announcements {
    state_folder: PathBuf,
    /// The file's position is the end of what we have read.
    file: Option<File>,
}

impl Announcements {
    pub fn in_folder(state_folder: &Path) -> Self {
        Self { state_folder: state_folder.to_owned(), file: None }
    }

    /// The runs announced since the last call. `None` if some may have been missed, as at the first call.
    pub fn take_new(&mut self) -> Option<Vec<RunDir>> {
        let new = self.read_new();
        if new.is_none() {
            self.file =
                open(&self.state_folder).and_then(|mut file| file.seek(SeekFrom::End(0)).map(|_| file)).ok();
        }
        new
    }

    fn read_new(&mut self) -> Option<Vec<RunDir>> {
        let file = self.file.as_mut()?;
        let present = fs::metadata(self.state_folder.join(FILE_NAME)).ok()?;
        if present.ino() != file.metadata().ok()?.ino() || present.len() < file.stream_position().ok()? {
            return None;
        }
        let mut ids = String::new();
        file.read_to_string(&mut ids).ok()?;
        Some(ids.split_whitespace().map(|id| RunDir::named(&self.state_folder, id)).collect())
    }
}
