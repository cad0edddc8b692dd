//! Finds logs where the agents keep them.

use std::fs;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use crate::agents;
use crate::agents::log::Lines;

/// A rollout's first row holds its instructions, and is seldom a tenth of this.
const MAX_FIRST_ROW_BYTES: u64 = 1 << 20;

/// The user's own Claude Code transcripts and Codex rollouts, without those of sub-agents.
pub fn users_logs() -> Vec<PathBuf> {
    let claude = agents::home("CLAUDE_CONFIG_DIR", ".claude").map(|home| transcripts_in(&home));
    let codex = agents::home("CODEX_HOME", ".codex").map(|home| rollouts_in(&home));
    claude.into_iter().chain(codex).flatten().collect()
}

pub fn transcripts_in(home: &Path) -> Vec<PathBuf> {
    files_under(&home.join("projects"), 2, &|name| !name.starts_with("agent-"))
}

pub fn rollouts_in(home: &Path) -> Vec<PathBuf> {
    let all = ["sessions", "archived_sessions"]
        .map(|folder| files_under(&home.join(folder), 4, &|name| name.starts_with("rollout-")));
    all.into_iter().flatten().filter(|path| !is_subagents(path)).collect()
}

fn is_subagents(rollout: &Path) -> bool {
    let first_row = fs::File::open(rollout)
        .ok()
        .and_then(|file| Lines::new(BufReader::new(file.take(MAX_FIRST_ROW_BYTES))).next_row()?);
    first_row.is_some_and(|row| row["payload"]["source"].get("subagent").is_some())
}

/// The `.jsonl` files with a wanted name, in order. A `depth` of 1 is the folder itself.
pub fn files_under(folder: &Path, depth: u8, is_wanted: &dyn Fn(&str) -> bool) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        if name.ends_with(".jsonl") {
            files.extend((is_wanted(&name) && path.is_file()).then_some(path));
        } else if depth > 1 && path.is_dir() {
            files.extend(files_under(&path, depth - 1, is_wanted));
        }
    }
    files.sort();
    files
}
