//! Which deletions and additions are paired as renames.

use super::fixture::{Project, changes, numbered, status};

#[test]
fn a_moved_file_is_one_change_with_no_lines() {
    let project = Project::plain(&[("old", "text\n")]);
    let mut workspace = project.open();
    project.rename("old", "d/new");
    let [change] = &changes(&mut workspace)[..] else { panic!("expected one change") };
    assert_eq!((change.renamed_from.as_deref(), change.path.as_str()), (Some("old"), "d/new"));
    assert_eq!(change.before, change.after);
    assert_eq!((change.added, change.removed), (0, 0));
}

#[test]
fn a_move_with_an_edit_counts_only_the_edit() {
    let project = Project::plain(&[("old", &numbered("line", 20))]);
    let mut workspace = project.open();
    project.remove("old");
    project.write("new", numbered("line", 20).replace("line 7\n", "seven\n"));
    let [change] = &changes(&mut workspace)[..] else { panic!("expected one change") };
    assert_eq!((change.renamed_from.as_deref(), change.added, change.removed), (Some("old"), 1, 1));
}

#[test]
fn files_that_share_less_than_half_are_not_paired() {
    let project = Project::plain(&[("old", &numbered("line", 20))]);
    let mut workspace = project.open();
    project.remove("old");
    project.write("new", numbered("line", 5) + &numbered("other", 15));
    assert_eq!(status(&mut workspace), ["A new", "D old"]);
}

#[test]
fn the_closest_copy_takes_the_rename() {
    let project = Project::plain(&[("old", &numbered("line", 20))]);
    let mut workspace = project.open();
    project.remove("old");
    project.write("far", numbered("line", 14));
    project.write("near", numbered("line", 19));
    assert_eq!(status(&mut workspace), ["A far", "R old -> near"]);
}

#[test]
fn a_moved_folder_keeps_its_names_and_stays_watched() {
    let project = Project::plain(&[("a/x", "same"), ("a/y", "same"), ("a/deep/z", "z")]);
    let mut workspace = project.open();
    project.rename("a", "b");
    assert_eq!(status(&mut workspace), ["R a/deep/z -> b/deep/z", "R a/x -> b/x", "R a/y -> b/y"]);
    project.write("b/deep/z", "edited");
    assert_eq!(status(&mut workspace), ["M b/deep/z"]);
    project.assert_mirrored(&workspace);
}

#[test]
fn a_large_move_with_edits_is_paired_by_name() {
    let project = Project::plain(&[]);
    let text = |file: usize, lines| numbered(&format!("file {file}"), lines);
    for file in 0..120 {
        project.write(format!("a/{file}"), text(file, 10));
    }
    let mut workspace = project.open();
    project.remove("a");
    for file in 0..120 {
        project.write(format!("b/{file}"), text(file, 11));
    }
    let changes = changes(&mut workspace);
    assert_eq!(changes.len(), 120);
    for change in changes {
        assert_eq!(change.renamed_from, Some(change.path.replace("b/", "a/")));
    }
}
