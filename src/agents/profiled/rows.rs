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
use crate::agents::lines::Lines;
use crate::agents::log::is_written_since;
use crate::agents::tail::{Beginning, Tail};
use crate::config::profile::{Log, LogFormat};
use crate::facts::hash;

/// A document is read whole each time that it changes.
const MAX_DOCUMENT_BYTES: u64 = 64 << 20;

/// `None` stands for something that could not be read.
pub type Row = Option<Value>;

pub struct Rows {
    glob: String,
    since: u64,
    session: String,
    files: BTreeMap<PathBuf, Reader>,
    has_been_read: bool,
}

enum Reader {
    Lines(Lines<BufReader<Tail>>),
    Document { version: Option<(SystemTime, u64)>, told: HashSet<u64> },
    Table { database: Database, after: i64, told: HashSet<u64> },
}

impl Rows {
    pub fn new(glob: String, since: u64, session: &str) -> Self {
        Self { glob, since, session: session.to_owned(), files: BTreeMap::new(), has_been_read: false }
    }

    /// What a log of lines holds now is an earlier run's. The other forms are told by their dates.
    pub fn skip_earlier_runs(&mut self, log: &Log) {
        if matches!(log.format, LogFormat::Text | LogFormat::JsonLines) {
            self.open_new_files(log, Beginning::End);
        }
        self.has_been_read = true;
    }

    pub fn is_reading(&self) -> bool {
        !self.files.is_empty()
    }

    pub fn read(&mut self, log: &Log) -> Vec<Row> {
        let is_first = !std::mem::replace(&mut self.has_been_read, true);
        self.open_new_files(log, if is_first { Beginning::Skim } else { Beginning::Start });
        let mut rows = Vec::new();
        for (path, reader) in &mut self.files {
            match reader {
                Reader::Lines(lines) if log.format == LogFormat::Text => {
                    let as_row = |line: &[u8]| Some(json!({ "text": String::from_utf8_lossy(line) }));
                    rows.extend(lines.batch(as_row));
                }
                Reader::Lines(lines) => rows.extend(lines.batch(json::parse)),
                Reader::Document { version, told } => {
                    let now =
                        fs::metadata(path).ok().and_then(|file| Some((file.modified().ok()?, file.len())));
                    if std::mem::replace(version, now) != now {
                        let Some(all) = document_rows(path, log.rows.as_ref()) else {
                            rows.push(None);
                            continue;
                        };
                        let all = all.into_iter().enumerate();
                        rows.extend(
                            all.filter(|(index, row)| told.insert(hash((index, row.to_string()))))
                                .map(|(_, row)| Some(row)),
                        );
                    }
                }
                Reader::Table { database, after, told } => {
                    if !database.has_changed() {
                        continue;
                    }
                    match table_rows(database, log.query.as_deref(), self.since, &self.session, *after) {
                        Some(all) => {
                            *after = all.iter().filter_map(|row| row["id"].as_i64()).fold(*after, i64::max);
                            rows.extend(
                                all.into_iter().filter(|row| told.insert(hash(row.to_string()))).map(Some),
                            );
                        }
                        None => rows.push(None),
                    }
                }
            }
        }
        rows
    }

    fn open_new_files(&mut self, log: &Log, beginning: Beginning) {
        let new: Vec<PathBuf> =
            places::files(&self.glob).filter(|path| !self.files.contains_key(path)).collect();
        for path in new {
            let reader = match log.format {
                LogFormat::Text | LogFormat::JsonLines => {
                    Tail::open(&path, beginning).map(|tail| Reader::Lines(Lines::new(BufReader::new(tail))))
                }
                LogFormat::Json => is_written_since(&path, self.since)
                    .then(|| Reader::Document { version: None, told: HashSet::new() }),
                LogFormat::Sqlite => Database::open(&path).map(|database| Reader::Table {
                    database,
                    after: 0,
                    told: HashSet::new(),
                }),
            };
            self.files.extend(reader.map(|reader| (path, reader)));
        }
    }
}

/// Empty while it is half written: its date will change again. `None` if it is past our limits.
pub fn document_rows(path: &Path, rows: Option<&JsonPath>) -> Option<Vec<Value>> {
    if fs::metadata(path).is_ok_and(|file| file.len() > MAX_DOCUMENT_BYTES) {
        return None;
    }
    let bytes = fs::read(path).unwrap_or_default();
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let Some(document) = json::parse(bytes) else {
        return serde_json::from_slice::<IgnoredAny>(bytes).is_err().then(Vec::new);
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
    let (query, since) = (query?, since as f64 / 1000.0);
    let all: [(&str, &dyn ToSql); 3] = [(":since", &since), (":session", &session), (":after", &after)];
    let used: Vec<_> = all.into_iter().filter(|(name, _)| query.contains(name)).collect();
    database.rows(query, &used[..]).ok()
}
