//! The moment of a run that a rollback goes back to, as a person names it.

use std::fmt;
use std::str::FromStr;

use super::Part;
use crate::facts::Phase;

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
            _ => (text.parse().ok().map(Self::Step).or(phase).or(point)).ok_or(
                "give start, green, a step's number, a phase such as fix, or a restore point such as @12",
            ),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start => write!(formatter, "the start of the task"),
            Self::Green => write!(formatter, "the last passing test suite"),
            Self::Step(step) => write!(formatter, "step {step}"),
            Self::Phase(phase) => write!(formatter, "before the phase “{}”", phase.label()),
            Self::Point(point) => write!(formatter, "restore point @{point}"),
            Self::Without(Part::Run) => write!(formatter, "the start of the run"),
            Self::Without(part) => write!(formatter, "the state without {part}"),
            Self::Undo => write!(formatter, "before the last rollback"),
        }
    }
}
