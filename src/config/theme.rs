//! The styles of our part of the screen. The agent's own colours are never changed.
//!
//! A theme changes only what it names, down to a single attribute of a style.

use ratatui::style::{Color, Modifier, Style};

use super::catalog::{Catalog, EXTENDS};
use super::entry::Entry;
use super::error::did_you_mean;
use super::source::Source;
use super::{ConfigError, Dirs};

const BUILT_IN: &[(&str, &str)] = &[
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("high-contrast", include_str!("../../themes/high-contrast.toml")),
];

const MODIFIERS: [(&str, Modifier); 5] = [
    ("bold", Modifier::BOLD),
    ("dim", Modifier::DIM),
    ("italic", Modifier::ITALIC),
    ("underline", Modifier::UNDERLINED),
    ("reverse", Modifier::REVERSED),
];

const COLOR_NAMES: &[&str] =
    &["default", "black", "red", "green", "yellow", "blue", "magenta", "cyan", "gray", "white"];

/// A style for each role on the screen. The default has no styling.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Theme {
    pub text: Style,
    pub dim: Style,
    pub accent: Style,
    pub border: Style,
    pub good: Style,
    pub warn: Style,
    pub bad: Style,
    /// The header and the key bar.
    pub bar: Style,
    pub selected: Style,
    pub running: Style,
    pub paused: Style,
    pub added: Style,
    pub removed: Style,
    /// The words of source code in a diff.
    pub keyword: Style,
    pub string: Style,
    pub comment: Style,
    pub constant: Style,
    pub name: Style,
}

pub(super) fn themes(dirs: Option<&Dirs>) -> Catalog {
    Catalog { kind: tr!("theme"), built_in: BUILT_IN, folder: dirs.map(|dirs| dirs.config.join("themes")) }
}

/// The names of the built-in themes.
pub fn theme_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|(name, _)| *name)
}

/// The theme with this name or path, or else `dark`. With `no_color`, only bold, dim and reverse remain.
pub fn load_theme(dirs: &Dirs, choice: Option<&str>, no_color: bool) -> Result<Theme, ConfigError> {
    let theme = Theme::load(&themes(Some(dirs)), choice)?;
    Ok(if no_color { theme.without_color() } else { theme })
}

impl Theme {
    #[cfg(test)]
    pub fn dark() -> Self {
        Self::load(&themes(None), None).unwrap()
    }

    fn load(catalog: &Catalog, choice: Option<&str>) -> Result<Self, ConfigError> {
        let chain = catalog.chain(catalog.choose(choice.unwrap_or(catalog.base_name()))?)?;
        let mut theme = Self::default();
        chain.iter().rev().try_for_each(|source| theme.apply(source))?;
        Ok(theme)
    }

    pub(super) fn roles(&mut self) -> [(&'static str, &mut Style); 18] {
        [
            ("text", &mut self.text),
            ("dim", &mut self.dim),
            ("accent", &mut self.accent),
            ("border", &mut self.border),
            ("good", &mut self.good),
            ("warn", &mut self.warn),
            ("bad", &mut self.bad),
            ("bar", &mut self.bar),
            ("selected", &mut self.selected),
            ("running", &mut self.running),
            ("paused", &mut self.paused),
            ("added", &mut self.added),
            ("removed", &mut self.removed),
            ("keyword", &mut self.keyword),
            ("string", &mut self.string),
            ("comment", &mut self.comment),
            ("constant", &mut self.constant),
            ("name", &mut self.name),
        ]
    }

    fn apply(&mut self, source: &Source) -> Result<(), ConfigError> {
        let mut roles = self.roles();
        let keys: Vec<&str> = roles.iter().map(|(role, _)| *role).chain([EXTENDS]).collect();
        for entry in source.entries()?.iter().filter(|entry| entry.key != EXTENDS) {
            let role = roles.iter_mut().find(|(role, _)| *role == entry.key);
            let (_, style) = role.ok_or_else(|| entry.unknown(&keys))?;
            match entry.table() {
                Some(attributes) => attributes.iter().try_for_each(|entry| set_attribute(style, entry))?,
                None => style.fg = Some(color(entry)?),
            }
        }
        Ok(())
    }

    fn without_color(mut self) -> Self {
        let kept = Modifier::BOLD | Modifier::DIM | Modifier::REVERSED;
        for (_, style) in self.roles() {
            *style = Style::new().add_modifier(style.add_modifier & kept);
        }
        // A theme may distinguish these roles by colour alone. The bar is plain, as the others are drawn on it.
        Self {
            bar: Style::new(),
            selected: Style::new().reversed(),
            running: Style::new().bold(),
            paused: Style::new().bold().reversed(),
            ..self
        }
    }
}

fn set_attribute(style: &mut Style, entry: &Entry) -> Result<(), ConfigError> {
    match entry.name() {
        "fg" => style.fg = Some(color(entry)?),
        "bg" => style.bg = Some(color(entry)?),
        name => {
            let known = || [["fg", "bg"].as_slice(), &MODIFIERS.map(|(name, _)| name)].concat();
            let modifier = MODIFIERS.into_iter().find(|(known, _)| *known == name);
            let (_, modifier) = modifier.ok_or_else(|| entry.unknown(&known()))?;
            style.add_modifier.set(modifier, entry.boolean()?);
        }
    }
    Ok(())
}

fn color(entry: &Entry) -> Result<Color, ConfigError> {
    let help = tr!(r##"write a name such as "cyan" or "light-red", a number from 0 to 255, or "#rrggbb""##);
    if entry.is("default") {
        return Ok(Color::Reset);
    }
    let name = if entry.value.is_integer() { Some(entry.written()) } else { entry.value.as_str() };
    let name = name.ok_or_else(|| entry.wrong_type("a colour", help))?.trim();
    name.parse().map_err(|_| {
        entry.invalid(tr!("is not a colour"), did_you_mean(name, COLOR_NAMES).unwrap_or(help.into()))
    })
}
