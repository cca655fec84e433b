//! `tf plan --out` and `tf apply --plan`.

use crate::support::Lab;

const REPLACE_C: &str = r#"'-replace=terraform_data.web["c"]'"#;

#[test]
fn saved_plan_is_private_and_is_applied_once_with_its_own_flags() {
    let lab = Lab::stack();
    lab.sh("mv playbook.yml site.yml; $LANDFALL state mv playbook.yml site.yml; touch saved; chmod 644 saved");
    lab.run(&format!(
        "tf plan site.yml --var release=2 --skip balancer --out saved -- {REPLACE_C}"
    ))
    .ok();
    assert_eq!(lab.sh("stat -c %a saved"), "600\n");
    for (flags, said) in [
        ("--var release=3", "not made with this --var"),
        ("--limit a", "not made with this --limit"),
        ("--only web", "not made with this --only"),
        ("--prune", "not made with this --prune"),
        ("--skip-hooks", "not made with this --skip-hooks"),
        ("-- -var motd=bye", "has its variables"),
        ("-- -target=x.y", "`-target=x.y` is for making a plan"),
        ("-- -destroy", "`-destroy` is for making a plan"),
    ] {
        lab.run(&format!("tf apply --plan saved {flags}"))
            .exits(2)
            .says(said);
    }
    lab.run("tf destroy --plan saved")
        .exits(2)
        .says("not the plan of a destroy");
    assert_eq!(lab.log(), "");

    lab.run("tf apply --plan saved").ok().lacks("lb");
    assert_eq!(lab.log(), "unlist-c make-c setup-c");
    assert_eq!(lab.read("homes/a/motd"), "hello 2\n");
    lab.run("tf apply --plan saved").exits(2).says("stale");
}

#[test]
fn any_change_since_the_review_stops_the_apply_before_any_hook() {
    let mut lab = Lab::stack();
    lab.environment.push(("COLOUR".into(), "red".into()));
    let more = "- include: more.yml\n";
    lab.playbook(&(lab.read("playbook.yml") + more))
        .write("more.yml", "- {hosts: web, tasks: [{use: module}]}")
        .write("module/module.yml", "tasks: [{file: {source: 'by-name/{{ host.name }}', template: true, destination: own}}]")
        .write("module/by-name/a", "{% include '../part' %}")
        .write("module/by-name/b", "{% include '../for-' ~ host.name %} {{ env.get('SIZE', 1) }}")
        .write("module/for-b", "")
        .write("module/by-name/c", "")
        .write("module/part", "")
        .write("files/motd.j2", "{{ env.COLOUR }}");
    lab.run(&format!("tf plan --out saved -- {REPLACE_C}")).ok();
    for (change, said) in [
        ("echo >>playbook.yml", "playbook.yml has changed"),
        ("echo >>more.yml", "more.yml has changed"),
        ("echo >>module/module.yml", "module.yml has changed"),
        ("echo >>files/motd.j2", "motd.j2 has changed"),
        ("chmod +x files/motd.j2", "motd.j2 has changed"),
        ("echo >>module/by-name/c", "by-name/c have changed"),
        ("echo >>module/part", "part has changed"),
        ("echo >>module/for-b", "for-b has changed"),
        ("export SIZE=2", "`env.SIZE` has changed"),
        ("echo >>inventory.yml", "the inventory has changed"),
        ("export COLOUR=blue", "`env.COLOUR` has changed"),
        (
            "$LANDFALL state taint a setup",
            "landfall's state has changed",
        ),
        (
            "tofu -chdir=infra taint terraform_data.database",
            "Terraform's state has changed",
        ),
    ] {
        let copy =
            "rm -rf copy; mkdir copy; cp -r .landfall files infra module *.yml saved copy; cd copy";
        lab.shell(&format!(
            "{copy}; {change}; $LANDFALL tf apply --plan saved"
        ))
        .exits(2)
        .says(said);
        assert!(!lab.path("copy/log").exists(), "{change}");
    }
    lab.sh("touch playbook.yml; $LANDFALL plan; $LANDFALL exec all -- true");
    lab.run("tf apply --plan saved").ok();
}

#[test]
fn saved_plan_of_a_destroy_is_applied_by_either_command() {
    for verb in ["apply", "destroy"] {
        let lab = Lab::stack();
        lab.sh("rm files/motd.j2");
        lab.run("tf plan --out saved -- -destroy")
            .ok()
            .lacks("Hosts that come");
        lab.run(&format!("tf {verb} --plan saved"))
            .ok()
            .lacks("(pool)");
        assert_eq!(lab.drain("log"), ["unlist-a", "unlist-b", "unlist-c"]);
    }
}

#[test]
fn plan_that_terraform_has_saved_gets_hooks_and_steps_unless_it_is_stale() {
    let lab = Lab::unapplied_stack();
    lab.tofu("-chdir=infra plan -out=first");
    lab.run("tf apply --plan infra/first").ok();
    lab.log();
    lab.tofu(&format!("-chdir=infra plan -out=one {REPLACE_C}"));
    lab.tofu("-chdir=infra plan -out=two -destroy");
    lab.run("tf destroy --plan infra/one").exits(2);
    lab.run("tf apply --plan infra/one").ok();
    assert_eq!(lab.log(), "unlist-c make-c setup-c");
    lab.run("tf destroy --plan infra/two")
        .exits(2)
        .says("stale");
    assert_eq!(lab.log(), "");

    lab.tofu("-chdir=infra plan -out=three -destroy");
    lab.run("tf apply --plan infra/three").ok().lacks("(pool)");
    assert_eq!(lab.drain("log").len(), 3);
}

#[test]
fn file_that_is_no_whole_plan_is_refused() {
    let lab = Lab::stack();
    lab.run(&format!("tf plan --out saved -- {REPLACE_C}")).ok();
    lab.sh("head -c 100 saved >header; head -c -100 saved >cut; sed '1s/1/2/' saved >newer; touch empty");
    for file in [
        "header",
        "cut",
        "newer",
        "empty",
        "missing",
        "infra/terraform.tfstate",
    ] {
        lab.run(&format!("tf apply --plan {file}"))
            .exits(2)
            .says(file);
    }
    assert_eq!(lab.log(), "");
    lab.run("tf plan --out playbook.yml")
        .exits(2)
        .says("not a plan");
    lab.run("tf plan --out nowhere/saved")
        .exits(2)
        .lacks("Refreshing");
}

#[test]
fn variable_may_override_a_tfvars_file() {
    let lab = Lab::stack();
    lab.write("infra/terraform.tfvars", "image = 1");
    lab.run("tf apply --auto-approve -- -var image=2")
        .ok()
        .lacks("tofu apply");
    lab.run("tf apply --auto-approve --rolling 2 -- -var image=3")
        .ok();
    lab.run("tf plan --out saved -- -var image=4").ok();
    lab.run("tf apply --plan saved").ok();
    assert!(lab.read("homes/lb/pool").starts_with("a 192.0.4.0"));
}

#[test]
fn ephemeral_variable_is_asked_for_before_any_hook() {
    for default in ["", "default = 1"] {
        let lab = Lab::stack();
        lab.write(
            "infra/token.tf",
            format!("variable \"token\" {{\n ephemeral = true\n {default}\n}}"),
        );
        lab.run(&format!("tf plan --out saved -- -var token=2 {REPLACE_C}"))
            .ok();
        lab.run("tf apply --plan saved")
            .exits(2)
            .says("`token` again");
        lab.run("tf apply --plan saved -- -var token=2 -var image=4")
            .exits(2)
            .says("only ephemeral ones");
        assert_eq!(lab.log(), "");
        lab.run("tf apply --plan saved -- -var=token=2").ok();
    }
}

#[test]
fn saved_plan_prunes_only_what_its_review_has_listed() {
    let lab = Lab::unapplied_stack();
    let named_by_id = "file: {content: x, destination: 'db-{{ outputs.database }}'}";
    lab.tasks(&[named_by_id, "link: {path: old, target: x}"]);
    lab.run("tf apply --auto-approve --limit lb").ok();
    let plan = "tf plan --prune --limit lb --out saved";
    let files = || lab.sh("ls homes/lb | cut -c 1-3 | xargs");
    lab.tasks(&[named_by_id]).run(plan).ok().says("link old");
    lab.run("tf apply --plan saved").ok();
    assert_eq!(files(), "db-\n");

    lab.run(&format!("{plan} -- -var schema=2")).ok();
    lab.run("tf apply --plan saved").ok().says("is not pruned");
    assert_eq!(files(), "db- db-\n");
}
