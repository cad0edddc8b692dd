//! Reads files that another program may be changing, replacing or deleting at the same time.
//!
//! No read here blocks on a pipe, follows a symlink or exceeds its size limit.

use std::fmt;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::facts::hash;

/// The coarsest timestamps in use, which are FAT's.
const TICK_SECONDS: i64 = 2;

/// A hash of the metadata that changes when a file is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp(u64);

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let identity = (metadata.dev(), metadata.ino(), metadata.mode(), metadata.len());
        let times = (metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec());
        Self(hash((identity, times)))
    }

    /// The stamp of whatever `path` leads to, if anything.
    pub fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }

    /// The stamp, unless the file was written so recently that another write could get the same timestamp.
    pub fn if_stable(metadata: &Metadata, now: SystemTime) -> Option<Self> {
        let now = i64::try_from(now.duration_since(UNIX_EPOCH).ok()?.as_secs()).ok()?;
        (metadata.ctime().max(metadata.mtime()) < now - TICK_SECONDS).then(|| Self::of(metadata))
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

/// Reads a regular file. Anything else counts as not found.
pub fn read_file(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    read_with_metadata(path, max_bytes).map(|(_, bytes)| bytes)
}

/// Opens a regular file. Anything else counts as not found.
pub fn open_file(path: &Path) -> io::Result<(Metadata, File)> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = match rustix::fs::open(path, flags, Mode::empty()) {
        Err(Errno::LOOP | Errno::NXIO) => return Err(ErrorKind::NotFound.into()),
        opened => File::from(opened?),
    };
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok((metadata, file)) } else { Err(ErrorKind::NotFound.into()) }
}

/// The metadata is from just before the read.
pub fn read_with_metadata(path: &Path, max_bytes: u64) -> io::Result<(Metadata, Vec<u8>)> {
    let (metadata, file) = open_file(path)?;
    if metadata.len() > max_bytes {
        return Err(ErrorKind::FileTooLarge.into());
    }
    // Reading to the end would take a second system call. Bytes that are added meanwhile are a later change.
    let mut bytes = Vec::with_capacity(usize::try_from(metadata.len()).unwrap_or(0));
    file.take(metadata.len()).read_to_end(&mut bytes)?;
    Ok((metadata, bytes))
}

/// The entries of `folder` that can be read. A folder that is missing or unreadable has none.
pub fn entries_in(folder: PathBuf) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Whether `error` only means that the path is no longer what it was a moment ago.
pub fn has_vanished(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidInput)
        || Errno::from_io_error(error) == Some(Errno::LOOP)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_stamp_is_trusted_only_once_its_tick_has_passed() {
        let metadata = tempfile::tempfile().unwrap().metadata().unwrap();
        let written = metadata.modified().unwrap();
        assert_eq!(Stamp::if_stable(&metadata, written + Duration::from_secs(1)), None);
        let later = written + Duration::from_secs(5);
        assert_eq!(Stamp::if_stable(&metadata, later), Some(Stamp::of(&metadata)));
    }
}
