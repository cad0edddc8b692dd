//! Finds a budget or a theme by name or path, and follows its `extends`.
//!
//! A built-in name always means the built-in file, and a built-in file never depends on a user's file.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::ConfigError;
use super::error::{did_you_mean, printable_line};
use super::source::Source;

pub(super) const EXTENDS: &str = "extends";
/// The most files in one chain of `extends`, not counting built-in files.
const MAX_CHAIN: usize = 16;

/// The files of one kind that can be chosen by name.
pub(super) struct Catalog {
    /// "budget" or "theme".
    pub kind: &'static str,
    /// Each name and its TOML. The first is the base: a file with no `extends` extends it.
    pub built_in: &'static [(&'static str, &'static str)],
    /// Where the user keeps `NAME.toml` files.
    pub folder: Option<PathBuf>,
}

impl Catalog {
    pub fn base_name(&self) -> &'static str {
        self.built_in[0].0
    }

    /// Finds the file that a person chose, by name or by a path from the current folder.
    pub fn choose(&self, choice: &str) -> Result<Source, ConfigError> {
        self.find(choice, PathBuf::from(choice), Source::read)
    }

    /// Finds the file that the file `by` refers to, by name or by a path from the folder of `by`.
    pub fn referred_to(&self, reference: &str, by: &Path) -> Result<Source, ConfigError> {
        // For a symlink, relative paths start from the folder of its target.
        let target = if by.is_symlink() { by.canonicalize().ok() } else { None };
        let folder = target.as_deref().unwrap_or(by).parent().unwrap_or(by);
        let path = match (reference.strip_prefix("~/"), std::env::home_dir()) {
            (Some(in_home), Some(home)) => home.join(in_home),
            _ => folder.join(reference),
        };
        self.find(reference, path, Source::read_regular)
    }

    fn find(
        &self,
        word: &str,
        as_path: PathBuf,
        read: fn(&Path) -> Result<Source, ConfigError>,
    ) -> Result<Source, ConfigError> {
        if is_path(word) {
            return read(&as_path);
        }
        let own = match &self.folder {
            Some(folder) => Source::read_if_present(&folder.join(format!("{word}.toml")))?,
            None => None,
        };
        match (self.built_in(word), own) {
            (Some(_), Some(own)) => Err(ConfigError::new(
                tr!("%{own} has the name of a built-in %{kind}", own = own.label, kind = self.kind),
                tr!(r#"rename the file; to build on the original, start it with extends = "%{word}""#, word),
            )),
            (Some(found), None) | (None, Some(found)) => Ok(found),
            (None, None) if !word.is_empty() && as_path.exists() => read(&as_path),
            (None, None) => Err(self.unknown(word)),
        }
    }

    pub fn built_in(&self, name: &str) -> Option<Source> {
        let (name, text) = self.built_in.iter().find(|(known, _)| *known == name)?;
        Some(Source::inline(*name, *text))
    }

    /// The names of the user's own files, sorted.
    pub fn user_names(&self) -> Vec<String> {
        let files = self.folder.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
        files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()))
            .filter(|name| !name.is_empty() && !name.starts_with('.'))
            .sorted()
            .collect()
    }

    fn unknown(&self, name: &str) -> ConfigError {
        let own = self.user_names();
        let names: Vec<&str> =
            self.built_in.iter().map(|(name, _)| *name).chain(own.iter().map(String::as_str)).collect();
        let help = did_you_mean(name, &names).unwrap_or_else(|| {
            tr!("give the path of a TOML file, or one of: %{names}", names = names.join(", "))
        });
        ConfigError::new(tr!("there is no %{kind} named `%{name}`", kind = self.kind, name), help)
    }

    /// The file `first`, then the file that it extends, and so on down to the base.
    pub fn chain(&self, first: Source) -> Result<Vec<Source>, ConfigError> {
        let mut chain = vec![first];
        while let Some(parent) = self.next_in_chain(&chain)? {
            chain.push(parent);
        }
        Ok(chain)
    }

    fn next_in_chain(&self, chain: &[Source]) -> Result<Option<Source>, ConfigError> {
        let child = chain.last().expect("a chain starts with one file");
        let entries = child.entries()?;
        let Some(extends) = entries.iter().find(|entry| entry.key == EXTENDS) else {
            let is_base = child.path.is_none() && child.label == self.base_name();
            return Ok(if is_base { None } else { self.built_in(self.base_name()) });
        };
        let reference = extends.text()?.trim();
        let Some(path) = &child.path else { return Ok(self.built_in(reference)) };
        let parent = self.referred_to(reference, path).map_err(|error| extends.locate(error))?;
        if let Some(start) = chain.iter().position(|earlier| same_file(earlier, &parent)) {
            let cycle = chain[start..].iter().chain([&parent]).map(short_name).join(" -> ");
            let help = tr!(
                r#"end the chain at a built-in %{kind}, such as "%{base_name}""#,
                kind = self.kind,
                base_name = self.base_name()
            );
            return Err(extends.invalid(tr!("goes in a circle: %{cycle}", cycle), help));
        }
        if parent.path.is_some() && chain.len() >= MAX_CHAIN {
            let problem = tr!("makes a chain of more than %{max_chain} files", max_chain = MAX_CHAIN);
            return Err(extends.invalid(problem, tr!("merge some of them")));
        }
        Ok(Some(parent))
    }
}

pub fn is_path(word: &str) -> bool {
    word.contains('/') || word.ends_with(".toml")
}

/// A built-in file's name, or any other file's name without its folder.
pub(super) fn short_name(source: &Source) -> String {
    let file_name = source.path.as_deref().and_then(Path::file_name);
    file_name.map_or_else(|| source.label.clone(), |name| printable_line(&name.to_string_lossy()))
}

fn same_file(a: &Source, b: &Source) -> bool {
    let real_path = |source: &Source| source.path.as_ref()?.canonicalize().ok();
    real_path(a).is_some_and(|path| Some(path) == real_path(b))
}
