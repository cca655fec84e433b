//! Interruptions, and `kill -9` at any moment.

use rustix::process::Signal;

use crate::support::{Lab, is_alive, wait_until};

const WAITING: &[&str] = &[
    "name: wait, remote-exec: {inline: ['echo $$ >pid', 'until [ -e go ]; do sleep 0.05; done', touch finished]}",
    "name: next, remote-exec: {inline: [touch next]}",
];

#[test]
fn first_ctrl_c_waits_and_starts_nothing_new() {
    let lab = Lab::fleet(1, &[]);
    let mut apply = lab.tasks(WAITING).spawn("apply");
    wait_until(|| !lab.written_on(0, "pid").is_empty());
    apply.press_ctrl_c();
    apply.wait_for("Ctrl-C again");
    // A round trip on another connection, by which time the request to stop has arrived too.
    lab.run("exec all -- touch go").ok();
    apply.wait().exits(130).says("(wait): changed");
    assert!(!lab.path(&lab.on(0, "next")).exists());
    lab.run("apply")
        .ok()
        .says("(next): changed: new")
        .lacks("(wait)");
}

#[test]
fn second_ctrl_c_or_sigterm_stops_commands_on_their_hosts() {
    let lab = Lab::fleet(1, &[]);
    for signals in [&[Signal::INT, Signal::INT][..], &[Signal::TERM]] {
        let mut apply = lab.tasks(WAITING).spawn("apply");
        wait_until(|| !lab.written_on(0, "pid").is_empty());
        for signal in signals {
            apply.signal(*signal);
            apply.wait_for("interrupted");
        }
        apply.wait().exits(130).says("(wait): interrupted");
        assert!(!is_alive(&lab.drain(&lab.on(0, "pid"))[0]));
    }
    assert!(!lab.path(&lab.on(0, "next")).exists());
}

#[test]
fn unknown_once_step_asks_for_a_taint() {
    let lab = Lab::fleet(1, &[]);
    let apply = lab
        .tasks(&[&format!("run: once, {}", WAITING[0])])
        .spawn("apply");
    wait_until(|| !lab.written_on(0, "pid").is_empty());
    lab.run("apply")
        .exits(2)
        .says("locked by tester")
        .says("landfall apply");
    lab.run("exec all -- true").ok();
    apply.signal(Signal::KILL);
    apply.wait();
    wait_until(|| !is_alive(&lab.read_on(0, "pid")) && lab.litter(0).is_empty());
    lab.write(&lab.on(0, "go"), "")
        .run("apply")
        .exits(1)
        .says("landfall state taint host-0 wait");
    lab.run("state taint host-0 wait").ok();
    lab.run("plan --check").exits(3).says("tainted");
    lab.run("state taint host-0 wait --done").ok();
    lab.run("plan --check").ok();
}

#[test]
fn after_kill_9_at_any_moment_the_next_apply_finishes_the_job() {
    let lab = Lab::fleet(2, &[]);
    let pairs = (0..3).flat_map(|n| {
        let content = if n == 1 { "source: big".to_owned() } else { "content: '{{ vars.round }}'".into() };
        [
            format!("name: file{n}, file: {{{content}, destination: conf{n}}}"),
            format!("name: restart{n}, remote-exec: {{inline: [echo restart{n} >>log, sleep 0.01, cp conf{n} live{n}]}}, triggered_by: [file{n}]"),
        ]
    });
    lab.tasks(
        &pairs
            .collect::<Vec<_>>()
            .iter()
            .map(String::as_str)
            .collect::<Vec<_>>(),
    );
    let big = |round: u64| format!("{round:07}\n").repeat(40_000);
    let started = std::time::Instant::now();
    lab.write("big", big(0)).run("apply --var round=0").ok();
    let mut span = started.elapsed();
    let mut interrupted = 0;
    for round in 1..=50 {
        for host in 0..2 {
            lab.drain(&lab.on(host, "log"));
        }
        let apply = lab
            .write("big", big(round))
            .spawn(&format!("apply --var round={round}"));
        std::thread::sleep(span.mul_f64(fastrand::Rng::with_seed(round).f64()));
        apply.signal(Signal::KILL);
        let was_killed = apply.wait().status != 0;
        (span, interrupted) = (
            span.mul_f64(if was_killed { 1.03 } else { 0.8 }),
            interrupted + u32::from(was_killed),
        );
        wait_until(|| {
            lab.sh(&format!(
                "for h in {} {}; do pgrep -c -U 61001 --nslist uts --ns $(cut -d' ' -f1 $h) || :; done",
                lab.on(0, "/pid"),
                lab.on(1, "/pid")
            )) == "0\n0\n"
        });

        let state = lab.run("state list --json").json();
        let ran: Vec<_> = (0..2).map(|host| lab.drain(&lab.on(host, "log"))).collect();
        for host in 0..2 {
            assert!(
                [big(round - 1), big(round)].contains(&lab.read_on(host, "conf1")),
                "half a file in round {round}"
            );
        }
        lab.run(&format!("apply --var round={round}")).ok();
        for (host, ran) in ran.iter().enumerate() {
            let steps = state["hosts"][host]["steps"].as_array().unwrap();
            let mut done = ran.iter().filter(|task| {
                steps
                    .iter()
                    .any(|step| step["task"] == **task && step["status"] == "done")
            });
            assert!(
                done.all(|task| !lab.written_on(host, "log").contains(task)),
                "a finished step ran again in round {round}"
            );
            assert!(
                ["live0", "live1", "live2"].map(|file| lab.read_on(host, file))
                    == [round.to_string(), big(round), round.to_string()],
                "a restart was lost in round {round}"
            );
            assert_eq!(
                lab.sh(&format!("find {} -name '.landfall*'", lab.on(host, ""))),
                ""
            );
        }
    }
    assert!(interrupted > 0, "no run was ever cut short");
}
