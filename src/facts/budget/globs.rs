//! Path patterns, written as in `.gitignore`.
//!
//! One difference is deliberate: the last pattern that covers a path decides, so `!` also takes a folder
//! out of `src/**`.

use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};

use super::patterns::check_length;
use crate::facts::places::is_dependency_folder;

/// A compiled list of path patterns.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Globs {
    patterns: Vec<String>,
    compiled: GlobSet,
    /// For each glob in `compiled`, where its pattern starts, and whether it has a `!`.
    origins: Vec<(Start, bool)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Start {
    /// A name with no folder, as `.env` is.
    Anywhere,
    Root,
    /// With `/`: at the root, or at the top of the file system.
    Slash,
    /// With `../`.
    Above,
}

/// A file's path in both of the ways that a pattern may spell it.
pub struct ScopePath {
    relative: PathBuf,
    absolute: PathBuf,
}

impl ScopePath {
    pub fn new(root: &Path, path: &Path) -> Self {
        let shared = root.iter().zip(path).take_while(|(own, other)| own == other).count();
        let up = root.iter().skip(shared).map(|_| "..".as_ref());
        Self { relative: up.chain(path.iter().skip(shared)).collect(), absolute: path.to_owned() }
    }
}

impl Globs {
    /// Whether the list covers a file. A name with no folder covers that name outside the project too.
    pub fn covers(&self, path: &ScopePath) -> bool {
        self.decide(path, &[Start::Above, Start::Anywhere])
    }

    /// The same, but only a pattern that leads there covers a file outside the project.
    pub fn permits(&self, path: &ScopePath) -> bool {
        self.decide(path, &[Start::Above])
    }

    fn decide(&self, ScopePath { relative, absolute }: &ScopePath, reaching_outside: &[Start]) -> bool {
        let is_outside = relative.starts_with("..") || relative.is_absolute();
        let by_relative = self.compiled.matches(relative).into_iter();
        let by_relative =
            by_relative.filter(|index| !is_outside || reaching_outside.contains(&self.origins[*index].0));
        let by_absolute = self.compiled.matches(absolute.strip_prefix("/").unwrap_or(absolute)).into_iter();
        let by_absolute = by_absolute.filter(|index| self.origins[*index].0 == Start::Slash);
        by_relative.chain(by_absolute).max().is_some_and(|last| !self.origins[last].1)
    }

    /// The patterns as they were written.
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    /// Says why a pattern is broken, or would never match what its writer meant.
    pub fn check(pattern: &str) -> Result<(), String> {
        check_length(pattern)?;
        let (_, path) = split_negation(pattern);
        let starts_a_name = |rest: &str| rest.starts_with(|c: char| c.is_alphanumeric() || c == '*');
        if path.is_empty() {
            Err(tr!("it is empty").into())
        } else if path.starts_with("~/") || path.starts_with("$HOME") {
            Err(tr!("the home folder is not filled in; write the whole path").into())
        } else if path.split('/').skip_while(|part| *part == "..").any(|part| part == "..") {
            Err(tr!("`..` can only start a pattern").into())
        } else if path.split('\\').skip(1).any(starts_a_name) {
            Err(tr!("folders are separated by `/`, not `\\`").into())
        } else {
            compile(path).map(drop).map_err(|error| error.kind().to_string())
        }
    }

    /// The same for a pattern that is meant to hold a write, and so must be able to match one.
    pub fn check_guard(pattern: &str) -> Result<(), String> {
        let (is_negated, path) = split_negation(pattern);
        match path.split('/').find(|part| *part == ".git" || is_dependency_folder(part)) {
            Some(folder) if !is_negated => Err(tr!(
                "writes in `%{folder}` are not followed; hold the command with commands.confirm instead",
                folder
            )),
            _ => Self::check(pattern),
        }
    }
}

fn split_negation(pattern: &str) -> (bool, &str) {
    let pattern = pattern.trim();
    pattern.strip_prefix('!').map_or((false, pattern), |path| (true, path))
}

/// The globs for what a pattern names, and for all that is beneath it.
fn compile(pattern: &str) -> Result<Vec<Glob>, globset::Error> {
    let anchored = pattern.trim_end_matches('/').contains('/') || pattern.trim_end_matches('/') == "..";
    let parts: Vec<&str> = pattern.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let named = format!("{}{}", if anchored { "" } else { "**/" }, parts.join("/"));
    let globs = if parts.is_empty() {
        vec!["**".to_owned()]
    } else if pattern.ends_with('/') {
        vec![format!("{named}/**/*")]
    } else {
        vec![format!("{named}/**/*"), named]
    };
    globs.iter().map(|glob| GlobBuilder::new(glob).literal_separator(true).build()).collect()
}

impl TryFrom<Vec<String>> for Globs {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        let mut compiled = GlobSet::builder();
        let mut origins = Vec::new();
        for pattern in &patterns {
            let (is_negated, path) = split_negation(pattern);
            let start = match path {
                _ if path.starts_with("..") && path.split('/').next() == Some("..") => Start::Above,
                _ if path.starts_with('/')
                    && !path.trim_start_matches('/').starts_with('*')
                    && path != "/" =>
                {
                    Start::Slash
                }
                _ if path.starts_with("**/")
                    || !(path.trim_end_matches('/').contains('/') || path.trim_end_matches('/') == ".") =>
                {
                    Start::Anywhere
                }
                _ => Start::Root,
            };
            for glob in compile(path)? {
                compiled.add(glob);
                origins.push((start, is_negated));
            }
        }
        Ok(Self { patterns, compiled: compiled.build()?, origins })
    }
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.patterns
    }
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}
