//! `supervise man` and `supervise schema`, since `cargo install` keeps nothing but the binary.

use anyhow::Result;

use super::print;
use crate::config::FileKind;
use crate::facts::ExitCode;

/// A test generates this page from the command line's definition.
const MAN_PAGE: &str = include_str!("../../man/supervise.1");

#[derive(clap::Args)]
pub struct SchemaArguments {
    /// The kind of TOML file
    kind: FileKind,
}

pub fn man() -> Result<ExitCode> {
    print(MAN_PAGE.trim_end())
}

pub fn schema(arguments: &SchemaArguments) -> Result<ExitCode> {
    print(arguments.kind.schema().trim_end())
}
