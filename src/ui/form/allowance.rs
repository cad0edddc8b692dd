//! The form's row for how much more Continue allows.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::{Line, Span};

use super::neighbour;
use crate::config::{Theme, parse_amount};
use crate::facts::budget::Unit;
use crate::facts::{Allowance, Cause, Counter, Pause};
use crate::ui::keys::plain_character;

const MOST_CHARACTERS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Little,
    Number,
    RestOfTask,
}

pub struct AllowanceChoice {
    counter: Counter,
    offered: Vec<Kind>,
    chosen: Kind,
    typed: String,
}

impl AllowanceChoice {
    pub fn new(pause: &Pause) -> Option<Self> {
        let mut offered = vec![Kind::Little, Kind::Number];
        if pause.reasons.iter().any(|reason| matches!(reason.cause, Cause::Limit(_))) {
            offered.push(Kind::RestOfTask);
        }
        Some(Self { counter: pause.first_counter()?, offered, chosen: Kind::Little, typed: String::new() })
    }

    /// Returns whether the key was one of this row's.
    pub fn press(&mut self, key: &KeyEvent) -> bool {
        let is_unit = |typed: char| {
            self.chosen == Kind::Number && self.counter.unit() != Unit::Count && ".kKmMhs$%".contains(typed)
        };
        match (key.code, plain_character(key)) {
            (KeyCode::Right, _) => self.chosen = neighbour(&self.offered, Some(self.chosen), 1),
            (KeyCode::Left, _) => self.chosen = neighbour(&self.offered, Some(self.chosen), -1),
            (KeyCode::Backspace, _) => _ = self.typed.pop(),
            (_, Some(typed)) if typed.is_ascii_digit() || is_unit(typed) => {
                self.chosen = Kind::Number;
                self.typed.extend((self.typed.len() < MOST_CHARACTERS).then_some(typed));
            }
            _ => return false,
        }
        true
    }

    pub fn allowance(&self) -> Result<Allowance, String> {
        match self.chosen {
            Kind::Little => Ok(Allowance::Little),
            Kind::RestOfTask => Ok(Allowance::RestOfTask),
            Kind::Number => parse_amount(self.counter, &self.typed).map(Allowance::More).map_err(|_| {
                let example = match self.counter.unit() {
                    Unit::Count | Unit::Microdollars | Unit::Points => "5",
                    Unit::Tokens => "200k",
                    Unit::Milliseconds => "30m",
                };
                tr!("Type how much more to allow, such as %{example}.", example)
            }),
        }
    }

    pub fn line(&self, indent: usize, theme: &Theme) -> Line<'static> {
        let option = |kind: &Kind| {
            let name = match kind {
                Kind::Little => tr!("a little").to_owned(),
                Kind::Number if self.typed.is_empty() => tr!("a number").to_owned(),
                Kind::Number => tr!("%{amount} more", amount = self.typed),
                Kind::RestOfTask => tr!("the rest of this task").to_owned(),
            };
            let (mark, style) = if *kind == self.chosen { ('•', theme.accent) } else { (' ', theme.text) };
            Span::styled(format!("({mark}) {name}  "), style)
        };
        [Span::raw(" ".repeat(indent))].into_iter().chain(self.offered.iter().map(option)).collect()
    }
}
