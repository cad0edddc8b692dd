//! The state folder and the config folder. By default, neither is in the user's repository.

use std::path::PathBuf;

use anyhow::Context;
use etcetera::base_strategy::{BaseStrategy, Xdg};
use serde::{Deserialize, Serialize};

/// The folders may not exist yet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dirs {
    /// What we write: runs, snapshots, agreements.
    pub state: PathBuf,
    /// What the user writes: budgets, themes, settings.
    pub config: PathBuf,
}

impl Dirs {
    /// Follows the XDG convention, on macOS too, as most terminal tools do.
    pub fn from_env() -> anyhow::Result<Self> {
        let xdg = Xdg::new().context(tr!("cannot find your home folder; set HOME"))?;
        let state = xdg.state_dir().expect("XDG defines a state folder");
        Ok(Self { state: state.join("supervise"), config: xdg.config_dir().join("supervise") })
    }
}
