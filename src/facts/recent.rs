//! A map that forgets its oldest entries, so that no run or log can exhaust our memory.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

const GENERATION: usize = 10_000;

/// Holds at least the latest 10,000 keys, and at most twice as many.
#[derive(Debug, Clone, PartialEq)]
pub struct Recent<K: Eq + Hash, V> {
    young: HashMap<K, V>,
    old: HashMap<K, V>,
}

impl<K: Eq + Hash, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self { young: HashMap::new(), old: HashMap::new() }
    }
}

impl<K: Eq + Hash, V> Recent<K, V> {
    pub fn get(&self, key: &K) -> Option<&V> {
        self.young.get(key).or_else(|| self.old.get(key))
    }

    /// Returns the value that the key had before.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let earlier = self.remove(&key);
        if self.young.len() >= GENERATION {
            self.old = std::mem::take(&mut self.young);
        }
        self.young.insert(key, value);
        earlier
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.young.remove(key).or_else(|| self.old.remove(key))
    }
}

/// Appends to a list that keeps at least its latest `kept` items.
pub fn push_bounded<T>(list: &mut Vec<T>, item: T, kept: usize) {
    if list.len() >= 2 * kept {
        list.drain(..kept);
    }
    list.push(item);
}

/// A set of recently seen names. Only hashes are kept, since a name in a log can have any length.
#[derive(Default)]
pub struct Seen(Recent<u64, ()>);

impl Seen {
    pub fn contains(&self, name: &str) -> bool {
        self.0.get(&hash(name)).is_some()
    }

    /// Returns whether the name is new.
    pub fn insert(&mut self, name: &str) -> bool {
        self.0.insert(hash(name), ()).is_none()
    }
}

pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
