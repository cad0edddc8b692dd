//! The one way to replace a file, so that no reader sees a part of the new content.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// Whether the new content must be on the disk before the old content is replaced.
#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    Synced,
    /// For a file that can be made again.
    Cached,
}

/// Replaces the file that `path` leads to, and keeps its permissions. A new file is private to its owner.
pub fn write_atomically(path: &Path, content: &[u8], durability: Durability) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut file = NamedTempFile::new_in(path.with_file_name(""))?;
    file.write_all(content)?;
    if let Ok(old) = fs::metadata(&path) {
        file.as_file().set_permissions(old.permissions())?;
    }
    if durability == Durability::Synced {
        file.as_file().sync_data()?;
    }
    file.persist(path)?;
    Ok(())
}
