//! Makes untrusted text safe to draw in a terminal.

use std::borrow::Cow;
use std::iter::Peekable;
use std::str::Chars;

const TAB: &str = "    ";

/// Drops escape sequences, control characters and bidi overrides. Newlines stay; tabs become spaces.
pub fn plain_text(text: &str) -> Cow<'_, str> {
    if is_plain(text) {
        return Cow::Borrowed(text);
    }
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(next) = chars.next() {
        match next {
            '\t' => plain.push_str(TAB),
            '\x1b' => skip_escape(&mut chars),
            '\u{9b}' => skip_parameters(&mut chars),
            '\u{90}' | '\u{98}' | '\u{9d}'..='\u{9f}' => skip_string(&mut chars),
            _ if is_unsafe(next) => {}
            _ => plain.push(next),
        }
    }
    Cow::Owned(plain)
}

/// Plain text on one line, with a single space between words.
pub fn plain_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    push_words(&mut line, &plain_text(text));
    line.pop();
    line
}

/// Appends each word of `text`, and a space after it.
pub fn push_words(line: &mut String, text: &str) {
    let words = |word| [word, " "];
    // Splitting at Unicode spaces takes several times as long.
    if text.is_ascii() {
        line.extend(text.split_ascii_whitespace().flat_map(words));
    } else {
        line.extend(text.split_whitespace().flat_map(words));
    }
}

fn is_plain(text: &str) -> bool {
    // Without an early exit, the compiler vectorises this loop. Most text needs no other test.
    let is_ascii = text.bytes().fold(true, |so_far, byte| so_far & matches!(byte, b' '..=b'~' | b'\n'));
    is_ascii || !text.chars().any(is_unsafe)
}

/// Whether a terminal would obey this character, or reorder the text around it, instead of showing it.
pub fn is_unsafe(character: char) -> bool {
    let reorders = is_direction_mark(character)
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (character.is_control() && character != '\n')
}

/// Direction marks are usual in Arabic and Hebrew text, and move only the punctuation next to them.
pub fn is_direction_mark(character: char) -> bool {
    matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}')
}

fn skip_escape(chars: &mut Peekable<Chars>) {
    match chars.next_if(|next| matches!(next, ' '..='~')) {
        Some('[') => skip_parameters(chars),
        Some(']' | 'P' | 'X' | '^' | '_') => skip_string(chars),
        Some(' '..='/') => {
            while chars.next_if(|next| matches!(next, ' '..='/')).is_some() {}
            chars.next_if(|next| matches!(next, '0'..='~'));
        }
        _ => {}
    }
}

fn skip_parameters(chars: &mut Peekable<Chars>) {
    while chars.next_if(|next| matches!(next, ' '..='?')).is_some() {}
    chars.next_if(|next| matches!(next, '@'..='~'));
}

/// Stops at the line's end too, so that an unterminated title cannot hide the rest of the text.
fn skip_string(chars: &mut Peekable<Chars>) {
    while chars.next_if(|next| !matches!(next, '\x07' | '\x1b' | '\u{9c}' | '\n')).is_some() {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_leaves_only_text() {
        for (raw, plain) in [
            ("\x1b[1;31mred\x1b[0m\r\n", "red\n"),
            ("a\x1b]52;c;aGk=\x07b", "ab"),
            ("\x1b]8;;http://example.com\x1b\\link\x1b]8;;\x1b\\", "link"),
            ("a\x1b]0;never closed\nb", "a\nb"),
            ("\x1b(Ba\u{9b}2Jb\x1bc\x1b", "ab"),
            ("a\tb\x08\x00", "a    b"),
            ("x\u{202e}y\u{2066}z 漢字", "xyz 漢字"),
        ] {
            assert_eq!(plain_text(raw), plain);
        }
    }
}
