//! Diagnostics: what is wrong, where, and the way out.
//!
//! A file may come from a stranger's repository, so all that is quoted from one passes through [`printable`].

use std::fmt;
use std::ops::Range;

use crate::text::is_unsafe;
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

/// A longer message quotes a runaway key or value.
const MAX_MESSAGE_BYTES: usize = 2000;
/// A longer word is no slip for any name, and comparing it takes memory for each pair of letters.
const MAX_NAME_BYTES: usize = 100;

/// A file of configuration, or an override, that cannot be used.
///
/// It displays as the whole diagnostic, from `error:` to `hint:`, with no final newline.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfigError {
    pub(super) message: String,
    pub(super) help: String,
    place: Option<Box<Place>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Place {
    label: String,
    text: String,
    span: Range<usize>,
}

impl ConfigError {
    pub(super) fn new(message: impl AsRef<str>, help: impl AsRef<str>) -> Self {
        let clipped = |text: &str| {
            let kept = &text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)];
            printable_line(kept) + if kept.len() < text.len() { "…" } else { "" }
        };
        Self { message: clipped(message.as_ref()), help: clipped(help.as_ref()), place: None }
    }

    /// Points at some bytes of a text, unless the error already has a place.
    pub(super) fn at(mut self, label: &str, text: &str, span: Range<usize>) -> Self {
        // A replaced character may change its length, and so every offset after it.
        let moved = |offset| printable(&text[..text.floor_char_boundary(offset)]).len();
        self.place.get_or_insert_with(|| {
            let span = moved(span.start)..moved(span.end);
            Box::new(Place { label: printable_line(label), text: printable(text), span })
        });
        self
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(place) = &self.place else {
            return write!(f, "error: {}\n  = hint: {}", self.message, self.help);
        };
        let mark = AnnotationKind::Primary.span(place.span.clone());
        let report = Group::with_title(Level::ERROR.primary_title(&self.message))
            .element(Snippet::source(&place.text).path(&place.label).annotation(mark))
            .element(Level::HELP.with_name("hint").message(&self.help));
        f.write_str(Renderer::plain().render(&[report]).trim_end())
    }
}

impl std::error::Error for ConfigError {}

/// A tab is allowed, so that an error shows a file's line as it is.
pub(super) fn is_unprintable(c: char) -> bool {
    is_unsafe(c) && c != '\t'
}

/// Whether it looks like a plain space, or like nothing. Such characters come with text from a web page.
pub(super) fn is_invisible(c: char) -> bool {
    (c.is_whitespace() && !c.is_ascii()) || matches!(c, '\u{ad}' | '\u{200b}' | '\u{2060}' | '\u{feff}')
}

/// Text that is safe to show, with its lines and tabs kept.
pub(super) fn printable(text: &str) -> String {
    text.replace(is_unprintable, "\u{fffd}")
}

/// Text that is safe to show within one line.
pub(super) fn printable_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

/// The candidate that `word` is most likely a slip for, if any is close.
pub(super) fn closest<'a>(word: &str, candidates: &[&'a str]) -> Option<&'a str> {
    if word.len() > MAX_NAME_BYTES {
        return None;
    }
    let word = word.to_lowercase().replace(['-', ' '], "_");
    let distance = |candidate: &str| strsim::damerau_levenshtein(&word, &candidate.replace('-', "_"));
    let misspelt = |candidate: &&str| distance(candidate) <= (candidate.len() / 3).max(1);
    let overlaps =
        |candidate: &&str| word.len() > 2 && (word.contains(candidate) || candidate.contains(&word));
    let mut by_distance = candidates.to_vec();
    by_distance.sort_by_cached_key(|candidate| distance(candidate));
    by_distance.iter().copied().find(misspelt).or_else(|| by_distance.into_iter().find(overlaps))
}

/// The help for an unknown name: the likely one, or else all of them.
pub(super) fn suggest(word: &str, candidates: &[&str]) -> String {
    match closest(word, candidates) {
        Some(likely) => format!("did you mean `{likely}`?"),
        None => format!("use one of: {}", candidates.join(", ")),
    }
}
