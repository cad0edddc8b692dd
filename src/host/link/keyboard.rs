//! The queue of keys for the agent's prompt, which we press at a person's pace.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::agents::{ESCAPE, Keys};
use crate::host::console::Keystroke;
use crate::text::plain_line;

/// An interface treats keys that come faster than this as one paste.
const KEYSTROKE_GAP: Duration = Duration::from_millis(300);
/// A busy interface that finds Escape and a key in one read treats them as Alt and that key, and goes on working.
const TEXT_GAP_AFTER_ESCAPE: Duration = Duration::from_secs(1);
/// Each child of an agent shares the agent's terminal for a moment. An editor keeps it for longer than this.
const OBSTRUCTION_TIMEOUT: Duration = Duration::from_secs(2);
/// Ctrl-E and Ctrl-U, so that a half-typed line is not sent with our note. Ctrl-Y restores the line.
const CUT_LINE: &str = "\x05\x15";

/// Why a key did not reach the agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unsent {
    /// Another program could have got the key, so nothing was sent.
    Obstructed,
    /// A part may have arrived, so the key must not be sent again.
    Failed,
}

pub struct Keyboard {
    pub keys: Keys,
    /// Each keystroke, and whether it is text, which must wait until the agent has no dialog open.
    pending: VecDeque<(Keystroke, bool)>,
    next: Instant,
    next_text: Instant,
    obstructed_since: Option<Instant>,
}

impl Keyboard {
    pub fn new(keys: Keys) -> Self {
        let now = Instant::now();
        Self { keys, pending: VecDeque::new(), next: now, next_text: now, obstructed_since: None }
    }

    pub fn interrupt(&mut self) {
        let keystroke =
            |key: &String| if key == ESCAPE { Keystroke::Escape } else { Keystroke::Typed(key.clone()) };
        self.pending.extend(self.keys.interrupt.iter().map(|key| (keystroke(key), false)));
    }

    pub fn submit(&mut self, text: &str) {
        // Models trust a paste less than typing, so the first words are typed.
        let (lead_in, rest) = text.split_at(text.find('.').map_or(0, |end| end + 1));
        let rest = if self.keys.takes_paste {
            Keystroke::Pasted(rest.to_owned())
        } else {
            Keystroke::Typed(format!(" {}", plain_line(rest)))
        };
        let [cut, lead_in, submit] =
            [CUT_LINE, &plain_line(lead_in), &self.keys.submit].map(|text| Keystroke::Typed(text.to_owned()));
        self.pending.extend([cut, lead_in, rest, submit].map(|keystroke| (keystroke, true)));
    }

    /// For a control socket, which takes a prompt in one piece.
    pub fn submit_whole(&mut self, text: &str) {
        self.pending.push_back((Keystroke::Pasted(text.to_owned()), false));
    }

    /// Presses Escape ahead of the text that is due, since that text would wait behind the dialog for ever.
    pub fn close_dialog(&mut self, now: Instant) {
        if now >= self.next_text && self.pending.front().is_some_and(|(_, is_text)| *is_text) {
            self.pending.push_front((Keystroke::Escape, false));
        }
    }

    /// Gives the agent time to react to the last key or signal.
    pub fn delay_next_key(&mut self, now: Instant) {
        self.next = now + KEYSTROKE_GAP;
    }

    /// Presses the next key, if it is due. After an error, the queue is empty.
    pub fn press_next(
        &mut self,
        now: Instant,
        accepts_text: bool,
        press: impl FnOnce(&Keystroke) -> Result<(), Unsent>,
    ) -> Result<(), Unsent> {
        let Some((keystroke, is_text)) = self.pending.front() else { return Ok(()) };
        if now < self.next || (*is_text && (!accepts_text || now < self.next_text)) {
            return Ok(());
        }
        let outcome = press(keystroke);
        if outcome == Err(Unsent::Obstructed)
            && now < *self.obstructed_since.get_or_insert(now) + OBSTRUCTION_TIMEOUT
        {
            return Ok(());
        }
        self.obstructed_since = None;
        if outcome.is_err() {
            self.pending.clear();
            return outcome;
        }
        if let Some((Keystroke::Escape, _)) = self.pending.pop_front() {
            self.next_text = now + TEXT_GAP_AFTER_ESCAPE;
        }
        self.delay_next_key(now);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The milliseconds at which an interruption's and a note's keys arrive, and at which they are given up.
    fn key_times(interrupt: &[&str], outcome_at: impl Fn(u64) -> Result<(), Unsent>) -> (Vec<u64>, Vec<u64>) {
        let keys =
            Keys { interrupt: interrupt.iter().map(|key| (*key).to_owned()).collect(), ..Keys::default() };
        let mut keyboard = Keyboard::new(keys);
        let start = keyboard.next;
        keyboard.interrupt();
        keyboard.submit("Stop. Look at the sign");
        let mut arrived = Vec::new();
        let mut given_up = Vec::new();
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
    fn text_waits_longer_after_escape_than_after_other_keys() {
        let arrivals = |interrupt| key_times(interrupt, |_| Ok(())).0;
        assert_eq!(arrivals(&["\x03"]), [0, 300, 600, 900, 1200]);
        assert_eq!(arrivals(&[ESCAPE]), [0, 1000, 1300, 1600, 1900]);
        assert_eq!(arrivals(&[ESCAPE, ESCAPE]), [0, 300, 1300, 1600, 1900, 2200]);
    }

    #[test]
    fn a_stale_dialog_gets_only_escape_and_only_when_text_is_due() {
        let mut keyboard = Keyboard::new(Keys::default());
        let start = keyboard.next;
        let mut pressed = Vec::new();
        for at in 0..5000 {
            let now = start + Duration::from_millis(at);
            let shows_dialog = at < 1200;
            if at == 1000 {
                keyboard.submit("Go on. The limit is reset");
            }
            if shows_dialog {
                keyboard.close_dialog(now);
            }
            let press = |key: &Keystroke| {
                pressed.push((at, matches!(key, Keystroke::Escape)));
                Ok(())
            };
            keyboard.press_next(now, !shows_dialog, press).unwrap();
        }
        assert_eq!(pressed, [(1000, true), (2000, false), (2300, false), (2600, false), (2900, false)]);
    }

    #[test]
    fn short_obstructions_only_delay_a_note() {
        let twice = |at| unsent_if(at < 1500 || (2500..4000).contains(&at), Unsent::Obstructed);
        assert_eq!(key_times(&[ESCAPE], twice), (vec![1500, 4000, 4300, 4600, 4900], vec![]));
    }

    #[test]
    fn a_lasting_obstruction_or_a_failure_gives_up_the_rest() {
        let lasting = |at| unsent_if((1..4000).contains(&at), Unsent::Obstructed);
        assert_eq!(key_times(&[ESCAPE], lasting), (vec![0], vec![3000]));
        assert_eq!(key_times(&[ESCAPE], |at| unsent_if(at == 1000, Unsent::Failed)), (vec![0], vec![1000]));
    }
}
