//! Small pieces of the sentences that people and agents read.

use super::{Message, Separator, ToMessage};

/// The first few items, and how many more there are.
pub fn list_first<T: ToMessage>(items: impl IntoIterator<Item = T>, shown: usize) -> Message {
    let mut items = items.into_iter();
    let first: Vec<Message> = items.by_ref().take(shown).map(|item| item.to_message()).collect();
    // A comma would not show where such an item ends.
    let has_clauses =
        first.iter().map(Message::english).any(|item| item.contains(", ") || item.contains(". "));
    let first = if has_clauses { Separator::Semicolon } else { Separator::Comma }.join(first);
    // `count` would build every item, and a list of files has many.
    let (least, most) = items.size_hint();
    match if most == Some(least) { least } else { items.count() } {
        0 => first,
        more => msg!("%{first} and %{more} more", first, more),
    }
}

/// Whether `word` is in a list that is written with spaces between its entries.
pub fn is_among(word: &str, list: &str) -> bool {
    !word.is_empty() && list.contains(word) && list.split_ascii_whitespace().any(|entry| entry == word)
}

pub fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_with_clauses_are_set_apart_by_semicolons() {
        assert_eq!(list_first(["a.py", "b.py", "c.py"], 2).english(), "a.py, b.py and 1 more");
        assert_eq!(
            list_first(["a decision", "It is full. Make room"], 2).english(),
            "a decision; It is full. Make room"
        );
    }
}
