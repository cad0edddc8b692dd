//! Sorts the texts that a transcript has in the user's name. Most of those with a tag are Claude Code's own.

use crate::agents::hook::without_context;
use crate::agents::tools::tagged;

#[derive(Debug, PartialEq)]
pub enum Input<'a> {
    Prompt(&'a str),
    /// A slash command, as the person typed it. Only some commands go to the model.
    Command(String),
    /// The output of a command that did not go to the model, or the notice before such a command.
    LocalCommand,
    Interruption,
    Bookkeeping,
}

impl<'a> Input<'a> {
    pub fn of(text: &'a str) -> Self {
        let text = without_context(text);
        if text.starts_with("<command-")
            && let Some(name) = tagged(text, "command-name")
        {
            let arguments = tagged(text, "command-args").unwrap_or_default();
            Self::Command(format!("{name} {arguments}").trim().to_owned())
        } else if text.starts_with("<local-command-") {
            Self::LocalCommand
        } else if text.starts_with("[Request interrupted by user") {
            Self::Interruption
        } else if pattern!(r"^<(?:[a-z]+-[a-z]|ide_|tick>)").is_match(text)
            // Older versions mark a compaction's summary in no other way.
            || text.starts_with("This session is being continued from")
        {
            Self::Bookkeeping
        } else {
            Self::Prompt(text)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_hides_no_prompt_of_the_persons() {
        for (text, expected) in [
            ("<ide_opened_file>The user opened a.py</ide_opened_file>\n修复它", Input::Prompt("修复它")),
            ("<div> is not closed", Input::Prompt("<div> is not closed")),
            (
                "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n<command-args>a.py</command-args>",
                Input::Command("/fix a.py".to_owned()),
            ),
            ("<local-command-stdout>Compacted</local-command-stdout>", Input::LocalCommand),
            ("<bash-input>ls</bash-input>", Input::Bookkeeping),
            ("<ide_selection>Line 3</ide_selection>", Input::Bookkeeping),
            ("[Request interrupted by user for tool use]", Input::Interruption),
        ] {
            assert_eq!(Input::of(text), expected);
        }
    }
}
