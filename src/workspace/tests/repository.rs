//! The user's repository, in any state or absent, is read but never written or depended on.

use std::fs;

use git2::{ObjectType, Oid};

use super::fixture::{NOTHING, Project, files_in, status};
use crate::workspace::capture::Limits;
use crate::workspace::store::Store;
use crate::workspace::{branch, find_root, git, seed};

/// A repository with one packed file and one loose one.
fn packed_and_loose() -> Project {
    let project = Project::committed(&[("packed", "in a pack\n")]);
    project.git(&["gc"]);
    project.write("loose", "a loose object\n");
    project.commit_in(".");
    project
}

#[test]
fn the_baseline_of_a_dirty_tree_is_the_disk() {
    let project = Project::committed(&[("edited", "1"), ("staged", "2"), ("deleted", "3")]);
    project.write("staged", "in the index");
    project.git(&["add", "staged"]);
    for path in ["edited", "staged", "untracked"] {
        project.write(path, format!("{path} on disk"));
    }
    project.remove("deleted");
    let mut workspace = project.open();
    project.assert_mirrored(&workspace);
    assert_eq!(workspace.snapshot().unwrap(), None);
}

#[test]
fn bytes_that_git_would_convert_are_stored_raw() {
    let project = Project::committed(&[(".gitattributes", "* text=auto\n"), ("dos", "a\r\nb\r\n")]);
    project.assert_mirrored(&project.open());
}

#[test]
fn an_empty_folder_works_with_a_new_repository_or_none() {
    for has_repository in [false, true] {
        let project = Project::plain(&[]);
        if has_repository {
            project.git(&["init"]);
        }
        let mut workspace = project.open();
        assert_eq!(project.captured(&workspace), NOTHING);
        project.write("a", "1");
        assert_eq!(status(&mut workspace), ["A a"]);
        assert_eq!(workspace.take_notices(), NOTHING);
        assert_eq!(project.root.join(".git").exists(), has_repository);
    }
}

#[test]
fn a_repository_that_libgit2_cannot_open_works() {
    let project = Project::plain(&[(".gitignore", "*.env\n"), ("tracked.env", "1")]);
    project.git(&["init", "--object-format=sha256"]);
    project.commit_in(".");
    project.git(&["update-index", "--split-index"]);
    project.assert_mirrored(&project.open());
}

#[test]
fn a_linked_worktree_has_its_own_root_branch_and_tracked_files() {
    let mut project = Project::committed(&[(".gitignore", "*.env\n"), ("d/tracked.env", "1")]);
    project.git(&["worktree", "add", "-b", "fix/it", "../linked"]);
    project.root = project.home.join("linked");
    assert_eq!(find_root(&project.root.join("d")), project.root);
    assert_eq!(branch(&project.root).as_deref(), Some("fix/it"));
    assert_eq!(project.captured(&project.open()), [".gitignore", "d/tracked.env"]);
}

#[test]
fn root_and_branch_follow_the_repository() {
    let project = Project::plain(&[("d/a", "")]);
    let inner = project.root.join("d");
    assert_eq!((find_root(&inner), branch(&inner)), (inner.clone(), None));
    project.commit_in(".");
    assert_eq!((find_root(&inner), branch(&inner)), (project.root.clone(), Some("main".into())));
    project.git(&["checkout", "--detach"]);
    assert_eq!(branch(&project.root), None);
}

#[test]
fn the_configured_excludes_file_is_found() {
    let project = Project::committed(&[("a", "")]);
    project.git(&["config", "core.excludesFile", "../mine"]);
    assert_eq!(git::global_excludes(&project.root), Some(project.root.join("../mine")));
}

#[test]
fn a_broken_index_is_reported_and_the_rest_is_covered() {
    let project = Project::committed(&[("a", "1")]);
    project.write(".git/index", "torn");
    let mut workspace = project.open();
    project.assert_mirrored(&workspace);
    assert!(workspace.take_notices()[0].starts_with("tracked files that match an ignore rule are left out"));
}

#[test]
fn not_one_byte_or_time_in_the_repository_changes() {
    let project = packed_and_loose();
    let repository = project.root.join(".git");
    let state = || {
        let files = files_in(&repository);
        let modified = |path| fs::metadata(repository.join(path)).unwrap().modified().unwrap();
        (files.keys().cloned().map(modified).collect::<Vec<_>>(), files)
    };
    // This leaves the index out of date, and git would normally refresh the index.
    project.write("packed", "in a pack\n");
    let before = state();

    let mut workspace = project.open();
    project.write("copy", "in a pack\n");
    project.write("loose", "edited\n");
    assert_eq!(status(&mut workspace), ["A copy", "M loose"]);
    assert_eq!(workspace.rescan().unwrap(), None);
    drop(workspace);
    project.assert_mirrored(&project.open());
    assert_eq!(state(), before);
}

#[test]
fn committed_files_take_no_room_and_outlive_the_repository() {
    let project = packed_and_loose();
    let mut workspace = project.open_with(Limits { baseline_bytes: 0, ..Limits::default() }, &[]);
    let baseline = workspace.tree();
    let original = project.on_disk();
    project.remove(".git");
    project.remove("packed");
    project.write("loose", "edited\n");
    assert_eq!(status(&mut workspace), ["M loose", "D packed"]);
    assert_eq!(project.stored(&baseline), original);
}

#[test]
fn an_object_that_a_crash_left_empty_is_not_trusted() {
    let project = Project::committed(&[("a", "text")]);
    let id = Oid::hash_object(ObjectType::Blob, b"text").unwrap().to_string();
    let object = format!(".git/objects/{}/{}", &id[..2], &id[2..]);
    project.remove(&object);
    project.write(&object, "");
    project.assert_mirrored(&project.open());
}

#[test]
fn a_store_that_cannot_link_copies_the_last_commit_without_its_history() {
    let project = Project::committed(&[("a", "old")]);
    project.write("a", "new");
    project.commit_in(".");
    let store = Store::create(&project.store, None).unwrap();
    seed::copy_head(&project.root, &store).unwrap();
    let read = |bytes| store.read(Oid::hash_object(ObjectType::Blob, bytes).unwrap()).ok();
    assert_eq!((read(b"new"), read(b"old")), (Some(b"new".to_vec()), None));
}
