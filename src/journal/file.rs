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
}

impl Writer {
    pub fn create(path: &Path) -> Result<Self> {
        let file = OpenOptions::new()
            .append(true)
            .create_new(true)
            .mode(0o600)
            .open(path)
            .with_context(|| format!("cannot create the journal {}", path.display()))?;
        Ok(Self { file, path: path.to_owned() })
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
            if self.lines_read == 1 {
                self.check_format(&line)?;
            }
            match serde_json::from_slice(&line) {
                Ok(entry) => return Ok(Some(entry)),
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(_) => self.damaged_lines += 1,
            }
        }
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
