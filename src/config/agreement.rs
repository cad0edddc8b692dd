//! The user's agreement to a repository's budget. The file may come from a stranger, or from an agent.
//!
//! Each file is read once, so the user agrees to the same bytes that are hashed and used. An agreement is
//! an empty file named after the hash, so two runs that write at once cannot damage it.

use std::fs::File;
use std::io;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::error::{printable, printable_line};
use super::source::Source;
use super::{ConfigError, Dirs};
use crate::os::create_private_folder;

/// Succeeds once the user has agreed to every file of `chain`. The first file is at `path`.
pub(super) fn require(
    dirs: &Dirs,
    path: &Path,
    chain: &[Source],
    agree: &mut dyn FnMut(&Path, &str) -> Option<bool>,
) -> Result<(), ConfigError> {
    let files: Vec<&Source> = chain.iter().filter(|source| source.path.is_some()).collect();
    let folder = dirs.state.join("agreed");
    let record = folder.join(fingerprint(&files));
    if record.is_file() {
        return Ok(());
    }
    match agree(path, &text_to_show(&files)) {
        Some(true) => remember(&folder, &record).map_err(|error| {
            let message =
                tr!("cannot record your agreement in %{folder}: %{error}", folder = folder.display(), error);
            ConfigError::new(message, tr!("make that folder writable, or set XDG_STATE_HOME to one that is"))
        }),
        Some(false) => Err(ConfigError::new(
            tr!("you did not agree to %{path}", path = path.display()),
            tr!("edit the file, or choose another budget, as with `-b default`"),
        )),
        None => Err(ConfigError::new(
            tr!("%{path} is new or has changed, and there is nobody to agree to it", path = path.display()),
            tr!(
                "read it, then pass `-b ./supervise.toml` from its folder; or pass `-b default` to do without it"
            ),
        )),
    }
}

/// Hashes no path, so another worktree of the same repository does not ask again.
fn fingerprint(files: &[&Source]) -> String {
    let mut hash = Sha256::new();
    for file in files {
        hash.update((file.text.len() as u64).to_le_bytes());
        hash.update(&file.text);
    }
    hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn text_to_show(files: &[&Source]) -> String {
    let sections = files.iter().enumerate().map(|(depth, file)| {
        let text = printable(file.text.trim_end());
        match depth {
            0 => format!("{text}\n"),
            _ => tr!("\n# It extends %{file}:\n%{text}\n", file = printable_line(&file.label), text),
        }
    });
    sections.collect()
}

fn remember(folder: &Path, record: &Path) -> io::Result<()> {
    create_private_folder(folder)?;
    File::create(record).map(drop)
}
