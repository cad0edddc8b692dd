//! After any operations, the snapshot equals the disk and its changes are exactly what differs.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::fixture::{Project, changes, numbered};

#[derive(Clone, Debug)]
enum Operation {
    Write(PathBuf, usize),
    Remove(PathBuf),
    Rename(PathBuf, PathBuf),
    Link(PathBuf),
    Chmod(PathBuf, u32),
}

/// Few names, so that operations collide. `a.b` sorts differently against a file `a` and a folder `a`.
fn path() -> impl Strategy<Value = PathBuf> {
    vec(select(&["a", "b", "a.b"][..]), 1..4).prop_map(PathBuf::from_iter)
}

fn operation() -> impl Strategy<Value = Operation> {
    prop_oneof![
        4 => (path(), 0..6_usize).prop_map(|(path, lines)| Operation::Write(path, lines)),
        1 => path().prop_map(Operation::Remove),
        4 => (path(), path()).prop_map(|(from, to)| Operation::Rename(from, to)),
        1 => path().prop_map(Operation::Link),
        1 => (path(), select(&[0o700, 0o755][..])).prop_map(|(path, mode)| Operation::Chmod(path, mode)),
    ]
}

fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|_| fs::remove_dir_all(path))
}

/// Clears whatever stands in the way of a new file or folder at `path`.
fn make_way(root: &Path, path: &Path) -> io::Result<PathBuf> {
    for part in path.ancestors().filter(|part| *part == path || !root.join(part).is_dir()) {
        remove(&root.join(part)).ok();
    }
    fs::create_dir_all(root.join(path.parent().unwrap())).map(|()| root.join(path))
}

fn apply(root: &Path, operation: Operation) -> io::Result<()> {
    match operation {
        Operation::Write(path, lines) if root.join(&path).is_file() => {
            fs::write(root.join(path), numbered("line", lines))
        }
        Operation::Write(path, lines) => fs::write(make_way(root, &path)?, numbered("line", lines)),
        Operation::Remove(path) => remove(&root.join(path)),
        Operation::Rename(from, to) => fs::rename(root.join(from), make_way(root, &to)?),
        Operation::Link(path) => symlink("nowhere", make_way(root, &path)?),
        Operation::Chmod(path, mode) => fs::set_permissions(root.join(path), Permissions::from_mode(mode)),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn snapshots_follow_the_disk(steps in vec(vec(operation(), 1..10), 1..10)) {
        let project = Project::plain(&[("a/a/a", "1"), ("a/b", "2"), ("b/a/b", "3")]);
        let mut workspace = project.open();
        for step in steps {
            let before = project.on_disk();
            for operation in step {
                // An operation that makes no sense, such as removing a missing file, simply fails.
                apply(&project.root, operation).ok();
            }
            let changes = changes(&mut workspace);
            let after = project.on_disk();
            prop_assert_eq!(&project.stored(&workspace.tree()), &after);

            let mut reported = BTreeSet::new();
            for change in changes {
                let old_path = PathBuf::from(change.renamed_from.as_ref().unwrap_or(&change.path));
                prop_assert_eq!(change.before.is_some(), before.contains_key(&old_path));
                prop_assert_eq!(change.after.is_some(), after.contains_key(Path::new(&change.path)));
                reported.extend([old_path, change.path.into()]);
            }
            let differing = before.keys().chain(after.keys()).filter(|&path| before.get(path) != after.get(path));
            prop_assert_eq!(reported, differing.cloned().collect::<BTreeSet<_>>());
        }
        prop_assert_eq!(project.open().tree(), workspace.tree());
    }
}
