//! Finds the project that a run works on, and recognises a folder that is not a project.

use std::env;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Settings, coverage, git};
use crate::facts::places;

/// A folder with more names than this, and no sign of being a project, is not copied.
const MAX_NAMES_WITHOUT_PROJECT: usize = 20_000;
const PROJECT_FILES: &str = ".git .hg .jj .svn .gitignore supervise.toml package.json Cargo.toml pyproject.toml \
    setup.py requirements.txt go.mod pom.xml build.gradle build.gradle.kts Gemfile composer.json Makefile \
    CMakeLists.txt Package.swift";

/// The top of the working tree that contains `cwd`, or else `cwd` itself. The path is canonical if it exists.
///
/// A repository of dotfiles in the home folder does not count, and neither does a repository that ignores `cwd`.
pub fn find_root(cwd: &Path) -> PathBuf {
    let canonical = |path: PathBuf| path.canonicalize().unwrap_or(path);
    let cwd = canonical(cwd.to_owned());
    let Some(top) = git::top_level(&cwd).map(canonical).filter(|top| *top != cwd) else { return cwd };
    let is_home = env::home_dir().map(canonical).is_some_and(|home| home == top);
    let is_in_output =
        cwd.ancestors().take_while(|folder| *folder != top).any(|it| places::is_output(it, true));
    if is_home || (!is_in_output && git::is_ignored(&cwd)) { cwd } else { top }
}

/// If `folder` must not be watched and copied whole, the reason, as the end of a sentence about the folder.
pub fn why_no_project(folder: &Path, settings: &Settings) -> Option<&'static str> {
    if settings.surroundings.holds_home(folder) {
        return Some(tr!("is a home folder or holds one"));
    }
    if PROJECT_FILES.split_whitespace().any(|name| folder.join(name).exists()) {
        return None;
    }
    let is_counted = |entry: &walkdir::DirEntry| {
        let is_skipped = || entry.file_name() == ".git" || coverage::is_cache(entry.path());
        !(entry.file_type().is_dir() && is_skipped())
    };
    let mut names = WalkDir::new(folder).into_iter().filter_entry(is_counted);
    names.nth(MAX_NAMES_WITHOUT_PROJECT).map(|_| tr!("has very many files and is no project"))
}
