//! Refuses what serde would let through: invisible characters, and sizes that overwhelm a path's parser.

use super::keys_help;
use crate::config::ConfigError;
use crate::config::entry::Entry;
use crate::config::source::Source;
use crate::facts::budget::patterns;

pub const MAX_RULES: usize = 64;
/// The JSONPath parser recurses, and its time multiplies with each bracket that is open.
const MAX_PATH_DEPTH: usize = 6;

pub fn check(source: &Source) -> Result<(), ConfigError> {
    let mut rules = 0;
    source.entries()?.iter().try_for_each(|entry| check_entry(entry, &mut rules))
}

fn check_entry(entry: &Entry, rules: &mut usize) -> Result<(), ConfigError> {
    if entry.value.is_str() {
        entry.check_visible()?;
    }
    let is_path = match entry.key.rsplit_once('.') {
        Some(("log.rule" | "hook.rule", name)) => name != "match",
        Some(("hook", name)) => matches!(name, "session" | "folder" | "thread"),
        Some(("log" | "sessions", name)) => matches!(name, "rows" | "id" | "folder" | "subject"),
        _ => false,
    };
    if is_path && let Some(path) = entry.value.as_str() {
        let too_large =
            |cause: String| entry.invalid(tr!("is too large a JSONPath: %{cause}", cause), keys_help());
        patterns::check_length(path).map_err(too_large)?;
        if depth(path) > MAX_PATH_DEPTH {
            return Err(too_large(tr!(
                "its brackets are more than %{max_path_depth} deep",
                max_path_depth = MAX_PATH_DEPTH
            )));
        }
    }
    *rules += usize::from(
        matches!(&*entry.key, "log.rule" | "hook.rule" | "hook.unless") && entry.value.is_table(),
    );
    if *rules > MAX_RULES {
        return Err(entry.invalid(
            tr!("is given more than %{max_rules} times", max_rules = MAX_RULES),
            tr!("merge some rules"),
        ));
    }
    let parts = if entry.value.is_array() { entry.list()? } else { entry.table().unwrap_or_default() };
    parts.iter().try_for_each(|part| check_entry(part, rules))
}

/// The most brackets that are open at once in a JSONPath, outside its quoted strings.
fn depth(path: &str) -> usize {
    let (mut open, mut most, mut quote) = (0_usize, 0, None);
    let mut characters = path.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(_), '\\') => _ = characters.next(),
            (Some(opening), _) => quote = Some(opening).filter(|opening| *opening != character),
            (None, '\'' | '"') => quote = Some(character),
            (None, '(' | '[') => open += 1,
            (None, ')' | ']') => open = open.saturating_sub(1),
            (None, _) => {}
        }
        most = most.max(open);
    }
    most
}
