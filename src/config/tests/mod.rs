//! Tests through the module's public interface, on real files.

mod diagnostics;
mod loading;
mod presets;
mod prices;
mod schemas;
mod screen;
mod values;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::plan::PlanReader;
use super::{ConfigError, Dirs, FileKind, Override, Prices, Profile, Settings, load_budget, load_theme};
use crate::facts::Budget;

/// A user's folders and a repository, all empty at first.
struct Home {
    folder: TempDir,
    dirs: Dirs,
    repo: PathBuf,
}

impl Home {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let dirs = Dirs { state: folder.path().join("state"), config: folder.path().join("config") };
        Self { repo: folder.path().join("repo"), dirs, folder }
    }

    /// Writes a file and returns its whole path.
    fn write(&self, path: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path.display().to_string()
    }

    /// Loads with nobody to ask.
    fn load(&self, choice: Option<&str>) -> Result<Budget, ConfigError> {
        load_budget(&self.dirs, &self.repo, choice, &[], &mut |_, _| None)
    }

    /// Loads with no choice, and returns what the user was shown, if anything.
    fn load_answering(&self, answer: bool) -> (Result<Budget, ConfigError>, Option<String>) {
        let mut shown = None;
        let mut agree = |path: &Path, text: &str| {
            assert_eq!(path, self.repo.join("supervise.toml"));
            shown = Some(text.to_owned());
            Some(answer)
        };
        (load_budget(&self.dirs, &self.repo, None, &[], &mut agree), shown)
    }

    /// Parses `text` as this kind of file.
    fn read_as(&self, kind: FileKind, text: &str) -> Result<(), String> {
        let path = self.write(&format!("config/{kind:?}.toml").to_lowercase(), text);
        let mut plans = PlanReader {
            budget: &mut |choice| self.load(choice),
            check_agent: &|_, _, _| Ok(()),
            check_branch: &|_| Ok(()),
            finished: &HashSet::new(),
        };
        let read = match kind {
            FileKind::Budget => self.load(Some(&path)).map(drop),
            FileKind::Plan => plans.file(path.as_ref()).map(drop),
            FileKind::Prices => Prices::load(&self.dirs).map(drop),
            FileKind::Profile => Profile::load(&self.dirs, &path).map(drop),
            FileKind::Settings => Settings::load(&self.dirs).map(drop),
            FileKind::Theme => load_theme(&self.dirs, Some(&path), false).map(drop),
        };
        read.map_err(|error| error.to_string())
    }

    /// The diagnostic, without this home's temporary path.
    fn refusal<T: std::fmt::Debug>(&self, result: Result<T, ConfigError>) -> String {
        result.unwrap_err().to_string().replace(&format!("{}/", self.folder.path().display()), "")
    }
}

fn budget(content: impl AsRef<[u8]>) -> Budget {
    let home = Home::new();
    home.load(Some(&home.write("b.toml", content))).unwrap()
}

fn refusal(content: impl AsRef<[u8]>) -> String {
    let home = Home::new();
    home.refusal(home.load(Some(&home.write("b.toml", content))))
}

fn overrides(texts: &[&str]) -> Vec<Override> {
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is missing from:\n{text}");
    }
}

fn in_project(path: &str) -> crate::facts::ScopePath {
    let root = std::path::Path::new("/home/me/shop");
    crate::facts::ScopePath::new(root, &root.join(path))
}
