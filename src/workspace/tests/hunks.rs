//! The line counts and hunks that go into the journal.

use super::fixture::{Project, changes, numbered};
use crate::facts::{Change, Hunk};

fn edit(old: &str, new: &str) -> Change {
    let project = Project::plain(&[("a", old)]);
    let mut workspace = project.open();
    project.write("a", new);
    changes(&mut workspace).remove(0)
}

fn hunk(old: (u32, u32, &str), new: (u32, u32, &str)) -> Hunk {
    let ((old_start, old_lines, old_text), (new_start, new_lines, new_text)) = (old, new);
    Hunk {
        old_start,
        old_lines,
        new_start,
        new_lines,
        old_text: old_text.into(),
        new_text: new_text.into(),
        context: String::new(),
    }
}

#[test]
fn each_run_of_changed_lines_is_a_hunk() {
    let change = edit("a\nb\nc\nd\ne\n", "a\nB\nc\ne\nf\ng");
    assert_eq!((change.added, change.removed), (3, 2));
    let expected = [
        hunk((2, 1, "b\n"), (2, 1, "B\n")),
        hunk((4, 1, "d\n"), (3, 0, "")),
        hunk((5, 0, ""), (5, 2, "f\ng")),
    ];
    assert_eq!(change.hunks, expected);
}

#[test]
fn the_last_hunk_spans_the_edits_that_have_none_of_their_own() {
    let old = numbered("line", 300);
    let change = edit(&old, &old.replace("0\n", "0 edited\n"));
    assert_eq!((change.added, change.removed, change.hunks.len()), (30, 30, 20));
    let last = &change.hunks[19];
    assert_eq!((last.old_start, last.old_lines, last.new_start, last.new_lines), (200, 101, 200, 101));
}

#[test]
fn text_is_clipped_between_characters_and_counts_are_not() {
    let change = edit("", &format!("{}\n{}", "語".repeat(200), numbered("line", 500)));
    assert_eq!(change.added, 501);
    assert_eq!(change.hunks[0].new_text, "語".repeat(133));
}

#[test]
fn a_binary_file_has_no_lines() {
    let change = edit("a\0\n", "b\0\n");
    assert_eq!((change.added, change.removed, change.hunks), (0, 0, vec![]));
}

#[test]
fn only_the_first_files_of_a_large_change_carry_text() {
    let project = Project::plain(&[]);
    let mut workspace = project.open();
    for file in 0..60 {
        project.write(file.to_string(), "new\n");
    }
    let changes = changes(&mut workspace);
    assert_eq!(changes.iter().map(|change| change.added).sum::<u32>(), 60);
    assert_eq!(changes.iter().filter(|change| !change.hunks[0].new_text.is_empty()).count(), 50);
}

#[test]
fn a_hunk_names_the_blocks_that_it_lies_in_and_what_it_decorates() {
    let class = |body: &str| format!("class A:\n    def first(self):\n        pass\n\n{body}");
    let before = class("    def second(self):\n        check()\n");
    let context = |body: &str| edit(&before, &class(body)).hunks.remove(0).context;
    assert_eq!(context("    def second(self):\n"), "def second(self):\nclass A:");
    assert_eq!(context("    @skip\n    def second(self):\n        check()\n"), "class A:\ndef second(self):");
}

#[test]
fn a_hunks_text_is_not_cut_inside_a_word_that_may_be_a_secret() {
    let project = Project::plain(&[]);
    let mut workspace = project.open();
    let filler = "word ".repeat(78);
    project.write("a", format!("{filler}ghp_{}\n", "a1".repeat(18)));
    assert_eq!(changes(&mut workspace)[0].hunks[0].new_text, filler);
}
