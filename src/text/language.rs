//! The reader's language, and the translation of a text into it.
//!
//! The source has each text in English. `locales/` maps that English text to the other languages.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::OnceLock;

// `i18n!` reads the catalog without telling cargo, so an edit there would cause no new build.
const _: &str = include_str!("../../locales/zh-CN.toml");
const _: &str = include_str!("../../locales/plans/zh-CN.toml");

static READERS: OnceLock<Language> = OnceLock::new();

thread_local! {
    static OVERRIDE: Cell<Option<Language>> = const { Cell::new(None) };
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    English,
    /// Simplified Chinese.
    Chinese,
}

impl Language {
    /// The name in the settings, in HTML and in `locales/`.
    pub fn tag(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::Chinese => "zh-CN",
        }
    }

    /// The language that the locale's variables ask for, in the order in which gettext reads them.
    pub fn of_locale(variable: impl Fn(&str) -> Option<String>) -> Self {
        let first_set =
            |names: &[&str]| names.iter().filter_map(|name| variable(name)).find(|it| !it.is_empty());
        let Some(locale) = first_set(&["LC_ALL", "LC_MESSAGES", "LANG"]) else { return Self::English };
        let (name, encoding) = locale.split_once('.').unwrap_or((&locale, "utf8"));
        // We write UTF-8, which a terminal in GBK would show as other characters.
        if matches!(name, "C" | "POSIX") || !encoding.to_lowercase().starts_with("utf") {
            return Self::English;
        }
        let preferred = variable("LANGUAGE").unwrap_or_default();
        preferred.split(':').chain([name]).find_map(Self::named).unwrap_or_default()
    }

    /// Reads a name such as `zh`, `zh-CN`, `zh_SG.UTF-8` or `en_GB`. `None` for a language that we do not have.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim().to_lowercase();
        match name.split(['_', '-', '.', '@']).collect::<Vec<_>>()[..] {
            ["en", ..] => Some(Self::English),
            ["zh", "tw" | "hk" | "mo" | "hant", ..] => None,
            ["zh", ..] => Some(Self::Chinese),
            _ => None,
        }
    }

    /// Makes this the language of the process. Only the first call counts.
    pub fn choose(self) {
        READERS.get_or_init(|| self);
    }

    pub fn current() -> Self {
        OVERRIDE.get().or(READERS.get().copied()).unwrap_or_default()
    }

    /// Runs `write` in this language. Text for an agent or a script does not follow the reader's language.
    pub fn write<T>(self, write: impl FnOnce() -> T) -> T {
        let outer = OVERRIDE.replace(Some(self));
        let written = write();
        OVERRIDE.set(outer);
        written
    }
}

/// A text in the reader's language. A text with no translation, such as one in an older journal, stays English.
pub fn translate(english: &str) -> &str {
    let language = Language::current();
    if language == Language::English {
        return english;
    }
    match crate::_rust_i18n_try_translate(language.tag(), english) {
        Some(Cow::Borrowed(translation)) => translation,
        // The catalog is compiled in, so it owns no text.
        Some(Cow::Owned(_)) | None => english,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_locale_is_read_as_gettext_reads_it() {
        for (variables, language) in [
            ("", Language::English),
            ("LANG=zh_CN.UTF-8", Language::Chinese),
            ("LANG=zh_SG", Language::Chinese),
            ("LANG=zh_CN.GB18030", Language::English),
            ("LANG=zh_TW.UTF-8", Language::English),
            ("LANG=zh_CN.UTF-8 LC_ALL=C", Language::English),
            ("LANG=en_US.UTF-8 LC_ALL= LC_MESSAGES=zh_CN.utf8", Language::Chinese),
            ("LANG=en_US.UTF-8 LANGUAGE=fr:zh_CN:en", Language::Chinese),
            ("LANG=zh_CN.UTF-8 LANGUAGE=en_GB", Language::English),
            ("LANG=C LANGUAGE=zh_CN", Language::English),
        ] {
            let variable = |name: &str| {
                variables
                    .split(' ')
                    .find_map(|it| it.strip_prefix(name)?.strip_prefix('='))
                    .map(str::to_owned)
            };
            assert_eq!(Language::of_locale(variable), language, "{variables}");
        }
    }
}
