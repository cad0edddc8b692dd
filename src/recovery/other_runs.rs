//! What the agents of other runs have written in the same folders, read from their journals.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::evidence::Suspect;
use crate::facts::{Author, BlobId, Call, Change, Entry, Origin, Record};
use crate::journal::{Reader, RunDir};
use crate::text::path_text;

pub struct OtherRuns {
    own: RunDir,
    /// `None` for a run that works elsewhere.
    followed: HashMap<String, Option<OtherRun>>,
}

struct OtherRun {
    dir: RunDir,
    reader: Reader,
    root: PathBuf,
    unfinished: Vec<Call>,
    /// What the run's agent last wrote at each absolute path, and when.
    written: HashMap<PathBuf, (Option<BlobId>, u64)>,
}

impl OtherRuns {
    pub fn new(own: &RunDir) -> Self {
        Self { own: own.clone(), followed: HashMap::new() }
    }

    /// Sets the origin of each change that another run has made since `since`, in milliseconds since the epoch.
    pub fn mark(&mut self, root: &Path, changes: &mut [Change], since: u64) {
        for run in self.active_since(root, since) {
            // A run that has died leaves its last call unfinished for ever.
            let unfinished = if run.dir.is_alive() { &run.unfinished[..] } else { &[] };
            let suspects: Vec<Suspect> =
                unfinished.iter().map(|call| Suspect::new(call, &run.root, false)).collect();
            for change in changes.iter_mut().filter(|change| change.origin.is_none()) {
                let path = root.join(path_text::unescape(&change.path));
                let is_written =
                    run.written.get(&path).is_some_and(|(after, at)| *after == change.after && *at >= since);
                let from_other_root = || Change {
                    path: path_text::escape(path.strip_prefix(&run.root).unwrap_or(&path)),
                    ..change.clone()
                };
                if is_written || suspects.iter().any(|suspect| suspect.basis(&from_other_root()).is_some()) {
                    change.origin = Some(Origin::Run(run.dir.id.clone()));
                }
            }
        }
    }

    /// The runs whose agents have changed files in `root` since `since`.
    pub fn that_wrote(&mut self, root: &Path, since: u64) -> BTreeSet<String> {
        let has_written = |run: &&OtherRun| {
            run.written.iter().any(|(path, (_, at))| *at >= since && path.starts_with(root))
        };
        self.active_since(root, since).filter(has_written).map(|run| run.dir.id.clone()).collect()
    }

    fn active_since(&mut self, root: &Path, since: u64) -> impl Iterator<Item = &OtherRun> {
        let since = SystemTime::UNIX_EPOCH + Duration::from_millis(since);
        let runs = self.own.path.parent().and_then(|runs| RunDir::all_in(runs).ok()).unwrap_or_default();
        let is_active =
            |dir: &RunDir| dir.journal().metadata().and_then(|it| it.modified()).is_ok_and(|at| at >= since);
        for dir in runs.into_iter().filter(|dir| dir.id != self.own.id && is_active(dir)) {
            let run = self.followed.entry(dir.id.clone()).or_insert_with(|| OtherRun::open(dir, root));
            if let Some(run) = run {
                run.read_new_entries();
            }
        }
        self.followed.values().flatten()
    }
}

impl OtherRun {
    fn open(dir: RunDir, near: &Path) -> Option<Self> {
        let mut reader = Reader::open(&dir.journal()).ok()?;
        let root = match reader.next_entry().ok()? {
            Some(Entry { record: Record::RunStarted(launch), .. }) => launch.root,
            // The run is only starting, and its next record gives its root.
            _ => near.to_owned(),
        };
        let is_near = root.starts_with(near) || near.starts_with(&root);
        is_near.then(|| Self { dir, reader, root, unfinished: Vec::new(), written: HashMap::new() })
    }

    fn read_new_entries(&mut self) {
        while let Ok(Some(Entry { at, record, .. })) = self.reader.next_entry() {
            match record {
                Record::TreeOpened { root, .. } => self.root = root,
                Record::CallAdmitted { call, .. } if !call.writes.is_empty() || !call.targets.is_empty() => {
                    self.unfinished.push(*call);
                }
                Record::CallFinished { call_id, .. } => self.unfinished.retain(|call| call.id != call_id),
                Record::TaskStarted { .. } | Record::Prompted { .. } | Record::RunEnded(_) => {
                    self.unfinished.clear();
                }
                Record::TreeChanged { author: Author::Agent | Author::Rollback, changes, .. } => {
                    for change in changes {
                        let absolute = |path: &String| self.root.join(path_text::unescape(path));
                        if let Some(old_path) = &change.renamed_from {
                            self.written.insert(absolute(old_path), (None, at));
                        }
                        self.written.insert(absolute(&change.path), (change.after, at));
                    }
                }
                _ => {}
            }
        }
    }
}
