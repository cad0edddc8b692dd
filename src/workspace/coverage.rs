//! Decides which paths snapshots cover: all but the ignored ones that tools can make again.
//!
//! A nested repository is a plain folder with its own tracked files and excludes. A linked worktree is a
//! second checkout, and is left out. The set of kept paths only grows, so no path loses its coverage during
//! a run. All paths here are absolute.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::disk::{self, Stamp};
use super::notices::Notices;
use super::restore::STAGING_FOLDER;
use super::{Settings, git, paths};
use crate::facts::places;
use crate::text::decode;

/// A container may start a run in `/`, and reading the files in these folders can have effects.
const KERNEL_FOLDERS: &[&str] = &["/dev", "/proc", "/sys"];
const CACHE_TAG: &str = "CACHEDIR.TAG";
const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;

/// The ignore rules in force inside one folder.
#[derive(Clone, Default)]
pub struct Rules {
    /// Weakest first.
    layers: Vec<Arc<Gitignore>>,
    /// The treatment of the folder itself. No rule inside the folder can make a path more visible than this.
    pub treatment: Treatment,
}

/// What snapshots do with a path that git does not track.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Treatment {
    #[default]
    Shown,
    /// The path is ignored: its content is stored, and never shown.
    Hidden,
    /// The path is a dependency, build output, a cache or another checkout, and is not stored.
    Skipped,
}

impl Rules {
    pub fn treatment_of(&self, path: &Path, is_folder: bool) -> Treatment {
        if self.treatment == Treatment::Skipped
            || (is_folder && (is_cache(path) || git::is_linked_worktree(path)))
        {
            return Treatment::Skipped;
        }
        let mut verdicts = self.layers.iter().rev().map(|layer| layer.matched(path, is_folder));
        let is_ignored = self.treatment == Treatment::Hidden
            || verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore());
        if is_ignored && is_remade_by_tools(path, is_folder) {
            Treatment::Skipped
        } else if is_ignored || (!is_folder && places::is_env_file(path)) {
            Treatment::Hidden
        } else {
            Treatment::Shown
        }
    }

    /// The rules that a subfolder with this treatment inherits.
    pub fn for_subfolder(&self, treatment: Treatment) -> Self {
        Self { layers: self.layers.clone(), treatment }
    }
}

/// Whether a path that git does not track is a dependency, build output or a cache.
pub fn is_remade_by_tools(path: &Path, is_folder: bool) -> bool {
    places::is_output(path, is_folder) || (is_folder && (is_cache(path) || is_environment(path)))
}

pub fn is_cache(folder: &Path) -> bool {
    folder.file_name().is_some_and(places::is_dependency_folder) || folder.join(CACHE_TAG).exists()
}

/// Whether a folder of any name contains installed packages or a build.
fn is_environment(folder: &Path) -> bool {
    let markers = ["pyvenv.cfg", "conda-meta", "CMakeCache.txt", "build.ninja"];
    markers.iter().any(|marker| folder.join(marker).exists())
}

/// Whether a change to `path` can alter what is covered in its folder.
pub fn is_rule_file(path: &Path) -> bool {
    [".gitignore", ".git", CACHE_TAG].iter().any(|name| path.ends_with(name))
}

/// A file that affects coverage, but is in a place that the watcher does not cover.
struct PolledFile {
    path: PathBuf,
    stamp: Option<Stamp>,
}

impl PolledFile {
    fn new(path: PathBuf) -> Self {
        Self { stamp: Stamp::at(&path), path }
    }

    fn has_changed(&mut self) -> bool {
        let previous = std::mem::replace(&mut self.stamp, Stamp::at(&self.path));
        previous != self.stamp
    }
}

struct RepositoryFiles {
    index: PolledFile,
    excludes: PolledFile,
}

pub struct Coverage {
    root: PathBuf,
    off_limits: Vec<PathBuf>,
    global_excludes: Option<PolledFile>,
    /// By the top folder of each working tree.
    repositories: HashMap<PathBuf, RepositoryFiles>,
    /// Covered whatever the rules say: tracked files, and files that were covered before a rule
    /// ignored them. Relative to the root.
    kept: BTreeSet<Box<[u8]>>,
    /// Each ignore file's text and matcher. Without this cache, a scan would spend most of its time compiling.
    compiled: HashMap<(PathBuf, PathBuf), (Vec<u8>, Arc<Gitignore>)>,
}

impl Coverage {
    pub fn new(root: &Path, settings: &Settings, notices: &mut Notices) -> Self {
        let mut off_limits = settings.off_limits.clone();
        off_limits.extend(KERNEL_FOLDERS.iter().map(PathBuf::from));
        let mut coverage = Self {
            root: root.to_owned(),
            off_limits,
            global_excludes: settings.global_excludes.clone().map(PolledFile::new),
            repositories: HashMap::new(),
            kept: BTreeSet::new(),
            compiled: HashMap::new(),
        };
        coverage.add_repository(root, notices);
        coverage
    }

    /// Whether `path` is git's, the kernel's or our own, and so not covered even if tracked.
    pub fn is_off_limits(&self, path: &Path) -> bool {
        path.file_name()
            .is_some_and(|name| name == ".git" || name.as_bytes().starts_with(STAGING_FOLDER.as_bytes()))
            || self.off_limits.iter().any(|other| other.as_os_str() == path.as_os_str())
    }

    /// The top folders of the repositories that the scan has found.
    pub fn repositories(&self) -> impl Iterator<Item = &PathBuf> {
        self.repositories.keys()
    }

    /// The kept paths, relative to the root.
    pub fn kept(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.kept.iter().map(AsRef::as_ref)
    }

    pub fn keep(&mut self, path: &Path) {
        self.kept.insert(self.key(path).into());
    }

    pub fn keeps(&self, path: &Path) -> bool {
        self.kept.contains(self.key(path))
    }

    /// Whether a kept file is inside `folder`, or `folder` is itself kept, as a submodule is.
    pub fn keeps_within(&self, folder: &Path) -> bool {
        self.keeps(folder) || self.kept_below(folder).next().is_some()
    }

    /// The names in `folder` that are kept, or that contain a kept file.
    pub fn kept_names(&self, folder: &Path) -> BTreeSet<OsString> {
        self.kept_below(folder).filter_map(|path| path.iter().next()).map(OsStr::to_owned).collect()
    }

    /// The kept paths inside `folder`, relative to `folder`.
    fn kept_below(&self, folder: &Path) -> impl Iterator<Item = &Path> {
        let prefix = if folder == self.root { Vec::new() } else { [self.key(folder), b"/"].concat() };
        let later = self.kept.range::<[u8], _>((Bound::Included(&prefix[..]), Bound::Unbounded));
        later.map_while(move |path| Some(Path::new(OsStr::from_bytes(path.strip_prefix(&prefix[..])?))))
    }

    fn key<'a>(&self, path: &'a Path) -> &'a [u8] {
        paths::relative(&self.root, path).as_os_str().as_bytes()
    }

    /// Adds the rules that `folder` itself sets to the `rules` that it inherits.
    pub fn enter(&mut self, folder: &Path, mut rules: Rules, notices: &mut Notices) -> Rules {
        if (rules.treatment == Treatment::Shown || self.keeps_within(folder))
            && !self.repositories.contains_key(folder)
            && folder.join(".git").exists()
            && !git::is_linked_worktree(folder)
        {
            self.add_repository(folder, notices);
        }
        let mut excludes = Vec::new();
        if folder == self.root {
            excludes.extend(&self.global_excludes);
        }
        // A root with no `.git` is a separate project inside a repository, and that repository's excludes do not apply.
        if let Some(repository) = self.repositories.get(folder)
            && folder.join(".git").exists()
        {
            excludes.push(&repository.excludes);
        }
        // git follows a symlink to an excludes file, but not to a `.gitignore`.
        let excludes = excludes.iter().filter_map(|file| file.path.canonicalize().ok());
        for file in excludes.chain([folder.join(".gitignore")]).collect::<Vec<_>>() {
            rules.layers.extend(self.load(folder, file));
        }
        rules
    }

    /// The paths whose coverage may have changed in a way that the watcher cannot see.
    pub fn poll(&mut self, notices: &mut Notices) -> Vec<PathBuf> {
        let mut affected = Vec::new();
        if self.global_excludes.as_mut().is_some_and(PolledFile::has_changed) {
            affected.push(self.root.clone());
        }
        let mut restaged = Vec::new();
        for (top, repository) in &mut self.repositories {
            if repository.excludes.has_changed() {
                affected.push(top.clone());
            }
            if repository.index.has_changed() && repository.index.stamp.is_some() {
                restaged.push(top.clone());
            }
        }
        for top in restaged {
            self.keep_tracked(&top, notices, |path| affected.push(path));
        }
        affected
    }

    fn add_repository(&mut self, top: &Path, notices: &mut Notices) {
        let [index, excludes] =
            ["index", "info/exclude"].map(|name| PolledFile::new(git::internal_path(top, name)));
        if index.stamp.is_some() {
            self.keep_tracked(top, notices, drop);
        }
        self.repositories.insert(top.to_owned(), RepositoryFiles { index, excludes });
    }

    fn keep_tracked(&mut self, top: &Path, notices: &mut Notices, mut on_new: impl FnMut(PathBuf)) {
        let listing = git::tracked_files(top).unwrap_or_else(|error| {
            notices.warn(&tr!(
                "tracked files that match an ignore rule are left out of snapshots: %{error}",
                error = format!("{error:#}")
            ));
            Vec::new()
        });
        let prefix = paths::relative(&self.root, top);
        for name in git::fields(&listing) {
            let path = prefix.join(OsStr::from_bytes(name));
            if self.kept.insert(path.as_os_str().as_bytes().into()) {
                on_new(self.root.join(path));
            }
        }
    }

    fn load(&mut self, folder: &Path, file: PathBuf) -> Option<Arc<Gitignore>> {
        let text = disk::read_file(&file, MAX_IGNORE_FILE_BYTES).ok()?;
        let key = (folder.to_owned(), file);
        if let Some((_, matcher)) = self.compiled.get(&key).filter(|(known, _)| *known == text) {
            return Some(Arc::clone(matcher));
        }
        let matcher = Arc::new(compile(folder, &text)?);
        self.compiled.insert(key, (text, Arc::clone(&matcher)));
        Some(matcher)
    }
}

fn compile(folder: &Path, text: &[u8]) -> Option<Gitignore> {
    let mut builder = GitignoreBuilder::new(folder);
    for line in decode(text).lines() {
        // To git a brace is a plain character, but the matcher would read `{a,b}` as a choice.
        let line = ["{", "}"].iter().fold(line.to_owned(), |line, brace| {
            let escaped = format!(r"\{brace}");
            line.replace(&escaped, brace).replace(brace, &escaped)
        });
        // git also skips a pattern that it cannot parse.
        builder.add_line(None, &line).ok();
    }
    builder.build().ok()
}
