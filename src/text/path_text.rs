//! Paths as text, for the journal and for JSON. Two different paths never get the same text.
//!
//! `#[serde(with = "crate::text::path_text")]` stores a path this way.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serializer};

/// Writes a path as text, with `\xNN` for each byte that is not UTF-8.
///
/// A real backslash before an `x` is escaped too, so every `\x` in the result starts an escape.
pub fn escape(path: &Path) -> String {
    let mut text = String::new();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        text.push_str(&chunk.valid().replace(r"\x", r"\x5cx"));
        text.extend(chunk.invalid().iter().map(|byte| format!(r"\x{byte:02x}")));
    }
    text
}

/// The path that [`escape`] wrote.
pub fn unescape(text: &str) -> PathBuf {
    let mut pieces = text.split(r"\x");
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(digits, 16).ok().into_iter().chain(rest.bytes()));
    }
    OsStr::from_bytes(&bytes).into()
}

pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&escape(path))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    Ok(unescape(&String::deserialize(deserializer)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_cannot_be_mistaken_for_real_names() {
        let escaped = |bytes: &[u8]| escape(Path::new(OsStr::from_bytes(bytes)));
        assert_eq!(escaped("src/é \\n.rs".as_bytes()), r"src/é \n.rs");
        assert_eq!(escaped(b"caf\xe9"), r"caf\xe9");
        assert_eq!(escaped(br"caf\xe9"), r"caf\x5cxe9");
        assert_eq!(escaped(b"caf\\\xe9"), r"caf\\xe9");
    }
}
