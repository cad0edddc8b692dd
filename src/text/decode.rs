//! The one decoder for the files that people and their tools save.

use std::borrow::Cow;
use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Reads `source` as UTF-8. A byte order mark is removed, and may select UTF-16. Other bytes pass unchanged.
pub fn decoder(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// Decodes a whole file as [`decoder`] does. Each byte that is not valid becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    try_decode(bytes).unwrap_or_else(|with_replacements| with_replacements)
}

/// Like [`decode`], but the text is an error if any byte was not valid.
pub fn try_decode(bytes: &[u8]) -> Result<Cow<'_, str>, Cow<'_, str>> {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    if has_errors { Err(text) } else { Ok(text) }
}
