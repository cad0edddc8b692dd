//! A rollback of any changes restores the tree, and an undo of that rollback restores the changes.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::engine::tests::launch;
use crate::facts::{Entry, Phase};
use crate::state::State;

const NAMES: [&[u8]; 7] = [b"a", b"b", b"a/b", b"a/b/c", b"d/caf\xe9", b"d/two\nlines", br"d/\x41"];

/// Each file's mode and bytes, read without any of our code.
fn contents(folder: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let metadata = fs::symlink_metadata(&path).unwrap();
        if metadata.is_dir() {
            found.extend(contents(&path));
        } else if let Ok(target) = fs::read_link(&path) {
            found.insert(path, (0, target.as_os_str().as_bytes().to_vec()));
        } else {
            found.insert(path.clone(), (metadata.permissions().mode(), fs::read(path).unwrap()));
        }
    }
    found
}

fn disturb(root: &Path, &(operation, name, content): &(u8, usize, u8)) {
    let [path, other] = [name, usize::from(content)].map(|index| root.join(OsStr::from_bytes(NAMES[index])));
    let clear = |path: &Path| drop(fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)));
    for folder in
        path.ancestors().skip(1).take_while(|folder| *folder != root).collect::<Vec<_>>().into_iter().rev()
    {
        if !fs::symlink_metadata(folder).is_ok_and(|found| found.is_dir()) {
            clear(folder);
            fs::create_dir(folder).unwrap();
        }
    }
    match operation {
        0 => clear(&path),
        1 => drop(fs::rename(other, &path)),
        2 => drop(symlink(format!("missing-{content}"), &path)),
        _ => {
            clear(&path);
            fs::write(&path, [content, b'\r', b'\n', 0, 255].repeat(content.into())).unwrap();
            fs::set_permissions(
                &path,
                fs::Permissions::from_mode([0o644, 0o755, 0o600][usize::from(operation % 3)]),
            )
            .unwrap();
        }
    }
}

#[test]
fn a_phase_is_named_as_in_the_summary() {
    for name in ["find_cause", "find-cause"] {
        assert_eq!(name.parse(), Ok(Target::Phase(Phase::FindCause)));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn rollback_then_undo_restores_any_tree(
        persons in prop::collection::vec((0..6_u8, 0..7_usize, 0..7_u8), 0..8),
        agents in prop::collection::vec((0..6_u8, 0..7_usize, 0..7_u8), 1..10),
    ) {
        let (project, store) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let root = project.path();
        for operation in &persons {
            disturb(root, operation);
        }
        let mut workspace = Workspace::open(root, store.path(), Default::default()).unwrap();
        let mut points = RestorePoints::new(store.path().to_owned());
        let entry = |record| Entry { at: 0, worked: 0, record };
        let opened = Record::TreeOpened { root: workspace.root().to_owned(), branch: None, tree: workspace.tree(), manifest: None };
        points.add(&entry(opened));
        let before = contents(root);
        for operation in &agents {
            disturb(root, operation);
            let records = workspace.snapshot().unwrap().map(|snapshot| attributed(snapshot, &workspace, &State::new(launch(&[]), 0), |_| Author::Agent));
            for record in records.into_iter().flatten() {
                points.add(&entry(record));
            }
        }
        let after = contents(root);

        for (target, expected) in [(Target::Start, &before), (Target::Undo, &after), (Target::Undo, &before)] {
            let rollback = points.propose(target, &State::new(launch(&[]), 0)).unwrap().rollback();
            let left = roll_back(&mut workspace, &State::new(launch(&[]), 0), &rollback, |record| {
                points.add(&entry(record));
                Ok(())
            });
            prop_assert_eq!((&contents(root), left.unwrap()), (expected, vec![]));
        }
    }
}
