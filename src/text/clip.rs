//! Makes text short enough to store or to show.

use std::borrow::Cow;

use super::{mask_secrets, plain_line, plain_text};

pub const MESSAGE_BYTES: usize = 4_000;
pub const OUTPUT_BYTES: usize = 2_000;

/// Keeps the head and the tail of `text`, and marks the cut. The result never exceeds `max_bytes`.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return Cow::Borrowed(text);
    }
    let marker = |bytes: usize| format!("\n[… {bytes} bytes cut …]\n");
    let longest_marker = marker(text.len()).len();
    // With a small limit, the count would leave too little room for the text itself.
    let has_room_for_count = max_bytes >= 8 * longest_marker;
    let Some(room) = max_bytes.checked_sub(if has_room_for_count { longest_marker } else { "…".len() })
    else {
        return Cow::Borrowed(&text[..text.floor_char_boundary(max_bytes)]);
    };
    let head = &text[..text.floor_char_boundary(room.div_ceil(2))];
    let tail = &text[text.ceil_char_boundary(text.len() - room / 2)..];
    let cut =
        if has_room_for_count { marker(text.len() - head.len() - tail.len()) } else { "…".to_owned() };
    Cow::Owned(format!("{head}{cut}{tail}"))
}

/// Keeps the first `max_chars` characters of `text`, on one line and without control characters.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let line = plain_line(text);
    if line.chars().nth(max_chars).is_none() {
        return line;
    }
    line.chars().take(max_chars.saturating_sub(1)).chain(['…']).collect()
}

/// Prepares untrusted text for the journal: plain, without secrets, and short.
pub fn redact_and_clip(text: &str, max_bytes: usize) -> String {
    // The first cut bounds the work. The second comes after masking, so it cannot split a secret.
    let bounded = clip(text, max_bytes * 8);
    clip(masked(&bounded).trim(), max_bytes).into_owned()
}

/// Makes untrusted text safe to show and to share. Escapes are removed first, since a colour could split a secret.
pub fn masked(text: &str) -> String {
    mask_secrets(&plain_text(text)).into_owned()
}

/// The start of untrusted text, masked and on one line.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    one_line(&masked(&clip(text, max_chars * 64)), max_chars)
}

/// Like [`one_line`], with secrets masked before the cut.
pub fn masked_line(text: &str, max_chars: usize) -> String {
    one_line(&mask_secrets(text), max_chars)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clip_keeps_both_ends_and_counts_the_cut() {
        let text = format!("start{}end", "x".repeat(992));
        let clipped = clip(&text, 300);
        assert!(clipped.starts_with("startx") && clipped.ends_with("xend"), "{clipped}");
        assert!(clipped.contains("\n[… 726 bytes cut …]\n"), "{clipped}");
        assert_eq!(clip("abcdefghijklmnop", 9), "abc…nop");
        assert_eq!(clip("short", 5), "short");
    }

    #[test]
    fn clip_fits_every_allowance_without_splitting_a_character() {
        let text = "é漢🦀".repeat(40);
        for max_bytes in 0..=text.len() {
            assert!(clip(&text, max_bytes).len() <= max_bytes);
        }
    }
}
