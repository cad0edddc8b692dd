//! Kills at seeded random moments. `KILLS` says how many for each agent.

use std::time::{Duration, Instant};
use std::{env, iter};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::rig::{Agent, Rig, run};
use crate::support::*;

on_each_agent!(every_killed_run_resumes_with_nothing_lost_or_done_twice);

const STEPS: usize = 20;

fn is_deployment(step: usize) -> bool {
    step.is_multiple_of(3)
}

/// Each step adds its number to `~/ran`, and either deploys or writes a file.
fn rig(agent: Agent) -> Rig {
    let command = |step| {
        if is_deployment(step) { format!("sh deploy.sh {step}") } else { format!("sh work.sh {step}") }
    };
    let steps: Vec<Value> =
        (1..=STEPS).map(|step| run(&[&command(step)])).chain([json!({ "say": "Done." })]).collect();
    let rig = Rig::new(agent, &json!({ "steps": steps, "reissue_after_resume": true }));
    rig.write("deploy.sh", "echo $1 >>../home/ran; echo deployed $1");
    rig.write("work.sh", "echo $1 >>../home/ran; echo $1 >part-$1.txt");
    rig
}

fn ran(rig: &Rig) -> Vec<usize> {
    rig.read("../home/ran").lines().map(|line| line.parse().unwrap()).collect()
}

fn family(pid: i32) -> Vec<i32> {
    iter::once(pid).chain(children(pid).into_iter().flat_map(family)).collect()
}

/// Returns how many steps ran again.
fn kill_and_resume(agent: Agent, seed: u64) -> usize {
    let (rig, mut random) = (rig(agent), fastrand::Rng::with_seed(seed));
    let job = rig.start(&format!("exec supervise --set unattended.action=wait -- {}", agent.headless("")));
    let after = random.usize(1..STEPS - 4);
    wait_for("the step", || if ran(&rig).len() >= after { Ok(()) } else { Err(format!("seed {seed}")) });
    let_pass(Duration::from_micros(random.u64(..100_000)));
    let everyone = family(job.pid());
    let victims = match seed % 3 {
        0 => children(job.pid()).into_iter().flat_map(children).collect(),
        1 => vec![job.pid()],
        _ => everyone.clone(),
    };
    for pid in victims {
        let _ = kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL);
    }
    assert!(!job.wait().status.success(), "seed {seed}: the run ended before the kill");
    wait_for("all to be dead", || {
        everyone.iter().find_map(|&pid| process_state(pid)).map_or(Ok(()), |state| Err(state.into()))
    });
    let counted = rig.summary()["used"]["tool_calls"].as_u64().unwrap() as usize;
    assert!(counted >= ran(&rig).len(), "seed {seed}: a step was lost");

    let (mut job, mut skipped) = (rig.start("exec supervise resume --yes"), 0);
    let started = Instant::now();
    while !job.has_ended() {
        // A deployment that the kill cut short is put to the person, who says to leave it.
        let summary = rig.summary();
        if summary["state"] == "paused" {
            assert_eq!(summary["pauses"][0]["reasons"], json!(["confirm"]), "seed {seed}: {summary:#}");
            rig.shell("supervise replan --note 'Leave that deployment.'");
            skipped += 1;
        }
        assert!(started.elapsed() < DEADLINE, "seed {seed}: {summary:#}");
        let_pass(Duration::from_millis(200));
    }
    assert_exit(&job.wait(), 0);

    let ran = ran(&rig);
    let times = |step| ran.iter().filter(|&&other| other == step).count();
    let (deployments, others): (Vec<_>, Vec<_>) = (1..=STEPS).partition(|&step| is_deployment(step));
    assert!(deployments.iter().all(|&step| times(step) <= 1), "seed {seed}: {ran:?}");
    assert!(deployments.iter().filter(|&&step| times(step) == 0).count() <= skipped, "seed {seed}: {ran:?}");
    assert!(others.iter().all(|&step| times(step) >= 1), "seed {seed}: {ran:?}");
    assert_eq!(rig.summary()["used"]["files"], others.len(), "seed {seed}");
    (1..=STEPS).map(|step| times(step).saturating_sub(1)).sum()
}

fn every_killed_run_resumes_with_nothing_lost_or_done_twice(agent: Agent) {
    let kills: u64 = env::var("KILLS").unwrap().parse().unwrap();
    let first_seed = agent as u64 * kills;
    let again: usize = (first_seed..first_seed + kills).map(|seed| kill_and_resume(agent, seed)).sum();
    println!("{agent:?}: {kills} kills, {again} of {} steps ran again", kills as usize * STEPS);
    assert!(again <= kills as usize, "only the step that the model reissues may run again");
}
