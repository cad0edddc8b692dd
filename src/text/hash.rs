//! A short, stable name for some text.

use sha2::{Digest, Sha256};

/// Sixteen hex digits that stand for `parts`, their order and their boundaries.
pub fn short_hash<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    hex::encode(&hash.finalize()[..8])
}
