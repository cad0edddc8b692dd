//! The dashboard: the agent's own screen, with our gauges, panels and form around it.
//!
//! `Dashboard` turns events into requests and draws itself, with no I/O. This file connects it to the
//! user's terminal and to the run's host. Closing it, by any means, leaves the run going.

mod bars;
mod dashboard;
mod draw;
mod form;
mod keys;
mod layout;
mod panels;
#[cfg(test)]
mod tests;
mod typeset;

use std::io::{self, BufWriter, Stdout, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use crossterm::event::EventStream;
use crossterm::terminal::{BeginSynchronizedUpdate, Clear, ClearType, EndSynchronizedUpdate};
use crossterm::{execute, queue};
use futures_util::StreamExt;
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Rect;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedWriteHalf;
use tokio::signal::unix::{SignalKind, signal};

use self::dashboard::{Dashboard, Wish};
use self::form::Preview;
use self::layout::Layout;
use crate::config::Theme;
use crate::engine::one_line;
use crate::host::protocol::{Control, FromViewer, Request, ToViewer, line};
use crate::host::{client, wall_clock};
use crate::journal::Cause;
use crate::recovery::Trail;
use crate::report::StoredRun;
use crate::terminal::{Capabilities, Passthrough, Session, Size, through_tmux};
use crate::workspace;

const CLOCK_TICK: Duration = Duration::from_secs(1);
/// The journal's clock is at most this far behind.
const MAX_CLOCK_LAG: u64 = 5_000;

pub struct Preferences {
    pub theme: Theme,
    pub prefix: char,
    pub mouse: bool,
    pub notifies: bool,
}

/// The part of the user's terminal that the agent gets.
pub fn agent_size() -> Result<Size> {
    Ok(Layout::of(terminal_area()?).agent_size())
}

/// Returns when the run's host has gone, or the person has left.
pub fn show(run: &mut StoredRun, preferences: Preferences, capabilities: Capabilities) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(attend(run, preferences, capabilities))
}

fn terminal_area() -> Result<Rect> {
    let (columns, rows) = crossterm::terminal::size().context("cannot read the terminal's size")?;
    Ok(if columns == 0 || rows == 0 { Rect::new(0, 0, 80, 24) } else { Rect::new(0, 0, columns, rows) })
}

struct Attendance<'a> {
    run: &'a mut StoredRun,
    dashboard: Dashboard,
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    session: Session,
    host: OwnedWriteHalf,
    notifies: bool,
    has_left: bool,
}

async fn attend(run: &mut StoredRun, preferences: Preferences, capabilities: Capabilities) -> Result<()> {
    let (messages, mut host) = match UnixStream::connect(&run.state.launch.socket).await {
        Ok(stream) => stream.into_split(),
        Err(_) if !run.dir.is_alive() || run.refresh().is_ok_and(|()| !run.status.is_live()) => return Ok(()),
        Err(error) => return Err(error).context("cannot reach the run's host"),
    };
    let area = terminal_area()?;
    // A host that has gone shows as the end of its messages.
    let _ = host.write_all(&line(&Request::View(Layout::of(area).agent_size(), capabilities))).await;
    let (mut terminated, mut interrupted) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut attendance = Attendance {
        run,
        notifies: preferences.notifies,
        session: Session::enter(capabilities, preferences.mouse)?,
        dashboard: Dashboard::new(preferences, area),
        terminal: Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(64 << 10, io::stdout())))?,
        host,
        has_left: false,
    };
    let (mut messages, mut events) = (BufReader::new(messages).lines(), EventStream::new());
    let mut clock = tokio::time::interval(CLOCK_TICK);
    clock.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    while !attendance.has_left {
        tokio::select! {
            event = events.next() => {
                let Some(Ok(event)) = event else { break };
                for wish in attendance.dashboard.handle(&event, &attendance.run.state, Instant::now()) {
                    attendance.grant(wish).await?;
                }
            }
            message = messages.next_line() => match message.ok().flatten() {
                Some(message) => attendance.hear(&message).await?,
                None => {
                    // A dying host closes its socket a moment before its lock.
                    attendance.run.dir.wait_for_host();
                    break;
                }
            },
            _ = clock.tick() => {}
            _ = terminated.recv() => attendance.stop_for(SignalKind::terminate()),
            _ = interrupted.recv() => attendance.stop_for(SignalKind::interrupt()),
        }
        attendance.draw()?;
    }
    Ok(())
}

impl Attendance<'_> {
    async fn hear(&mut self, message: &str) -> Result<()> {
        // A host that dies may leave half a message, and a later version may say more than we know.
        let Ok(message) = serde_json::from_str(message) else { return Ok(()) };
        match message {
            ToViewer::Refused(refusal) => bail!(refusal),
            ToViewer::Frame(frame) => self.dashboard.screen.apply(frame),
            ToViewer::Passthrough(request) => self.forward(&request)?,
            ToViewer::JournalGrew => self.follow_journal()?,
            ToViewer::Suspended => {
                self.session.suspend()?;
                // Ratatui's own clearing asks for the cursor's place, and the event stream would take the answer.
                execute!(self.terminal.backend_mut(), Clear(ClearType::All))?;
                self.terminal.swap_buffers();
                self.dashboard.area = terminal_area()?;
                self.send(FromViewer::Resize(Layout::of(self.dashboard.area).agent_size())).await;
                self.send(FromViewer::Resume).await;
            }
        }
        Ok(())
    }

    fn follow_journal(&mut self) -> Result<()> {
        self.run.refresh()?;
        if self.dashboard.follow(&self.run.state, Instant::now()) {
            self.forward(&Passthrough::Bell)?;
            self.notify_of_pause()?;
        }
        Ok(())
    }

    /// One that the person asked for is no news.
    fn notify_of_pause(&mut self) -> io::Result<()> {
        let state = &self.run.state;
        let reason = state.open_pause().and_then(|pause| pause.reasons.first());
        let Some(reason) = reason.filter(|reason| self.notifies && reason.cause != Cause::Manual) else {
            return Ok(());
        };
        let text = format!("supervise paused run {}. {}", state.launch.run, one_line(&reason.message, 160));
        let mut bytes = Passthrough::Notification(text).to_bytes();
        if std::env::var_os("TMUX").is_some() {
            bytes = through_tmux(&bytes);
        }
        self.terminal.backend_mut().write_all(&bytes)
    }

    async fn grant(&mut self, wish: Wish) -> Result<()> {
        match wish {
            Wish::Send(message) => self.send(message).await,
            Wish::Control(control) => {
                if let Err(refusal) = client::control(&self.run.state.launch.socket, control) {
                    self.dashboard.notice = Some(format!("{refusal:#}"));
                }
                self.follow_journal()?;
            }
            Wish::Preview => {
                let preview = Preview::new(&Trail::read(&self.run.dir)?, &self.run.state);
                if let Some(form) = &mut self.dashboard.form {
                    form.preview = preview;
                }
            }
            Wish::Detach => self.has_left = true,
        }
        Ok(())
    }

    fn stop_for(&mut self, signal: SignalKind) {
        self.has_left =
            client::control(&self.run.state.launch.socket, Control::Signalled(signal.as_raw_value()))
                .is_err();
    }

    async fn send(&mut self, message: FromViewer) {
        let _ = self.host.write_all(&line(&message)).await;
    }

    fn forward(&mut self, request: &Passthrough) -> io::Result<()> {
        self.terminal.backend_mut().write_all(&request.to_bytes())
    }

    fn draw(&mut self) -> Result<()> {
        let (state, dashboard) = (&self.run.state, &mut self.dashboard);
        dashboard
            .load_diff(state, |from, to, paths| workspace::diff(&self.run.dir.snapshots(), from, to, paths));
        let now = wall_clock();
        let clock_lag =
            if state.is_working() { now.saturating_sub(state.updated_at).min(MAX_CLOCK_LAG) } else { 0 };
        self.session.set_mouse(dashboard.preferences.mouse, dashboard.screen.modes().wants_mouse_motion())?;
        queue!(self.terminal.backend_mut(), BeginSynchronizedUpdate)?;
        self.terminal.draw(|frame| draw::draw(frame, dashboard, state, clock_lag))?;
        execute!(self.terminal.backend_mut(), dashboard.screen.cursor_style(), EndSynchronizedUpdate)?;
        Ok(())
    }
}
