//! Small pieces of the sentences that people and agents read.

use crate::evidence::{clip, mask_secrets, plain_text};

pub const MESSAGE_BYTES: usize = 4_000;
pub const OUTPUT_BYTES: usize = 2_000;

/// Outside text as the journal keeps it: plain, without secrets, and short.
pub fn stored(text: &str, max_bytes: usize) -> String {
    // The first cut bounds the work. The second comes after masking, so it cannot halve a secret.
    let bounded = clip(text, max_bytes * 8);
    clip(masked(&bounded).trim(), max_bytes).into_owned()
}

/// Outside text that is safe to show and to share. Escapes go first, since a colour could split a secret.
pub fn masked(text: &str) -> String {
    mask_secrets(&plain_text(text)).into_owned()
}

/// The start of outside text, masked and on one line.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    one_line(&masked(&clip(text, max_chars * 64)), max_chars)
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
    let first: Vec<String> = items.by_ref().take(shown).map(|item| item.to_string()).collect();
    // A comma would not show where such an item ends.
    let has_clauses = first.iter().any(|item| item.contains(", ") || item.contains(". "));
    let first = first.join(if has_clauses { "; " } else { ", " });
    // Counting would make each item, of which a list of files has many.
    let (least, most) = items.size_hint();
    match if most == Some(least) { least } else { items.count() } {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

pub fn capitalized(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().map(|first| first.to_uppercase().chain(characters).collect()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_with_clauses_are_set_apart_by_semicolons() {
        assert_eq!(some_of(["a.py", "b.py", "c.py"], 2), "a.py, b.py and 1 more");
        assert_eq!(some_of(["a decision", "It is full. Make room"], 2), "a decision; It is full. Make room");
    }
}
