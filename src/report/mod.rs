//! Runs as others read them: loaded from their journals, and told as JSON or as text.

mod brief;
mod footprint;
mod page;
mod replayed;
mod stats;
mod stored;
mod summary;
mod text;

pub use brief::brief;
pub use footprint::Footprint;
pub use page::page;
pub use replayed::{replay_account, replay_summary};
pub use stats::Stats;
pub use stored::{Status, StoredRun};
pub use summary::{summary, write_summary};
pub use text::{account, announcement, explaining_delay, farewell, findings_in_brief, hold, listing, tell};
