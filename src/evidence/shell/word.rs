//! Shell words without their quotes, and the paths that they name.

use std::path::Path;

use tree_sitter::Node;

use crate::text::is_among;

/// One argument, as the program would get it.
#[derive(Debug, Clone, Default)]
pub struct Word {
    /// Expansions stay as they were written.
    pub text: String,
    /// False when the shell would still expand something in the word.
    pub is_literal: bool,
}

impl Word {
    pub fn literal(text: &str) -> Word {
        Word { text: text.to_owned(), is_literal: true }
    }

    pub fn read(node: Node, source: &str) -> Word {
        let mut word = Word::literal("");
        let node = if node.kind() == "command_name" { node.child(0).unwrap_or(node) } else { node };
        if node.kind() == "concatenation" {
            for piece in node.children(&mut node.walk()) {
                word.append(piece, source);
            }
        } else {
            word.append(node, source);
        }
        word.is_literal &= !source_of(node, source).starts_with('~');
        word
    }

    fn append(&mut self, piece: Node, source: &str) {
        let raw = source_of(piece, source);
        let unquoted = |opening: usize| raw.get(opening..raw.len().saturating_sub(1)).unwrap_or_default();
        match piece.kind() {
            "raw_string" => self.text.push_str(unquoted(1)),
            "ansi_c_string" => self.text.push_str(&unquoted(2).replace("\\n", "\n").replace("\\'", "'")),
            "string" => {
                self.is_literal &=
                    piece.named_children(&mut piece.walk()).all(|p| p.kind() == "string_content");
                self.append_unescaped(unquoted(1), |escaped| matches!(escaped, '"' | '\\' | '$' | '`'));
            }
            "word" | "number" => {
                self.is_literal &= !raw.contains(['*', '?', '[', '{']);
                self.append_unescaped(raw, |_| true);
            }
            _ => {
                self.is_literal = false;
                self.text.push_str(raw);
            }
        }
    }

    fn append_unescaped(&mut self, raw: &str, is_escapable: impl Fn(char) -> bool) {
        let mut chars = raw.chars().peekable();
        while let Some(next) = chars.next() {
            if next != '\\' {
                self.text.push(next);
            } else if chars.next_if_eq(&'\n').is_none() {
                self.text.push(chars.next_if(|&escaped| is_escapable(escaped)).unwrap_or('\\'));
            }
        }
    }

    /// The path that this word names from `folder`, if both are known.
    pub fn path_from(&self, folder: Option<&str>) -> Option<String> {
        if !self.is_literal || self.text.is_empty() {
            return None;
        }
        let folder = if self.text.starts_with('/') { "" } else { folder? };
        Some(join(folder, &self.text))
    }
}

pub fn source_of<'a>(node: Node, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

pub fn texts(words: &[Word]) -> Vec<&str> {
    words.iter().map(|word| word.text.as_str()).collect()
}

/// Whether any of `words` is in `list`, which has spaces between its entries.
pub fn has_any(words: &[Word], list: &str) -> bool {
    words.iter().any(|word| is_among(&word.text, list))
}

/// Splits `--flag=value`. A flag without `=` has no value.
pub fn split_flag(argument: &str) -> (&str, Option<&str>) {
    argument.split_once('=').map_or((argument, None), |(flag, value)| (flag, Some(value)))
}

pub fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// Joins two paths and resolves `.` and `..` in the text. The starting folder itself is the empty string.
pub fn join(folder: &str, path: &str) -> String {
    let joined = path_clean::clean(Path::new(folder).join(path));
    if joined == Path::new(".") { String::new() } else { joined.to_string_lossy().into_owned() }
}
