//! Regular expressions for shell commands, compiled once and stored as their text.

use std::sync::OnceLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

/// Regular expressions that were checked when their budget was read.
///
/// Those from a journal are compiled on first use, since most readers of a run never match one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Patterns {
    sources: Vec<String>,
    #[serde(skip)]
    compiled: OnceLock<Vec<Regex>>,
}

impl Patterns {
    pub(super) fn new(regexes: Vec<Regex>) -> Self {
        Self { sources: regexes.iter().map(Regex::to_string).collect(), compiled: regexes.into() }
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
