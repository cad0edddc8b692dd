//! Writing a journal, and reading one while it grows.

use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::{Entry, FORMAT};

pub struct Writer {
    file: File,
    path: PathBuf,
    /// Where the last whole entry ends, if a torn one may follow.
    sound_length: Option<u64>,
}

impl Writer {
    pub fn create(path: &Path) -> Result<Self> {
        let file = OpenOptions::new()
            .append(true)
            .create_new(true)
            .mode(0o600)
            .open(path)
            .with_context(|| format!("cannot create the journal {}", path.display()))?;
        Ok(Self { file, path: path.to_owned(), sound_length: None })
    }

    /// What follows `sound_length` is dropped, but only once there is something to append.
    pub fn reopen(path: &Path, sound_length: u64) -> Result<Self> {
        let file = OpenOptions::new()
            .append(true)
            .open(path)
            .with_context(|| format!("cannot write to the journal {}", path.display()))?;
        Ok(Self { file, path: path.to_owned(), sound_length: Some(sound_length) })
    }

    pub fn append(&mut self, entries: &[Entry]) -> Result<()> {
        self.write(entries).with_context(|| format!("cannot write to the journal {}", self.path.display()))
    }

    fn write(&mut self, entries: &[Entry]) -> Result<()> {
        let mut lines = Vec::new();
        for entry in entries {
            serde_json::to_writer(&mut lines, entry)?;
            lines.push(b'\n');
        }
        self.sound_length.take().map(|length| self.file.set_len(length)).transpose()?;
        self.file.write_all(&lines)?;
        if entries.iter().any(|entry| entry.record.must_be_durable()) {
            self.file.sync_data()?;
        }
        Ok(())
    }
}

pub struct Reader {
    file: BufReader<File>,
    path: PathBuf,
    /// The start of a line whose end has not been written yet.
    partial: Vec<u8>,
    lines_read: u64,
    damaged_lines: u64,
    length: u64,
    /// The length, and the damaged lines, up to the latest whole entry.
    sound: (u64, u64),
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot open the journal {}", path.display()))?;
        Ok(Self {
            file: BufReader::new(file),
            path: path.to_owned(),
            partial: Vec::new(),
            lines_read: 0,
            damaged_lines: 0,
            length: 0,
            sound: (0, 0),
        })
    }

    /// The next whole entry, if one has been written.
    pub fn next_entry(&mut self) -> Result<Option<Entry>> {
        loop {
            self.file
                .read_until(b'\n', &mut self.partial)
                .with_context(|| format!("cannot read the journal {}", self.path.display()))?;
            if self.partial.last() != Some(&b'\n') {
                return Ok(None);
            }
            let line = std::mem::take(&mut self.partial);
            self.lines_read += 1;
            self.length += line.len() as u64;
            if self.lines_read == 1 {
                self.check_format(&line)?;
            }
            match serde_json::from_slice(&line) {
                Ok(entry) => {
                    self.sound = (self.length, self.damaged_lines);
                    return Ok(Some(entry));
                }
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(_) => self.damaged_lines += 1,
            }
        }
    }

    /// Where the last whole entry ends. `None` if there is damage before it, which no crash explains.
    pub fn sound_length(&self) -> Option<u64> {
        Some(self.sound.0).filter(|_| self.sound.1 == 0)
    }

    pub fn damaged_lines(&self) -> u64 {
        self.damaged_lines
    }

    fn check_format(&self, first_line: &[u8]) -> Result<()> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        match serde_json::from_slice::<Header>(first_line) {
            Ok(Header { format }) if format <= FORMAT => Ok(()),
            Ok(Header { format }) => bail!(
                "the journal {} has format {format}, and this version reads up to {FORMAT}; upgrade supervise",
                self.path.display()
            ),
            Err(error) => bail!("the first line of the journal {} is damaged: {error}", self.path.display()),
        }
    }
}
