//! The disk space that runs take. A snapshot store shares hard-linked files with repositories and other stores.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use walkdir::WalkDir;

use crate::journal::RunDir;
use crate::workspace::Pool;

/// The file in the state folder that has the size of all runs, as last measured.
const SIZE_FILE: &str = "size";
const MEASURING_INTERVAL: Duration = Duration::from_hours(1);

/// A device and an inode.
type FileId = (u64, u64);

struct LinkedFile {
    bytes: u64,
    links: u64,
    links_in_runs: u64,
}

pub struct DiskUsage {
    contents: HashMap<FileId, LinkedFile>,
    files: HashMap<String, Vec<FileId>>,
    total: u64,
}

impl DiskUsage {
    /// Follows no symlink, and leaves out what it cannot read.
    pub fn measure<'a>(runs: impl IntoIterator<Item = &'a RunDir>, pool: &Pool) -> Self {
        let (mut contents, mut files) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for run in runs {
            let files = files.entry(run.id.clone()).or_default();
            for entry in WalkDir::new(&run.path).into_iter().flatten().filter(|it| !it.file_type().is_dir()) {
                let Ok(file) = entry.metadata() else { continue };
                let id = (file.dev(), file.ino());
                let unseen = LinkedFile { bytes: file.len(), links: file.nlink(), links_in_runs: 0 };
                contents.entry(id).or_insert(unseen).links_in_runs += 1;
                files.push(id);
            }
        }
        // The pool's link does not count, as it is removed with the last run that shares the file.
        for file in pool.files().filter_map(|file| file.metadata().ok()) {
            contents
                .entry((file.dev(), file.ino()))
                .and_modify(|content: &mut LinkedFile| content.links -= 1);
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

/// Measuring is too slow for a launch to wait for, so a host does it in the background, for later launches.
pub fn measure_if_due(state: &Path) {
    let measured_at = fs::metadata(state.join(SIZE_FILE)).and_then(|file| file.modified());
    if !measured_at.is_ok_and(|at| at.elapsed().is_ok_and(|age| age < MEASURING_INTERVAL)) {
        let runs = RunDir::all(state).unwrap_or_default();
        save_size(state, DiskUsage::measure(&runs, &Pool::in_state_folder(state)).total());
    }
}

/// A failure is ignored: it costs only the reminder to prune.
pub fn save_size(state: &Path, bytes: u64) {
    let _ = fs::write(state.join(SIZE_FILE), bytes.to_string());
}

pub fn saved_size(state: &Path) -> Option<u64> {
    fs::read_to_string(state.join(SIZE_FILE)).ok()?.parse().ok()
}
