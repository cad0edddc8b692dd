//! The objects that only our store has: an SQLite table from id to bytes. The bytes are a length and one LZ4 block.
//!
//! A snapshot is one transaction and one `fsync`, where loose objects or a pack would take several.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, ensure};
use git2::Oid;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, OptionalExtension};

pub const FILE_NAME: &str = "objects.sqlite";
/// Format 2 has contents in `large/` and `packs/` too. A store of format 1 is one of format 2 without those.
const FORMAT: u32 = 2;
const TABLE: &str = "CREATE TABLE IF NOT EXISTS objects (id BLOB PRIMARY KEY, bytes BLOB NOT NULL)";
/// The write-ahead log is kept, and kept short: overwriting the log costs less than extending it.
const TUNING: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA wal_autocheckpoint = 256;
    PRAGMA journal_size_limit = 2000000;
    PRAGMA cache_size = -1000;";

pub struct ObjectDb(Connection);

impl ObjectDb {
    pub fn create(store: &Path) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
        let database = Self::connect(&store.join(FILE_NAME), flags)?;
        database.0.execute_batch(TUNING)?;
        database.0.execute_batch(&format!("BEGIN; {TABLE}; PRAGMA user_version = {FORMAT}; COMMIT;"))?;
        Ok(database)
    }

    pub fn open(store: &Path) -> Result<Self> {
        Self::connect(&store.join(FILE_NAME), OpenFlags::SQLITE_OPEN_READ_ONLY)
    }

    /// A pack is one file, which is written once and synced by the caller.
    pub fn create_pack(path: &Path) -> Result<Self> {
        let pack = Self::connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        let tuning = "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA cache_size = -1000";
        pack.0.execute_batch(&format!("{tuning}; {TABLE}; PRAGMA user_version = {FORMAT};"))?;
        Ok(pack)
    }

    pub fn open_pack(path: &Path) -> Result<Self> {
        let pack = Self::connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        // Nothing writes a pack, so one shared lock is kept instead of one for each lookup.
        pack.0.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_size = -200")?;
        Ok(pack)
    }

    fn connect(file: &Path, flags: OpenFlags) -> Result<Self> {
        let connection = Connection::open_with_flags(file, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        // The log's files are kept on close, since a reader could not create them on a full or read-only disk.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(
            format <= FORMAT,
            tr!(
                "the snapshots have format %{format}, and this version reads up to %{format2}; upgrade supervise",
                format,
                format2 = FORMAT
            )
        );
        Ok(Self(connection))
    }

    pub fn contains(&self, id: Oid) -> Result<bool> {
        Ok(self.0.prepare_cached("SELECT 1 FROM objects WHERE id = ?")?.exists([id.as_bytes()])?)
    }

    pub fn read(&self, id: Oid) -> Result<Option<Vec<u8>>> {
        let mut query = self.0.prepare_cached("SELECT bytes FROM objects WHERE id = ?")?;
        let compressed: Option<Vec<u8>> = query.query_row([id.as_bytes()], |row| row.get(0)).optional()?;
        Ok(compressed.map(|compressed| lz4_flex::decompress_size_prepended(&compressed)).transpose()?)
    }

    /// Adds all of `objects` durably, or none.
    pub fn add_all(&mut self, objects: &HashMap<Oid, Vec<u8>>) -> Result<()> {
        let transaction = self.0.transaction()?;
        let mut insert = transaction.prepare_cached("INSERT OR IGNORE INTO objects VALUES (?, ?)")?;
        for (id, bytes) in objects {
            insert.execute((id.as_bytes(), lz4_flex::compress_prepend_size(bytes)))?;
        }
        drop(insert);
        Ok(transaction.commit()?)
    }
}
