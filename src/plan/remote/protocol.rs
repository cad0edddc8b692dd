//! The messages on a link, each a line of JSON. Both sides have the same version, so none of this is a stored format.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek, Write};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::config::{Override, Prices};
use crate::facts::{Budget, PartOf};
use crate::host::Terms;
use crate::host::mirror::RunFile;
use crate::host::protocol::{Control, Response};
use crate::plan::prompt::Prompt;

/// A worker sends something at least this often.
pub const HEARTBEAT: Duration = Duration::from_secs(2);
/// Small enough that a slow link still delivers a message within its time limit.
pub const CHUNK_BYTES: u64 = 64 << 10;
const MAX_LINE_BYTES: u64 = 64 << 20;

/// From the head to a worker.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// The first message. Answered with [`Reply::Ready`].
    Greet(super::Greeting),
    /// A part of the pack for the next `Prepare`.
    Data(Bytes),
    /// Check out a commit and run the set-up. No agent starts, so the head may still choose another worker.
    Prepare {
        run: String,
        commit: String,
        setup: Option<Setup>,
    },
    /// Start the run's host if `launch` says so, and send what the head lacks until that host has ended.
    Follow {
        run: String,
        launch: Option<Box<Launch>>,
        lengths: [u64; 3],
    },
    Control {
        number: u64,
        control: Control,
    },
    Terms(Box<Terms>),
    /// The head has the run's work. With `is_final`, the run will not be resumed.
    Collected {
        run: String,
        is_final: bool,
    },
    /// The worker's Slurm job is no longer needed.
    EndJob,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Setup {
    pub command: String,
    pub timeout: Duration,
    pub plan: String,
    pub task: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    pub beginning: Beginning,
    pub part_of: PartOf,
    pub prices: Prices,
    pub is_attended: bool,
    /// `None` if the run shares no cap.
    pub terms: Option<Terms>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Beginning {
    New { command: Vec<String>, prompt: Prompt, budget: Box<Budget> },
    Resume { overrides: Vec<Override> },
}

/// From a worker to the head.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Heartbeat,
    /// With the latest commit that the worker has got for this plan.
    Ready {
        commit: Option<String>,
    },
    /// In place of `Ready`: the script of this Slurm job has died, as when its node has restarted.
    NoJob,
    /// With a description of the failure, if the set-up has failed.
    Prepared {
        failure: Option<String>,
    },
    /// A part of the next `Content`, or of the pack for `Over`.
    Data(Bytes),
    /// The data is one version of a file that the run has changed.
    Content,
    Grew {
        file: RunFile,
        offset: u64,
        bytes: Bytes,
    },
    /// The head has all that the run has written so far.
    CaughtUp,
    Answered {
        number: u64,
        response: Response,
    },
    /// The run's host has ended, and the head has all its files.
    Over(Work),
    /// The worker has no such run, and will never start it. With the reason, if it has tried to start the run.
    Unknown {
        failure: Option<String>,
    },
    /// The latest order could not be carried out, for this reason.
    Failed(String),
}

/// What a run has left in its checkout.
#[derive(Debug, Serialize, Deserialize)]
pub struct Work {
    pub tree: String,
    /// The message of the agent's first commit, if it has made one.
    pub message: Option<String>,
    /// The checkout on the worker, if it stays because it has files that no commit can bring back.
    pub kept: Option<String>,
}

#[derive(Debug)]
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
    }
}

/// The next message. `None` at the end of the input, and for a line that is no message.
pub fn read<T: DeserializeOwned>(input: &mut impl BufRead) -> Option<T> {
    let mut line = Vec::new();
    input.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).ok()?;
    serde_json::from_slice(&line).ok()
}

/// Calls `send` with each part of `source`.
pub fn in_chunks(
    mut source: impl Read,
    mut send: impl FnMut(Bytes) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    loop {
        let mut chunk = Vec::new();
        if (&mut source).take(CHUNK_BYTES).read_to_end(&mut chunk)? == 0 {
            return Ok(());
        }
        send(Bytes(chunk))?;
    }
}

/// Gathers `Data` on the disk, since a pack may be larger than the memory.
#[derive(Default)]
pub struct Spool(Option<File>);

impl Spool {
    pub fn add(&mut self, bytes: &Bytes) -> io::Result<()> {
        let file = self.0.take().map_or_else(tempfile::tempfile, Ok)?;
        self.0.insert(file).write_all(&bytes.0)
    }

    /// All that was added, ready to be read. The spool is empty afterwards.
    pub fn take(&mut self) -> io::Result<File> {
        let mut file = self.0.take().map_or_else(tempfile::tempfile, Ok)?;
        file.rewind().map(|()| file)
    }
}
