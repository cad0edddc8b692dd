//! Regular expressions for shell commands, compiled once and stored as their text.

use std::sync::{Arc, OnceLock};

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

/// The longest regex, glob or JSONPath. Their parsers can take a thousand times the memory of their input.
const MAX_PATTERN_BYTES: usize = 4096;
/// The most regexes in one list of a budget.
pub const MAX_REGEXES: usize = 256;
/// What the regexes of one list may take together, once compiled.
const MAX_LIST_BYTES: usize = 64 << 20;
/// The regex crate's own limit, under which a journal's regexes are compiled again.
const MAX_REGEX_BYTES: usize = 10 << 20;

pub fn check_length(pattern: &str) -> Result<(), String> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(tr!(
            "it is longer than %{max_pattern_bytes} bytes",
            max_pattern_bytes = MAX_PATTERN_BYTES
        ));
    }
    Ok(())
}

/// Compiles one regex of a list of `count`, or says what is wrong with it.
pub fn compile(pattern: &str, count: usize) -> Result<Regex, String> {
    check_length(pattern)?;
    let share = MAX_REGEX_BYTES.min(MAX_LIST_BYTES / count);
    RegexBuilder::new(pattern).size_limit(share).build().map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => {
            tr!(
                r"it compiles to more than %{share} KiB; repeat less, or write [a-z0-9_] for \w",
                share = share >> 10
            )
        }
        // The lines above the last repeat the pattern, which our diagnostic already shows.
        _ => error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned(),
    })
}

/// Regular expressions that were checked when their budget was read.
///
/// Patterns from a journal are compiled on first use, since most readers of a run never match one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Patterns {
    sources: Vec<String>,
    /// Shared, since a cloned regex starts with empty caches, and replay clones the budget for each log.
    #[serde(skip)]
    compiled: Arc<OnceLock<Vec<Regex>>>,
}

impl Patterns {
    pub fn new(regexes: Vec<Regex>) -> Self {
        Self { sources: regexes.iter().map(Regex::to_string).collect(), compiled: Arc::new(regexes.into()) }
    }

    pub fn regexes(&self) -> &[Regex] {
        self.compiled.get_or_init(|| self.sources.iter().flat_map(|source| Regex::new(source)).collect())
    }
}

impl PartialEq for Patterns {
    fn eq(&self, other: &Self) -> bool {
        self.sources == other.sources
    }
}
