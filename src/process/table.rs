//! Reads the process table: from `/proc` where it lists children, and otherwise from `ps`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rustix::process::{Pid, Signal};

static HAS_PROC: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/thread-self/children").exists());

/// The living descendants of a process, parents first.
pub fn descendants(root: Pid) -> Vec<Pid> {
    let listed = if *HAS_PROC { Vec::new() } else { parse_ps(&ps(&["-axo", "pid=,ppid=,stat="])) };
    let mut found = vec![root];
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        if *HAS_PROC {
            let lists = thread_files(parent, "children");
            found.extend(lists.iter().flat_map(|list| list.split_whitespace()).filter_map(parse_pid));
        } else {
            found.extend(listed.iter().filter(|(_, own)| *own == parent).map(|(pid, _)| *pid));
        }
        next += 1;
    }
    found
        .into_iter()
        .skip(1)
        .filter(|pid| !*HAS_PROC || states(*pid).iter().any(|state| *state != 'Z'))
        .collect()
}

/// The state letter of each thread. Empty once the process has gone.
pub fn states(pid: Pid) -> Vec<char> {
    if !*HAS_PROC {
        return ps(&["-o", "stat=", "-p", &pid.as_raw_pid().to_string()]).trim().chars().take(1).collect();
    }
    // The name comes first, in brackets, and may hold anything.
    thread_files(pid, "stat").iter().filter_map(|stat| stat.rsplit_once(") ")?.1.chars().next()).collect()
}

pub struct Family {
    pub parent: String,
    pub session: String,
}

pub fn family(pid: Pid) -> Option<Family> {
    let id = pid.as_raw_pid().to_string();
    let (listing, parent, session) = if *HAS_PROC {
        (
            String::from_utf8_lossy(&fs::read(format!("/proc/{id}/stat")).ok()?)
                .rsplit_once(") ")?
                .1
                .to_owned(),
            1,
            3,
        )
    } else {
        // Not every `ps` tells sessions apart, but a new session is a new group too.
        (ps(&["-o", "ppid=,pgid=", "-p", &id]), 0, 1)
    };
    let field = |index| listing.split_whitespace().nth(index).map(str::to_owned);
    Some(Family { parent: field(parent)?, session: field(session)? })
}

/// When it started, in words that differ after a reboot.
pub fn birth(pid: Pid) -> Option<String> {
    static BOOT: LazyLock<String> =
        LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default());
    let id = pid.as_raw_pid().to_string();
    if !*HAS_PROC {
        return Some(ps(&["-o", "lstart=", "-p", &id])).filter(|started| !started.trim().is_empty());
    }
    let stat = String::from_utf8_lossy(&fs::read(format!("/proc/{id}/stat")).ok()?).into_owned();
    Some(format!("{} {}", stat.rsplit_once(") ")?.1.split(' ').nth(19)?, BOOT.trim()))
}

/// The nanoseconds that its threads have spent on a core.
pub fn run_time(pid: Pid) -> Option<u64> {
    let times = thread_files(pid, "schedstat")
        .into_iter()
        .filter_map(|stat| stat.split(' ').next()?.parse::<u64>().ok());
    times.reduce(u64::saturating_add)
}

pub fn is_stopped(pid: Pid) -> bool {
    states(pid).contains(&'T')
}

pub fn command_line(pid: Pid) -> String {
    match fs::read(format!("/proc/{}/cmdline", pid.as_raw_pid())) {
        Ok(words) => String::from_utf8_lossy(&words).replace('\0', " ").trim().to_owned(),
        Err(_) => ps(&["-o", "command=", "-p", &pid.as_raw_pid().to_string()]).trim().to_owned(),
    }
}

pub fn open_files(pid: Pid) -> Vec<PathBuf> {
    let descriptors = fs::read_dir(format!("/proc/{}/fd", pid.as_raw_pid()));
    descriptors
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|descriptor| fs::read_link(descriptor.path()).ok())
        .collect()
}

/// Whether we were started with this signal ignored, as `nohup` does.
pub fn is_ignoring(signal: Signal) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal.as_raw() - 1) & 1 == 1)
}

fn thread_files(pid: Pid, name: &str) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{}/task", pid.as_raw_pid())).into_iter().flatten().flatten();
    threads
        .filter_map(|thread| {
            Some(String::from_utf8_lossy(&fs::read(thread.path().join(name)).ok()?).into_owned())
        })
        .collect()
}

fn ps(arguments: &[&str]) -> String {
    let output = Command::new("ps").args(arguments).output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

/// Each living process, with its parent.
fn parse_ps(listing: &str) -> Vec<(Pid, Pid)> {
    let living = listing.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [pid, parent, state] if !state.starts_with('Z') => parse_pid(pid).zip(parse_pid(parent)),
        _ => None,
    });
    living.collect()
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|pid| *pid > 0)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_leaves_out_the_dead_and_the_kernel() {
        let pid = |raw| Pid::from_raw(raw).unwrap();
        assert_eq!(parse_ps("    1     0 Ss\n  412     1 S+\n  413   412 Z+\n"), [(pid(412), pid(1))]);
    }
}
