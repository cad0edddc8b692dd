//! HTML helpers. All untrusted text enters the page through [`text`].

use crate::report::clock;
use crate::text::masked;

/// Masks secrets, drops control characters, and escapes the text for an element or a quoted attribute.
pub fn text(untrusted: &str) -> String {
    let text = masked(untrusted).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace('"', "&quot;").replace('\'', "&#39;")
}

pub fn dim_paragraph(untrusted: &str) -> String {
    format!("<p class=dim>{}</p>\n", text(untrusted))
}

/// Labels beside their texts.
pub fn facts<Label: ToString>(rows: impl IntoIterator<Item = (Label, String)>) -> String {
    let row = |(label, fact): (Label, String)| {
        format!("<dt>{}</dt><dd>{}</dd>\n", text(&label.to_string()), text(&fact))
    };
    format!("<dl>{}</dl>\n", rows.into_iter().map(row).collect::<String>())
}

pub fn card<Label: ToString>(title: &str, rows: impl IntoIterator<Item = (Label, String)>) -> String {
    format!("<article><h3>{}</h3>{}</article>\n", text(title), facts(rows))
}

/// Milliseconds since the epoch, in the local zone.
pub fn local_time(at: u64) -> String {
    clock::local(at, tr!("%b %d %H:%M:%S"))
}
