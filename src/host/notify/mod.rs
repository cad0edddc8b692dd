//! Tells the person when a run needs them: on the desktop, on the phone, and through their own command.
//!
//! Each channel works in a thread, so a dead server or a slow command never delays the run.

pub mod command;
pub mod ntfy;
mod occasions;

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::oneshot;

use self::ntfy::Buttons;
use self::occasions::OccasionWatch;
use super::client;
use super::protocol::Control;
use super::supervisor::Event;
use crate::config::{Notifications, Ntfy, Occasion};
use crate::engine::Answer;
use crate::facts::{Cause, ExitCode, WarningKind};
use crate::os;
use crate::report;
use crate::state::{State, Status};
use crate::text::Message;

/// Our hidden command that sends one notification, for a process that is about to exit.
pub const SEND_VERB: &str = "send-notification";
/// A container may stop when we exit, and the command with it. After this time, we exit without waiting.
const WAIT_AT_END: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notification {
    pub occasion: Occasion,
    pub title: String,
    pub text: String,
    /// The pause that an answer must name.
    pub pause: Option<u32>,
}

pub struct Notifier {
    settings: Notifications,
    events: Sender<Event>,
    watch: OccasionWatch,
    /// Each channel closes when its command has ended, after any error message.
    running: Vec<Receiver<Message>>,
    /// The pause that the phone is asked about. The asking thread ends when this value is dropped.
    asked: Option<Arc<u32>>,
}

impl Notifier {
    pub(super) fn new(settings: Notifications, events: Sender<Event>) -> Self {
        Self { settings, events, watch: OccasionWatch::default(), running: Vec::new(), asked: None }
    }

    /// Call this after every event and tick.
    pub(super) fn follow(&mut self, state: &State, was_cut_short: bool, has_dashboard: bool) {
        let open_pause = state.open_pause();
        self.asked.take_if(|asked| open_pause.is_none_or(|pause| pause.number != **asked));
        for notification in self.watch.take(state, was_cut_short, self.settings.long_turn, Instant::now()) {
            let pause = open_pause.filter(|_| notification.occasion == Occasion::Pause);
            // The person has caused such a pause, or has been told of the usage limit already.
            let is_known = |cause: Cause| matches!(cause, Cause::Manual | Cause::Resume | Cause::UsageLimit);
            let is_news =
                pause.is_none_or(|pause| !pause.reasons.iter().all(|reason| is_known(reason.cause)));
            if is_news && self.settings.occasions.contains(&notification.occasion) {
                let is_shown = has_dashboard
                    && self.settings.terminal
                    && (pause.is_some() || notification.occasion == Occasion::UsageLimit);
                if !is_shown {
                    self.show_on_desktop(&notification);
                }
                self.send_to_phone(&notification, state);
            }
            self.run_command(notification, state);
        }
    }

    /// The journal is closed by now, so a failure goes to stderr.
    pub(super) fn tell_of_end(mut self, state: &State, has_dashboard: bool) {
        self.forget_ended_commands();
        // A plan tells of its own end, and not of the end of each run.
        if state.launch.part_of.is_none() {
            let notifications = occasions::of_end(state, self.settings.long_turn);
            let mut settings = self.settings.clone();
            settings.desktop &= !(has_dashboard && settings.terminal);
            send_in_background(&settings, &notifications);
            for notification in notifications {
                self.run_command(notification, state);
            }
        }
        let deadline = Instant::now() + WAIT_AT_END;
        for command in &self.running {
            if let Ok(failure) = command.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                report::print_message(&tr!("supervise: warning: %{failure}", failure));
            }
        }
    }

    fn forget_ended_commands(&mut self) {
        self.running.retain(|command| command.try_recv() == Err(mpsc::TryRecvError::Empty));
    }

    fn show_on_desktop(&self, notification: &Notification) {
        if uses_desktop(&self.settings) {
            let Notification { title, text, .. } = notification.clone();
            // `supervise notify test` shows an error. A warning at each pause would be noise.
            thread::spawn(move || os::show_notification(&title, &text));
        }
    }

    fn send_to_phone(&mut self, notification: &Notification, state: &State) {
        let Some(ntfy) = self.settings.ntfy.clone() else { return };
        let (notification, events) = (notification.clone(), self.events.clone());
        let Some(number) = notification.pause else {
            thread::spawn(move || {
                ntfy::publish(&ntfy, &notification, None).inspect_err(|error| warn_of_ntfy(&events, error))
            });
            return;
        };
        let buttons = Buttons::new(&ntfy, &state.launch.run, number, &state.choices_without_text());
        let asked = Arc::downgrade(self.asked.insert(Arc::new(number)));
        thread::spawn(move || match buttons {
            Ok(buttons) => ask_phone(&ntfy, &notification, &buttons, &asked, &events),
            Err(error) => warn_of_ntfy(&events, &error),
        });
    }

    fn run_command(&mut self, notification: Notification, state: &State) {
        let is_wanted = self.settings.command_occasions.contains(&notification.occasion);
        let Some(command) = self.settings.command.clone().filter(|_| is_wanted) else { return };
        let summary = report::summary(state, Status::of(state, true));
        let events = self.events.clone();
        let (ended, running) = mpsc::channel();
        self.forget_ended_commands();
        self.running.push(running);
        thread::spawn(move || {
            if let Err(message) = command::run(&command, &notification, &summary) {
                let _ = ended.send(message.clone());
                let _ = events.send(Event::Warning { kind: WarningKind::Notify, message });
            }
        });
    }
}

pub fn uses_desktop(settings: &Notifications) -> bool {
    settings.desktop && os::has_desktop()
}

/// Keeps trying while the pause is open, since a laptop may be without a network for a while.
fn ask_phone(
    ntfy: &Ntfy,
    notification: &Notification,
    buttons: &Buttons,
    asked: &Weak<u32>,
    events: &Sender<Event>,
) {
    let is_open = || asked.strong_count() > 0;
    for (attempt, delay) in ntfy::retry_delays().enumerate().take_while(|_| is_open()) {
        match ntfy::publish(ntfy, notification, Some(buttons)) {
            Ok(()) => break,
            Err(error) if attempt == 0 => warn_of_ntfy(events, &error),
            Err(_) => {}
        }
        thread::sleep(delay);
    }
    if let Some((decision, pause)) = buttons.wait_for_answer(ntfy, is_open).zip(notification.pause) {
        // The engine refuses an answer to a pause that has been closed meanwhile.
        let answer = Control::Answer(Box::new(Answer::by_button(pause, decision)));
        let _ = events.send(Event::Control(answer, oneshot::channel().0));
    }
}

fn warn_of_ntfy(events: &Sender<Event>, error: &anyhow::Error) {
    let message = msg!(
        "Your phone could not be notified: %{error}. Try `supervise notify test`.",
        error = error.to_string()
    );
    let _ = events.send(Event::Warning { kind: WarningKind::Notify, message });
}

/// Sends the first notification that is wanted, from a process of its own, which may outlive us.
fn send_in_background(settings: &Notifications, notifications: &[Notification]) {
    let has_channel = settings.ntfy.is_some() || uses_desktop(settings);
    if let Some(notification) =
        notifications.iter().find(|it| has_channel && settings.occasions.contains(&it.occasion))
    {
        let _ = client::start_and_forget(SEND_VERB, &(settings, notification));
    }
}

/// Runs in the process that [`send_in_background`] has started. Nobody is left to read an error.
pub fn send((settings, notification): (Notifications, Notification)) -> Result<ExitCode> {
    if uses_desktop(&settings) {
        let _ = os::show_notification(&notification.title, &notification.text);
    }
    settings.ntfy.iter().try_for_each(|ntfy| ntfy::publish(ntfy, &notification, None))?;
    Ok(ExitCode::SUCCESS)
}

/// Tells of something that belongs to no run, and waits for the user's command. The most specific occasion is first.
pub fn tell(settings: &Notifications, notifications: &[Notification], summary: &Value) -> Vec<Message> {
    send_in_background(settings, notifications);
    let wanted = notifications.iter().filter(|it| settings.command_occasions.contains(&it.occasion));
    wanted
        .filter_map(|notification| command::run(settings.command.as_ref()?, notification, summary).err())
        .collect()
}
