//! Runs as others read them: as text, JSON, Markdown, a page or a trace.

mod brief;
pub mod clock;
mod digest;
mod footprint;
mod gauge;
mod index;
pub mod json;
mod listing;
pub mod markdown;
pub mod page;
mod row;
mod stats;
mod summary;
mod telling;
#[cfg(test)]
mod tests;
pub mod text;
mod trace;

pub use brief::{brief, facts as brief_facts, headline};
pub use digest::write_digest;
pub use footprint::{Footprint, measure_if_due, note_size, noted_size};
pub use gauge::Gauge;
pub use index::{Index, rows_of};
pub use json::{without_free_text, write_json};
pub use listing::{NO_RUNS, SharedTree, listing};
pub use markdown::markdown;
pub use page::page;
pub use row::{Row, RunStanding};
pub use stats::Stats;
pub use summary::{summary, write_summary};
pub use telling::{explaining_delay, tell};
pub use text::{account, announcement, farewell, findings_in_brief, hold};
pub use trace::{Origin, trace};
