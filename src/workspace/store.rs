//! A run's private object store: a bare git repository with no index, refs or alternates.
//!
//! New objects gather in memory, and [`Store::flush`] makes them durable as one pack. They never go
//! through the store's own database, because libgit2 touches a pack that already holds the object,
//! and a linked pack is the user's file too.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{ObjectType, Odb, OdbLookupFlags, Oid, Repository, RepositoryInitOptions};

/// Flushing at this size bounds the memory that a large snapshot takes.
const MAX_STAGED_BYTES: usize = 8 << 20;
/// Every lookup tries every pack, so small ones are merged after this many flushes.
const FLUSHES_PER_MERGE: usize = 32;
const SMALL_PACK_BYTES: usize = 256 << 10;

pub struct Store {
    folder: PathBuf,
    disk: Repository,
    /// The same repository, with its database swapped for one in memory.
    staging: Repository,
    staged: HashSet<Oid>,
    staged_bytes: usize,
    flushes: usize,
    small_packs: Vec<Pack>,
}

struct Pack {
    name: String,
    objects: Vec<Oid>,
}

impl Store {
    /// Makes a store, or opens the one that an earlier part of the run left.
    pub fn create(folder: &Path) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let folder = folder.canonicalize()?;
        let repository =
            Repository::init_opts(&folder, RepositoryInitOptions::new().bare(true).external_template(false))?;
        let mut config = repository.config()?;
        config.set_bool("core.fsyncObjectFiles", true)?;
        // libgit2 takes this key as the size above which it seeks no delta, a search that would
        // cost more than all the rest of a snapshot.
        config.set_i64("pack.deltaCacheSize", 1)?;
        for created in ["HEAD", "config", "objects", ".", ".."] {
            sync(&folder.join(created))?;
        }
        Self::open(&folder)
    }

    /// Opens a store, which another process may be adding to.
    pub fn open(folder: &Path) -> Result<Self> {
        let mut store = Self {
            folder: folder.to_owned(),
            disk: Repository::open_bare(folder)?,
            staging: Repository::open_bare(folder)?,
            staged: HashSet::new(),
            staged_bytes: 0,
            flushes: 0,
            small_packs: Vec::new(),
        };
        store.clear_staging()?;
        Ok(store)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn pack_folder(&self) -> PathBuf {
        self.folder.join("objects/pack")
    }

    /// The objects that are on disk.
    pub fn database(&self) -> Result<Odb<'_>> {
        Ok(self.disk.odb()?)
    }

    pub fn contains(&self, id: Oid) -> Result<bool> {
        Ok(self.staged.contains(&id) || self.database()?.exists_ext(id, OdbLookupFlags::NO_REFRESH))
    }

    pub fn read(&self, id: Oid) -> Result<Vec<u8>> {
        let database = if self.staged.contains(&id) { self.staging.odb()? } else { self.database()? };
        let object = database.read(id).with_context(|| format!("cannot read object {id}"))?;
        Ok(object.data().to_vec())
    }

    /// Adds an object that the store does not contain. It is durable after the next flush.
    pub fn add(&mut self, kind: ObjectType, bytes: &[u8]) -> Result<()> {
        self.staged.insert(self.staging.odb()?.write(kind, bytes)?);
        self.staged_bytes += bytes.len();
        if self.staged_bytes >= MAX_STAGED_BYTES { self.flush() } else { Ok(()) }
    }

    /// Makes every added object durable. After a failure they stay in memory for the next try.
    pub fn flush(&mut self) -> Result<()> {
        if self.staged.is_empty() {
            return Ok(());
        }
        let pack = self.write_pack(&self.staging, self.staged.iter().copied().collect())?;
        self.database()?.refresh()?;
        if self.staged_bytes <= SMALL_PACK_BYTES {
            self.small_packs.push(pack);
        }
        self.clear_staging()?;
        self.flushes += 1;
        if self.flushes.is_multiple_of(FLUSHES_PER_MERGE) { self.merge_small_packs() } else { Ok(()) }
    }

    fn clear_staging(&mut self) -> Result<()> {
        let memory = Odb::new()?;
        memory.add_new_mempack_backend(1)?;
        self.staging.set_odb(&memory)?;
        self.staged.clear();
        self.staged_bytes = 0;
        Ok(())
    }

    fn write_pack(&self, source: &Repository, objects: Vec<Oid>) -> Result<Pack> {
        let mut builder = source.packbuilder()?;
        for &id in &objects {
            builder.insert_object(id, None)?;
        }
        builder.write(&self.pack_folder(), 0o400)?;
        let name = builder.name()?.context("the new pack has no name")?.to_owned();
        Ok(Pack { name, objects })
    }

    /// The merged pack is durable before its parts go, so a reader that misses one finds it on retry.
    fn merge_small_packs(&mut self) -> Result<()> {
        let parts = std::mem::take(&mut self.small_packs);
        if parts.len() > 1 {
            self.write_pack(&self.disk, parts.iter().flat_map(|pack| &pack.objects).copied().collect())?;
            for part in parts {
                for extension in ["idx", "pack"] {
                    fs::remove_file(self.pack_folder().join(format!("pack-{}.{extension}", part.name)))?;
                }
            }
        }
        // libgit2 keeps a descriptor for every pack that it has read, until the repository is closed.
        self.disk = Repository::open_bare(&self.folder)?;
        Ok(())
    }
}

/// Makes a file's content, or a folder's list of names, durable.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
