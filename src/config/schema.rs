//! The JSON schemas, with which an editor completes and checks our files. Tests compare them with the parsers.

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum FileKind {
    Budget,
    Plan,
    Prices,
    Profile,
    Settings,
    Theme,
}

impl FileKind {
    pub fn schema(self) -> &'static str {
        match self {
            Self::Budget => include_str!("../../schemas/budget.json"),
            Self::Plan => include_str!("../../schemas/plan.json"),
            Self::Prices => include_str!("../../schemas/prices.json"),
            Self::Profile => include_str!("../../schemas/profile.json"),
            Self::Settings => include_str!("../../schemas/settings.json"),
            Self::Theme => include_str!("../../schemas/theme.json"),
        }
    }
}
