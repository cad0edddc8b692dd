//! Snapshots cover what is tracked and what is not ignored, and old files are never called new.

use std::fs;

use super::fixture::{NOTHING, Project, status};

#[test]
fn ignored_files_and_tool_caches_are_left_out() {
    let project = Project::plain(&[(".gitignore", "*.log\n/build/\n"), ("a.log", ""), ("build/out", "")]);
    let mut workspace = project.open();
    for path in ["d/b.log", "build/new", "d/node_modules/x", "target/CACHEDIR.TAG", "target/x", "d/build/x"] {
        project.write(path, "new");
    }
    assert_eq!(status(&mut workspace), ["A d/build/x"]);
    assert_eq!(project.captured(&workspace), [".gitignore", "d/build/x"]);
}

#[test]
fn a_nested_rule_can_bring_back_a_file_but_not_from_an_ignored_folder() {
    let project = Project::plain(&[
        (".gitignore", "*.gen\nout/\n"),
        ("keep.gen", ""),
        ("d/.gitignore", "!keep.gen\n"),
        ("d/keep.gen", ""),
        ("d/other.gen", ""),
        ("out/.gitignore", "!keep.gen\n"),
        ("out/keep.gen", ""),
    ]);
    assert_eq!(project.captured(&project.open()), [".gitignore", "d/.gitignore", "d/keep.gen"]);
}

#[test]
fn patterns_are_read_as_git_reads_them() {
    let rules = "\u{feff}first\r\n{a,b}\n[z-a\nlast";
    let project =
        Project::plain(&[(".gitignore", rules), ("first", ""), ("a", ""), ("{a,b}", ""), ("last", "")]);
    assert_eq!(project.captured(&project.open()), [".gitignore", "a"]);
}

#[test]
fn tracked_files_are_covered_even_if_ignored() {
    let project = Project::committed(&[(".gitignore", "*.env\nout/\n"), ("a.env", "1"), ("out/d/kept", "2")]);
    let mut workspace = project.open();
    for path in ["a.env", "b.env", "out/d/kept", "out/d/junk"] {
        project.write(path, "edited");
    }
    assert_eq!(status(&mut workspace), ["M a.env", "M out/d/kept", "A b.env (Ignored)"]);
}

#[test]
fn a_file_that_becomes_tracked_is_covered_without_being_added() {
    let project = Project::committed(&[(".gitignore", "out/\n")]);
    project.write("out/d/old", "one");
    let mut workspace = project.open();
    project.git(&["add", "--force", "out/d/old"]);
    assert_eq!(status(&mut workspace), NOTHING);
    project.write("out/d/old", "two");
    assert_eq!(status(&mut workspace), ["M out/d/old"]);
}

#[test]
fn files_that_stop_being_ignored_are_covered_without_being_added() {
    let project = Project::plain(&[(".gitignore", "notes\ndata/\n"), ("notes", "text"), ("data/d/a", "1")]);
    let mut workspace = project.open();
    project.remove(".gitignore");
    assert_eq!(status(&mut workspace), ["D .gitignore"]);
    project.assert_mirrored(&workspace);
    project.write("data/d/a", "2");
    project.write("data/d/b", "new");
    assert_eq!(status(&mut workspace), ["M data/d/a", "A data/d/b"]);
}

#[test]
fn a_new_rule_hides_only_files_that_were_not_covered() {
    let project = Project::plain(&[("a.txt", "1"), ("d/b", "2")]);
    let mut workspace = project.open();
    project.write(".gitignore", "*.txt\nd/\n");
    assert_eq!(status(&mut workspace), ["A .gitignore"]);
    for path in ["a.txt", "new.txt", "d/b", "d/new"] {
        project.write(path, "edited");
    }
    assert_eq!(status(&mut workspace), ["M a.txt", "M d/b", "A d/new (Ignored)", "A new.txt (Ignored)"]);
}

#[test]
fn excludes_outside_the_tree_apply_and_are_read_again() {
    let project = Project::committed(&[("a", "")]);
    project.write(".git/info/exclude", "local\n");
    fs::write(project.global_excludes(), "global\n").unwrap();
    project.write("local", "");
    project.write("global", "");
    let mut workspace = project.open();
    assert_eq!(project.captured(&workspace), ["a"]);
    project.write(".git/info/exclude", "");
    assert_eq!(status(&mut workspace), NOTHING);
    assert_eq!(project.captured(&workspace), ["a", "local"]);
    fs::remove_file(project.global_excludes()).unwrap();
    assert_eq!(status(&mut workspace), NOTHING);
    project.assert_mirrored(&workspace);
}

#[test]
fn a_nested_repository_is_a_folder_with_its_own_tracked_files() {
    let project = Project::committed(&[(".gitignore", "*.gen\n")]);
    project.write("lib/a", "1");
    project.write("lib/tracked.gen", "2");
    project.commit_in("lib");
    project.git(&["init", "unborn"]);
    project.write("unborn/b", "3");
    let mut workspace = project.open();
    project.assert_mirrored(&workspace);
    for path in ["lib/a", "lib/tracked.gen", "lib/untracked.gen", "unborn/b"] {
        project.write(path, "edited");
    }
    assert_eq!(
        status(&mut workspace),
        ["M lib/a", "M lib/tracked.gen", "M unborn/b", "A lib/untracked.gen (Ignored)"]
    );
    project.commit_in("lib");
    assert_eq!(status(&mut workspace), NOTHING);
}
