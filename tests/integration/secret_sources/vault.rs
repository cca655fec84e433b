//! Against what the real ansible-vault writes.

use super::with_source;
use crate::support::{Lab, require};

impl Lab {
    /// The password is in the file `pass`.
    pub(super) fn ansible_vault(&self, arguments: &str) -> String {
        let program = require("ansible-vault");
        self.sh(&format!("LC_ALL=C.UTF-8 {} {arguments}", program.display()))
    }
}

#[test]
fn formats_1_1_and_1_2_open_with_whichever_password_fits() {
    let lab = with_source("{ansible_vault: vault, format: yaml}", "it.token");
    lab.write("pass", "right pässword\n")
        .write("wrong", "another");
    lab.write("as-saved", "\u{feff}right pässword\r\n");
    lab.write("script", "#!/bin/sh\ncat pass")
        .sh("chmod +x script");
    // The second fills its last block, which is then followed by a whole block of padding.
    for (how, header, token) in [
        (
            "--vault-password-file pass",
            "$ANSIBLE_VAULT;1.1;AES256\n",
            "canary-é",
        ),
        (
            "--vault-id prod@pass",
            "$ANSIBLE_VAULT;1.2;AES256;prod\n",
            "canary-12",
        ),
    ] {
        lab.write("vault", format!("token: {token}"))
            .ansible_vault(&format!("encrypt {how} vault"));
        assert!(lab.read("vault").starts_with(header));
        for files in [
            "pass",
            "as-saved",
            "script",
            "wrong --vault-password-file pass",
        ] {
            lab.run(&format!("apply --vault-password-file {files}"))
                .ok();
            assert_eq!(lab.drain("homes/a/out"), [token]);
        }
    }
    lab.edit("vault", "\n", "\r\n")
        .run("plan --vault-password-file pass")
        .ok();
    lab.run("apply").exits(2).says("pass --vault-password-file");
    lab.run("apply --vault-password-file wrong")
        .exits(2)
        .says("no vault password opens");
    lab.run("apply --vault-password-file none")
        .exits(2)
        .says("cannot read none");
    lab.sh("sed -i '3,$d' vault");
    lab.run("apply --vault-password-file pass")
        .exits(2)
        .says("the vault is damaged");
    assert!(!lab.path("homes/a/out").exists());
}

#[test]
fn vaults_in_an_ansible_inventory_give_what_ansible_gives() {
    let lab = Lab::new();
    lab.write("pass", "password");
    let inline =
        lab.ansible_vault("encrypt_string --vault-id prod@pass --name inline 'canary{{ inline'");
    lab.write(
        "inventory.yml",
        "web: {hosts: {a: {ansible_connection: local, own: canary-own}}}",
    )
    .write(
        "group_vars/web/vars.yml",
        format!("{inline}\ndb: '{{{{ vault_db }}}}'"),
    )
    .write(
        "group_vars/web/vault.yml",
        "vault_db: '{% if true %}canary-db{% endif %}@{{ inventory_hostname }}'\nunread: canary-unread",
    )
    .write("extra.yml", "extra: canary-extra")
    .write("conf.j2", "{{ inline }} {{ db }} {{ own }} {{ extra }}\n");
    let [ours, theirs] = ["ours", "theirs"].map(|name| lab.path(name).display().to_string());
    lab.tasks(&[
        &format!("file: {{source: conf.j2, template: ansible, destination: {ours}}}"),
        "local-exec: {command: cat ours; echo can\"\"ary-unread can\"\"ary-db}",
    ]);
    lab.ansible_vault("encrypt --vault-password-file pass group_vars/web/vault.yml");
    lab.run("inventory")
        .ok()
        .says("the variable `inline`")
        .says("--vault-password-file");
    lab.ansible_vault("encrypt --vault-password-file pass inventory.yml extra.yml");

    for command in [
        "plan --diff",
        "apply",
        "inventory --json",
        "inventory --format ansible",
        "logs",
    ] {
        let flags = "--vault-password-file pass --var-file extra.yml";
        lab.run(&format!("{command} {flags}")).ok().lacks("canary");
    }
    assert!(!lab.sh("cat .landfall/*/*").contains("canary"));
    lab.write("ansible.cfg", "[defaults]\nvault_password_file = pass").ansible(&format!(
        "- {{hosts: all, gather_facts: false, vars_files: [extra.yml], tasks: [{{template: {{src: conf.j2, dest: {theirs}}}}}]}}"
    ));
    assert_eq!(lab.read("ours"), lab.read("theirs"));
}

#[test]
fn vault_that_cannot_be_parsed_is_not_quoted() {
    let lab = Lab::new();
    lab.write("pass", "password")
        .write("inventory.yml", "web: {hosts: {a: }}");
    lab.write("host_vars/a.yml", "ok: 1\nbad: canary: [");
    lab.ansible_vault("encrypt --vault-password-file pass host_vars/a.yml");
    let run = lab.run("inventory --vault-password-file pass");
    run.exits(2)
        .says("a.yml holds cannot be parsed, at line 2")
        .lacks("canary");
}

#[test]
fn vault_value_is_opened_in_a_var_file_and_never_sent_encrypted_by_mistake() {
    let lab = Lab::local(&["a"]);
    lab.write("pass", "password");
    let token = lab.ansible_vault("encrypt_string --vault-password-file pass --name token canary");
    lab.write("extra.yml", token)
        .tasks(&["file: {content: '{{ vars.token }}', destination: out}"]);
    lab.run("apply --var-file extra.yml")
        .exits(2)
        .says("still encrypted");
    lab.run("apply --var-file extra.yml --vault-password-file pass")
        .ok();
    assert_eq!(lab.read("homes/a/out"), "canary");
    lab.edit("playbook.yml", "token", "token | safe")
        .run("apply --var-file extra.yml")
        .ok();
    assert!(lab.read("homes/a/out").starts_with("$ANSIBLE_VAULT;"));
}

#[test]
fn vault_value_that_is_not_opened_reaches_no_command_and_no_setting() {
    let lab = Lab::local(&["a"]);
    lab.write("extra.yml", "token: !vault $ANSIBLE_VAULT;1.1;AES256");
    for task in [
        "local-exec: {command: 'echo {{ vars.token | quote }}'}",
        "connection: {password: '{{ vars.token }}'}, remote-exec: {inline: ['true']}",
    ] {
        lab.tasks(&[task])
            .run("apply --var-file extra.yml")
            .exits(2)
            .says("still encrypted");
    }
}

#[test]
fn vault_value_in_a_playbook_is_warned_of() {
    let lab = Lab::local(&["a"]);
    lab.tasks(&["vars: {token: !vault '$ANSIBLE_VAULT;1.1;AES256'}, file: {content: '{{ vars.token | b64encode }}', destination: out}"]);
    lab.run("plan").ok().says("stays encrypted");
}
