//! Moves git objects between the head and a worker as a pack. Only one commit's files travel, and never its history.

use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::plan::Repository;

/// As in git: fewer objects than this are stored singly, so that a long plan does not leave a pack for each run.
const MIN_OBJECTS_IN_KEPT_PACK: u32 = 100;

/// An id from the other side goes into git's commands, so it must be nothing else.
pub fn check_id(id: &str) -> Result<()> {
    ensure!(
        pattern!("^([0-9a-f]{40}|[0-9a-f]{64})$").is_match(id),
        tr!("the other machine has sent no valid git id")
    );
    Ok(())
}

/// A pack of this commit and its files, without the objects in the files of the commit `known`.
pub fn pack_commit(repository: &Repository, commit: &str, known: Option<&str>) -> Result<File> {
    let wanted = format!("--shallow {commit}\n{commit}\n");
    let without_known =
        known.map(|known| pack(repository, &repository.root, &format!("{wanted}^{known}^{{tree}}\n")));
    // We may have lost the known commit since, to `git gc`.
    without_known.and_then(Result::ok).map_or_else(|| pack(repository, &repository.root, &wanted), Ok)
}

/// A pack of a checkout's tree, without the objects in the files of the commit that the checkout started from.
pub fn pack_tree(repository: &Repository, checkout: &Path, tree: &str, start: &str) -> Result<File> {
    pack(repository, checkout, &format!("{tree}\n^{start}^{{tree}}\n"))
}

fn pack(repository: &Repository, folder: &Path, revisions: &str) -> Result<File> {
    let (mut input, mut pack) = (tempfile::tempfile()?, tempfile::tempfile()?);
    input.write_all(revisions.as_bytes())?;
    input.rewind()?;
    repository.pipe(
        folder,
        &["pack-objects", "--revs", "--stdout", "--quiet"],
        input,
        pack.try_clone()?.into(),
    )?;
    pack.rewind()?;
    Ok(pack)
}

pub fn unpack(repository: &Repository, pack: File) -> Result<()> {
    // A pack's header is "PACK", its version, and its number of objects.
    let mut count = [0; 4];
    pack.read_exact_at(&mut count, 8)?;
    let command: &[&str] = match u32::from_be_bytes(count) {
        0 => return Ok(()),
        1..MIN_OBJECTS_IN_KEPT_PACK => &["unpack-objects", "-q"],
        _ => &["index-pack", "--stdin"],
    };
    repository.pipe(&repository.root, command, pack, std::process::Stdio::null())
}
