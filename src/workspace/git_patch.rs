//! Writes one file's change exactly, in git's format. libgit2 gives the hunks, but knows no mode for a buffer.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{DiffOptions, ObjectType, Oid, Patch};

use super::store::object_id;
use super::tree::{EntryKind, TreeEntry};

pub struct Side {
    pub path: PathBuf,
    pub entry: TreeEntry,
    pub content: Vec<u8>,
}

impl Side {
    /// git keeps only whether a file may be run.
    fn mode(&self) -> &'static str {
        match self.entry.kind {
            EntryKind::Symlink => "120000",
            _ if self.entry.permissions & 0o100 != 0 => "100755",
            _ => "100644",
        }
    }
}

/// Empty if git would see no change.
pub fn between(old: Option<Side>, new: Option<Side>) -> Result<Vec<u8>> {
    let Some(either) = new.as_ref().or(old.as_ref()) else { return Ok(Vec::new()) };
    let [old_path, new_path] = [&old, &new].map(|side| &side.as_ref().unwrap_or(either).path);
    let mut header = String::new();
    match (&old, &new) {
        (Some(before), Some(after)) if before.entry.kind != after.entry.kind => {
            return Ok([between(old, None)?, between(None, new)?].concat());
        }
        (Some(old), Some(new)) => {
            if old.mode() != new.mode() {
                header += &format!("old mode {}\nnew mode {}\n", old.mode(), new.mode());
            }
            if old.path != new.path {
                header +=
                    &format!("rename from {}\nrename to {}\n", quoted("", old_path), quoted("", new_path));
            }
        }
        (None, _) => header += &format!("new file mode {}\n", either.mode()),
        (_, None) => header += &format!("deleted file mode {}\n", either.mode()),
    }
    let body = body(old.as_ref(), new.as_ref())?;
    if header.is_empty() && body.is_empty() {
        return Ok(body);
    }
    let start = format!("diff --git {} {}\n{header}", quoted("a/", old_path), quoted("b/", new_path));
    Ok([start.into_bytes(), body].concat())
}

/// The lines from `index` on. Empty if the contents are equal.
fn body(old: Option<&Side>, new: Option<&Side>) -> Result<Vec<u8>> {
    let [before, after] = [old, new].map(|side| side.map_or(&[][..], |side| &side.content));
    if before == after {
        return Ok(Vec::new());
    }
    let mut patch =
        Patch::from_buffers(before, None, after, None, Some(DiffOptions::new().show_binary(true)))?;
    let printed = patch.to_buf()?;
    let is_header = |line: &&[u8]| !line.starts_with(b"@@ ") && !line.starts_with(b"GIT binary patch");
    let header_bytes =
        printed.split_inclusive(|byte| *byte == b'\n').take_while(is_header).map(<[u8]>::len).sum();
    let changes = &printed[header_bytes..];
    let [old_id, new_id] =
        [old, new].map(|side| side.map_or(Oid::ZERO_SHA1, |side| object_id(ObjectType::Blob, &side.content)));
    let same_mode = old.zip(new).filter(|(old, new)| old.mode() == new.mode());
    let mode = same_mode.map(|(old, _)| format!(" {}", old.mode())).unwrap_or_default();
    let mut start = format!("index {old_id}..{new_id}{mode}\n");
    if changes.starts_with(b"@@") {
        let name = |prefix, side: Option<&Side>| {
            side.map_or("/dev/null".to_owned(), |side| quoted(prefix, &side.path))
        };
        start += &format!("--- {}\n+++ {}\n", name("a/", old), name("b/", new));
    }
    Ok([start.as_bytes(), changes].concat())
}

/// A path as git writes it with `core.quotePath` off. A space is quoted too, so that the path's end is certain.
fn quoted(prefix: &str, path: &Path) -> String {
    let octal = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\{byte:03o}")).collect::<String>();
    let mut name = prefix.to_owned();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_control() || matches!(character, '"' | '\\') {
                name += &octal(character.to_string().as_bytes());
            } else {
                name.push(character);
            }
        }
        name += &octal(chunk.invalid());
    }
    if name.contains([' ', '\\']) { format!("\"{name}\"") } else { name }
}
