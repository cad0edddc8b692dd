//! The disk space that runs take. Stores share files by hard links, with repositories and with each other.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use crate::journal::RunDir;
use crate::workspace::Pool;

/// The file in the state folder that has the size of all runs, as last measured.
const SIZE_FILE: &str = "size";
const MEASURING_INTERVAL: Duration = Duration::from_hours(1);

/// A device and an inode.
type FileId = (u64, u64);

struct Content {
    bytes: u64,
    links: u64,
    links_in_runs: u64,
}

pub struct Footprint {
    contents: HashMap<FileId, Content>,
    files: HashMap<String, Vec<FileId>>,
    total: u64,
}

impl Footprint {
    /// Follows no symlink, and leaves out what it cannot read.
    pub fn measure<'a>(runs: impl IntoIterator<Item = &'a RunDir>, pool: &Pool) -> Self {
        let (mut contents, mut files) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for run in runs {
            let (mut folders, files) = (vec![run.path.clone()], files.entry(run.id.clone()).or_default());
            while let Some(folder) = folders.pop() {
                for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                    let Ok(file) = entry.metadata() else { continue };
                    if file.is_dir() {
                        folders.push(entry.path());
                        continue;
                    }
                    let id = (file.dev(), file.ino());
                    let unseen = Content { bytes: file.len(), links: file.nlink(), links_in_runs: 0 };
                    contents.entry(id).or_insert(unseen).links_in_runs += 1;
                    files.push(id);
                }
            }
        }
        // The pool's own link goes with the last run that shares the file.
        for file in pool.files().filter_map(|file| file.metadata().ok()) {
            contents.entry((file.dev(), file.ino())).and_modify(|content: &mut Content| content.links -= 1);
        }
        // Removing runs frees nothing of a file that is also linked from elsewhere.
        contents.retain(|_, content| content.links_in_runs >= content.links);
        Self { total: contents.values().map(|content| content.bytes).sum(), contents, files }
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    /// Takes a run out of the count, and returns the bytes that this frees.
    pub fn release(&mut self, run: &RunDir) -> u64 {
        let mut freed = 0;
        for id in self.files.remove(&run.id).unwrap_or_default() {
            if let Some(content) = self.contents.get_mut(&id) {
                content.links_in_runs -= 1;
                freed += if content.links_in_runs == 0 { content.bytes } else { 0 };
            }
        }
        self.total -= freed;
        freed
    }
}

/// Measuring takes too long for a launch to wait, so a host does it on the side, for later launches.
pub fn measure_if_due(state: &Path) {
    let measured_at = fs::metadata(state.join(SIZE_FILE)).and_then(|file| file.modified());
    if !measured_at.is_ok_and(|at| at.elapsed().is_ok_and(|age| age < MEASURING_INTERVAL)) {
        let runs = RunDir::all(state).unwrap_or_default();
        note_size(state, Footprint::measure(&runs, &Pool::in_state_folder(state)).total());
    }
}

/// Without the note, only a reminder is lost.
pub fn note_size(state: &Path, bytes: u64) {
    let _ = fs::write(state.join(SIZE_FILE), bytes.to_string());
}

pub fn noted_size(state: &Path) -> Option<u64> {
    fs::read_to_string(state.join(SIZE_FILE)).ok()?.parse().ok()
}
