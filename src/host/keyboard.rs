//! The keys that we have yet to press at the agent's prompt, as a person would.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::console::Keystroke;
use crate::agents::{ESCAPE, Keys};
use crate::text::plain_line;

/// An interface takes keys that come faster than this for one paste.
const KEYSTROKE_GAP: Duration = Duration::from_millis(300);
/// A busy interface that finds Escape and a key in one read takes them for Alt and that key, and goes on working.
const TEXT_GAP_AFTER_ESCAPE: Duration = Duration::from_secs(1);
/// Each process that an agent starts has its terminal for a moment, and an editor has it for longer than this.
const OBSTRUCTION_PATIENCE: Duration = Duration::from_secs(2);
/// Ctrl-E and Ctrl-U, so that a half-typed line is not sent with our note. Ctrl-Y brings it back.
const SET_DRAFT_ASIDE: &str = "\x05\x15";

/// Why a key did not reach the agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unsent {
    /// Something else could have taken it, so nothing was sent.
    Obstructed,
    /// A part may have arrived, so it must not be sent again.
    Failed,
}

pub struct Keyboard {
    /// Each with whether it must wait until no dialog would take it.
    pending: VecDeque<(Keystroke, bool)>,
    next: Instant,
    next_text: Instant,
    obstructed_since: Option<Instant>,
}

impl Keyboard {
    pub fn new(now: Instant) -> Self {
        Self { pending: VecDeque::new(), next: now, next_text: now, obstructed_since: None }
    }

    pub fn interrupt(&mut self, keys: &Keys) {
        let keystroke =
            |key: &String| if key == ESCAPE { Keystroke::Escape } else { Keystroke::Typed(key.clone()) };
        self.pending.extend(keys.interrupt.iter().map(|key| (keystroke(key), false)));
    }

    pub fn submit(&mut self, text: &str, keys: &Keys) {
        // Models trust a paste less than typing, so the first words are typed.
        let (lead_in, rest) = text.split_at(text.find('.').map_or(0, |end| end + 1));
        let rest = if keys.takes_paste {
            Keystroke::Pasted(rest.to_owned())
        } else {
            Keystroke::Typed(format!(" {}", plain_line(rest)))
        };
        let [aside, lead_in, submit] = [SET_DRAFT_ASIDE, &plain_line(lead_in), &keys.submit]
            .map(|text| Keystroke::Typed(text.to_owned()));
        self.pending.extend([aside, lead_in, rest, submit].map(|keystroke| (keystroke, true)));
    }

    /// For a control socket, which takes a prompt whole.
    pub fn submit_whole(&mut self, text: String) {
        self.pending.push_back((Keystroke::Pasted(text), false));
    }

    /// Lets the agent take in what has just been done to it.
    pub fn rest(&mut self, now: Instant) {
        self.next = now + KEYSTROKE_GAP;
    }

    /// Presses the next key, if it is due. An error means that it and the rest have been given up.
    pub fn press_next(
        &mut self,
        now: Instant,
        accepts_text: bool,
        press: impl FnOnce(&Keystroke) -> Result<(), Unsent>,
    ) -> Result<(), Unsent> {
        let (is_due, is_text_due) = (now >= self.next, accepts_text && now >= self.next_text);
        let Some((keystroke, _)) =
            self.pending.front().filter(|(_, is_text)| is_due && (is_text_due || !*is_text))
        else {
            return Ok(());
        };
        let outcome = press(keystroke);
        if outcome == Err(Unsent::Obstructed)
            && now < *self.obstructed_since.get_or_insert(now) + OBSTRUCTION_PATIENCE
        {
            return Ok(());
        }
        self.obstructed_since = None;
        outcome.inspect_err(|_| self.pending.clear())?;
        if let Some((Keystroke::Escape, _)) = self.pending.pop_front() {
            self.next_text = now + TEXT_GAP_AFTER_ESCAPE;
        }
        self.rest(now);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The milliseconds at which an interruption's and a note's keys arrive, and at which they are given up.
    fn moments(interrupt: &[&str], outcome_at: impl Fn(u64) -> Result<(), Unsent>) -> (Vec<u64>, Vec<u64>) {
        let keys =
            Keys { interrupt: interrupt.iter().map(|key| (*key).to_owned()).collect(), ..Keys::default() };
        let start = Instant::now();
        let mut keyboard = Keyboard::new(start);
        keyboard.interrupt(&keys);
        keyboard.submit("Stop. Look at the sign", &keys);
        let (mut arrived, mut given_up) = (Vec::new(), Vec::new());
        for at in 0..9000 {
            let press = |_: &Keystroke| outcome_at(at).inspect(|()| arrived.push(at));
            if keyboard.press_next(start + Duration::from_millis(at), true, press).is_err() {
                given_up.push(at);
            }
        }
        (arrived, given_up)
    }

    fn unsent_if(is_unsent: bool, why: Unsent) -> Result<(), Unsent> {
        if is_unsent { Err(why) } else { Ok(()) }
    }

    #[test]
    fn text_keeps_its_distance_from_escape_alone() {
        let arrivals = |interrupt| moments(interrupt, |_| Ok(())).0;
        assert_eq!(arrivals(&["\x03"]), [0, 300, 600, 900, 1200]);
        assert_eq!(arrivals(&[ESCAPE]), [0, 1000, 1300, 1600, 1900]);
        assert_eq!(arrivals(&[ESCAPE, ESCAPE]), [0, 300, 1300, 1600, 1900, 2200]);
    }

    #[test]
    fn passing_obstructions_only_delay_a_note() {
        let twice = |at| unsent_if(at < 1500 || (2500..4000).contains(&at), Unsent::Obstructed);
        assert_eq!(moments(&[ESCAPE], twice), (vec![1500, 4000, 4300, 4600, 4900], vec![]));
    }

    #[test]
    fn a_lasting_obstruction_or_a_failure_gives_up_the_rest() {
        let lasting = |at| unsent_if((1..4000).contains(&at), Unsent::Obstructed);
        assert_eq!(moments(&[ESCAPE], lasting), (vec![0], vec![3000]));
        assert_eq!(moments(&[ESCAPE], |at| unsent_if(at == 1000, Unsent::Failed)), (vec![0], vec![1000]));
    }
}
