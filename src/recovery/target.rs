//! The moment of a run that a rollback goes back to, as a person names it.

use std::str::FromStr;

use super::Part;
use crate::facts::Phase;
use crate::text::Message;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Target {
    /// The start of the current task.
    Start,
    /// When the test suite last passed.
    Green,
    /// The end of this step.
    Step(u64),
    /// Before this phase first began in the current task.
    Phase(Phase),
    /// The restore point with this number. One step may have several.
    Point(u64),
    /// The files as they are now, with one part of the run taken out. Later work stays.
    Without(Part),
    /// Before the latest rollback that has not been undone.
    Undo,
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // A phase has the name that the JSON summary gives it, with either kind of dash.
        let phase = serde_json::from_value(text.replace('-', "_").into()).ok().map(Self::Phase);
        let point = text.strip_prefix('@').and_then(|number| number.parse().ok()).map(Self::Point);
        match text {
            "start" => Ok(Self::Start),
            "green" => Ok(Self::Green),
            _ => (text.parse().ok().map(Self::Step).or(phase).or(point)).ok_or(tr!(
                "give start, green, a step's number, a phase such as fix, or a restore point such as @12"
            )),
        }
    }
}

impl Target {
    /// As in "back to step 4".
    pub fn describe(self) -> Message {
        match self {
            Self::Start => msg!("the start of the task"),
            Self::Green => msg!("the last passing test suite"),
            Self::Step(step) => Part::Step(step).name(),
            Self::Phase(phase) => msg!("before the phase “%{phase}”", phase = phase.label()),
            Self::Point(point) => msg!("restore point @%{point}", point),
            Self::Without(Part::Run) => msg!("the start of the run"),
            Self::Without(part) => msg!("the state without %{part}", part = part.name()),
            Self::Undo => msg!("before the last rollback"),
        }
    }
}
