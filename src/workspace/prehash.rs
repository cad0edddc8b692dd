//! Hashes the tracked files on other cores while the baseline is taken, so that the scan need not read them.
//!
//! This is only an optimisation: an id is valid only for the stamp that was read, and the scan reads all other files.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::SystemTime;

use git2::{ObjectType, Oid};

use super::disk::{self, Stamp};
use super::store::object_id;

const MAX_THREADS: usize = 4;

/// The threads end when this value is dropped.
pub struct Prehasher(Arc<Mutex<Work>>);

struct Work {
    /// The next file is the last one.
    waiting: Vec<Box<[u8]>>,
    ids: HashMap<Stamp, Oid>,
}

impl Prehasher {
    /// `files` are relative to `root`.
    pub fn start(root: &Path, mut files: Vec<Box<[u8]>>, max_bytes: u64) -> Self {
        // In the order of the scan, which is breadth-first.
        files.sort_by_cached_key(|file| memchr::memchr_iter(b'/', file).count());
        files.reverse();
        let work = Arc::new(Mutex::new(Work { waiting: files, ids: HashMap::new() }));
        let spare_cores = thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
        for _ in 0..spare_cores.min(MAX_THREADS) {
            let work = Arc::downgrade(&work);
            let root = root.to_owned();
            // If the thread cannot start, the scan reads every file itself.
            let _ = thread::Builder::new()
                .spawn(move || while hash_next(&work, &root, max_bytes, SystemTime::now()).is_some() {});
        }
        Self(work)
    }

    pub fn take(&self, stamp: Stamp) -> Option<Oid> {
        lock(&self.0).ids.remove(&stamp)
    }
}

/// `None` when there is no more to do.
fn hash_next(work: &Weak<Mutex<Work>>, root: &Path, max_bytes: u64, now: SystemTime) -> Option<()> {
    let work = work.upgrade()?;
    let file = lock(&work).waiting.pop()?;
    if let Ok((metadata, bytes)) = disk::read_with_metadata(&root.join(OsStr::from_bytes(&file)), max_bytes)
        && let Some(stamp) = Stamp::if_stable(&metadata, now)
    {
        let id = object_id(ObjectType::Blob, &bytes);
        lock(&work).ids.insert(stamp, id);
    }
    Some(())
}

fn lock(work: &Mutex<Work>) -> MutexGuard<'_, Work> {
    work.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_a_settled_regular_file_gets_an_id() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("file");
        std::fs::write(&file, "text").unwrap();
        let written = file.metadata().unwrap().modified().unwrap();
        let ids_at = |now| {
            let waiting = ["file", "missing", "."].map(|name| name.as_bytes().into()).to_vec();
            let work = Arc::new(Mutex::new(Work { waiting, ids: HashMap::new() }));
            while hash_next(&Arc::downgrade(&work), folder.path(), 100, now).is_some() {}
            lock(&work).ids.clone()
        };
        assert_eq!(ids_at(written), HashMap::new());
        let id = Oid::hash_object(ObjectType::Blob, b"text").unwrap();
        assert_eq!(
            ids_at(written + Duration::from_mins(1)),
            HashMap::from([(Stamp::at(&file).unwrap(), id)])
        );
    }
}
