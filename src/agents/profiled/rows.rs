//! Gives each new row of a profiled log once, whatever the log's form.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rusqlite::ToSql;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use serde_json_path::JsonPath;

use super::places;
use crate::agents::database::Database;
use crate::agents::json;
use crate::agents::log::is_written_since;
use crate::agents::log::lines::Lines;
use crate::agents::log::tail::{StartAt, Tail};
use crate::config::profile::{Log, LogFormat};
use crate::facts::hash;
use crate::text::decode;

/// A document is read whole each time that it changes.
const MAX_DOCUMENT_BYTES: u64 = 64 << 20;

/// `None` stands for something that could not be read.
pub type Row = Option<Value>;

pub struct Rows {
    glob: String,
    since: u64,
    session: String,
    files: BTreeMap<PathBuf, Source>,
    has_been_read: bool,
}

enum Source {
    Lines(Lines<BufReader<Tail>>),
    Document { version: Option<(SystemTime, u64)>, seen: HashSet<u64> },
    Table { database: Database, after: i64, seen: HashSet<u64> },
}

impl Rows {
    pub fn new(glob: String, since: u64, session: &str) -> Self {
        Self { glob, since, session: session.to_owned(), files: BTreeMap::new(), has_been_read: false }
    }

    /// The lines that a log holds now are from an earlier run. In the other formats, dates show what is old.
    pub fn skip_earlier_runs(&mut self, log: &Log) {
        if matches!(log.format, LogFormat::Text | LogFormat::JsonLines) {
            self.open_new_files(log, StartAt::End);
        }
        self.has_been_read = true;
    }

    pub fn is_reading(&self) -> bool {
        !self.files.is_empty()
    }

    pub fn read(&mut self, log: &Log) -> Vec<Row> {
        let is_first = !std::mem::replace(&mut self.has_been_read, true);
        self.open_new_files(log, if is_first { StartAt::BothEnds } else { StartAt::Start });
        let mut rows = Vec::new();
        for (path, source) in &mut self.files {
            match source {
                Source::Lines(lines) if log.format == LogFormat::Text => {
                    let as_row = |line: &str| Some(json!({ "text": line }));
                    rows.extend(lines.batch(as_row));
                }
                Source::Lines(lines) => rows.extend(lines.batch(json::parse_str)),
                Source::Document { version, seen } => {
                    let now =
                        fs::metadata(path).ok().and_then(|file| Some((file.modified().ok()?, file.len())));
                    if std::mem::replace(version, now) != now {
                        let Some(all) = document_rows(path, log.rows.as_ref()) else {
                            rows.push(None);
                            continue;
                        };
                        let all = all.into_iter().enumerate();
                        rows.extend(
                            all.filter(|(index, row)| seen.insert(hash((index, row.to_string()))))
                                .map(|(_, row)| Some(row)),
                        );
                    }
                }
                Source::Table { database, after, seen } => {
                    if !database.has_changed() {
                        continue;
                    }
                    match table_rows(database, log.query.as_deref(), self.since, &self.session, *after) {
                        Some(all) => {
                            *after = all.iter().filter_map(|row| row["id"].as_i64()).fold(*after, i64::max);
                            rows.extend(
                                all.into_iter().filter(|row| seen.insert(hash(row.to_string()))).map(Some),
                            );
                        }
                        None => rows.push(None),
                    }
                }
            }
        }
        rows
    }

    fn open_new_files(&mut self, log: &Log, start_at: StartAt) {
        let new: Vec<PathBuf> =
            places::files(&self.glob).filter(|path| !self.files.contains_key(path)).collect();
        for path in new {
            let source = match log.format {
                LogFormat::Text | LogFormat::JsonLines => {
                    Tail::open(&path, start_at).map(|tail| Source::Lines(Lines::new(BufReader::new(tail))))
                }
                LogFormat::Json => is_written_since(&path, self.since)
                    .then(|| Source::Document { version: None, seen: HashSet::new() }),
                LogFormat::Sqlite => Database::open(&path).map(|database| Source::Table {
                    database,
                    after: 0,
                    seen: HashSet::new(),
                }),
            };
            self.files.extend(source.map(|source| (path, source)));
        }
    }
}

/// Empty while the document is half written, since its date will change again. `None` if it exceeds our limits.
pub fn document_rows(path: &Path, rows: Option<&JsonPath>) -> Option<Vec<Value>> {
    if fs::metadata(path).is_ok_and(|file| file.len() > MAX_DOCUMENT_BYTES) {
        return None;
    }
    let bytes = fs::read(path).unwrap_or_default();
    let text = decode(&bytes);
    let Some(document) = json::parse_str(&text) else {
        return serde_json::from_str::<IgnoredAny>(&text).is_err().then(Vec::new);
    };
    Some(match rows {
        Some(rows) => rows.query(&document).into_iter().cloned().collect(),
        None => vec![document],
    })
}

/// `None` if the query does not fit the database.
pub fn table_rows(
    database: &Database,
    query: Option<&str>,
    since: u64,
    session: &str,
    after: i64,
) -> Option<Vec<Value>> {
    let query = query?;
    let since = since as f64 / 1000.0;
    let all: [(&str, &dyn ToSql); 3] = [(":since", &since), (":session", &session), (":after", &after)];
    let used: Vec<_> = all.into_iter().filter(|(name, _)| query.contains(name)).collect();
    database.rows(query, &used[..]).ok()
}
