//! Shell words without their quotes, and the paths that they name.

use tree_sitter::Node;

/// One argument, as the program would get it.
#[derive(Debug, Clone, Default)]
pub struct Word {
    /// Expansions stay as they were written.
    pub text: String,
    /// False when the shell would still expand something in it.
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
            node.children(&mut node.walk()).for_each(|piece| word.append(piece, source));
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

pub fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// Joins two paths and resolves `.` and `..` in the text. The starting folder itself is the empty string.
pub fn join(folder: &str, path: &str) -> String {
    let folder = if path.starts_with('/') { "" } else { folder };
    let mut segments: Vec<&str> = Vec::new();
    for segment in folder.split('/').chain(path.split('/')) {
        match segment {
            "" | "." => {}
            ".." if segments.last().is_some_and(|last| *last != "..") => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    let root = if folder.starts_with('/') || path.starts_with('/') { "/" } else { "" };
    format!("{root}{}", segments.join("/"))
}
