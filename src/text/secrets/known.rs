//! The values of secret-looking variables, which are masked wherever they appear.
//!
//! The list is global and only grows, so that no caller of `mask_secrets` can forget to pass it.
//! The list is never stored.

use std::borrow::Cow;
use std::sync::{PoisonError, RwLock};

use super::MASK;
use crate::text::{decode, is_among};

/// A shorter value is likely to appear in harmless text too.
const MIN_BYTES: usize = 8;
const MAX_VALUES: usize = 500;
const SECRET_WORDS: &str = "KEY APIKEY TOKEN SECRET PASS PASSPHRASE PWD CREDENTIALS AUTH DSN WEBHOOK SALT";
/// As in `AUTH_URL` and `KEY_FILE`.
const HARMLESS_ENDINGS: &str = "URL URI FILE PATH DIR NAME HOST DOMAIN TYPE USER HEADER SOCK";

/// Longest first, since one value may contain another.
static VALUES: RwLock<Vec<String>> = RwLock::new(Vec::new());

pub fn learn_variables(variables: impl IntoIterator<Item = (String, String)>) {
    learn(secrets_among(variables));
}

pub fn learn_env_file(content: &[u8]) {
    learn(secrets_in_env_file(&decode(content)));
}

pub fn secrets_in_env_file(text: &str) -> Vec<String> {
    secrets_among(variables_in(text))
}

fn secrets_among(variables: impl IntoIterator<Item = (String, String)>) -> Vec<String> {
    variables.into_iter().filter_map(|(name, value)| secret_in(&name, &value).map(str::to_owned)).collect()
}

fn learn(secrets: Vec<String>) {
    let mut known = VALUES.write().unwrap_or_else(PoisonError::into_inner);
    for secret in secrets {
        if known.len() < MAX_VALUES && !known.contains(&secret) {
            known.push(secret);
        }
    }
    known.sort_by_key(|value| std::cmp::Reverse(value.len()));
}

pub(super) fn mask(text: &mut Cow<str>) {
    for value in VALUES.read().unwrap_or_else(PoisonError::into_inner).iter() {
        if text.contains(value.as_str()) {
            *text = Cow::Owned(text.replace(value.as_str(), MASK));
        }
    }
}

/// Lines that are commented out are read too, since they often have the key of another environment.
fn variables_in(text: &str) -> Vec<(String, String)> {
    let variable = |line: &str| {
        let (name, value) = line.split_once('=')?;
        let name = name.rsplit([' ', '#']).find(|word| !word.is_empty())?;
        let value = value.trim();
        let quoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.split(quote).next());
        Some((name.to_owned(), quoted.or_else(|| value.split(" #").next())?.trim().to_owned()))
    };
    text.split(['\n', '\r']).filter_map(variable).collect()
}

fn secret_in<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(['_', '.', '-']).collect();
    let is_secret_word = |word: &&str| {
        is_among(word, SECRET_WORDS)
            || ["PASSWORD", "PASSWD", "SECRET", "TOKEN"].iter().any(|end| word.ends_with(end))
    };
    let is_harmless =
        words.last().is_some_and(|last| is_among(last, HARMLESS_ENDINGS)) && !words.contains(&"WEBHOOK");
    let password_in_url = || Some(value.split_once("://")?.1.rsplit_once('@')?.0.split_once(':')?.1);
    let secret = password_in_url().or((words.iter().any(is_secret_word) && !is_harmless).then_some(value))?;
    // `POSTGRES_PASSWORD=postgres` must not mask the name of the database in every line.
    let is_plain_word =
        secret.len() < 20 && secret.bytes().all(|byte| byte.is_ascii_lowercase() || b"_-".contains(&byte));
    let is_path_or_reference = secret.starts_with(['$', '~', '<'])
        || secret.starts_with("./")
        || (secret.starts_with('/') && !secret.contains(['+', '=']));
    (secret.len() >= MIN_BYTES && !is_plain_word && !is_path_or_reference && !MASK.contains(secret))
        .then_some(secret)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_gives_the_values_that_are_secret() {
        let text = "API_KEY=Kq1aaaaaa\r\nexport DB_PASS = 'two Words' # note\r# OLD_TOKEN=Kq3aaaaaa # gone\n\
            DATABASE_URL=postgres://app:Kq4aaaaa@db/x\nPOSTGRES_PASSWORD=postgres\nAUTH_URL=https://auth.example/1\n\
            PWD=/home/me/app1\nPORT=80808080\nKEYBOARD=Colemak-DH\nTOKEN=short1\n";
        assert_eq!(secrets_in_env_file(text), ["Kq1aaaaaa", "two Words", "Kq3aaaaaa", "Kq4aaaaa"]);
    }

    #[test]
    fn a_learned_value_is_masked_with_no_name_beside_it() {
        learn_env_file(b"SERVICE_TOKEN=Known-only-here-7");
        assert_eq!(
            super::super::mask_secrets("got Known-only-here-7, twice: xKnown-only-here-7"),
            "got [masked], twice: x[masked]"
        );
    }
}
