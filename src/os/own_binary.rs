//! Finds our own binary, which an upgrade may replace or remove while a run goes on.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, io};

/// What Linux adds to the path of a program whose file has gone.
const DELETED: &[u8] = b" (deleted)";
const RUNNING_IMAGE: &str = "/proc/self/exe";

/// What to start our helper processes from. Where the system allows, it is this very version.
pub fn running() -> io::Result<PathBuf> {
    let path = env::current_exe()?;
    // By its path while we can, since that gives the new process its name.
    Ok(if former_path(&path).is_some() { RUNNING_IMAGE.into() } else { path })
}

/// The path under which other programs can start us.
pub fn installed() -> io::Result<PathBuf> {
    let path = env::current_exe()?;
    Ok(former_path(&path).unwrap_or(&path).to_owned())
}

fn former_path(path: &Path) -> Option<&Path> {
    path.as_os_str().as_bytes().strip_suffix(DELETED).map(|former| Path::new(OsStr::from_bytes(former)))
}
