//! A run's private object store. Objects have git's ids, so those that the user's repository holds need no copy.
//!
//! | Where | What |
//! |---|---|
//! | `objects/` | The user's objects, hard-linked into a bare repository with no index, refs or alternates |
//! | `large/` | Large contents, a file each, shared with other runs through the [`Pool`] |
//! | `packs/` | The small contents of a first snapshot, shared in the same way |
//! | The [`ObjectDb`] | All other objects. They are buffered in memory until [`Store::flush`] |
//!
//! The repository is only ever read: libgit2 touches a pack that already holds an object it writes, and a
//! linked pack is the user's file too.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use git2::{ObjectType, Odb, OdbLookupFlags, Oid, Repository, RepositoryInitOptions};
use sha1::{Digest, Sha1};
use tempfile::{NamedTempFile, TempPath};

use super::disk;
use super::object_db::ObjectDb;
use super::pool::{Pool, create_parent};
use crate::os::create_private_folder;

/// Flushing at this size bounds the memory that a large snapshot takes.
const MAX_STAGED_BYTES: usize = 8 << 20;
/// A first snapshot that adds less than this shares nothing, so that packs stay few.
const MIN_PACK_BYTES: usize = 64 << 10;
/// A content of this size or more is never held in memory while it is stored or restored.
pub const LARGE_BYTES: u64 = 1 << 20;
const PACK_EXTENSION: &str = "sqlite";
const COPY_MARK: &str = "is-copy";

pub struct Store {
    folder: PathBuf,
    linked: Repository,
    database: ObjectDb,
    packs: Vec<ObjectDb>,
    large: HashSet<Oid>,
    pub pool: Option<Pool>,
    baseline: Option<BaselinePacks>,
    staged: HashMap<Oid, Vec<u8>>,
    staged_bytes: usize,
}

/// What a store shares while a folder's first snapshot is taken.
struct BaselinePacks {
    project: String,
    /// The packs of earlier runs. A pack is linked when we first need one of its objects.
    shared_packs: Vec<(PathBuf, ObjectDb)>,
    new_pack: Option<(ObjectDb, TempPath)>,
}

impl Store {
    /// Makes a store, or opens the one that an earlier part of the run left.
    pub fn create(folder: &Path, pool: Option<Pool>) -> Result<Self> {
        create_private_folder(folder)?;
        let folder = folder.canonicalize()?;
        Repository::init_opts(&folder, RepositoryInitOptions::new().bare(true).external_template(false))?;
        let store = Self::with(ObjectDb::create(&folder)?, &folder, pool)?;
        for created in ["HEAD", "config", "objects", ".", ".."] {
            sync(&folder.join(created))?;
        }
        Ok(store)
    }

    /// Makes a store that will have only some contents of a store on another machine.
    pub fn create_copy(folder: &Path) -> Result<Self> {
        let store = Self::create(folder, None)?;
        File::create(store.folder.join(COPY_MARK))?;
        Ok(store)
    }

    pub fn is_copy(&self) -> bool {
        self.folder.join(COPY_MARK).exists()
    }

    /// Opens a store for reading. Another process may be adding to it.
    pub fn open(folder: &Path) -> Result<Self> {
        Self::with(ObjectDb::open(folder)?, folder, None)
    }

    fn with(database: ObjectDb, folder: &Path, pool: Option<Pool>) -> Result<Self> {
        let files = |name| disk::entries_in(folder.join(name));
        let packs = files("packs").map(|pack| pack.path());
        let packs =
            packs.filter(|pack| pack.extension().is_some_and(|extension| extension == PACK_EXTENSION));
        Ok(Self {
            folder: folder.to_owned(),
            linked: Repository::open_bare(folder)?,
            database,
            // A damaged pack must not make the rest of the store unreadable.
            packs: packs.filter_map(|pack| ObjectDb::open_pack(&pack).ok()).collect(),
            large: files("large").filter_map(|file| file.file_name().to_str()?.parse().ok()).collect(),
            pool,
            baseline: None,
            staged: HashMap::new(),
            staged_bytes: 0,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn pack_folder(&self) -> PathBuf {
        self.folder.join("objects/pack")
    }

    /// The objects that came from the user's repository.
    pub fn linked(&self) -> Result<Odb<'_>> {
        Ok(self.linked.odb()?)
    }

    pub fn contains(&self, id: Oid) -> Result<bool> {
        let new_pack = self.baseline.iter().flat_map(|baseline| &baseline.new_pack).map(|(pack, _)| pack);
        Ok(self.staged.contains_key(&id)
            || self.large.contains(&id)
            || self.linked()?.exists_ext(id, OdbLookupFlags::NO_REFRESH)
            || self.database.contains(id)?
            || self.packs.iter().chain(new_pack).any(|pack| pack.contains(id).unwrap_or(false)))
    }

    /// Whether the store has an object. If a pack of an earlier run has the object, that pack is linked first.
    pub fn find_or_link(&mut self, id: Oid) -> Result<bool> {
        if self.contains(id)? {
            return Ok(true);
        }
        let Some(BaselinePacks { shared_packs, .. }) = &mut self.baseline else { return Ok(false) };
        let Some(index) = shared_packs.iter().position(|(_, pack)| pack.contains(id).unwrap_or(false)) else {
            return Ok(false);
        };
        let (shared, pack) = shared_packs.remove(index);
        let is_linked =
            link(&shared, &self.folder.join("packs").join(shared.file_name().unwrap_or_default()));
        if is_linked {
            self.packs.push(pack);
        }
        Ok(is_linked)
    }

    /// Whether the store has a large content. If another run has the content, it is linked first.
    pub fn find_or_link_large(&mut self, id: Oid) -> Result<bool> {
        if !self.contains(id)?
            && self.pool.as_ref().is_some_and(|pool| link(&pool.large(id), &self.large_file(id)))
        {
            self.large.insert(id);
        }
        self.contains(id)
    }

    pub fn read(&self, id: Oid) -> Result<Vec<u8>> {
        let read = || {
            if let Some(bytes) = self.staged.get(&id) {
                return Ok(bytes.clone());
            }
            let own = if self.large.contains(&id) {
                Some(fs::read(self.large_file(id))?)
            } else {
                let mut found =
                    [&self.database].into_iter().chain(&self.packs).filter_map(|it| it.read(id).transpose());
                found.next().transpose()?
            };
            let Some(bytes) = own else { return Ok(self.linked()?.read(id)?.data().to_vec()) };
            // The hash is checked, since a rollback would write these bytes over the user's file.
            let is_valid =
                [ObjectType::Blob, ObjectType::Tree].iter().any(|kind| object_id(*kind, &bytes) == id);
            ensure!(is_valid, tr!("it is damaged"));
            anyhow::Ok(bytes)
        };
        read().with_context(|| tr!("cannot read object %{id}", id))
    }

    /// `None` if the content is larger than `max_bytes`.
    pub fn read_up_to(&self, id: Oid, max_bytes: u64) -> Result<Option<Vec<u8>>> {
        let size = if self.large.contains(&id) {
            Some(fs::metadata(self.large_file(id))?.len())
        } else if self.linked()?.exists_ext(id, OdbLookupFlags::NO_REFRESH) {
            Some(self.linked()?.read_header(id)?.0 as u64)
        } else {
            None
        };
        if size.is_some_and(|size| size > max_bytes) {
            return Ok(None);
        }
        Ok(Some(self.read(id)?).filter(|bytes| bytes.len() as u64 <= max_bytes))
    }

    /// Writes out a content of any size, and fails if it is damaged.
    pub fn copy_out(&self, id: Oid, destination: &mut impl Write) -> Result<()> {
        if !self.large.contains(&id) {
            return Ok(destination.write_all(&self.read(id)?)?);
        }
        let file = File::open(self.large_file(id))?;
        ensure!(
            hash_and_copy(&file, file.metadata()?.len(), destination)? == id,
            tr!("object %{id} is damaged", id)
        );
        Ok(())
    }

    /// Adds an object that the store does not contain. The object is durable after the next flush.
    pub fn add(&mut self, id: Oid, bytes: Vec<u8>) -> Result<()> {
        self.staged_bytes += bytes.len();
        self.staged.insert(id, bytes);
        if self.staged_bytes >= MAX_STAGED_BYTES { self.flush() } else { Ok(()) }
    }

    /// Adds `bytes` unless the store has them, and returns their id.
    pub fn insert(&mut self, kind: ObjectType, bytes: Vec<u8>) -> Result<Oid> {
        let id = object_id(kind, &bytes);
        if !self.find_or_link(id)? {
            self.add(id, bytes)?;
        }
        Ok(id)
    }

    /// Adds the next `size` bytes of `source`, durably.
    pub fn add_large(&mut self, source: impl Read, size: u64) -> io::Result<Oid> {
        let folder = self.folder.join("large");
        fs::create_dir_all(&folder)?;
        let mut copy = NamedTempFile::new_in(&folder)?;
        let id = hash_and_copy(source, size, &mut copy)?;
        copy.as_file().sync_all()?;
        copy.persist(self.large_file(id))?;
        sync(&folder).and_then(|()| sync(&self.folder))?;
        self.large.insert(id);
        if let Some(pool) = &self.pool {
            Pool::share(&self.large_file(id), &pool.large(id));
        }
        Ok(id)
    }

    /// Makes the added objects durable, except during a baseline. After a failure they stay in memory for the next try.
    pub fn flush(&mut self) -> Result<()> {
        if self.staged.is_empty() {
            return Ok(());
        }
        let database = match &mut self.baseline {
            Some(BaselinePacks { new_pack: Some((pack, _)), .. }) => pack,
            Some(BaselinePacks { new_pack, .. }) if self.staged_bytes >= MIN_PACK_BYTES => {
                fs::create_dir_all(self.folder.join("packs"))?;
                let path = NamedTempFile::new_in(self.folder.join("packs"))?.into_temp_path();
                &mut new_pack.insert((ObjectDb::create_pack(&path)?, path)).0
            }
            _ => &mut self.database,
        };
        database.add_all(&self.staged)?;
        self.staged = HashMap::new();
        self.staged_bytes = 0;
        Ok(())
    }

    /// Until the baseline ends, small contents are shared with the other runs of `project`.
    pub fn begin_baseline(&mut self, project: String) -> Result<()> {
        self.flush()?;
        self.baseline = self.pool.as_ref().map(|pool| {
            let packs = pool.packs(&project).into_iter();
            let shared_packs =
                packs.filter_map(|path| ObjectDb::open_pack(&path).ok().map(|pack| (path, pack))).collect();
            BaselinePacks { project, shared_packs, new_pack: None }
        });
        Ok(())
    }

    /// Makes the baseline durable. After a failure, no object that the baseline added may be used.
    pub fn end_baseline(&mut self) -> Result<()> {
        let flushed = self.flush();
        let Some(BaselinePacks { project, new_pack: Some((pack, unfinished)), .. }) = self.baseline.take()
        else {
            return flushed;
        };
        flushed?;
        drop(pack);
        let name = PathBuf::from(format!("{:016x}.{PACK_EXTENSION}", fastrand::u64(..)));
        let path = self.folder.join("packs").join(&name);
        sync(&unfinished)?;
        unfinished.persist(&path)?;
        sync(&self.folder.join("packs")).and_then(|()| sync(&self.folder))?;
        self.packs.push(ObjectDb::open_pack(&path)?);
        if let Some(pool) = &self.pool {
            Pool::share(&path, &pool.pack(&project, &name));
        }
        Ok(())
    }

    fn large_file(&self, id: Oid) -> PathBuf {
        self.folder.join("large").join(id.to_string())
    }
}

/// Links a file of the pool into a store, durably.
fn link(shared: &Path, own: &Path) -> bool {
    let link = || {
        create_parent(own)?;
        fs::hard_link(shared, own)?;
        own.ancestors().skip(1).take(2).try_for_each(sync)
    };
    shared.exists() && link().is_ok()
}

/// Copies exactly `size` bytes, and returns their id.
pub fn hash_and_copy(source: impl Read, size: u64, destination: &mut impl Write) -> io::Result<Oid> {
    let mut digest = Sha1::new().chain_update(format!("blob {size}\0"));
    let mut source = source.take(size);
    let mut buffer = vec![0; size.clamp(1, 256 << 10) as usize];
    while let count @ 1.. = source.read(&mut buffer)? {
        digest.update(&buffer[..count]);
        destination.write_all(&buffer[..count])?;
    }
    if source.limit() > 0 {
        return Err(io::Error::other(tr!("it became shorter while it was read")));
    }
    Ok(Oid::from_bytes(&digest.finalize()).expect("a SHA-1 digest has the length of an id"))
}

/// Makes a repository whose first commit has the folder's files. It needs no `git` program and no git identity.
pub fn create_repository(folder: &Path) -> anyhow::Result<()> {
    let repository = Repository::init(folder)?;
    let mut index = repository.index()?;
    index.add_all(["*"], git2::IndexAddOption::FORCE, None)?;
    index.write()?;
    let tree = repository.find_tree(index.write_tree()?)?;
    let author = git2::Signature::now("supervise", "supervise@localhost")?;
    repository.commit(Some("HEAD"), &author, &author, "Start", &tree, &[])?;
    Ok(())
}

/// The id that git gives these bytes. libgit2's own hashing is several times slower.
pub fn object_id(kind: ObjectType, bytes: &[u8]) -> Oid {
    let digest = Sha1::new().chain_update(format!("{kind} {}\0", bytes.len())).chain_update(bytes).finalize();
    Oid::from_bytes(&digest).expect("a SHA-1 digest has the length of an id")
}

/// Makes a file's content, or a folder's list of names, durable.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
