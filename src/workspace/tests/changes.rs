//! What a snapshot reports of edits, additions, deletions and changes of kind.

use super::fixture::{NOTHING, Project, changes, status};

#[test]
fn edits_additions_and_deletions_are_reported_once_in_path_order() {
    let project = Project::committed(&[("src/a.rs", "a\n"), ("gone", "old\n"), ("same", "same\n")]);
    let mut workspace = project.open();
    let baseline = workspace.tree();
    let original = project.on_disk();
    project.write("src/a.rs", "b\n");
    project.write("docs/new.md", "new\n");
    project.remove("gone");

    assert_eq!(status(&mut workspace), ["A docs/new.md", "D gone", "M src/a.rs"]);
    assert_eq!(workspace.snapshot().unwrap(), None);
    project.assert_mirrored(&workspace);
    assert_eq!(project.stored(&baseline), original);
    assert_eq!(workspace.take_notices(), NOTHING);
}

#[test]
fn writes_that_leave_nothing_different_make_no_snapshot() {
    let project = Project::plain(&[("a", "one")]);
    let mut workspace = project.open();
    project.write("a", "two");
    project.write("a", "one");
    project.write("empty/scratch", "x");
    project.remove("empty");
    assert_eq!(workspace.snapshot().unwrap(), None);
}

#[test]
fn undoing_an_edit_brings_back_the_same_ids() {
    let project = Project::plain(&[("a", "one")]);
    let mut workspace = project.open();
    let baseline = workspace.tree();
    project.write("a", "two");
    let edit = changes(&mut workspace).remove(0);
    assert_ne!(workspace.tree(), baseline);
    project.write("a", "one");
    let undo = changes(&mut workspace).remove(0);
    assert_eq!((undo.before, undo.after), (edit.after, edit.before));
    assert_eq!(workspace.tree(), baseline);
}

#[test]
fn a_save_through_a_temporary_file_is_an_edit() {
    let project = Project::plain(&[("a", "one")]);
    let mut workspace = project.open();
    project.write("a.tmp", "two");
    project.rename("a.tmp", "a");
    assert_eq!(status(&mut workspace), ["M a"]);
}

#[test]
fn deleting_a_folder_deletes_each_file_in_it() {
    let project = Project::plain(&[("d/a", "1"), ("d/e/b", "2"), ("other", "3")]);
    let mut workspace = project.open();
    project.remove("d");
    assert_eq!(status(&mut workspace), ["D d/a", "D d/e/b"]);
    project.assert_mirrored(&workspace);
}

#[test]
fn a_file_and_a_folder_can_take_each_others_place() {
    let project = Project::plain(&[("x", "file")]);
    let mut workspace = project.open();
    project.remove("x");
    project.write("x/inner", "nested");
    assert_eq!(status(&mut workspace), ["D x", "A x/inner"]);
    project.assert_mirrored(&workspace);
    project.remove("x");
    project.write("x", "again");
    assert_eq!(status(&mut workspace), ["A x", "D x/inner"]);
    project.assert_mirrored(&workspace);
}

#[test]
fn every_permission_bit_is_kept() {
    let project = Project::plain(&[("run", "echo\n")]);
    project.chmod("run", 0o644);
    let mut workspace = project.open();
    for mode in [0o755, 0o600] {
        project.chmod("run", mode);
        let change = changes(&mut workspace).remove(0);
        assert_ne!(change.before, change.after);
        assert_eq!((change.added, change.removed), (0, 0));
        project.assert_mirrored(&workspace);
    }
}

#[test]
fn a_folders_permissions_change_the_tree_but_no_file() {
    let project = Project::plain(&[("d/a", "1")]);
    project.chmod("d", 0o755);
    let mut workspace = project.open();
    project.chmod("d", 0o700);
    assert_eq!(workspace.snapshot().unwrap().unwrap().changes, []);
}

#[test]
fn symlinks_are_stored_and_never_followed() {
    let project = Project::plain(&[("../outside/a", "private"), ("d/a", "ours"), ("file", "nowhere")]);
    project.link("loop", ".");
    let mut workspace = project.open();
    project.remove("d");
    project.link("d", "../outside");
    project.remove("file");
    project.link("file", "nowhere");
    assert_eq!(status(&mut workspace), ["A d", "D d/a", "M file"]);
    project.write("../outside/a", "changed");
    assert_eq!(workspace.rescan().unwrap(), None);
    project.assert_mirrored(&workspace);
}
