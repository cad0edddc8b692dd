//! What every platform must report, checked on processes that these tests start.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::getpid;

use super::tree::wait_until;
use super::*;

const DEADLINE: Duration = Duration::from_secs(30);

/// A shell that prints a line when it is ready. Dropping this value kills the shell and its descendants.
struct Shell(Child);

impl Shell {
    fn start(script: &str, folder: &Path, arguments: &[&OsStr]) -> Self {
        let mut command = Command::new("sh");
        command.args(["-c", script]).args(arguments).current_dir(folder).env("COLOUR", "a=b");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        Self(child)
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.0)
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        Tree::under(self.pid()).kill();
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_process_is_described_with_the_exact_bytes_of_its_arguments() {
    let folder = tempfile::tempdir().unwrap();
    let odd = OsStr::from_bytes(b"caf\xe9 au lait");
    let shell = Shell::start("echo; read line", folder.path(), &[odd]);
    let process = Process::all().into_iter().find(|process| process.pid == shell.pid()).unwrap();
    assert_eq!(process.command[1..], ["-c".as_ref(), "echo; read line".as_ref(), odd]);
    assert_eq!(process.folder, Some(folder.path().canonicalize().unwrap()));
    assert_eq!((process.parent, process.is_same_user, process.is_fork), (Some(getpid()), true, false));
    assert!(environment(shell.pid()).contains(&("COLOUR".into(), "a=b".into())));
    assert_eq!(ancestors(shell.pid()).next(), Some(getpid()));
}

#[test]
fn a_tree_is_frozen_and_thawed_with_all_its_members() {
    let shell = Shell::start("sleep 600 & echo; read line", Path::new("/"), &[]);
    let tree = Identity::of(shell.pid()).unwrap().tree().unwrap();
    let stopped = || tree.members().into_iter().map(is_stopped).collect::<Vec<_>>();
    assert_eq!(tree.members()[0], shell.pid());
    assert!(tree.freeze() && tree.cpu_time().is_some());
    assert_eq!(stopped(), [true, true]);
    tree.thaw();
    assert!(wait_until(DEADLINE, || stopped() == [false, false]));
}

#[test]
fn a_zombie_is_not_alive_and_is_in_no_listing() {
    let mut shell = Shell::start("echo; read line", Path::new("/"), &[]);
    let identity = Identity::of(shell.pid()).unwrap();
    assert!(identity.is_alive() && Tree::under(getpid()).members().contains(&shell.pid()));
    shell.0.kill().unwrap();
    assert!(wait_until(DEADLINE, || !identity.is_alive()));
    assert!(!Tree::under(getpid()).members().contains(&shell.pid()));
    assert!(Process::all().iter().all(|process| process.pid != shell.pid()));
}

#[test]
fn a_file_that_is_only_read_is_open_but_not_being_written() {
    let folder = tempfile::tempdir().unwrap();
    let [read, written] = ["read", "written"].map(|name| folder.path().canonicalize().unwrap().join(name));
    File::create(&read).unwrap();
    let shell = Shell::start("exec 3<read 2>written; echo; read line", folder.path(), &[]);
    let open = open_files(shell.pid());
    assert!(open.contains(&read) && open.contains(&written), "{open:?}");
    let being_written: Vec<_> = files_being_written(shell.pid()).collect();
    assert!(being_written.contains(&written) && !being_written.contains(&read), "{being_written:?}");
    assert_eq!(output_files(shell.pid()).collect::<Vec<_>>(), [written]);
}

#[test]
fn only_a_listening_socket_gives_a_port() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(server.local_addr().unwrap()).unwrap();
    let ports = listening_ports(getpid());
    assert!(ports.contains(&server.local_addr().unwrap().port()), "{ports:?}");
    assert!(!ports.contains(&client.local_addr().unwrap().port()), "{ports:?}");
}

/// Here a command is an agent if its last word starts with 70.
#[test]
fn a_listing_tells_jobs_and_nested_agents_from_helpers_and_hooks() {
    const SCRIPT: &str = r#"
        apart() { exec python3 -c 'import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])' "$@"; }
        exec 3<&0
        sleep 700 &
        apart sleep 601 <&3 &
        apart sleep 602 &
        apart timeout 900 sleep 701 &
        echo; read line"#;
    fn is_agent(command: &[std::ffi::OsString]) -> bool {
        command.last().is_some_and(|last| last.as_bytes().starts_with(b"70"))
    }
    let shell = Shell::start(SCRIPT, Path::new("/"), &[]);
    let tree = Identity::of(shell.pid()).unwrap().tree().unwrap();
    let name = |member: &Member| member.command.join(" ".as_ref()).to_string_lossy().into_owned();
    let sleepers = |tree: Tree| {
        tree.listing(is_agent).members().iter().filter(|member| name(member).starts_with("sleep")).count()
    };
    assert!(wait_until(DEADLINE, || sleepers(tree) == 4));

    let listing = tree.listing(is_agent);
    let mut jobs: Vec<String> = listing.jobs().map(name).collect();
    jobs.sort();
    assert_eq!(jobs, ["sleep 602", "timeout 900 sleep 701"]);
    assert_eq!(listing.nested_agents(is_agent).map(name).collect::<Vec<_>>(), ["timeout 900 sleep 701"]);
    assert_eq!(sleepers(tree.without_nested_agents(is_agent)), 3);
}

#[test]
fn orphans_are_found_by_the_mark_or_by_their_session_and_strangers_are_not() {
    let folder = tempfile::tempdir().unwrap();
    let (name, value) = orphans::mark_of(getpid());
    let script = r#"
        apart() { exec python3 -c 'import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])' "$@"; }
        (apart sh -c 'echo $$ >leader; until [ -e seen ]; do sleep 0.01; done; sleep 600 & echo $! >in-session') &
        (env "$0" python3 -c 'import os, time; print(os.getpid(), flush=True); time.sleep(600)' >marked &)
        (sleep 600 & echo $! >stranger)
        until [ -s leader ] && [ -s marked ]; do sleep 0.01; done; echo; read -r _"#;
    let shell = Shell::start(script, folder.path(), &[&[name, value].join("=".as_ref())]);
    let pid_in = |file: &str| {
        Pid::from_raw(std::fs::read_to_string(folder.path().join(file)).ok()?.trim().parse().ok()?)
    };
    let mut orphans = orphans::Orphans::default();
    orphans.add_to(&mut Tree::under(Pid::from_child(&shell.0)).members(), getpid(), &[]);
    File::create(folder.path().join("seen")).unwrap();
    assert!(wait_until(DEADLINE, || pid_in("in-session").is_some()));

    let candidates = ["in-session", "marked", "stranger"].map(|file| pid_in(file).unwrap());
    let mut members = Vec::new();
    orphans.add_to(&mut members, getpid(), &candidates);
    candidates.into_iter().filter_map(Identity::of).for_each(|orphan| orphan.end());
    assert_eq!(members, candidates[..2]);
}
