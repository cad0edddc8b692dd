//! Classifies a path by its name alone: as work, as something that tools can make again, or as a credential.
//!
//! Nothing here reads the disk, so replay judges a past log by the same rules as a live run.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::text::{is_among, starts_with_any};

/// These folders are never work, whether or not git ignores them.
const DEPENDENCY_FOLDERS: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache node_modules .venv";
/// Dependencies, build output and caches, if git ignores them.
const OUTPUT_FOLDERS: &str = "target build _build .build dist dist-newstyle coverage htmlcov .nyc_output \
    site-packages dist-packages venv .tox .nox .eggs .hypothesis bower_components .pnpm-store .yarn Pods \
    DerivedData .gradle .next .nuxt .output .svelte-kit .turbo .nx .vite .angular .docusaurus .astro .expo \
    .dart_tool .terraform .direnv .stack-work .pixi zig-out CMakeFiles test-results playwright-report \
    storybook-static _site";
/// Output folders only inside a project. Elsewhere such folders have a person's own files, as `~/bin` does.
const AMBIGUOUS_OUTPUT_FOLDERS: &str = "bin obj out vendor deps tmp .tmp temp log logs";
const OUTPUT_EXTENSIONS: &str = "o obj a so dylib dll exe rlib class jar pyc pyo pyd whl d gch pch beam hi \
    tsbuildinfo map log pid tmp swp swo profraw gcda gcno lcov";
const OUTPUT_FILES: &str = ".DS_Store Thumbs.db .coverage coverage.xml coverage.out junit.xml nohup.out tags";
/// Where package managers keep downloads and toolchains, below the home folder.
const HOME_CACHES: &str = ".npm .nvm .bun .deno .rustup .pyenv .rbenv .gem .m2/repository .nuget .ivy2 .conda \
    .cargo/registry .cargo/git .cargo/bin go/pkg go/bin .local/lib .local/state .local/share/pnpm .local/share/uv \
    .local/share/mise .local/share/virtualenvs Library/Logs Library/pnpm";
const TEMPORARY_FOLDERS: &str =
    "/tmp /var/tmp /private/tmp /private/var/tmp /var/folders /private/var/folders /run /dev /proc /sys";

const LOCKFILES: &str = ".terraform.lock.hcl Cargo.lock Cartfile.resolved Chart.lock Gemfile.lock \
    MODULE.bazel.lock Manifest.toml Package.resolved Pipfile.lock Podfile.lock bun.lock \
    bun.lockb cabal.project.freeze composer.lock conan.lock deno.lock flake.lock go.sum \
    go.work.sum gradle.lockfile mix.lock npm-shrinkwrap.json package-lock.json \
    packages.lock.json pdm.lock pixi.lock pnpm-lock.yaml poetry.lock pubspec.lock \
    pylock.toml renv.lock stack.yaml.lock uv.lock yarn.lock";

const CREDENTIAL_FOLDERS: &str =
    ".ssh .gnupg .aws .azure .kube .docker .password-store gcloud gh Keychains keyrings";
const CREDENTIAL_FILES: &str = ".netrc .npmrc .pypirc .pgpass .my.cnf .vault-token auth.json shadow";
const CREDENTIAL_NAME_PARTS: [&str; 5] = ["id_rsa", "id_ed25519", "id_ecdsa", "credential", "secret"];
const CREDENTIAL_EXTENSIONS: &str = "pem key p12 pfx jks keystore kdbx ppk";
const SOURCE_EXTENSIONS: &str = "c cc cpp cs css cts dart ex exs go h hpp html java js jsx kt lua m md mjs mts php \
    proto py r rb rs rst scala scss sh sql svelte swift tex tf toml ts tsx vue yaml yml zig ini cfg conf local";

/// What a changed file is to the run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// In the project, in a folder that was added to it, or in one of the agent's worktrees.
    #[default]
    Project,
    /// In those folders, but git ignores the file or it contains secrets. The content is stored, and never shown.
    Ignored,
    /// Anywhere else. The content is never shown.
    Outside,
    /// A temporary file, a cache, a dependency, build output or an agent's own state.
    Scratch,
}

impl Place {
    pub fn is_project(&self) -> bool {
        *self == Self::Project
    }
}

/// The folders outside a project that are needed to classify a path.
#[derive(Debug, Clone, Default)]
pub struct Surroundings {
    pub home: Option<PathBuf>,
    /// `$TMPDIR`.
    pub temporary: Option<PathBuf>,
    /// Where agents keep their own state: absolute, or relative to the home folder.
    pub agent_state: Vec<PathBuf>,
}

impl Surroundings {
    /// Whether an absolute `path`, which no project covers, is [`Place::Scratch`].
    pub fn is_scratch(&self, path: &Path, root: &Path) -> bool {
        let below_home = self.home.as_ref().and_then(|home| path.strip_prefix(home).ok());
        let is_in_home = |folder: &Path| below_home.is_some_and(|below| below.starts_with(folder));
        // A project below a folder named `build` does not make its neighbours build output.
        let shared = path.iter().zip(root).take_while(|(own, other)| own == other).count();
        let is_output =
            |name| is_dependency_folder(name) || is_listed(name, OUTPUT_FOLDERS) || is_cache_name(name);
        path.iter().skip(shared).any(is_output)
            || self.is_temporary(path, root)
            || HOME_CACHES.split_whitespace().any(|cache| is_in_home(Path::new(cache)))
            || self.agent_state.iter().any(|state| path.starts_with(state) || is_in_home(state))
    }

    fn is_temporary(&self, path: &Path, root: &Path) -> bool {
        let mut folders =
            TEMPORARY_FOLDERS.split_whitespace().map(Path::new).chain(self.temporary.as_deref());
        folders.any(|folder| {
            let Ok(below) = path.strip_prefix(folder) else { return false };
            // If the project or the home folder is in `/tmp/a`, then nothing in `/tmp/a` counts as temporary.
            let is_beside = |other: &Path| {
                other.strip_prefix(folder).is_ok_and(|other| other.iter().next() == below.iter().next())
            };
            root != folder && !is_beside(root) && !self.home.as_deref().is_some_and(is_beside)
        })
    }

    /// Whether a file outside the project must never be copied. `mode` has its permissions.
    pub fn is_credential(&self, path: &Path, mode: u32) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let below_home = self.home.as_ref().and_then(|home| path.strip_prefix(home).ok());
        let has_secret_name = CREDENTIAL_NAME_PARTS.iter().any(|part| name.contains(part));
        let is_setting = below_home.is_some_and(|below| below.to_string_lossy().starts_with('.'));
        // Programs make a settings file private when they put a token in it.
        (is_setting && mode & 0o077 == 0)
            || path.iter().any(|part| is_listed(part, CREDENTIAL_FOLDERS))
            || is_listed(name.as_ref(), CREDENTIAL_FILES)
            || has_extension(path, CREDENTIAL_EXTENSIONS)
            || is_env_file(path)
            || (has_secret_name && !has_extension(path, "py js ts rs go java rb md"))
    }

    /// Whether `folder` is the home folder or contains it, and so is not a project.
    pub fn holds_home(&self, folder: &Path) -> bool {
        folder.parent().is_none() || self.home.as_ref().is_some_and(|home| home.starts_with(folder))
    }
}

/// Whether a package manager writes this file to pin dependencies.
pub fn is_lockfile(path: &str) -> bool {
    is_among(path.rsplit_once('/').map_or(path, |(_, name)| name), LOCKFILES)
}

pub fn is_dependency_folder(name: impl AsRef<OsStr>) -> bool {
    is_listed(name.as_ref(), DEPENDENCY_FOLDERS)
}

/// Whether tools can make this file or folder again, given that git ignores it.
pub fn is_output(path: &Path, is_folder: bool) -> bool {
    let name = path.file_name().unwrap_or_default();
    if is_folder {
        is_dependency_folder(name)
            || is_listed(name, OUTPUT_FOLDERS)
            || is_listed(name, AMBIGUOUS_OUTPUT_FOLDERS)
            || is_cache_name(name)
            || has_extension(path, "egg-info dSYM")
            || starts_with_any(&name.to_string_lossy(), &["cmake-build-", "bazel-", "build-"])
    } else {
        is_listed(name, OUTPUT_FILES) || has_extension(path, OUTPUT_EXTENSIONS) || is_cache_name(name)
    }
}

/// As in `.cache`, `Caches`, `.parcel-cache` and `.eslintcache`. A project may well be named `cache` or `lru-cache`.
fn is_cache_name(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name == "Caches" || (name.starts_with('.') && name.ends_with("cache"))
}

/// As in `.env`, `.env.local` and `prod.env`, but not a template of one.
pub fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has_mark = name.split('.').skip(1).any(|part| part == "env") || name == ".envrc";
    has_mark && !has_extension(path, "example sample template dist js ts mjs cjs py go rs md")
}

/// Whether a person is likely to have typed this file, as opposed to data.
pub fn is_source(path: &Path) -> bool {
    path.extension().is_none() || has_extension(path, SOURCE_EXTENSIONS) || is_env_file(path)
}

fn has_extension(path: &Path, list: &str) -> bool {
    path.extension().is_some_and(|extension| is_listed(extension, list))
}

fn is_listed(name: &OsStr, list: &str) -> bool {
    name.to_str().is_some_and(|name| is_among(name, list))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn surroundings(home: &str) -> Surroundings {
        Surroundings { home: Some(home.into()), temporary: None, agent_state: vec![".agent".into()] }
    }

    #[test]
    fn scratch_is_what_nobody_would_miss() {
        let is_scratch = |path: &str| {
            surroundings("/home/me").is_scratch(Path::new(path), Path::new("/home/me/build/app"))
        };
        for path in [
            "/tmp/x.py",
            "/home/me/.cache/a",
            "/home/me/.agent/plan.md",
            "/home/me/lib/node_modules/a",
            "/srv/web/dist/a.js",
        ] {
            assert!(is_scratch(path), "{path}");
        }
        for path in [
            "/home/me/.bashrc",
            "/home/me/bin/tool",
            "/home/me/build/other/a.py",
            "/etc/hosts",
            "/tmpfiles/a",
            "/home/me/lru-cache/a.rs",
        ] {
            assert!(!is_scratch(path), "{path}");
        }
    }

    #[test]
    fn the_neighbours_of_a_project_in_a_temporary_folder_are_work() {
        let is_scratch =
            |path: &str| surroundings("/tmp/b/home").is_scratch(Path::new(path), Path::new("/tmp/a/app"));
        assert_eq!(
            ["/tmp/a/other/x", "/tmp/b/home/x", "/tmp/c/x", "/tmp/x"].map(is_scratch),
            [false, false, true, true]
        );
    }

    #[test]
    fn credentials_are_known_by_their_place_their_name_or_their_mode() {
        let is_credential = |path: &str, mode| surroundings("/home/me").is_credential(Path::new(path), mode);
        for path in
            ["/home/me/.ssh/config", "/home/me/.git-credentials", "/srv/tls.key", "/srv/app/.env.prod"]
        {
            assert!(is_credential(path, 0o644), "{path}");
        }
        assert!(is_credential("/home/me/.config/tool/settings", 0o600));
        assert!(!is_credential("/home/me/.config/tool/settings", 0o644));
        assert!(!is_credential("/home/me/notes.md", 0o600) && !is_credential("/srv/secrets.py", 0o644));
    }

    #[test]
    fn lockfiles_are_known_by_their_whole_name() {
        assert!(is_lockfile("Cargo.lock"));
        assert!(is_lockfile("web/package-lock.json"));
        assert!(!is_lockfile("src/not-Cargo.lock"));
        assert!(!is_lockfile("yarn.lock/readme"));
    }
}
