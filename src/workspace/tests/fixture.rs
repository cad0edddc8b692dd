//! A temporary project to take snapshots of, and ways to read both it and the store back.
//!
//! Nobody's git configuration reaches a project: it has its own home and its own global excludes.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use git2::Oid;
use tempfile::TempDir;

use crate::facts::{Change, FileDiff, FileVersions, Place, Snapshot, TreeId};
use crate::workspace::store::Store;
use crate::workspace::tree::{self, EntryKind};
use crate::workspace::{Limits, Reach, Settings, StoredSnapshots, Workspace};

pub const NOTHING: [&str; 0] = [];

/// The mode and bytes of each file or symlink, by its relative path.
pub type Files = BTreeMap<PathBuf, (u32, Vec<u8>)>;

pub struct Project {
    pub root: PathBuf,
    pub store: PathBuf,
    /// Holds the root and the store.
    pub home: PathBuf,
    _folder: TempDir,
}

impl Project {
    /// A folder with no repository.
    pub fn plain(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let project = Self { root: home.join("project"), store: home.join("store"), home, _folder: folder };
        fs::create_dir(&project.root).unwrap();
        for (path, text) in files {
            project.write(path, text);
        }
        project
    }

    /// A repository in which all of `files` are committed, even those that are ignored.
    pub fn committed(files: &[(&str, &str)]) -> Self {
        let project = Self::plain(files);
        project.commit_in(".");
        project
    }

    /// Makes `folder` a repository, if it is not one, and commits all that it holds.
    pub fn commit_in(&self, folder: &str) {
        self.git(&["-C", folder, "init", "--initial-branch=main"]);
        self.git(&["-C", folder, "add", "--force", "."]);
        self.git(&["-C", folder, "commit", "--message=work"]);
    }

    pub fn git(&self, args: &[&str]) {
        let settings = ["user.name=Test", "user.email=test@example.com", "maintenance.auto=false"];
        let output = Command::new("git")
            .current_dir(&self.root)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", &self.home)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .args(settings.iter().flat_map(|setting| ["-c", setting]))
            .args(args)
            .output()
            .unwrap();
        assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    }

    pub fn global_excludes(&self) -> PathBuf {
        self.home.join("ignore")
    }

    pub fn open(&self) -> Workspace {
        self.open_with(Limits::default(), &[])
    }

    pub fn open_with(&self, limits: Limits, exclude: &[PathBuf]) -> Workspace {
        let global_excludes = Some(self.global_excludes());
        let settings =
            Settings { limits, global_excludes, off_limits: exclude.to_vec(), ..Settings::default() };
        Workspace::open(&self.root, &self.store, settings).unwrap()
    }

    pub fn write(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        fs::write(self.with_parents(path), bytes).unwrap();
    }

    pub fn link(&self, path: &str, target: impl AsRef<Path>) {
        symlink(target, self.with_parents(path)).unwrap();
    }

    pub fn rename(&self, from: &str, to: &str) {
        fs::rename(self.root.join(from), self.with_parents(to)).unwrap();
    }

    pub fn remove(&self, path: &str) {
        let path = self.root.join(path);
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
    }

    pub fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.root.join(path), Permissions::from_mode(mode)).unwrap();
    }

    fn with_parents(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// Everything in the working tree, ignored or not.
    pub fn on_disk(&self) -> Files {
        let mut files = files_in(&self.root);
        files.retain(|path, _| path.iter().all(|name| name != ".git"));
        files
    }

    /// What another process would find in a snapshot, without the files that were not captured.
    pub fn stored(&self, tree: &TreeId) -> Files {
        let store = Store::open(&self.store).unwrap();
        let mut files = Files::new();
        let mut folders = vec![(PathBuf::new(), Oid::from_str(&tree.0).unwrap())];
        while let Some((folder, id)) = folders.pop() {
            for (name, entry) in tree::read(&store, id).unwrap() {
                match entry.kind {
                    EntryKind::Folder => folders.push((folder.join(name), entry.id)),
                    EntryKind::File | EntryKind::Symlink => {
                        files.insert(folder.join(name), (entry.mode(), store.read(entry.id).unwrap()));
                    }
                    EntryKind::Uncaptured => {}
                }
            }
        }
        files
    }

    pub fn diff(&self, changes: &[Change]) -> anyhow::Result<Vec<FileDiff>> {
        let compared = |change: &Change| {
            let Change { path, renamed_from, before, after, place, .. } = change.clone();
            FileVersions { without: Vec::new(), path, renamed_from, before, after, place }
        };
        StoredSnapshots::open(&self.store)?.diff(&changes.iter().map(compared).collect::<Vec<_>>())
    }

    /// The paths that the latest snapshot could restore.
    pub fn captured(&self, workspace: &Workspace) -> Vec<String> {
        self.stored(&workspace.tree()).keys().map(|path| path.display().to_string()).collect()
    }

    #[track_caller]
    pub fn assert_mirrored(&self, workspace: &Workspace) {
        assert_eq!(self.stored(&workspace.tree()), self.on_disk());
    }
}

pub fn files_in(top: &Path) -> Files {
    let mut files = Files::new();
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let name = path.strip_prefix(top).unwrap().to_owned();
            let metadata = fs::symlink_metadata(&path).unwrap();
            if metadata.is_dir() {
                folders.push(path);
            } else if metadata.is_symlink() {
                files.insert(name, (0o120_000, fs::read_link(path).unwrap().into_os_string().into_vec()));
            } else if metadata.is_file() {
                files.insert(name, (metadata.mode(), fs::read(path).unwrap()));
            }
        }
    }
    files
}

/// Takes a snapshot, and returns its changes.
pub fn changes(workspace: &mut Workspace) -> Vec<Change> {
    workspace.snapshot().unwrap().map(|snapshot| snapshot.changes).unwrap_or_default()
}

/// Takes a snapshot, and returns its changes as `git status --short` would write them.
pub fn status(workspace: &mut Workspace) -> Vec<String> {
    let line = |change: Change| match (change.renamed_from, change.before, change.after) {
        (Some(from), ..) => format!("R {from} -> {}", change.path),
        (None, None, _) => format!("A {}", change.path),
        (None, _, None) => format!("D {}", change.path),
        _ => format!("M {}", change.path),
    };
    let with_place = |change: Change| match change.place {
        Place::Project => line(change),
        place => format!("{} ({place:?})", line(change)),
    };
    changes(workspace).into_iter().map(with_place).collect()
}

/// The lines `<word> 1` to `<word> <count>`.
pub fn numbered(word: &str, count: usize) -> String {
    (1..=count).map(|number| format!("{word} {number}\n")).collect()
}

impl Workspace {
    /// The name of a file whose changes would be shown.
    pub fn covered_path(&self, path: &Path) -> Option<String> {
        self.locate(path).filter(|(_, place)| *place == Place::Project).map(|(name, _)| name)
    }

    /// A step's snapshot, made durable at once.
    pub fn snapshot(&mut self) -> anyhow::Result<Option<Snapshot>> {
        self.take_snapshot(Reach::Hinted, true)
    }
}
