//! Keeps the modules in layers, as `docs/architecture.md` describes them.

use std::fs;
use std::path::Path;

use regex::{Captures, Regex};
use walkdir::WalkDir;

/// From the bottom up. A module imports only from a lower layer.
const LAYERS: [&[&str]; 11] = [
    &["text"],
    &["facts"],
    &["evidence", "os"],
    &["config", "journal", "terminal", "workspace"],
    &["agents", "state"],
    &["engine", "recovery"],
    &["report"],
    &["host", "replay"],
    &["plan"],
    &["ui"],
    &["cli"],
];

/// A source file of the product, without its comments and its tests.
struct Source {
    /// From `src/`.
    path: String,
    code: String,
}

impl Source {
    fn module(&self) -> &str {
        self.path.split('/').next().unwrap_or_default()
    }

    fn imports(&self) -> impl Iterator<Item = &str> {
        // In a module's own `mod.rs`, `super` is the crate too.
        let is_top = self.path == format!("{}/mod.rs", self.module());
        let import = if is_top { pattern!(r"\b(?:crate|super)::(\w*)") } else { pattern!(r"\bcrate::(\w*)") };
        import.captures_iter(&self.code).map(|found| found.extract::<1>().1[0])
    }
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Vec::new();
    for entry in WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let path = entry.path().strip_prefix(&root).unwrap().to_string_lossy().into_owned();
        let is_entry_point = ["lib.rs", "main.rs"].contains(&path.as_str()) || path.starts_with("bin/");
        if path.ends_with(".rs") && !path.contains("tests") && !is_entry_point {
            let text = fs::read_to_string(entry.path()).unwrap();
            let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let code = pattern!(r"(?m)^\s*//.*$").replace_all(product, "").into_owned();
            sources.push(Source { path, code });
        }
    }
    sources
}

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

#[test]
fn a_module_imports_only_from_lower_layers() {
    let mut faults = Vec::new();
    for source in sources() {
        let layer = layer_of(source.module()).unwrap_or_else(|| panic!("{} is in no layer", source.path));
        for import in
            source.imports().filter(|import| *import != source.module() && !import.starts_with("_rust_i18n"))
        {
            if layer_of(import).is_none_or(|imported| imported >= layer) {
                faults.push(format!("{} imports `{import}`", source.path));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}

/// The files for which `is_subject` holds, and whose code matches `forbidden`.
fn files_with(forbidden: &Regex, is_subject: impl Fn(&Source) -> bool) -> Vec<String> {
    let sources = sources().into_iter().filter(is_subject);
    sources
        .filter_map(|source| Some(format!("{}: {}", source.path, forbidden.find(&source.code)?.as_str())))
        .collect()
}

#[test]
fn the_rules_use_no_file_process_or_clock() {
    let outside_world = pattern!(
        r"\b(fs|net|thread|env)::|std::process::(Command|id)|Instant|SystemTime|::now\(\)|crate::(os|journal|workspace|terminal)\b"
    );
    let is_pure = |source: &Source| {
        ["text", "facts", "evidence", "engine", "state"].contains(&source.module())
            && source.path != "state/stored.rs"
    };
    assert_eq!(files_with(outside_world, is_pure), [""; 0]);
}

#[test]
fn only_os_knows_the_operating_system() {
    let particular = pattern!(r#""/proc/|target_os|procfs|libproc|Command::new\("ps"\)"#);
    assert_eq!(files_with(particular, |source| source.module() != "os"), [""; 0]);
}

#[test]
fn only_the_workspace_uses_libgit2() {
    assert_eq!(files_with(pattern!("git2"), |source| source.module() != "workspace"), [""; 0]);
}

#[test]
fn only_its_own_folder_names_an_agent() {
    let string = pattern!(r##"(?s)r#".*?"#|'"'|"(?:[^"\\]|\\.)*""##);
    let mut faults = Vec::new();
    // The first file has the list of agents. The second names models, and Claude is a model's name too.
    let is_exempt = |source: &Source| ["agents/mod.rs", "config/prices.rs"].contains(&source.path.as_str());
    for source in sources().into_iter().filter(|source| !is_exempt(source)) {
        // A message may give an agent as an example. A string that is only the name would be a rule about it.
        let code = string.replace_all(&source.code, |found: &Captures| {
            if found[0].contains(' ') { String::new() } else { found[0].to_owned() }
        });
        for name in ["claude", "codex", "gemini", "opencode"] {
            if !source.path.starts_with(&format!("agents/{name}/")) && code.to_lowercase().contains(name) {
                faults.push(format!("{} names {name}", source.path));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}
