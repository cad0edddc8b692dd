//! Follows what a headless agent prints, when that has been redirected to a file.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::rows::are_spread;
use super::tail::{StartAt, Tail};
use super::{Layout, LogFormat, Logs, Reader, StreamTokens};
use crate::agents::{Adapter, Context};
use crate::facts::Observation;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stream {
    path: PathBuf,
    /// The stream reports tokens only at the end of a turn, which is too late to enforce a limit.
    pub hides_tokens: bool,
}

impl Stream {
    /// The agent that wrote a log, and the log as a stream unless that agent's adapter reads it.
    pub fn recognise(path: &Path) -> Option<(&'static str, Option<Self>)> {
        let format = growing_format(path)?;
        let stream = match format.layout {
            Layout::Rows { stream: Some(tokens), .. } => {
                Some(Self { path: path.to_owned(), hides_tokens: tokens == StreamTokens::AtTurnEnd })
            }
            _ => None,
        };
        Some((format.agent, stream))
    }

    pub fn adapter(&self, folder: &Path) -> Box<dyn Adapter> {
        let mut logs = Logs::new(0, folder);
        logs.follow(&self.path);
        Box::new(StreamAdapter { format: growing_format(&self.path), logs })
    }
}

struct StreamAdapter {
    /// `None` if the file has been replaced since it was recognised.
    format: Option<&'static LogFormat>,
    logs: Logs<dyn Reader>,
}

impl Adapter for StreamAdapter {
    fn poll(&mut self, context: &Context) -> Vec<Observation> {
        match self.format.map(|format| &format.layout) {
            Some(Layout::Rows { reader, .. }) => {
                self.logs.read(context.test_runners, || reader(Path::new("")))
            }
            _ => Vec::new(),
        }
    }
}

/// The format of a log that is not compressed, and that grows a line at a time.
fn growing_format(path: &Path) -> Option<&'static LogFormat> {
    let mut head = Vec::new();
    let format = LogFormat::detect(&mut Tail::open(path, StartAt::Start)?, &mut head)?;
    let grows = !matches!(format.layout, Layout::Whole { grows: false, .. }) && !are_spread(&head);
    grows.then_some(format)
}
