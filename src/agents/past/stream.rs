//! Follows an agent's headless output that has been sent to a file, with the readers that replay uses.

use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::format::Format;
use super::recorder::Recorder;
use super::rows::are_spread;
use super::{Event, read_as};
use crate::agents::tail::{Beginning, Tail};
use crate::agents::{Adapter, Context};
use crate::facts::Observation;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stream {
    path: PathBuf,
    /// It has them only at the end of a turn, which is too late.
    pub hides_tokens: bool,
}

impl Stream {
    /// The agent that wrote a log, and the log as a stream unless that agent's adapter reads it.
    pub fn recognise(path: &Path) -> Option<(&'static str, Option<Self>)> {
        let format = growing_format(path)?;
        let hides_tokens = matches!(format, Format::CodexExec | Format::GeminiStream);
        let is_stream = hides_tokens || matches!(format, Format::ClaudeStream | Format::Opencode);
        Some((format.names().0, is_stream.then(|| Self { path: path.to_owned(), hides_tokens })))
    }

    pub fn adapter(&self, folder: &Path) -> Box<dyn Adapter> {
        Box::new(Follower { path: self.path.clone(), folder: folder.to_owned(), news: None })
    }
}

struct Follower {
    path: PathBuf,
    folder: PathBuf,
    /// `None` in it marks each time that the reader has caught up.
    news: Option<Receiver<Option<Observation>>>,
}

impl Adapter for Follower {
    fn poll(&mut self, context: &Context) -> Vec<Observation> {
        if let Some(news) = &self.news {
            return news.try_iter().flatten().collect();
        }
        let news =
            self.news.insert(start(self.path.clone(), self.folder.clone(), context.test_runners.to_vec()));
        [Observation::LogFound].into_iter().chain(news.iter().map_while(|seen| seen)).collect()
    }
}

fn start(path: PathBuf, folder: PathBuf, test_runners: Vec<Regex>) -> Receiver<Option<Observation>> {
    let (sender, news) = mpsc::channel();
    thread::spawn(move || {
        let Some((format, tail)) = growing_format(&path).zip(Tail::open(&path, Beginning::Skim)) else {
            return;
        };
        let input = BufReader::new(Waiting { tail, sender: sender.clone() });
        let mut tell = |event| {
            if let Event::Observed(seen) = event {
                let _ = sender.send(Some(seen));
            }
        };
        let mut recorder = Recorder::new(&test_runners, &mut tell);
        recorder.settle_in(&folder.to_string_lossy());
        read_as(format, &path, input, &mut recorder);
    });
    news
}

/// The format of a log that is plain and grows a line at a time.
fn growing_format(path: &Path) -> Option<Format> {
    let mut head = Vec::new();
    let format = Format::read(&mut Tail::open(path, Beginning::Start)?, &mut head);
    format.filter(|format| !matches!(format, Format::Atif | Format::GeminiDocument) && !are_spread(&head))
}

/// A log that ends only when nobody listens any more.
struct Waiting {
    tail: Tail,
    sender: Sender<Option<Observation>>,
}

impl Read for Waiting {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.tail.read(buffer)? {
                0 if self.sender.send(None).is_ok() => thread::sleep(POLL_INTERVAL),
                length => return Ok(length),
            }
        }
    }
}
