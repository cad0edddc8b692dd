//! Reads agents' logs. Each format has one [`Reader`], which serves a live run, attach and replay alike.
//!
//! A reader picks the calls, results, messages and tokens out of each row, and gives them to a [`Recorder`]. The
//! recorder pairs calls with results, and passes observations on to a live adapter or to a [`Replay`].

pub mod document;
mod follow;
mod format;
pub(super) mod lines;
mod recorder;
mod rows;
mod stream;
pub(super) mod tail;

pub(super) use self::follow::{Logs, Search, is_written_since, logs_under};
pub use self::format::{Layout, LogFormat, StreamTokens};
pub use self::recorder::{Recorder, Replay};
pub(super) use self::rows::Reader;
pub use self::stream::Stream;
