//! Runs as others read them: loaded from their journals, and told as JSON or as text.

mod stored;
mod summary;
mod text;

pub use stored::{Status, StoredRun};
pub use summary::{summary, write_summary};
pub use text::{account, announcement, explaining_delay, farewell, hold, listing, tell};
