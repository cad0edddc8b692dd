//! Detects renames: pairs a deleted file with an added file that has at least half of the same content.
//!
//! The result depends only on the files, and the search for similar files is bounded.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use anyhow::Result;

use super::store::Store;
use super::tree::{Difference, EntryKind, TreeEntry};
use crate::facts::hash;

/// With more files than this on a side, only files of the same name are compared.
const MAX_COMPARED: usize = 100;
const MAX_COMPARED_BYTES: u64 = 1 << 20;
const MIN_SHARED_PERCENT: usize = 50;

/// Candidates, as positions in the list of differences.
#[derive(Default)]
struct Group {
    deleted: Vec<usize>,
    added: Vec<usize>,
}

/// Merges the two differences of each rename into one, and orders the result by path.
pub fn detect(store: &Store, mut differences: Vec<Difference>) -> Result<Vec<Difference>> {
    differences.sort_by(|left, right| left.path.cmp(&right.path));
    let name = |difference: &Difference| difference.path.file_name().map(ToOwned::to_owned);

    // Equal names are paired first, so that identical files in a moved folder each keep their own name.
    let same_name = groups(&differences, |difference, entry| (entry.kind, entry.id, name(difference)));
    pair_in_order(&mut differences, same_name);
    let same_content = groups(&differences, |_, entry| (entry.kind, entry.id));
    pair_in_order(&mut differences, same_content);

    let is_small = |group: &Group| group.deleted.len().max(group.added.len()) <= MAX_COMPARED;
    let mut rest = groups(&differences, |_, _| ());
    if !rest.iter().all(is_small) {
        rest = groups(&differences, |difference, _| name(difference));
    }
    for group in rest.into_iter().filter(is_small) {
        pair_similar(store, &mut differences, &group)?;
    }
    differences.retain(|difference| difference.before.is_some() || difference.after.is_some());
    Ok(differences)
}

/// The unpaired files, grouped by `key` and by place, so that no hidden content is compared with a shown one.
/// Only groups with both sides are returned.
fn groups<K: Eq + Hash>(differences: &[Difference], key: impl Fn(&Difference, TreeEntry) -> K) -> Vec<Group> {
    let mut groups = HashMap::<_, Group>::new();
    for (position, difference) in differences.iter().enumerate() {
        match (difference.before, difference.after) {
            (Some(entry), None) => {
                groups.entry((difference.place, key(difference, entry))).or_default().deleted.push(position);
            }
            (None, Some(entry)) => {
                groups.entry((difference.place, key(difference, entry))).or_default().added.push(position);
            }
            _ => {}
        }
    }
    groups.into_values().filter(|group| !group.deleted.is_empty() && !group.added.is_empty()).collect()
}

fn pair_in_order(differences: &mut [Difference], groups: Vec<Group>) {
    for (from, to) in groups.into_iter().flat_map(|group| group.deleted.into_iter().zip(group.added)) {
        pair(differences, from, to);
    }
}

/// Merges the deletion at `from` into the addition at `to`, unless either is already paired.
fn pair(differences: &mut [Difference], from: usize, to: usize) {
    if differences[from].before.is_some() && differences[to].before.is_none() {
        differences[to].before = differences[from].before.take();
        differences[to].renamed_from = Some(differences[from].path.clone());
    }
}

fn pair_similar(store: &Store, differences: &mut [Difference], group: &Group) -> Result<()> {
    let load =
        |position: usize| Lines::load(store, differences[position].before.or(differences[position].after));
    let deleted = group.deleted.iter().map(|&from| load(from)).collect::<Result<Vec<_>>>()?;
    let mut candidates = Vec::new();
    for &to in &group.added {
        let new = load(to)?;
        for (&from, old) in group.deleted.iter().zip(&deleted) {
            let percent = old.shared_percent(&new);
            if percent >= MIN_SHARED_PERCENT {
                candidates.push((Reverse(percent), from, to));
            }
        }
    }
    candidates.sort_unstable();
    for (_, from, to) in candidates {
        pair(differences, from, to);
    }
    Ok(())
}

/// A file as a multiset of lines: how many bytes each distinct line accounts for.
#[derive(Default)]
struct Lines {
    bytes_by_hash: BTreeMap<u64, usize>,
    total_bytes: usize,
}

impl Lines {
    /// A file that is too large, or is not a regular file, gives an empty set, which is similar to nothing.
    fn load(store: &Store, entry: Option<TreeEntry>) -> Result<Self> {
        let mut lines = Self::default();
        let Some(entry) = entry.filter(|entry| entry.kind == EntryKind::File) else { return Ok(lines) };
        if let Some(bytes) = store.read_up_to(entry.id, MAX_COMPARED_BYTES)? {
            lines.total_bytes = bytes.len();
            for line in bytes.split_inclusive(|&byte| byte == b'\n') {
                *lines.bytes_by_hash.entry(hash(line.trim_ascii_end())).or_default() += line.len();
            }
        }
        Ok(lines)
    }

    fn shared_percent(&self, other: &Self) -> usize {
        let shared = |(hash, bytes): (&u64, &usize)| Some(*other.bytes_by_hash.get(hash)?.min(bytes));
        let shared_bytes: usize = self.bytes_by_hash.iter().filter_map(shared).sum();
        100 * shared_bytes / self.total_bytes.max(other.total_bytes).max(1)
    }
}
