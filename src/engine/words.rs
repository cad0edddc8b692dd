//! Small pieces of the sentences that people and agents read.

use crate::evidence::{clip, mask_secrets, plain_text};

pub const MESSAGE_BYTES: usize = 4_000;
pub const OUTPUT_BYTES: usize = 2_000;

/// Outside text as the journal keeps it: plain, without secrets, and short.
pub fn stored(text: &str, max_bytes: usize) -> String {
    // The first cut bounds the work. The second comes after masking, so it cannot halve a secret.
    let bounded = clip(text, max_bytes * 8);
    clip(mask_secrets(&plain_text(&bounded)).trim(), max_bytes).into_owned()
}

pub fn one_line(text: &str, max_chars: usize) -> String {
    let line = plain_text(text).split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() <= max_chars {
        return line;
    }
    line.chars().take(max_chars.saturating_sub(1)).chain(['…']).collect()
}

/// "1 file", "2 files".
pub fn count_of(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub fn some_of<T: ToString>(items: impl IntoIterator<Item = T>, shown: usize) -> String {
    let mut items = items.into_iter();
    let first = items.by_ref().take(shown).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

pub fn capitalized(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().map(|first| first.to_uppercase().chain(characters).collect()).unwrap_or_default()
}
