//! The one way by which outside text enters the page.

use crate::report::clock;
use crate::text::masked;

/// Plain, without secrets, and inert in an element or a quoted attribute.
pub fn text(outside: &str) -> String {
    masked(outside)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

pub fn remark(outside: &str) -> String {
    format!("<p class=dim>{}</p>\n", text(outside))
}

/// Labels beside their texts.
pub fn facts<'a>(rows: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let row = |(label, fact): (&str, String)| format!("<dt>{}</dt><dd>{}</dd>\n", text(label), text(&fact));
    format!("<dl>{}</dl>\n", rows.into_iter().map(row).collect::<String>())
}

pub fn card<'a>(title: &str, rows: impl IntoIterator<Item = (&'a str, String)>) -> String {
    format!("<article><h3>{}</h3>{}</article>\n", text(title), facts(rows))
}

/// Milliseconds since the epoch, in the local zone.
pub fn moment(at: u64) -> String {
    clock::local(at, "%b %d %H:%M:%S")
}
