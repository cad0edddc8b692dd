//! The tokens of a response, as the Messages API reports them.

use serde::Deserialize;

use crate::agents::json::{Field, Object};
use crate::facts::{ResponseUsage, Usage};

/// The API reports the three kinds of input separately.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Tokens<'a> {
    #[serde(alias = "inputTokens")]
    input_tokens: Field<'a>,
    #[serde(alias = "cacheReadInputTokens")]
    cache_read_input_tokens: Field<'a>,
    #[serde(alias = "cacheCreationInputTokens")]
    cache_creation_input_tokens: Field<'a>,
    cache_creation: Object<CacheCreation<'a>>,
    #[serde(alias = "outputTokens")]
    output_tokens: Field<'a>,
    speed: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct CacheCreation<'a> {
    ephemeral_1h_input_tokens: Field<'a>,
}

impl Tokens<'_> {
    pub fn of_response(&self, id: &str, model: &str) -> ResponseUsage {
        ResponseUsage {
            response: id.to_owned(),
            model: model.to_owned(),
            usage: self.usage(),
            is_fast: self.speed.text() == "fast",
            ..ResponseUsage::default()
        }
    }

    pub fn usage(&self) -> Usage {
        let cached = self.cache_read_input_tokens.count();
        let written = self.cache_creation_input_tokens.count();
        let cache_written_long = self.cache_creation.ephemeral_1h_input_tokens.count().min(written);
        Usage {
            input: self.input_tokens.count().saturating_add(written).saturating_add(cached),
            cached,
            cache_written: written - cache_written_long,
            cache_written_long,
            output: self.output_tokens.count(),
        }
    }
}
