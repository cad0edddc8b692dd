//! Turns a profile's path into the files that it means.

use std::path::{Path, PathBuf};

use glob::Pattern;
use regex::Captures;

use crate::agents::Origin;
use crate::workspace::find_root;

/// The glob for a profile's path. `None` if the path needs a variable that is not set. `session` is put in as it is.
pub fn glob_of(path: &str, origin: &Origin, session: &str) -> Option<String> {
    expand(path, origin, session, literal)
}

/// The one file that a profile's path names.
pub fn path_of(path: &str, origin: &Origin) -> Option<PathBuf> {
    expand(path, origin, "", |path| path.to_string_lossy().into_owned()).map(PathBuf::from)
}

fn expand(path: &str, origin: &Origin, session: &str, literal: fn(&Path) -> String) -> Option<String> {
    let mut has_all_values = true;
    let mut expanded = path.to_owned();
    // A variable's default may hold one of our placeholders.
    for _ in 0..2 {
        let placeholder = pattern!(
            r"\$\{(\w+)(?::-((?:[^{}]|\{\w+\})*))?\}|\{(home|root|folder|session|session_without_dashes)\}|^(~)/"
        );
        let value = |found: &Captures| {
            let text = |group: usize| found.get(group).map(|group| group.as_str());
            let value = match (text(1), text(3)) {
                (Some(variable), _) => origin
                    .environment
                    .get(variable)
                    .map(|value| literal(value.as_ref()))
                    .or(text(2).map(str::to_owned)),
                (_, Some("root")) => Some(literal(&find_root(&origin.folder))),
                (_, Some("folder")) => Some(literal(&origin.folder)),
                (_, Some("session")) => Some(session.to_owned()),
                (_, Some("session_without_dashes")) => Some(session.replace('-', "")),
                (_, home) => origin
                    .environment
                    .users_home()
                    .map(|path| literal(&path) + if home.is_some() { "" } else { "/" }),
            };
            has_all_values &= value.is_some();
            value.unwrap_or_default()
        };
        expanded = placeholder.replace_all(&expanded, value).into_owned();
    }
    has_all_values.then(|| {
        if expanded.starts_with('/') { expanded } else { format!("{}/{expanded}", literal(&origin.folder)) }
    })
}

/// A glob that matches only this path.
pub fn literal(path: &Path) -> String {
    Pattern::escape(&path.to_string_lossy())
}

/// The files that match, in the order of their names.
pub fn files(glob: &str) -> impl Iterator<Item = PathBuf> {
    glob::glob(glob).into_iter().flatten().flatten().filter(|path| path.is_file())
}
