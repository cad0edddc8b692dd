//! Finds the files that a `*** Begin Patch` text touches.

/// Any further paths are found later, by the snapshot.
pub(super) const MAX_PATHS: usize = 2000;

/// The paths that a patch writes or deletes, and its moves as (source, destination).
///
/// A moved file is among the writes under its old name only, so that a rename counts once.
pub fn patch_paths(patch: &str) -> (Vec<String>, Vec<(String, String)>) {
    let mut writes: Vec<String> = Vec::new();
    let mut moves = Vec::new();
    let mut seen = std::collections::HashSet::new();
    let mut current = None;
    // Content lines start with a space, `+` or `-`, so only a header can start with the stars.
    let headers = patch.lines().filter_map(|line| line.strip_prefix("*** ")?.split_once(':'));
    for (verb, path) in headers.take(MAX_PATHS) {
        let path = path.trim();
        match verb {
            _ if path.is_empty() => current = None,
            "Add File" | "Update File" | "Delete File" => {
                current = Some(path);
                if seen.insert(path) {
                    writes.push(path.to_owned());
                }
            }
            "Move to" => moves.extend(current.take().map(|source| (source.to_owned(), path.to_owned()))),
            _ => {}
        }
    }
    (writes, moves)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_name_files_and_content_does_not() {
        let patch = "*** Begin Patch\n*** Add File: docs/a b.md\r\n+*** Add File: quoted\n\
                     *** Update File: old.py\n*** Move to: new.py\n@@\n *** Delete File: context\n\
                     *** Delete File: gone.py\n*** Update File: old.py\n*** End Patch";
        let (writes, moves) = patch_paths(patch);
        assert_eq!(writes, ["docs/a b.md", "old.py", "gone.py"]);
        assert_eq!(moves, [("old.py".to_owned(), "new.py".to_owned())]);
    }
}
