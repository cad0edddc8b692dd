//! Snapshots stay within their limits, and say what that leaves out.

use super::fixture::{NOTHING, Project, changes, status};
use crate::workspace::capture::Limits;

#[test]
fn an_oversized_file_is_named_once_and_its_changes_still_count() {
    let project = Project::plain(&[("small", "1")]);
    let mut workspace = project.open();
    let big = std::fs::File::create(project.root.join("big")).unwrap();
    big.set_len(65 << 20).unwrap();
    assert_eq!(status(&mut workspace), ["A big"]);
    assert_eq!(
        workspace.take_notices(),
        ["big is left out of snapshots, unless a call names it: it is larger than 64 MiB"]
    );
    big.set_len(66 << 20).unwrap();
    let change = changes(&mut workspace).remove(0);
    assert_eq!((change.path.as_str(), change.hunks), ("big", vec![]));
    assert_eq!(workspace.take_notices(), NOTHING);
    assert_eq!(project.captured(&workspace), ["small"]);
    big.set_len(5).unwrap();
    assert_eq!(status(&mut workspace), ["M big"]);
    project.assert_mirrored(&workspace);
}

#[test]
fn notices_do_not_flood_nor_does_the_baseline_use_them_up() {
    let project = Project::plain(&[]);
    for file in 0..30 {
        project.write(format!("old\n{file}"), "too big");
    }
    let mut workspace = project.open_with(Limits { file_bytes: 3, ..Limits::default() }, &[]);
    let notices = workspace.take_notices();
    assert_eq!(notices.len(), 11);
    assert!(notices[0].starts_with("old 0 is left out"));
    assert!(notices[10].starts_with("more files are left out"));
    project.write("new", "too big");
    workspace.snapshot().unwrap();
    assert!(workspace.take_notices()[0].starts_with("new is left out"));
}

#[test]
fn a_growing_file_cannot_use_up_the_room_of_the_others() {
    let project = Project::plain(&[]);
    let mut workspace = project.open_with(Limits { history_bytes: 25, ..Limits::default() }, &[]);
    for length in 10..14 {
        project.write("log", "x".repeat(length));
        assert_eq!(changes(&mut workspace).len(), 1);
    }
    project.write("code", "fits");
    workspace.snapshot().unwrap();
    assert_eq!(project.captured(&workspace), ["code"]);
    assert!(workspace.take_notices()[0].ends_with("its earlier versions take too much room"));
}

#[test]
fn the_baseline_and_the_run_each_have_their_own_room() {
    let project = Project::plain(&[("top", "12345"), ("deep/a", "67890")]);
    let mut workspace =
        project.open_with(Limits { baseline_bytes: 8, run_bytes: 8, ..Limits::default() }, &[]);
    assert!(workspace.take_notices()[0].starts_with("deep/a is left out"));
    project.write("x", "abcde");
    project.write("y", "fghij");
    assert_eq!(status(&mut workspace), ["A x", "A y"]);
    assert_eq!(project.captured(&workspace), ["top", "x"]);
    assert!(workspace.take_notices()[0].starts_with("y is left out"));
}

#[test]
fn bulk_data_cannot_displace_source() {
    let project = Project::plain(&[("a.csv", "12345"), ("b.csv", "67890"), ("z/main.py", "abcde")]);
    let mut workspace =
        project.open_with(Limits { baseline_bytes: 8, run_bytes: 8, ..Limits::default() }, &[]);
    for (path, text) in [("c.csv", "fghij"), ("d.csv", "klmno"), ("z/more.py", "pqrst")] {
        project.write(path, text);
    }
    workspace.snapshot().unwrap();
    let (source, bulk): (Vec<_>, Vec<_>) =
        project.captured(&workspace).into_iter().partition(|path| path.starts_with("z/"));
    assert_eq!((source, bulk.len()), (vec!["z/main.py".to_owned(), "z/more.py".to_owned()], 2));
}

#[test]
fn a_folder_with_too_many_names_is_named_and_its_old_files_are_never_added() {
    let project = Project::plain(&[("src/a", "1")]);
    for file in 0..50 {
        project.write(format!("data/{file}"), "old");
    }
    let mut workspace = project.open_with(Limits { names: 30, ..Limits::default() }, &[]);
    assert_eq!(project.captured(&workspace), ["src/a"]);
    let [notice] = &workspace.take_notices()[..] else { panic!("expected one notice") };
    assert!(notice.contains("changes may go unseen in data;"), "{notice}");
    project.write("data/7", "edited");
    project.write("src/b", "new");
    assert_eq!(status(&mut workspace), ["A src/b"]);
    assert_eq!(workspace.rescan().unwrap(), None);
}

#[test]
fn untracked_files_cannot_displace_tracked_ones() {
    let project = Project::committed(&[("src/deep/a", "1"), ("src/deep/b", "2"), ("src/c", "3")]);
    for file in 0..60 {
        project.write(format!("data/{}/{file}", file % 20), "junk");
    }
    let mut workspace = project.open_with(Limits { names: 30, ..Limits::default() }, &[]);
    assert!(workspace.take_notices()[0].contains(" more; run in a project's own folder"));
    project.write("src/deep/a", "edited");
    project.remove("src/c");
    assert_eq!(status(&mut workspace), ["D src/c", "M src/deep/a"]);
}
