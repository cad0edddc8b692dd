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
use crate::facts::{Call, Entry, FORMAT, Record};

/// Several times the size of the entry for a snapshot in which every watched file has changed.
const MAX_LINE_BYTES: usize = 256 << 20;

/// No other line can be read without the first, so this file beside the journal has a copy of the first line.
const FIRST_LINE_COPY: &str = "start.json";

pub struct Writer {
    file: File,
    path: PathBuf,
    /// Where the last complete entry ends, if an incomplete one may follow.
    truncate_at: Option<u64>,
    /// The unwritten bytes, which are kept after an error so that a full disk leaves no gap.
    unwritten: Vec<u8>,
    needs_sync: bool,
}

impl Writer {
    pub fn create(path: &Path) -> Result<Self> {
        let file = OpenOptions::new()
            .append(true)
            .create_new(true)
            .mode(0o600)
            .open(path)
            .with_context(|| tr!("cannot create the journal %{path}", path = path.display()))?;
        Ok(Self::new(file, path, None))
    }

    /// The bytes after `valid_length` are dropped, but only at the first flush.
    pub fn reopen(path: &Path, valid_length: u64) -> Result<Self> {
        let file = OpenOptions::new()
            .append(true)
            .open(path)
            .with_context(|| tr!("cannot write to the journal %{path}", path = path.display()))?;
        Ok(Self::new(file, path, Some(valid_length)))
    }

    fn new(file: File, path: &Path, truncate_at: Option<u64>) -> Self {
        Self { file, path: path.to_owned(), truncate_at, unwritten: Vec::new(), needs_sync: false }
    }

    pub fn append(&mut self, entries: &[Entry]) -> Result<()> {
        self.stage(entries).and_then(|()| self.flush())
    }

    /// Appends to a journal with another type of record, such as a plan's journal.
    pub fn append_as(&mut self, entries: &[impl Serialize], must_be_durable: bool) -> Result<()> {
        self.stage_as(entries, must_be_durable).and_then(|()| self.flush())
    }

    /// Keeps entries for the next flush.
    pub fn stage(&mut self, entries: &[Entry]) -> Result<()> {
        for entry in entries {
            let masked = exact_commands::store_and_mask(entry, &self.path)?;
            let entry = masked.as_ref().unwrap_or(entry);
            if matches!(entry.record, Record::RunStarted(_)) {
                // The journal works without the copy.
                let _ = fs::write(self.path.with_file_name(FIRST_LINE_COPY), serde_json::to_vec(entry)?);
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
        self.needs_sync |= must_be_durable;
        Ok(())
    }

    /// Writes the staged entries. After an error, the flush can be tried again.
    pub fn flush(&mut self) -> Result<()> {
        self.write().with_context(|| tr!("cannot write to the journal %{path}", path = self.path.display()))
    }

    fn write(&mut self) -> io::Result<()> {
        if let Some(length) = self.truncate_at {
            self.file.set_len(length)?;
            self.truncate_at = None;
        }
        while !self.unwritten.is_empty() {
            match self.file.write(&self.unwritten)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => self.unwritten = self.unwritten.split_off(written),
            }
        }
        if self.needs_sync {
            self.file.sync_data()?;
            self.needs_sync = false;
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
    valid_length: u64,
    has_gap: bool,
    format: u32,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)
            .with_context(|| tr!("cannot open the journal %{path}", path = path.display()))?;
        Ok(Self {
            file: BufReader::new(file),
            path: path.to_owned(),
            partial: Vec::new(),
            lines_read: 0,
            damaged_lines: 0,
            length: 0,
            valid_length: 0,
            has_gap: false,
            format: FORMAT,
        })
    }

    /// The next complete entry, if one has been written.
    pub fn next_entry(&mut self) -> Result<Option<Entry>> {
        let mut entry: Option<Entry> = self.next_as()?;
        if self.format == 1
            && let Some(entry) = &mut entry
            && let Record::CallAdmitted { call, .. } | Record::CallRefused { call } = &mut entry.record
        {
            upgrade_call_of_format_1(call);
        }
        Ok(entry)
    }

    /// The next entry that has one of these types. Other lines are not parsed, which saves most of the time.
    pub fn next_of_types(&mut self, types: &[&str]) -> Result<Option<Entry>> {
        // A line with no type is damaged, and is parsed so that it is counted.
        self.next_where(|line| {
            type_in(line).is_none_or(|own| types.iter().any(|wanted| wanted.as_bytes() == own))
        })
    }

    pub fn next_as<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        self.next_where(|_| true)
    }

    fn next_where<T: DeserializeOwned>(&mut self, is_wanted: impl Fn(&[u8]) -> bool) -> Result<Option<T>> {
        loop {
            (&mut self.file)
                .take((MAX_LINE_BYTES - self.partial.len()) as u64)
                .read_until(b'\n', &mut self.partial)
                .with_context(|| tr!("cannot read the journal %{path}", path = self.path.display()))?;
            if self.partial.last() != Some(&b'\n') {
                ensure!(
                    self.partial.len() < MAX_LINE_BYTES,
                    tr!(
                        "line %{lines_read} of the journal %{path} is damaged: it is longer than %{max_line_bytes} MiB",
                        lines_read = self.lines_read + 1,
                        path = self.path.display(),
                        max_line_bytes = MAX_LINE_BYTES >> 20
                    )
                );
                return Ok(None);
            }
            let mut line = std::mem::take(&mut self.partial);
            self.lines_read += 1;
            self.length += line.len() as u64;
            if self.lines_read == 1 {
                if format_in(&line).is_err()
                    && let Ok(copy) = fs::read(self.path.with_file_name(FIRST_LINE_COPY))
                {
                    line = copy;
                    self.damaged_lines += 1;
                }
                self.format = self.check_format(&line)?;
            }
            if !is_wanted(&line) {
                continue;
            }
            match serde_json::from_slice(&line) {
                Ok(entry) => {
                    self.valid_length = self.length;
                    self.has_gap = self.damaged_lines > 0;
                    return Ok(Some(entry));
                }
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(_) => self.damaged_lines += 1,
            }
        }
    }

    /// How many bytes have been read.
    pub fn length(&self) -> u64 {
        self.length + self.partial.len() as u64
    }

    /// Where the last complete entry ends.
    pub fn valid_length(&self) -> u64 {
        self.valid_length
    }

    /// Whether a damaged line comes before a valid line. A crash can only damage the last line.
    pub fn has_gap(&self) -> bool {
        self.has_gap
    }

    pub fn damaged_lines(&self) -> u64 {
        self.damaged_lines
    }

    fn check_format(&self, first_line: &[u8]) -> Result<u32> {
        match format_in(first_line) {
            Ok(format) if format <= FORMAT => Ok(format),
            Ok(format) => bail!(tr!(
                "the journal %{path} has format %{format}, and this version reads up to %{format2}; upgrade supervise",
                path = self.path.display(),
                format,
                format2 = FORMAT
            )),
            Err(error) => bail!(tr!(
                "the first line of the journal %{path} is damaged: %{error}",
                path = self.path.display(),
                error
            )),
        }
    }
}

/// Adds what format 1 does not store. A run of format 1 that was resumed has later calls that lack nothing.
fn upgrade_call_of_format_1(call: &mut Call) {
    for effect in call.side_effects.iter_mut().filter(|effect| effect.words.is_empty()) {
        effect.words = Script::parse(&effect.command, &[]).outline.steps.pop().unwrap_or_default().words;
    }
    call.commits |= call.commands.iter().any(|command| command.split(' ').take(2).eq(["git", "commit"]));
    call.is_subject_altered |= call.subject.contains('…');
}

/// Only two numbers come before an entry's type, so the first such key in a line is the entry's own.
fn type_in(line: &[u8]) -> Option<&[u8]> {
    const KEY: &[u8] = br#""type":""#;
    let rest = &line[memchr::memmem::find(line, KEY)? + KEY.len()..];
    Some(&rest[..memchr::memchr(b'"', rest)?])
}

fn format_in(first_line: &[u8]) -> serde_json::Result<u32> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    serde_json::from_slice::<Header>(first_line).map(|header| header.format)
}
