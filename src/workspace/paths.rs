//! Paths as the rest of the program sees them: as text, and with symlinks resolved.
//!
//! Two different paths never get the same text.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// As many as Linux follows before it reports a loop.
const MAX_SYMLINKS: u32 = 40;

const LOCKFILES: &[&str] = &[
    ".terraform.lock.hcl",
    "Cargo.lock",
    "Cartfile.resolved",
    "Chart.lock",
    "Gemfile.lock",
    "MODULE.bazel.lock",
    "Manifest.toml",
    "Package.resolved",
    "Pipfile.lock",
    "Podfile.lock",
    "bun.lock",
    "bun.lockb",
    "cabal.project.freeze",
    "composer.lock",
    "conan.lock",
    "deno.lock",
    "flake.lock",
    "go.sum",
    "go.work.sum",
    "gradle.lockfile",
    "mix.lock",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "packages.lock.json",
    "pdm.lock",
    "pixi.lock",
    "pnpm-lock.yaml",
    "poetry.lock",
    "pubspec.lock",
    "pylock.toml",
    "renv.lock",
    "stack.yaml.lock",
    "uv.lock",
    "yarn.lock",
];

/// Whether a package manager writes this file to pin dependencies.
pub fn is_lockfile(path: &str) -> bool {
    LOCKFILES.contains(&path.rsplit_once('/').map_or(path, |(_, name)| name))
}

/// Writes a path as text, with `\xNN` for each byte that is not UTF-8.
///
/// A real backslash before an `x` is escaped too, so every `\x` in the result starts an escape.
pub fn escape(path: &Path) -> String {
    let mut text = String::new();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        text.push_str(&chunk.valid().replace(r"\x", r"\x5cx"));
        text.extend(chunk.invalid().iter().map(|byte| format!(r"\x{byte:02x}")));
    }
    text
}

/// The path that [`escape`] wrote.
pub fn unescape(text: &str) -> PathBuf {
    let mut pieces = text.split(r"\x");
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(digits, 16).ok().into_iter().chain(rest.bytes()));
    }
    std::ffi::OsStr::from_bytes(&bytes).into()
}

/// The part of `path` below `root`.
pub fn relative<'a>(root: &Path, path: &'a Path) -> &'a Path {
    path.strip_prefix(root).unwrap_or(path)
}

/// Where a write to the absolute `path` would land. `None` if its symlinks loop.
///
/// Unlike [`fs::canonicalize`], this accepts a path that does not exist yet.
pub fn resolve(path: &Path) -> Option<PathBuf> {
    follow(PathBuf::new(), path, &mut 0)
}

fn follow(mut resolved: PathBuf, path: &Path, symlinks: &mut u32) -> Option<PathBuf> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                resolved.pop();
            }
            _ => {
                resolved.push(component);
                if let Ok(target) = fs::read_link(&resolved) {
                    *symlinks += 1;
                    if *symlinks > MAX_SYMLINKS {
                        return None;
                    }
                    resolved.pop();
                    resolved = follow(resolved, &target, symlinks)?;
                }
            }
        }
    }
    Some(resolved)
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;

    use super::*;

    #[test]
    fn escapes_cannot_be_mistaken_for_real_names() {
        let escaped = |bytes: &[u8]| escape(Path::new(OsStr::from_bytes(bytes)));
        assert_eq!(escaped("src/é \\n.rs".as_bytes()), r"src/é \n.rs");
        assert_eq!(escaped(b"caf\xe9"), r"caf\xe9");
        assert_eq!(escaped(br"caf\xe9"), r"caf\x5cxe9");
        assert_eq!(escaped(b"caf\\\xe9"), r"caf\\xe9");
    }

    #[test]
    fn lockfiles_are_known_by_their_whole_name() {
        assert!(is_lockfile("Cargo.lock"));
        assert!(is_lockfile("web/package-lock.json"));
        assert!(!is_lockfile("src/not-Cargo.lock"));
        assert!(!is_lockfile("yarn.lock/readme"));
    }
}
