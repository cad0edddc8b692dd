//! Sends the head what it lacks of a run's journal and logs, and the contents that the run's diffs need.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use anyhow::Result;

use super::Outbox;
use crate::facts::{BlobId, Change, Place, Record};
use crate::host::mirror::RunFile;
use crate::journal::{Reader, RunDir};
use crate::plan::remote::protocol::{Reply, in_chunks};
use crate::workspace::StoredSnapshots;

pub struct Feed {
    run: RunDir,
    /// How much the head has of each [`RunFile`].
    lengths: [u64; 3],
    /// `None` while the run's host has not made its journal.
    journal: Option<Reader>,
    sent_contents: HashSet<BlobId>,
    outbox: Outbox,
}

impl Feed {
    pub fn new(run: RunDir, lengths: [u64; 3], outbox: Outbox) -> Self {
        Self { run, lengths, journal: None, sent_contents: HashSet::new(), outbox }
    }

    pub fn send_news(&mut self) -> Result<()> {
        // The journal's end is found first, so the logs are complete when the head reads of the run's end.
        let journal_length = self.read_journal()?;
        for log in [RunFile::Output, RunFile::Errors] {
            let length = log.length_in(&self.run);
            if length < self.lengths[log as usize] {
                self.lengths[log as usize] = 0;
            }
            self.send_up_to(log, length)?;
        }
        self.send_up_to(RunFile::Journal, journal_length)
    }

    /// Sends the contents that new entries name. Returns where the last complete entry ends, since a resume drops the rest.
    fn read_journal(&mut self) -> Result<u64> {
        let Some(mut journal) = self.journal.take().or_else(|| Reader::open(&self.run.journal()).ok()) else {
            return Ok(0);
        };
        let mut changed = Vec::new();
        while let Some(entry) = journal.next_entry()? {
            if let Record::TreeChanged { changes, .. } = entry.record
                && journal.valid_length() > self.lengths[RunFile::Journal as usize]
            {
                changed.extend(changes);
            }
        }
        let length = self.journal.insert(journal).valid_length();
        self.send_contents(changed).map(|()| length)
    }

    /// A file that git ignores may hold a secret, so only the project's own files travel.
    fn send_contents(&mut self, changes: Vec<Change>) -> Result<()> {
        let of_project = changes.into_iter().filter(|change| change.place == Place::Project);
        let blobs = of_project.flat_map(|change| [change.before, change.after]).flatten();
        let blobs: Vec<BlobId> = blobs.filter(|blob| self.sent_contents.insert(blob.clone())).collect();
        if blobs.is_empty() {
            return Ok(());
        }
        let snapshots = StoredSnapshots::open(&self.run.snapshots())?;
        for content in blobs.iter().filter_map(|blob| snapshots.text_of(blob)) {
            in_chunks(&content[..], |chunk| self.outbox.send(&Reply::Data(chunk)))?;
            self.outbox.send(&Reply::Content)?;
        }
        Ok(())
    }

    fn send_up_to(&mut self, file: RunFile, length: u64) -> Result<()> {
        let sent = &mut self.lengths[file as usize];
        if length <= *sent {
            return Ok(());
        }
        let mut source = File::open(file.path_in(&self.run))?;
        source.seek(SeekFrom::Start(*sent))?;
        in_chunks(source.take(length - *sent), |bytes| {
            let offset = *sent;
            *sent += bytes.0.len() as u64;
            self.outbox.send(&Reply::Grew { file, offset, bytes })
        })
    }
}
