//! Reads an agent's SQLite database while the agent writes to it.

use std::path::Path;
use std::time::Duration;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Params};
use serde_json::{Map, Value};

use super::json;

/// A writer that we have frozen may hold its lock for hours.
const BUSY_TIMEOUT: Duration = Duration::from_millis(20);

pub struct Database {
    connection: Connection,
    version: Option<i64>,
}

impl Database {
    pub fn open(path: &Path) -> Option<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = path.is_file().then(|| Connection::open_with_flags(path, flags).ok())??;
        connection.busy_timeout(BUSY_TIMEOUT).ok()?;
        Some(Self { connection, version: None })
    }

    /// Whether anything has been committed since the last call.
    pub fn has_changed(&mut self) -> bool {
        let version = self.connection.query_row("PRAGMA data_version", [], |row| row.get(0)).ok();
        version.is_some() && std::mem::replace(&mut self.version, version) != version
    }

    /// Each row as an object. Text that holds a JSON object or array is read as one.
    pub fn rows(&self, query: &str, parameters: impl Params) -> rusqlite::Result<Vec<Value>> {
        let mut statement = self.connection.prepare(query)?;
        let columns: Vec<String> = statement.column_names().map(str::to_owned).collect();
        let object = |row: &rusqlite::Row| {
            let field = |(index, name): (usize, &String)| Ok((name.clone(), value(row.get_ref(index)?)));
            columns.iter().enumerate().map(field).collect::<rusqlite::Result<Map<_, _>>>().map(Value::Object)
        };
        statement.query_map(parameters, object)?.collect()
    }
}

fn value(cell: ValueRef) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            let nested = matches!(bytes.first(), Some(b'{' | b'[')).then(|| json::parse(bytes)).flatten();
            nested.unwrap_or_else(|| String::from_utf8_lossy(bytes).into())
        }
    }
}
