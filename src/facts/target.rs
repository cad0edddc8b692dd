//! What a call is about to do to which paths, as far as its text shows.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

use crate::text::path_text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Makes a file or a folder, or changes its mode or date.
    Touch,
    Append,
    /// Changes a part of a file, as an edit tool or a patch does. The file may also be created or deleted.
    Edit,
    /// Changes a part of a file that exists, as `sed -i` does.
    Substitute,
    Overwrite,
    Remove,
    MoveAway,
    /// Moves something here from a source of which we have no copy.
    MoveIn,
    /// Copies something here, or moves something here from a source that we can restore.
    CopyIn,
    /// git replaces tracked files with a version that it has stored.
    Discard,
    /// git removes untracked files.
    Clean,
    /// git removes untracked files, including ignored ones.
    CleanIgnored,
    Format,
    Generate,
}

impl Effect {
    /// Whether the effect loses a file's present content.
    pub fn destroys(self) -> bool {
        !matches!(self, Self::Touch | Self::Append | Self::MoveAway | Self::Format | Self::Generate)
    }

    /// Whether the effect on a folder reaches the files inside.
    pub fn enters_folders(self) -> bool {
        !matches!(self, Self::Append | Self::Edit | Self::Substitute | Self::Overwrite)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    #[default]
    Sure,
    /// The paths are known, but the command may not run, or may leave some of them alone.
    Possible,
    /// The paths depend on something that we cannot see, so the pattern covers far more than is written.
    Guess,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// A file or a folder. After a workspace has resolved the path, it is absolute and escaped like a change's path.
    /// Before that, the path may start with `~`.
    pub path: String,
    /// A glob that selects paths below `path`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    pub effect: Effect,
    #[serde(default)]
    pub certainty: Certainty,
    /// What is copied or moved here. Only the disk shows whether `path` is the new name or a folder.
    #[serde(skip)]
    pub source: Option<Box<Target>>,
}

impl Target {
    pub fn new(path: impl Into<String>, effect: Effect) -> Self {
        Self { path: path.into(), pattern: None, effect, certainty: Certainty::Sure, source: None }
    }

    pub fn file(&self) -> PathBuf {
        path_text::unescape(&self.path)
    }

    /// Compiles the pattern, which is worth doing once for many paths.
    pub fn matcher(&self) -> Matcher<'_> {
        let compile = |pattern: &String| GlobBuilder::new(pattern).literal_separator(true).build();
        let glob = self.pattern.as_ref().and_then(|pattern| compile(pattern).ok());
        Matcher { target: self, file: self.file(), glob: glob.map(|glob| glob.compile_matcher()) }
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.pattern {
            Some(pattern) => write!(formatter, "{}/{pattern}", self.path.trim_end_matches('/')),
            None => formatter.write_str(&self.path),
        }
    }
}

pub struct Matcher<'a> {
    pub target: &'a Target,
    pub file: PathBuf,
    glob: Option<GlobMatcher>,
}

impl Matcher<'_> {
    /// Whether the target is, or contains, the absolute `path`.
    pub fn covers(&self, path: &Path) -> bool {
        let Ok(below) = path.strip_prefix(&self.file) else { return false };
        let enters_folders = self.target.effect.enters_folders();
        match (&self.glob, &self.target.pattern) {
            (Some(glob), _) if enters_folders => {
                below.ancestors().any(|part| part != "" && glob.is_match(part))
            }
            (Some(glob), _) => glob.is_match(below),
            (None, Some(_)) => false,
            (None, None) => enters_folders || below == "",
        }
    }

    /// Whether the pattern matches `below` itself, which is relative to the target's path.
    pub fn selects(&self, below: &Path) -> bool {
        self.glob.as_ref().is_some_and(|glob| glob.is_match(below))
    }
}

/// Something that a call would destroy, and that can be neither stored nor made again.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Loss {
    pub path: String,
    pub reason: String,
}
