//! Where the store may lie, and what it keeps through failures and resumed runs.

use std::fs;
use std::os::unix::fs::MetadataExt;

use git2::{ObjectType, Oid};
use rusqlite::Connection;

use super::fixture::{Project, status};
use crate::workspace::capture::Limits;
use crate::workspace::store::{Store, object_id};
use crate::workspace::{Workspace, object_db};

fn connect(project: &Project) -> Connection {
    Connection::open(project.store.join(object_db::FILE_NAME)).unwrap()
}

/// Takes a snapshot that fails. A trigger stops even root from writing.
fn fail_a_snapshot(project: &Project, workspace: &mut Workspace) -> String {
    let database = connect(project);
    database
        .execute_batch("CREATE TRIGGER refuse BEFORE INSERT ON objects BEGIN SELECT RAISE(FAIL, 'no'); END")
        .unwrap();
    let error = workspace.snapshot().unwrap_err();
    database.execute_batch("DROP TRIGGER refuse").unwrap();
    error.to_string()
}

#[test]
fn objects_have_the_ids_that_git_gives_them() {
    for kind in [ObjectType::Blob, ObjectType::Tree, ObjectType::Commit] {
        assert_eq!(object_id(kind, b"a\0b"), Oid::hash_object(kind, b"a\0b").unwrap());
    }
}

#[test]
fn bytes_that_have_changed_on_the_disk_are_never_given_out() {
    let project = Project::plain(&[("a", "right")]);
    project.open();
    let id = object_id(ObjectType::Blob, b"right");
    let read = || Store::open(&project.store).unwrap().read(id).map_err(|error| format!("{error:#}"));
    assert_eq!(read().unwrap(), b"right");
    let damage = (lz4_flex::compress_prepend_size(b"wrong"), id.as_bytes());
    connect(&project).execute("UPDATE objects SET bytes = ? WHERE id = ?", damage).unwrap();
    assert!(read().unwrap_err().ends_with("it is damaged"));
}

#[test]
fn a_store_of_a_later_format_is_refused_and_left_alone() {
    let project = Project::plain(&[("a", "1")]);
    project.open();
    connect(&project).pragma_update(None, "user_version", 99).unwrap();
    for _ in 0..2 {
        let error = Workspace::open(&project.root, &project.store, Default::default()).err().unwrap();
        assert!(
            format!("{error:#}").ends_with("format 99, and this version reads up to 2; upgrade supervise")
        );
    }
}

#[test]
fn a_store_and_excluded_folders_inside_the_root_are_never_captured() {
    let mut project = Project::plain(&[("a", "1")]);
    project.store = project.root.join("state/store");
    let mut workspace =
        project.open_with(Limits::default(), &[project.root.join("runs"), project.home.clone()]);
    project.write("runs/journal", "record");
    project.write("a", "2");
    assert_eq!(status(&mut workspace), ["M a"]);
    assert_eq!(workspace.rescan().unwrap(), None);
    assert_eq!(project.captured(&workspace), ["a"]);
    assert_eq!(workspace.covered_path(&project.store.join("HEAD")), None);
}

#[test]
fn only_its_owner_can_enter_the_store() {
    let project = Project::plain(&[]);
    project.open();
    assert_eq!(fs::metadata(&project.store).unwrap().mode() & 0o777, 0o700);
}

#[test]
fn a_resumed_run_keeps_its_earlier_snapshots() {
    let project = Project::committed(&[("a", "1")]);
    project.write("a", "2");
    let earlier = project.open().tree();
    let files = project.on_disk();
    assert_eq!(project.open().tree(), earlier);
    project.write("a", "3");
    let mut workspace = project.open();
    project.write("b", "4");
    assert_eq!(status(&mut workspace), ["A b"]);
    project.assert_mirrored(&workspace);
    assert_eq!(project.stored(&earlier), files);
}

#[test]
fn every_snapshot_outlives_the_reuse_of_the_write_ahead_log() {
    let project = Project::plain(&[]);
    let mut workspace = project.open();
    let mut history = Vec::new();
    for round in 0..300 {
        project.write("a", round.to_string());
        history.push((workspace.snapshot().unwrap().unwrap().tree, project.on_disk()));
    }
    assert!(fs::metadata(project.store.join("objects.sqlite-wal")).unwrap().len() < 2_000_000);
    for (tree, files) in history {
        assert_eq!(project.stored(&tree), files);
    }
}

#[test]
fn the_snapshot_after_a_failed_one_has_its_changes() {
    let project = Project::plain(&[("a", "1")]);
    let mut workspace = project.open();
    let baseline = workspace.tree();
    project.write("a", "2");
    assert!(fail_a_snapshot(&project, &mut workspace).starts_with("cannot store a snapshot in"));
    assert_eq!(workspace.tree(), baseline);
    project.write("b", "3");
    assert_eq!(status(&mut workspace), ["M a", "A b"]);
    project.assert_mirrored(&workspace);
}

#[test]
fn a_failure_in_mid_scan_does_not_make_old_files_look_new() {
    let project = Project::plain(&[(".gitignore", "data/\n"), ("data/small", "old")]);
    // Large enough to be flushed before the scan reaches the other file.
    project.write("data/big", vec![0; 9 << 20]);
    let mut workspace = project.open();
    project.remove(".gitignore");
    fail_a_snapshot(&project, &mut workspace);
    assert_eq!(status(&mut workspace), ["D .gitignore"]);
    assert_eq!(project.captured(&workspace), ["data/big", "data/small"]);
}

#[test]
fn opening_names_the_folder_at_fault() {
    let project = Project::plain(&[("file", "")]);
    let error = |root, store| Workspace::open(root, store, Default::default()).err().unwrap().to_string();
    let (missing, blocked) = (project.home.join("missing"), project.root.join("file/store"));
    assert_eq!(error(&missing, &project.store), format!("cannot read the folder {}", missing.display()));
    assert!(error(&project.root, &blocked).contains(&format!("a snapshot in {}", blocked.display())));
}
