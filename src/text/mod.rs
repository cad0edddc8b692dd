//! Text from agents, files and people: decoding it, making it safe and short, and masking its secrets.
//! Our own text too: its language, and its layout in columns.

/// A `&'static Regex` that is compiled on first use.
macro_rules! pattern {
    ($source:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("built-in patterns are valid"));
        &*COMPILED
    }};
}

#[macro_use]
mod message;

mod clip;
mod columns;
mod decode;
mod hash;
mod language;
pub mod path_text;
mod plain;
mod secrets;
mod time;
mod words;

pub use clip::{MESSAGE_BYTES, OUTPUT_BYTES, clip, excerpt, masked, masked_line, one_line, redact_and_clip};
pub use columns::{pad, pad_start, widest, wrapping};
pub use decode::{decode, decoder, try_decode};
pub use hash::short_hash;
pub use language::{Language, translate};
pub use message::{Message, Separator, ToMessage, sentences};
pub use plain::{is_direction_mark, is_unsafe, plain_line, plain_text, push_words};
#[cfg(test)]
pub use secrets::secrets_in_env_file;
pub use secrets::{learn_env_file, learn_variables, mask_secrets, masked_command};
pub use time::{day_name, day_of, moment, timestamp, weekday_name};
pub use words::{is_among, list_first, starts_with_any};
