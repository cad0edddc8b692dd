//! What a call says that it does to files.

use std::path::{Component, Path, PathBuf};

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::facts::Hunk;

/// The limits for one call. A log that exceeds them does not describe real work.
pub const MAX_EDITS: usize = 2_000;
pub const MAX_PATH_BYTES: usize = 1024;
pub const MAX_HUNKS: usize = 50;
const MAX_HUNK_BYTES: usize = 400;
/// Bounds the work of a line-by-line comparison. Beyond it, the differing part is one hunk.
const MAX_COMPARISONS: usize = 250_000;

pub struct Edit {
    /// Absolute, or relative to the project's root.
    pub path: PathBuf,
    pub kind: EditKind,
}

pub enum EditKind {
    /// The file was read, so it exists.
    Read,
    /// Replaces the whole file, or creates it. The text may be unknown.
    Write(Option<String>),
    Append(Option<String>),
    Replace {
        old: String,
        new: String,
        everywhere: bool,
    },
    /// Leaves the file with unknown content, of which these hunks are known.
    Modify(Vec<Hunk>),
    /// Removes a file, a folder or a glob. Unless `is_sure`, the path may never have been there.
    Remove {
        is_sure: bool,
    },
    MoveTo(PathBuf),
    CopyTo(PathBuf),
    /// Returns all that is under the path to the last commit.
    Restore,
    Commit,
    Stash,
    Unstash,
    /// Runs the file as a script from this folder, which may rewrite others.
    RunFrom(PathBuf),
}

impl Edit {
    pub fn new(path: impl Into<PathBuf>, kind: EditKind) -> Self {
        Self { path: path.into(), kind }
    }

    pub fn bytes(&self) -> usize {
        let text = match &self.kind {
            EditKind::Write(Some(text)) | EditKind::Append(Some(text)) => text.len(),
            EditKind::Replace { old, new, .. } => old.len() + new.len(),
            EditKind::Modify(hunks) => hunks.len() * 2 * MAX_HUNK_BYTES,
            _ => 0,
        };
        size_of::<Self>() + self.path.as_os_str().len() + text
    }
}

impl EditKind {
    pub fn replace(old: &str, new: &str) -> Self {
        Self::Replace { old: old.to_owned(), new: new.to_owned(), everywhere: false }
    }
}

/// Reads a `*** Begin Patch` text or a unified diff.
pub fn of_patch(patch: &str, cwd: &Path) -> Vec<Edit> {
    let is_unified = !patch.lines().any(|line| line.starts_with("*** "));
    let mut edits = Vec::new();
    let mut file: Option<PathBuf> = None;
    // The two sides of the current hunk, which becomes an edit at the next header or `@@`.
    let mut old = String::new();
    let mut new = String::new();
    let mut is_added = false;
    // The `---` line of a unified diff, until the `+++` line after it has been read.
    let mut source = "";
    let mut lines = patch.lines().chain(["@@"]).peekable();
    while let Some(line) = lines.next()
        && edits.len() < MAX_EDITS
    {
        let starts_file = is_unified
            && line.starts_with("--- ")
            && lines.peek().is_some_and(|next| next.starts_with("+++ "));
        let names_target = !source.is_empty();
        if !starts_file && !names_target && !line.starts_with("@@") && !line.starts_with("*** ") {
            let (mark, text) = line.split_at_checked(1).unwrap_or((" ", ""));
            for (side, own_mark) in [(&mut old, "-"), (&mut new, "+")] {
                if mark == " " || mark == own_mark {
                    side.extend([text, "\n"]);
                }
            }
            continue;
        }
        if let Some(path) = &file {
            if is_added && !(is_unified && new.is_empty()) {
                edits.push(Edit::new(path, EditKind::Write(Some(new.clone()))));
                is_added = false;
            } else if old != new {
                edits.push(Edit::new(path, EditKind::replace(&old, &new)));
            }
        }
        old.clear();
        new.clear();
        let header = if starts_file {
            source = line;
            None
        } else if names_target {
            Some(match (diff_path(std::mem::take(&mut source)), diff_path(line)) {
                (path, "/dev/null") => ("Delete File", path),
                ("/dev/null", path) => ("Add File", path),
                (_, path) => ("Update File", path),
            })
        } else {
            line.strip_prefix("*** ").and_then(|header| header.split_once(':'))
        };
        let Some((verb, path)) = header else { continue };
        let path = cwd.join(path[..path.floor_char_boundary(MAX_PATH_BYTES)].trim());
        is_added = verb == "Add File";
        match (verb, file.replace(path.clone())) {
            ("Delete File", _) => {
                edits.extend(file.take().map(|path| Edit::new(path, EditKind::Remove { is_sure: true })));
            }
            ("Move to", Some(source)) => edits.push(Edit::new(source, EditKind::MoveTo(path))),
            _ => {}
        }
    }
    edits
}

fn diff_path(header: &str) -> &str {
    let path = header.get(4..).unwrap_or_default().split('\t').next().unwrap_or_default();
    path.strip_prefix("a/").or(path.strip_prefix("b/")).unwrap_or(path)
}

/// The runs of lines that differ, without their line numbers.
pub fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[head..], &new[head..]);
    let tail = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[..old.len() - tail], &new[..new.len() - tail]);

    if old.len().saturating_mul(new.len()) > MAX_COMPARISONS {
        return vec![hunk(old, new)];
    }
    let runs =
        capture_diff_slices(Algorithm::Myers, old, new).into_iter().filter(|run| run.tag() != DiffTag::Equal);
    runs.map(|run| hunk(&old[run.old_range()], &new[run.new_range()])).collect()
}

fn hunk(old: &[&str], new: &[&str]) -> Hunk {
    let clipped = |lines: &[&str]| {
        let mut text = String::new();
        for line in lines {
            text.extend([&line[..line.ceil_char_boundary(MAX_HUNK_BYTES)], "\n"]);
            if text.len() >= MAX_HUNK_BYTES {
                break;
            }
        }
        text.truncate(text.floor_char_boundary(MAX_HUNK_BYTES));
        text.shrink_to_fit();
        text
    };
    let count = |lines: &[&str]| u32::try_from(lines.len()).unwrap_or(u32::MAX);
    Hunk {
        old_lines: count(old),
        new_lines: count(new),
        old_text: clipped(old),
        new_text: clipped(new),
        ..Hunk::default()
    }
}

/// The path without `.` and `..`, found without looking at the disk.
pub fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::with_capacity(path.as_os_str().len());
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => {
                normal.pop();
            }
            other => normal.push(other),
        }
    }
    normal
}
