//! What crosses a run's socket: a line of JSON for each message. State does not; it is read from the journal.

use serde::{Deserialize, Serialize};

use crate::engine::Answer;
use crate::facts::{Correction, Rollback};
use crate::terminal::{Capabilities, Frame, Passthrough, Size};

/// Of a hook. The agents clip a command's output far below it.
pub const MAX_PAYLOAD_BYTES: u64 = 64 << 20;

/// The first line of a connection.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// A hook's payload of this many bytes follows. The reply is what the hook prints, as one line.
    Gate(u64),
    /// Answered with a [`Response`].
    Control(Control),
    /// Opens a stream of [`ToViewer`] and [`FromViewer`].
    View(Size, Capabilities),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    Pause,
    Stop,
    /// End the run, and leave its attached agent running.
    Release,
    /// The dashboard got this signal.
    Signalled(i32),
    Answer(Answer),
    /// Of the hypothesis with this number.
    Correct(u32, Correction),
    /// Bring the journal up to date with every file, ahead of a preview.
    Rescan,
    Rollback(Rollback),
    /// Run the latest test again.
    Recheck,
}

impl Control {
    pub fn ends_run(&self) -> bool {
        matches!(self, Self::Stop | Self::Release | Self::Signalled(_))
    }
}

/// The error is why nothing was done.
pub type Response = Result<(), String>;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromViewer {
    Input(Vec<u8>),
    Resize(Size),
    /// Up by this many lines.
    Scroll(i32),
    ScrollToBottom,
    /// The dashboard is back from Ctrl-Z.
    Resume,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToViewer {
    Frame(Frame),
    Passthrough(Passthrough),
    JournalGrew,
    /// What is wrong that the journal cannot tell, or `None` once it is over.
    Alert(Option<String>),
    Refused(String),
    /// The agent has taken a Ctrl-Z.
    Suspended,
}

pub fn line(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("messages are plain data");
    line.push(b'\n');
    line
}
