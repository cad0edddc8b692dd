//! Reads a file as it grows, and goes on when it is truncated, rewritten or rotated.

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

/// How much is read at each end of a log that existed before we attached. The start names the session.
const HISTORY_BYTES: u64 = 4 << 20;
const COMPARED_BYTES: u64 = 4096;

/// Where to begin in a file that already has content.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum StartAt {
    Start,
    /// From the start, but without the middle of a huge file.
    BothEnds,
    End,
}

pub struct Tail {
    path: PathBuf,
    file: File,
    position: u64,
    /// The bytes before `position`, which change if the file is rewritten.
    last_read: Vec<u8>,
    skipped: Option<Range<u64>>,
}

impl Tail {
    pub fn open(path: &Path, start_at: StartAt) -> Option<Self> {
        let file = open_regular(path)?;
        let length = file.metadata().ok()?.len();
        let skipped = (start_at == StartAt::BothEnds && length > 2 * HISTORY_BYTES)
            .then(|| HISTORY_BYTES..length - HISTORY_BYTES);
        let mut tail = Self { path: path.to_owned(), file, position: 0, last_read: Vec::new(), skipped };
        tail.move_to(if start_at == StartAt::End { length } else { 0 });
        Some(tail)
    }

    fn move_to(&mut self, position: u64) {
        self.position = position;
        self.last_read = self.bytes_before_position();
    }

    fn bytes_before_position(&self) -> Vec<u8> {
        let start = self.position.saturating_sub(COMPARED_BYTES);
        let mut bytes = vec![0; (self.position - start) as usize];
        let length = self.file.read_at(&mut bytes, start).unwrap_or(0);
        bytes.truncate(length);
        bytes
    }

    /// The file that has taken our file's name.
    fn successor(&self) -> Option<File> {
        let named = fs::metadata(&self.path).ok()?;
        let own = self.file.metadata().ok()?;
        ((named.dev(), named.ino()) != (own.dev(), own.ino())).then(|| open_regular(&self.path))?
    }

    /// How many bytes at the start of a rewritten file we have read already, as when a log is trimmed.
    fn already_read(&self) -> u64 {
        let mut start =
            vec![0; self.file.metadata().map_or(0, |file| file.len().min(HISTORY_BYTES)) as usize];
        let length = self.file.read_at(&mut start, 0).unwrap_or(0);
        let start = &start[..length];
        let old = &self.last_read[..];
        // The new file may hold all of the bytes that we read last.
        if old.len() as u64 == COMPARED_BYTES
            && let Some(at) = memchr::memmem::find(start, old)
        {
            return (at + old.len()) as u64;
        }
        // Or it may start with their last lines. One line alone may be the same by chance.
        let line_starts = (0..old.len()).filter(|at| *at == 0 || old[at - 1] == b'\n');
        let mut ends = line_starts
            .map(|at| &old[at..])
            .filter(|end| end.iter().filter(|byte| **byte == b'\n').count() > 1);
        ends.find(|end| start.starts_with(end)).map_or(0, |end| end.len() as u64)
    }

    /// Ends any line that the jump has cut, so that the line is not joined to the next.
    fn jump_to(&mut self, position: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.skipped = None;
        self.move_to(position);
        (&b"\n"[..]).read(buffer)
    }
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes_before_position() != self.last_read {
            return self.jump_to(self.already_read(), buffer);
        }
        if let Some(skipped) = &self.skipped
            && self.position >= skipped.start
        {
            return self.jump_to(skipped.end.max(self.position), buffer);
        }
        let length = self.file.read_at(buffer, self.position)?;
        if length > 0 {
            self.move_to(self.position + length as u64);
        } else if let Some(file) = self.successor() {
            self.file = file;
            return self.jump_to(self.already_read(), buffer);
        }
        Ok(length)
    }
}

/// Opening a pipe would block.
pub fn open_regular(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn added_text(tail: &mut Tail) -> String {
        io::read_to_string(tail).unwrap()
    }

    #[test]
    fn a_log_is_followed_through_truncation_and_rotation() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        fs::write(&path, "one\ntwo\n").unwrap();
        let mut tail = Tail::open(&path, StartAt::Start).unwrap();
        assert_eq!(added_text(&mut tail), "one\ntwo\n");
        assert_eq!(added_text(&mut tail), "");

        fs::write(&path, "3\n").unwrap();
        assert_eq!(added_text(&mut tail), "\n3\n");
        fs::write(&path, "longer than before\n").unwrap();
        assert_eq!(added_text(&mut tail), "\nlonger than before\n");

        let mut old = File::options().append(true).open(&path).unwrap();
        fs::rename(&path, path.with_extension("1")).unwrap();
        old.write_all(b"last words\n").unwrap();
        fs::write(&path, "new\n").unwrap();
        assert_eq!(added_text(&mut tail), "last words\n\nnew\n");
    }

    #[test]
    fn what_a_trimmed_log_keeps_is_not_read_again() {
        for kept in [3, 2000] {
            let lines = |from: usize| (from..3000).map(|line| format!("line {line}\n")).collect::<String>();
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, lines(0)).unwrap();
            let mut tail = Tail::open(file.path(), StartAt::End).unwrap();
            fs::write(&file, lines(3000 - kept) + "new\n").unwrap();
            assert_eq!(added_text(&mut tail), "\nnew\n");
        }
    }

    #[test]
    fn only_both_ends_of_a_huge_log_are_read() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(b"first\n").unwrap();
        file.as_file().write_all_at(b"\nlast\n", 1 << 30).unwrap();
        let read = added_text(&mut Tail::open(file.path(), StartAt::BothEnds).unwrap());
        assert!(read.starts_with("first\n") && read.ends_with("\nlast\n"));
        assert!(read.len() < 20 << 20, "{}", read.len());
        assert_eq!(added_text(&mut Tail::open(file.path(), StartAt::End).unwrap()), "");
    }
}
