//! Reverts one change in a file that has been changed again since.
//!
//! git's merge refuses changes to neighbouring lines. Here only changes to the same lines conflict, since a person
//! often adds a line right below one that the agent has edited.

use std::ops::Range;

use git2::{DiffHunk, ObjectType};

use super::store::{Store, object_id};
use super::tree::{EntryKind, TreeEntry};
use super::{lines, stored};
use crate::facts::{BlobId, HunkChoice, Reverted};

/// Some lines of the base, and the lines of another version that replace them.
type Replacement<'a> = (Range<usize>, &'a [&'a [u8]]);

/// `present` without `changes`, which come latest first. `None` if a change conflicts with a later edit.
pub fn revert(store: &Store, present: &BlobId, changes: &[Reverted]) -> Option<(TreeEntry, Vec<u8>)> {
    let load = |blob: &BlobId| {
        TreeEntry::of(blob).filter(|entry| entry.kind == EntryKind::File).zip(stored::text_of(store, blob))
    };
    let (TreeEntry { mut permissions, .. }, mut content) = load(present)?;
    for change in changes {
        let (before, wanted) = load(&change.before)?;
        let (after, base) = load(&change.after)?;
        if let Some(HunkChoice { index, without }) = &change.hunk {
            let (_, shown) = revert(store, &change.after, without)?;
            content = merge(&with_one_hunk(&wanted, &shown, *index)?, &content, &wanted)?;
            continue;
        }
        content = merge(&base, &content, &wanted)?;
        if permissions == after.permissions {
            permissions = before.permissions;
        }
    }
    Some((TreeEntry::new(EntryKind::File, permissions, object_id(ObjectType::Blob, &content)), content))
}

/// `old` with only one hunk of its diff to `new`. The hunks are those that a person was shown.
fn with_one_hunk(old: &[u8], new: &[u8], index: usize) -> Option<Vec<u8>> {
    let hunk = Ranges::of(&lines::patch(old, new, lines::CONTEXT_LINES).ok()?.hunk(index).ok()?.0);
    let mut changed = lines_of(old);
    changed.get(hunk.old.clone())?;
    changed.splice(hunk.old, lines_of(new).get(hunk.new)?.iter().copied());
    Some(changed.concat())
}

fn lines_of(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

/// The lines of a hunk on each side, from 0.
struct Ranges {
    old: Range<usize>,
    new: Range<usize>,
}

impl Ranges {
    fn of(hunk: &DiffHunk) -> Self {
        // As in a unified diff, a side with no lines starts at the line before the gap.
        let range = |start: u32, count: u32| {
            let first = (start - u32::from(count > 0)) as usize;
            first..first + count as usize
        };
        Self {
            old: range(hunk.old_start(), hunk.old_lines()),
            new: range(hunk.new_start(), hunk.new_lines()),
        }
    }
}

/// A three-way merge: applies to `base` the line replacements of both sides. `None` if any two overlap.
fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if base == ours || base == theirs || ours == theirs {
        return Some(if base == ours { theirs } else { ours }.to_vec());
    }
    let [base_lines, our_lines, their_lines] = [base, ours, theirs].map(lines_of);
    let mut all = replacements(base, ours, &our_lines)?;
    all.extend(replacements(base, theirs, &their_lines)?);
    all.sort_by_key(|(range, _)| (range.start, range.end));
    all.dedup();
    let mut merged: Vec<&[u8]> = Vec::new();
    let mut previous: Option<&Range<usize>> = None;
    for (range, lines) in &all {
        // Two insertions at the same line conflict too, since their order is unknown.
        if previous.is_some_and(|previous| range.start < previous.end || range == previous) {
            return None;
        }
        merged.extend(&base_lines[previous.map_or(0, |previous| previous.end)..range.start]);
        merged.extend(*lines);
        previous = Some(range);
    }
    merged.extend(&base_lines[previous.map_or(0, |previous| previous.end)..]);
    // A last line with no line end would run into the line that the other side put after it.
    let are_lines_whole = merged.iter().rev().skip(1).all(|line| line.ends_with(b"\n"));
    are_lines_whole.then(|| merged.concat())
}

/// `None` for binary files.
fn replacements<'a>(base: &[u8], other: &[u8], lines: &'a [&'a [u8]]) -> Option<Vec<Replacement<'a>>> {
    let patch = lines::patch(base, other, 0).ok()?;
    let replacement = |index| {
        let Ranges { old, new } = Ranges::of(&patch.hunk(index).ok()?.0);
        Some((old, lines.get(new)?))
    };
    (0..patch.num_hunks()).map(replacement).collect::<Option<Vec<_>>>().filter(|found| !found.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without_agents_change(before: &str, after: &str, present: &str) -> Option<String> {
        merge(after.as_bytes(), present.as_bytes(), before.as_bytes())
            .map(|text| String::from_utf8(text).unwrap())
    }

    #[test]
    fn a_change_comes_out_beside_a_neighbouring_one() {
        assert_eq!(without_agents_change("a\nb\n", "a\nB\n", "a\nB\nmine\n").unwrap(), "a\nb\nmine\n");
        assert_eq!(without_agents_change("a\nb\n", "a\nB\n", "a\nmine\nB\n").unwrap(), "a\nmine\nb\n");
        assert_eq!(without_agents_change("a\n", "a\nnew\n", "mine\nnew\n").unwrap(), "mine\n");
    }

    #[test]
    fn changes_to_the_same_lines_and_binary_files_conflict() {
        assert_eq!(without_agents_change("a\nb\n", "a\nB\n", "a\nB mine\n"), None);
        assert_eq!(without_agents_change("a\n", "a\nx\ny\n", "a\nx\nmine\ny\n"), None);
        assert_eq!(without_agents_change("a\nb\nc\n", "a\nc\n", "a\nmine\nc\n"), None);
        assert_eq!(without_agents_change("a\nb", "a\nB\n", "a\nB\nmine\n"), None);
        assert_eq!(without_agents_change("\0a\nb\n", "\0a\nB\n", "\0a\nB\nmine\n"), None);
    }
}
