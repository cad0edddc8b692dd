//! Compares files line by line: briefly for the journal, and as a unified diff for people.
//!
//! Line counts are always complete. Text is clipped, so that no file can flood a journal or a screen.

use anyhow::Result;
use git2::{DiffOptions, Patch};

use super::store::Store;
use super::stored::{MAX_TEXT_BYTES, text_of};
use super::tree::{Difference, TreeEntry};
use super::{clues, renames};
use crate::facts::{BlobId, Change, FileDiff, Hunk, Place};
use crate::text::path_text;

const MAX_HUNKS: usize = 20;
const MAX_HUNK_TEXT_BYTES: usize = 400;
/// A little more is collected than is kept, so that a later line cannot fill the gap of a character that did not fit.
const GATHERED_TEXT_BYTES: usize = MAX_HUNK_TEXT_BYTES + char::MAX_LEN_UTF8;
/// A word that is longer than this is cut, since so long a prefix of a secret is still recognised.
const LONGEST_DROPPED_WORD: usize = 100;
const MAX_FILES_WITH_TEXT: usize = 50;

const MAX_HEADINGS: usize = 3;
const MAX_HEADING_CHARS: usize = 160;

pub const CONTEXT_LINES: u32 = 3;
const MAX_DIFF_LINES: usize = 4000;
/// Keeps one generated file from using up all the lines.
const MAX_DIFF_LINES_PER_FILE: usize = 1500;
/// For a file that is shown by itself.
const MAX_LINES_OF_ONE_DIFF: usize = 50_000;
const MAX_DIFF_LINE_BYTES: usize = 1000;

/// Each difference may come with a text that replaces its new content.
pub fn diff(
    store: &Store,
    differences: impl Iterator<Item = (Difference, Option<Vec<u8>>)>,
) -> Result<Vec<FileDiff>> {
    let mut lines_left = MAX_DIFF_LINES;
    let mut files = Vec::new();
    for (difference, new_text) in differences {
        let file = file_diff(store, &difference, new_text, lines_left.min(MAX_DIFF_LINES_PER_FILE))?;
        lines_left = lines_left.saturating_sub(file.lines.len());
        files.push(file);
    }
    Ok(files)
}

pub fn long_diff(store: &Store, (difference, new_text): (Difference, Option<Vec<u8>>)) -> Result<FileDiff> {
    file_diff(store, &difference, new_text, MAX_LINES_OF_ONE_DIFF)
}

/// Describes one snapshot's differences for the journal.
pub fn changes(store: &Store, differences: Vec<Difference>) -> Result<Vec<Change>> {
    let mut differences = renames::detect(store, differences)?;
    differences.sort_by_key(|difference| difference.place);
    let describe = |(position, difference)| change(store, difference, position < MAX_FILES_WITH_TEXT);
    differences.iter().enumerate().map(describe).collect()
}

/// Lines added and removed between two contents. A missing content counts as empty.
pub fn between(store: &Store, before: Option<&BlobId>, after: Option<&BlobId>) -> Option<(u32, u32)> {
    let read = |blob: Option<&BlobId>| match blob {
        Some(blob) => text_of(store, blob),
        None => Some(Vec::new()),
    };
    let (_, added, removed) = patch(&read(before)?, &read(after)?, 0).ok()?.line_stats().ok()?;
    added.try_into().ok().zip(removed.try_into().ok())
}

fn change(store: &Store, difference: &Difference, with_text: bool) -> Result<Change> {
    let mut change = Change {
        path: path_text::escape(&difference.path),
        place: difference.place,
        is_through_link: difference.is_through_link,
        before: difference.before.map(TreeEntry::blob_id),
        after: difference.after.map(TreeEntry::blob_id),
        renamed_from: difference.renamed_from.as_deref().map(path_text::escape),
        ..Change::default()
    };
    let Some((old, new)) = contents(store, difference)? else { return Ok(change) };
    let patch = patch(&old, &new, 0)?;
    change.clues = clues::read(&patch, &new)?;
    for index in 0..patch.num_hunks() {
        let (range, line_count) = patch.hunk(index)?;
        change.added += range.new_lines();
        change.removed += range.old_lines();
        if let Some(last) = change.hunks.get_mut(MAX_HUNKS - 1) {
            widen(&mut last.old_start, &mut last.old_lines, range.old_start(), range.old_lines());
            widen(&mut last.new_start, &mut last.new_lines, range.new_start(), range.new_lines());
        } else {
            change.hunks.push(Hunk {
                old_start: range.old_start(),
                old_lines: range.old_lines(),
                new_start: range.new_start(),
                new_lines: range.new_lines(),
                ..Hunk::default()
            });
        }
        if !with_text {
            continue;
        }
        let hunk = &mut change.hunks[index.min(MAX_HUNKS - 1)];
        for line in 0..line_count {
            let line = patch.line_in_hunk(index, line)?;
            match line.origin() {
                '-' => append_clipped(&mut hunk.old_text, line.content(), GATHERED_TEXT_BYTES),
                '+' => append_clipped(&mut hunk.new_text, line.content(), GATHERED_TEXT_BYTES),
                _ => {}
            }
        }
    }
    for text in change.hunks.iter_mut().flat_map(|hunk| [&mut hunk.old_text, &mut hunk.new_text]) {
        cut_between_words(text, MAX_HUNK_TEXT_BYTES);
    }
    if with_text && !change.hunks.is_empty() {
        let text = String::from_utf8_lossy(&new);
        let lines: Vec<&str> = text.lines().collect();
        for hunk in &mut change.hunks {
            hunk.context = context(&lines, hunk);
        }
    }
    Ok(change)
}

/// Computes [`Hunk::context`]. Blocks are found by indentation, which works for formatted code in any language.
fn context(lines: &[&str], hunk: &Hunk) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let start = (hunk.new_start as usize).saturating_sub(usize::from(hunk.new_lines > 0)).min(lines.len());
    let (above, rest) = lines.split_at(start);
    let own = hunk.new_text.lines().chain(hunk.old_text.lines()).find(|line| !line.trim().is_empty());
    let mut depth = own.map_or(0, indent);
    let headings = above.iter().rev().filter(|line| !line.trim().is_empty()).filter(|line| {
        let encloses = indent(line) < depth;
        depth = depth.min(indent(line));
        encloses
    });
    let is_decorator =
        |line: &str| line.trim_start().starts_with(['@', '[']) || line.trim_start().starts_with("#[");
    let mut context: Vec<&&str> = headings.take(MAX_HEADINGS).collect();
    if hunk.new_text.lines().last().is_some_and(is_decorator) {
        context.extend(rest.iter().skip(hunk.new_lines as usize).find(|line| !is_decorator(line)));
    }
    let clipped = |line: &&str| line.trim().chars().take(MAX_HEADING_CHARS).collect::<String>();
    context.into_iter().map(clipped).collect::<Vec<_>>().join("\n")
}

/// Extends a range of lines to the end of a later range. An empty range starts at the line before the gap.
fn widen(start: &mut u32, lines: &mut u32, later_start: u32, later_lines: u32) {
    *start += u32::from(*lines == 0);
    *lines = later_start + later_lines.max(1) - *start;
}

fn file_diff(
    store: &Store,
    difference: &Difference,
    new_text: Option<Vec<u8>>,
    max_lines: usize,
) -> Result<FileDiff> {
    let mut file = FileDiff { path: path_text::escape(&difference.path), ..FileDiff::default() };
    if let Some(old_path) = &difference.renamed_from {
        file.lines.push(remark(&tr!("renamed from %{path}", path = path_text::escape(old_path))));
    }
    if difference.is_captured()
        && let (Some(before), Some(after)) = (difference.before, difference.after)
        && before.mode() != after.mode()
    {
        let [old, new] = [before, after].map(|entry| format!("{:o}", entry.mode()));
        file.lines.push(remark(&tr!("mode changed from %{old} to %{new}", old, new)));
    }
    let Some((old, new)) = contents(store, difference)? else {
        let reason = match difference.place {
            _ if !difference.is_captured() => Some(tr!("left out of snapshots")),
            _ if difference.before.map(|entry| entry.id) == difference.after.map(|entry| entry.id) => None,
            Place::Project => Some(tr!("too large to show")),
            _ => Some(tr!("not shown, since it may hold secrets")),
        };
        file.lines.extend(reason.map(remark));
        return Ok(file);
    };
    let new = new_text.unwrap_or(new);
    let patch = patch(&old, &new, CONTEXT_LINES)?;
    if patch.delta().flags().is_binary() {
        file.lines.push(remark(tr!("binary file")));
    }

    let mut lines_cut = 0;
    let mut show = |mut line: String, content: &[u8]| {
        if file.lines.len() < max_lines {
            let content = content.strip_suffix(b"\n").unwrap_or(content);
            let content = content.strip_suffix(b"\r").unwrap_or(content);
            append_clipped(&mut line, content, MAX_DIFF_LINE_BYTES + char::MAX_LEN_UTF8);
            cut_between_words(&mut line, MAX_DIFF_LINE_BYTES);
            file.lines.push(line);
        } else {
            lines_cut += 1;
        }
    };
    for index in 0..patch.num_hunks() {
        let (range, line_count) = patch.hunk(index)?;
        show(String::new(), range.header());
        for line in 0..line_count {
            let line = patch.line_in_hunk(index, line)?;
            file.added += u32::from(line.origin() == '+');
            file.removed += u32::from(line.origin() == '-');
            if matches!(line.origin(), '+' | '-' | ' ') {
                show(line.origin().into(), line.content());
            }
        }
    }
    if lines_cut > 0 {
        file.lines.push(remark(&tr!("lines not shown: %{lines_cut}", lines_cut)));
    }
    Ok(file)
}

fn remark(text: &str) -> String {
    format!("@@ {text} @@")
}

/// The bytes of both sides; a missing side is empty. `None` if they are equal, or either must not or cannot be shown.
fn contents(store: &Store, difference: &Difference) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
    let [old, new] = [difference.before, difference.after].map(|side| side.map(|entry| entry.id));
    if old == new || !difference.is_captured() || difference.place != Place::Project {
        return Ok(None);
    }
    let read = |id: Option<_>| match id {
        None => Ok(Some(Vec::new())),
        // A worker sends no content that is too large to show.
        Some(id) if store.is_copy() && !store.contains(id)? => Ok(None),
        Some(id) => store.read_up_to(id, MAX_TEXT_BYTES),
    };
    Ok(read(old)?.zip(read(new)?))
}

pub fn patch<'a>(old: &'a [u8], new: &'a [u8], context_lines: u32) -> Result<Patch<'a>> {
    let mut options = DiffOptions::new();
    options.context_lines(context_lines).interhunk_lines(0);
    Ok(Patch::from_buffers(old, None, new, None, Some(&mut options))?)
}

/// Cuts between words if possible, since a short prefix of a secret would not be recognised and masked.
fn cut_between_words(text: &mut String, max_bytes: usize) {
    if text.len() > max_bytes {
        let end = text.floor_char_boundary(max_bytes);
        let gap =
            text[..end].rfind([' ', '\t', '\n', '"', '\'']).filter(|gap| end - gap <= LONGEST_DROPPED_WORD);
        text.truncate(gap.map_or(end, |gap| gap + 1));
    }
}

fn append_clipped(text: &mut String, bytes: &[u8], max_bytes: usize) {
    let room = max_bytes.saturating_sub(text.len());
    // The extra bytes complete a character that crosses the limit, and that character is then dropped whole.
    let piece = String::from_utf8_lossy(&bytes[..bytes.len().min(room + char::MAX_LEN_UTF8)]);
    text.push_str(&piece[..piece.floor_char_boundary(room)]);
}
