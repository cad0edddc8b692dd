//! Unified diffs between two snapshots, read from the store alone.

use super::fixture::{Project, changes, numbered};
use crate::facts::{Change, FileDiff};

fn diff_of(project: &Project, paths: &[&str], edit: impl FnOnce()) -> Vec<FileDiff> {
    let mut workspace = project.open();
    edit();
    let mut changes = changes(&mut workspace);
    changes.retain(|change| change.paths().any(|path| paths.contains(&path.as_str())));
    project.diff(&changes).unwrap()
}

#[test]
fn only_the_named_files_are_shown_with_context_and_no_line_ends() {
    let project = Project::plain(&[("d/a", "1\r\n2\r\n3\r\n4\r\n5"), ("gone", "x\n"), ("other", "1")]);
    let files = diff_of(&project, &["d/a", "gone", "unknown"], || {
        project.write("d/a", "1\r\n2\r\n3\r\n4\r\nfive");
        project.write("other", "2");
        project.remove("gone");
    });
    let counts: Vec<_> = files.iter().map(|file| (file.path.as_str(), file.added, file.removed)).collect();
    assert_eq!(counts, [("d/a", 1, 1), ("gone", 0, 1)]);
    assert_eq!(files[0].lines, ["@@ -2,4 +2,4 @@", " 2", " 3", " 4", "-5", "+five"]);
    assert_eq!(files[1].lines, ["@@ -1 +0,0 @@", "-x"]);
}

#[test]
fn what_lines_cannot_show_is_given_as_a_remark() {
    let project = Project::plain(&[("binary", "\0a"), ("old", "text\n"), ("run", "echo\n")]);
    project.chmod("run", 0o644);
    let files = diff_of(&project, &["big", "binary", "old", "run"], || {
        std::fs::File::create(project.root.join("big")).unwrap().set_len(11 << 20).unwrap();
        project.write("binary", "\0b");
        project.rename("old", "new");
        project.chmod("run", 0o755);
    });
    let lines: Vec<_> = files.into_iter().flat_map(|file| file.lines).collect();
    let remarks =
        ["too large to show", "binary file", "renamed from old", "mode changed from 100644 to 100755"];
    assert_eq!(lines, remarks.map(|remark| format!("@@ {remark} @@")));
}

#[test]
fn long_diffs_are_cut_and_say_by_how_much() {
    let project = Project::plain(&[]);
    let names = ["a", "b", "c", "d"];
    let files = diff_of(&project, &names, || {
        for name in names {
            project.write(name, "x".repeat(5000) + &numbered(name, 2000));
        }
    });
    assert!(files.iter().all(|file| file.added == 2000));
    assert_eq!(files[0].lines[1].len(), 1000);
    assert_eq!(files[0].lines[1500..], ["@@ lines not shown: 501 @@"]);
    assert_eq!(files[3].lines, ["@@ lines not shown: 2001 @@"]);
}

#[test]
fn an_unknown_snapshot_is_an_error() {
    let project = Project::plain(&[]);
    project.open();
    let after = Some(format!("{}:100644", "1".repeat(40)).as_str().into());
    let error = project.diff(&[Change { path: "a".into(), after, ..Change::default() }]).unwrap_err();
    assert!(error.to_string().starts_with("cannot compare the snapshots"));
}
