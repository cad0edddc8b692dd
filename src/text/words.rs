//! Small pieces of the sentences that people and agents read.

/// "1 file", "2 files".
pub fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub fn list_first<T: ToString>(items: impl IntoIterator<Item = T>, shown: usize) -> String {
    let mut items = items.into_iter();
    let first: Vec<String> = items.by_ref().take(shown).map(|item| item.to_string()).collect();
    // A comma would not show where such an item ends.
    let has_clauses = first.iter().any(|item| item.contains(", ") || item.contains(". "));
    let first = first.join(if has_clauses { "; " } else { ", " });
    // `count` would build every item, and a list of files has many.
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
        assert_eq!(list_first(["a.py", "b.py", "c.py"], 2), "a.py, b.py and 1 more");
        assert_eq!(
            list_first(["a decision", "It is full. Make room"], 2),
            "a decision; It is full. Make room"
        );
    }
}
