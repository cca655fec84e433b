//! What makes later work owed is durable before the host is touched.

use crate::support::{Cloud, Fault, Lab, Run, Store, StoreProxy, in_every_cloud, require};

fn behind(proxy: &StoreProxy, hosts: &[&str]) -> Lab {
    let mut lab = Lab::local(hosts);
    lab.environment.clone_from(&proxy.environment);
    lab
}

/// Clears the lock that this output names.
fn unlock(lab: &Lab, run: &Run) {
    let id = run
        .all
        .rsplit("state unlock ")
        .next()
        .unwrap()
        .split('`')
        .next()
        .unwrap();
    lab.run(&format!("state unlock {id}")).ok();
}

/// The command kills the run at once, as the loss of its machine would.
const CRASH: &str = "[ ! -e ../../crash ] || { rm ../../crash; kill -9 $(cat ../../pid); exit 1; }";

fn crash_and_lose_the_checkout(lab: &Lab, command: &str) {
    lab.write("crash", "")
        .shell(&format!("echo $$ >pid; exec $LANDFALL {command}"))
        .exits(-1);
    lab.sh("rm -r .landfall");
    unlock(lab, lab.run(command).exits(2));
}

fn restart_and_undrain_stay_owed_when_the_machine_that_ran_landfall_is_lost(cloud: Cloud) {
    let store = Store::new(cloud);
    let lab = behind(&StoreProxy::to(&store), &["a"]);
    lab.tasks(&[
        "name: drain, remote-exec: {inline: [touch drained]}, triggered_by: [conf]",
        "name: conf, file: {content: '{{ vars.v }}', destination: conf}",
        &format!("name: restart, remote-exec: {{inline: ['{CRASH}', cp conf live]}}"),
        "name: undrain, remote-exec: {inline: [rm drained]}",
    ]);
    lab.run("apply --var v=1").ok();
    crash_and_lose_the_checkout(&lab, "apply --var v=2");
    lab.run("apply --var v=2").ok();
    assert_eq!(
        lab.sh("cd homes/a; cat live; ls drained 2>/dev/null || :"),
        "2"
    );
}

fn command_that_was_half_done_is_owed_even_if_its_edit_is_taken_back(cloud: Cloud) {
    let store = Store::new(cloud);
    let lab = behind(&StoreProxy::to(&store), &["a"]);
    lab.tasks(&[&format!(
        "name: t, remote-exec: {{inline: ['echo {{{{ vars.v }}}} >version', '{CRASH}']}}"
    )]);
    lab.run("apply --var v=1").ok();
    crash_and_lose_the_checkout(&lab, "apply --var v=2");
    lab.run("apply --var v=1").ok();
    assert_eq!(lab.read("homes/a/version"), "1\n");
}

fn end_of_a_hook_or_of_a_step_that_runs_once_is_saved_before_the_next_step(cloud: Cloud) {
    let store = Store::new(cloud);
    let lab = behind(&StoreProxy::to(&store), &["a", "b"]);
    let hook = "name: bye, when: destroy, local-exec: {command: 'echo bye {{ host.name }} >>log'}";
    let routine = format!(
        "name: routine, run: always, triggered_by: [], remote-exec: {{inline: ['{CRASH}']}}"
    );
    lab.tasks(&[hook, &routine]).run("apply").ok();
    lab.set_local_hosts(&["a"]);
    crash_and_lose_the_checkout(&lab, "apply --auto-approve");
    lab.tasks(&[
        "name: init, run: once, local-exec: {command: echo init >>log}",
        &routine,
    ]);
    crash_and_lose_the_checkout(&lab, "apply --auto-approve");
    lab.run("apply --auto-approve").ok();
    assert_eq!(lab.read("log"), "bye b\ninit\n");
}

fn a_batch_of_steps_costs_one_save(cloud: Cloud) {
    let store = Store::new(cloud);
    let proxy = StoreProxy::to(&store);
    let lab = behind(&proxy, &["a"]);
    let tasks: Vec<_> = (0..30)
        .map(|n| format!("name: step-{n:02}, remote-exec: {{inline: ['true']}}"))
        .collect();
    lab.tasks(&tasks.iter().map(String::as_str).collect::<Vec<_>>())
        .run("apply")
        .ok();
    let saves = proxy.saves();
    let first_with_a_step = saves.iter().find(|save| save.contains("step-00")).unwrap();
    assert!(
        first_with_a_step.contains("step-29unknown") && saves.len() < 10,
        "{} saves",
        saves.len()
    );
}

#[test]
fn start_of_a_step_is_synced_to_the_disk_even_behind_a_reader() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&["name: first, remote-exec: {inline: ['true']}"])
        .run("apply")
        .ok();
    let reader = rusqlite::Connection::open(lab.path(".landfall/inventory.yml/state.db")).unwrap();
    reader.execute_batch("BEGIN").unwrap();
    reader
        .query_row("SELECT count(*) FROM steps", [], |_| Ok(()))
        .unwrap();
    lab.tasks(&[
        "remote-exec: {inline: [touch once]}, run: once",
        "remote-exec: {inline: [touch other]}",
    ]);
    lab.sh(&format!(
        "{} -f -y -o calls -e trace=pwrite64,fsync,fdatasync,execve $LANDFALL apply",
        require("strace").display()
    ));
    let calls = lab.read("calls");
    for step in ["once", "other"] {
        let (before, _) = calls
            .split_once(&format!(r#"["touch", "{step}"]"#))
            .unwrap();
        let last_on_log = before
            .lines()
            .rfind(|call| call.contains("state.db-wal"))
            .unwrap();
        assert!(last_on_log.contains("sync("), "{step}: {last_on_log}");
    }
}

fn save_whose_answer_was_lost_with_the_store_is_recognised_as_ours(cloud: Cloud) {
    let store = Store::new(cloud);
    let proxy = StoreProxy::to(&store);
    let lab = behind(&proxy, &["a"]);
    lab.tasks(&["name: init, remote-exec: {inline: [echo init >>log]}, run: once"]);
    proxy.fail_after_writing("initunknown", Fault::StoreDies);
    let run = lab.run("apply");
    run.exits(1).says("nothing is lost");
    proxy.mend();
    unlock(&lab, &run);
    lab.run("plan").ok().says("(init): will run: new");
    lab.run("apply").ok().says("going on from");
    assert_eq!(lab.read("homes/a/log"), "init\n");
}

fn write_whose_answer_was_lost_is_read_back(cloud: Cloud) {
    let store = Store::new(cloud);
    let proxy = StoreProxy::to(&store);
    let lab = behind(&proxy, &["a"]);
    lab.tasks(&["name: init, remote-exec: {inline: ['true']}, run: once"]);
    for written in ["initunknown", "lock.json"] {
        proxy.fail_after_writing(written, Fault::AnswerIsLost);
        lab.run("apply").ok();
    }
    proxy.fail_after_writing("lock.json", Fault::StoreDies);
    let run = lab.run("apply");
    proxy.mend();
    unlock(&lab, run.exits(2));
    lab.run("apply").ok().says("0 changed");
}

in_every_cloud!(
    restart_and_undrain_stay_owed_when_the_machine_that_ran_landfall_is_lost,
    command_that_was_half_done_is_owed_even_if_its_edit_is_taken_back,
    end_of_a_hook_or_of_a_step_that_runs_once_is_saved_before_the_next_step,
    a_batch_of_steps_costs_one_save,
    save_whose_answer_was_lost_with_the_store_is_recognised_as_ours,
    write_whose_answer_was_lost_is_read_back,
);
