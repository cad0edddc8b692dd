//! Writing a journal, and reading one while it grows.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::exact_commands;
use crate::evidence::Script;
use crate::facts::{Entry, FORMAT, Record};

/// Several times the entry for a snapshot in which every file that we follow has changed.
const MAX_LINE_BYTES: usize = 256 << 20;

/// No other line can be read without the first, so a copy of it lies beside the journal.
const SPARE_FIRST_LINE: &str = "start.json";

pub struct Writer {
    file: File,
    path: PathBuf,
    /// Where the last whole entry ends, if a torn one may follow.
    sound_length: Option<u64>,
    /// What the disk has not taken yet, so that a full one leaves no gap.
    unwritten: Vec<u8>,
    owes_sync: bool,
}

impl Writer {
    pub fn create(path: &Path) -> Result<Self> {
        let file = OpenOptions::new()
            .append(true)
            .create_new(true)
            .mode(0o600)
            .open(path)
            .with_context(|| format!("cannot create the journal {}", path.display()))?;
        Ok(Self::over(file, path, None))
    }

    /// What follows `sound_length` is dropped, but only once there is something to append.
    pub fn reopen(path: &Path, sound_length: u64) -> Result<Self> {
        let file = OpenOptions::new()
            .append(true)
            .open(path)
            .with_context(|| format!("cannot write to the journal {}", path.display()))?;
        Ok(Self::over(file, path, Some(sound_length)))
    }

    fn over(file: File, path: &Path, sound_length: Option<u64>) -> Self {
        Self { file, path: path.to_owned(), sound_length, unwritten: Vec::new(), owes_sync: false }
    }

    pub fn append(&mut self, entries: &[Entry]) -> Result<()> {
        self.stage(entries).and_then(|()| self.flush())
    }

    /// For a journal with other records, as a plan's.
    pub fn append_as(&mut self, entries: &[impl Serialize], must_be_durable: bool) -> Result<()> {
        self.stage_as(entries, must_be_durable).and_then(|()| self.flush())
    }

    /// Keeps entries for the next flush.
    pub fn stage(&mut self, entries: &[Entry]) -> Result<()> {
        for entry in entries {
            let masked = exact_commands::set_aside(entry, &self.path)?;
            let entry = masked.as_ref().unwrap_or(entry);
            if matches!(entry.record, Record::RunStarted(_)) {
                // The journal works without its spare.
                let _ = fs::write(self.path.with_file_name(SPARE_FIRST_LINE), serde_json::to_vec(entry)?);
            }
            self.stage_as(&[entry], entry.record.must_be_durable())?;
        }
        Ok(())
    }

    fn stage_as(&mut self, entries: &[impl Serialize], must_be_durable: bool) -> Result<()> {
        for entry in entries {
            self.unwritten.append(&mut serde_json::to_vec(entry)?);
            self.unwritten.push(b'\n');
        }
        self.owes_sync |= must_be_durable;
        Ok(())
    }

    /// Writes what is staged. After an error it can be tried again.
    pub fn flush(&mut self) -> Result<()> {
        self.write().with_context(|| format!("cannot write to the journal {}", self.path.display()))
    }

    fn write(&mut self) -> io::Result<()> {
        self.sound_length.map(|length| self.file.set_len(length)).transpose()?;
        self.sound_length = None;
        while !self.unwritten.is_empty() {
            match self.file.write(&self.unwritten)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => self.unwritten = self.unwritten.split_off(written),
            }
        }
        if self.owes_sync {
            self.file.sync_data()?;
            self.owes_sync = false;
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
        let mut entry: Option<Entry> = self.next_as()?;
        if let Some(Entry {
            record: Record::CallAdmitted { call, .. } | Record::CallRefused { call }, ..
        }) = &mut entry
        {
            // Format 1 stores a side effect's command without its words.
            for effect in call.side_effects.iter_mut().filter(|effect| effect.words.is_empty()) {
                effect.words =
                    Script::parse(&effect.command, &[]).outline.steps.pop().unwrap_or_default().words;
            }
        }
        Ok(entry)
    }

    pub fn next_as<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        loop {
            (&mut self.file)
                .take((MAX_LINE_BYTES - self.partial.len()) as u64)
                .read_until(b'\n', &mut self.partial)
                .with_context(|| format!("cannot read the journal {}", self.path.display()))?;
            if self.partial.last() != Some(&b'\n') {
                let (line, path) = (self.lines_read + 1, self.path.display());
                ensure!(
                    self.partial.len() < MAX_LINE_BYTES,
                    "line {line} of the journal {path} is damaged: it is longer than {} MiB",
                    MAX_LINE_BYTES >> 20
                );
                return Ok(None);
            }
            let mut line = std::mem::take(&mut self.partial);
            self.lines_read += 1;
            self.length += line.len() as u64;
            if self.lines_read == 1 {
                if format_in(&line).is_err()
                    && let Ok(spare) = fs::read(self.path.with_file_name(SPARE_FIRST_LINE))
                {
                    line = spare;
                    self.damaged_lines += 1;
                }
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

    /// Where the last whole entry ends.
    pub fn sound_length(&self) -> u64 {
        self.sound.0
    }

    /// Whether a damaged line comes before a whole one, which no crash explains.
    pub fn has_gap(&self) -> bool {
        self.sound.1 > 0
    }

    pub fn damaged_lines(&self) -> u64 {
        self.damaged_lines
    }

    fn check_format(&self, first_line: &[u8]) -> Result<()> {
        match format_in(first_line) {
            Ok(format) if format <= FORMAT => Ok(()),
            Ok(format) => bail!(
                "the journal {} has format {format}, and this version reads up to {FORMAT}; upgrade supervise",
                self.path.display()
            ),
            Err(error) => bail!("the first line of the journal {} is damaged: {error}", self.path.display()),
        }
    }
}

fn format_in(first_line: &[u8]) -> serde_json::Result<u32> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    serde_json::from_slice::<Header>(first_line).map(|header| header.format)
}
