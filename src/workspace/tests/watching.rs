//! A snapshot sees every write that returned before it, with a watcher or without.

use std::fs;

use super::fixture::{Project, changes, status};

#[test]
fn a_write_in_folders_made_a_moment_before_is_seen() {
    let project = Project::plain(&[]);
    let mut workspace = project.open();
    for round in 0..50 {
        let path = format!("{round}/a/b/c/file");
        project.write(&path, "one");
        assert_eq!(status(&mut workspace), [format!("A {path}")]);
        project.write(&path, "two");
        assert_eq!(status(&mut workspace), [format!("M {path}")]);
    }
}

#[test]
fn a_burst_of_writes_is_seen_whole() {
    let project = Project::plain(&[]);
    let mut workspace = project.open();
    for file in 0..1000 {
        project.write(format!("{}/{file}", file % 10), file.to_string());
    }
    assert_eq!(changes(&mut workspace).len(), 1000);
    project.assert_mirrored(&workspace);
}

#[test]
fn folders_that_swap_names_are_watched_under_their_new_ones() {
    let project = Project::plain(&[("a/d/file", "a"), ("b/d/file", "b")]);
    let mut workspace = project.open();
    for (from, to) in [("a", "spare"), ("b", "a"), ("spare", "b")] {
        project.rename(from, to);
    }
    assert_eq!(status(&mut workspace), ["M a/d/file", "M b/d/file"]);
    project.write("a/d/file", "edited");
    assert_eq!(status(&mut workspace), ["M a/d/file"]);
}

#[test]
fn a_root_that_is_deleted_and_made_again_is_followed() {
    let project = Project::plain(&[("a", "1")]);
    let mut workspace = project.open();
    fs::remove_dir_all(&project.root).unwrap();
    assert_eq!(status(&mut workspace), ["D a"]);
    project.write("b", "2");
    assert!(workspace.is_dirty());
    assert_eq!(status(&mut workspace), ["A b"]);
    project.write("c", "3");
    assert_eq!(status(&mut workspace), ["A c"]);
}

#[test]
fn a_rescan_finds_a_write_through_an_outside_hard_link() {
    let project = Project::plain(&[("a", "one")]);
    fs::hard_link(project.root.join("a"), project.home.join("alias")).unwrap();
    let mut workspace = project.open();
    project.write("../alias", "two");
    assert_eq!(workspace.rescan().unwrap().unwrap().changes[0].path, "a");
    project.assert_mirrored(&workspace);
}

#[test]
#[cfg(target_os = "linux")]
fn our_own_reads_and_ignored_folders_leave_the_workspace_clean() {
    let project = Project::committed(&[(".gitignore", "build/\n"), ("a", "one")]);
    project.write("build/out", "1");
    let mut workspace = project.open();
    project.write("build/out", "2");
    let hints = workspace.scanners[0].watch.hints();
    assert!(hints.are_complete);
    assert_eq!(hints.paths, [].into());
    assert!(!workspace.is_dirty());
}

#[test]
fn without_a_watcher_snapshots_scan_and_say_so() {
    let project = Project::plain(&[("d/a", "one")]);
    let mut workspace = project.open();
    let scanner = &mut workspace.scanners[0];
    scanner
        .watch
        .give_up(&notify::Error::new(notify::ErrorKind::MaxFilesWatch), &mut workspace.capture.notices);
    project.write("d/a", "two");
    assert!(workspace.is_dirty());
    assert_eq!(status(&mut workspace), ["M d/a"]);
    assert!(workspace.take_notices()[0].contains("fs.inotify.max_user_watches"));
}
