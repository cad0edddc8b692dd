//! Reads the process table: from `/proc` where it lists children, and otherwise from `ps`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rustix::process::{Pid, Signal};

/// `PF_FORKNOEXEC`, among the flags in `stat`.
const FORKED_WITHOUT_EXEC: i32 = 0x40;

static HAS_PROC: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/thread-self/children").exists());

/// The living descendants of a process, parents first, without those that are spared or theirs.
pub fn descendants(root: Pid, is_spared: impl Fn(Pid) -> bool) -> Vec<Pid> {
    let listed = if *HAS_PROC { Vec::new() } else { parse_ps(&ps(&["-axo", "pid=,ppid=,stat="])) };
    let mut found = vec![root];
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        if *HAS_PROC {
            let lists = thread_files(parent, "children");
            found.extend(
                lists
                    .iter()
                    .flat_map(|list| list.split_whitespace())
                    .filter_map(parse_pid)
                    .filter(|pid| !is_spared(*pid)),
            );
        } else {
            found.extend(
                listed.iter().filter(|(pid, own)| *own == parent && !is_spared(*pid)).map(|(pid, _)| *pid),
            );
        }
        next += 1;
    }
    found.into_iter().skip(1).filter(|pid| !*HAS_PROC || is_alive(*pid)).collect()
}

/// A process whose first thread has ended may live on in the others.
pub fn is_alive(pid: Pid) -> bool {
    let first = fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).unwrap_or_default();
    state_in(&String::from_utf8_lossy(&first)).is_some_and(|state| state != 'Z')
        || states(pid).iter().any(|state| *state != 'Z')
}

fn state_in(stat: &str) -> Option<char> {
    // The name comes first, in brackets, and may hold anything.
    stat.rsplit_once(") ")?.1.chars().next()
}

/// The state letter of each thread. Empty once the process has gone.
pub fn states(pid: Pid) -> Vec<char> {
    if !*HAS_PROC {
        return ps(&["-o", "stat=", "-p", &pid.as_raw_pid().to_string()]).trim().chars().take(1).collect();
    }
    thread_files(pid, "stat").iter().filter_map(|stat| state_in(stat)).collect()
}

pub struct Family {
    pub parent: Option<Pid>,
    pub group: i32,
    pub session: i32,
    /// The group that has its terminal.
    pub foreground: Option<i32>,
    /// It has run no program of its own, so its command is still its parent's.
    pub is_fork: bool,
}

pub fn family(pid: Pid) -> Option<Family> {
    let id = pid.as_raw_pid().to_string();
    let listing = if *HAS_PROC {
        String::from_utf8_lossy(&fs::read(format!("/proc/{id}/stat")).ok()?).rsplit_once(") ")?.1.to_owned()
    } else {
        // In the order of `stat`. Not every `ps` tells sessions apart.
        ps(&["-o", "stat=,ppid=,pgid=,pgid=,pgid=,tpgid=", "-p", &id])
    };
    let field = |index| listing.split_whitespace().nth(index)?.parse::<i32>().ok();
    let session = if *HAS_PROC { field(3)? } else { rustix::process::getsid(Some(pid)).ok()?.as_raw_pid() };
    Some(Family {
        parent: Pid::from_raw(field(1)?),
        group: field(2)?,
        session,
        foreground: field(5).filter(|group| *group > 0),
        is_fork: field(6).is_some_and(|flags| flags & FORKED_WITHOUT_EXEC != 0),
    })
}

/// Its parent first.
pub fn ancestors(pid: Pid) -> impl Iterator<Item = Pid> {
    std::iter::successors(Some(pid), |pid| family(*pid)?.parent).skip(1)
}

/// Whether what is typed at its terminal goes to it.
pub fn is_in_foreground(pid: Pid) -> bool {
    family(pid).is_some_and(|family| family.foreground == Some(family.group))
}

pub fn name(pid: Pid) -> String {
    let id = pid.as_raw_pid().to_string();
    let name =
        fs::read_to_string(format!("/proc/{id}/comm")).unwrap_or_else(|_| ps(&["-co", "comm=", "-p", &id]));
    name.trim().to_owned()
}

#[cfg(target_os = "linux")]
pub fn threads(pid: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{}/task", pid.as_raw_pid())).into_iter().flatten().flatten();
    threads.filter_map(|thread| parse_pid(thread.file_name().to_str()?)).collect()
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
    arguments(pid).join(" ".as_ref()).to_string_lossy().trim().to_owned()
}

pub fn arguments(pid: Pid) -> Vec<OsString> {
    match fs::read(format!("/proc/{}/cmdline", pid.as_raw_pid())) {
        Ok(words) => words.split(|byte| *byte == 0).map(|word| OsStr::from_bytes(word).to_owned()).collect(),
        Err(_) if *HAS_PROC => Vec::new(),
        Err(_) => ps(&["-o", "command=", "-p", &pid.as_raw_pid().to_string()])
            .split_whitespace()
            .map(Into::into)
            .collect(),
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

/// The paths that it has open for writing.
pub fn files_being_written(pid: Pid) -> impl Iterator<Item = PathBuf> {
    let descriptors = fs::read_dir(format!("/proc/{}/fd", pid.as_raw_pid())).into_iter().flatten().flatten();
    // The mode of the link itself says how the file was opened.
    let writable =
        descriptors.filter(|link| link.metadata().is_ok_and(|link| !link.permissions().readonly()));
    writable.filter_map(|link| fs::read_link(link.path()).ok()).filter(|path| path.is_absolute())
}

/// The file behind one of its descriptors.
pub fn descriptor(pid: Pid, number: u8) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{}/fd/{number}", pid.as_raw_pid())).ok().filter(|path| path.is_absolute())
}

/// The TCP ports on which it listens.
pub fn listening_ports(pid: Pid) -> Vec<u16> {
    const LISTENING: &str = "0A";
    let own = open_files(pid);
    if !own.iter().any(|file| file.as_os_str().as_bytes().starts_with(b"socket:")) {
        return Vec::new();
    }
    let table =
        |name| fs::read_to_string(format!("/proc/{}/net/{name}", pid.as_raw_pid())).unwrap_or_default();
    let sockets = table("tcp") + &table("tcp6");
    let port = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, address, _, LISTENING, _, _, _, _, _, inode, ..]
            if own.contains(&format!("socket:[{inode}]").into()) =>
        {
            u16::from_str_radix(address.split_once(':')?.1, 16).ok()
        }
        _ => None,
    };
    sockets.lines().filter_map(port).collect()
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
