//! Commands and checks in PowerShell and in batch.

use serde_json::{Value, json};

use super::HOME;
use crate::support::{Lab, is_alive, wait_until};

/// Runs tasks that may all fail, and gives each one's exit status, or else its outcome.
fn outcomes(lab: &Lab, tasks: &[Value]) -> Vec<String> {
    let mut tasks = tasks.to_vec();
    for (position, task) in tasks.iter_mut().enumerate() {
        task["name"] = position.to_string().into();
        task["on_failure"] = "continue".into();
    }
    lab.playbook(&json!([{"hosts": "all", "tasks": tasks}]).to_string());
    let finished = lab.run("apply --json").events("step_finished");
    let outcome = |event: &Value| match event["outcome"].as_str().unwrap() {
        "changed" => "0".to_owned(),
        "ignored" => event["reason"]
            .as_str()
            .unwrap()
            .replace("exit status ", ""),
        other => other.to_owned(),
    };
    finished.iter().map(outcome).collect()
}

#[track_caller]
fn assert_statuses(lab: &Lab, keys: Value, cases: &[(&str, i32)]) {
    let task = |(script, _): &(&str, i32)| {
        let mut keys = keys.clone();
        keys["inline"] = script.lines().collect();
        json!({"remote-exec": keys})
    };
    let found = outcomes(lab, &Vec::from_iter(cases.iter().map(task)));
    assert_eq!(found.len(), cases.len());
    for ((script, status), found) in cases.iter().zip(found) {
        assert_eq!(found, status.to_string(), "{script}");
    }
}

#[test]
fn errexit_stops_at_a_cmdlet_or_a_program_that_fails() {
    let (lab, _host) = Lab::winrm();
    let cases = [
        ("cmd /c exit 5\nSet-Content reached x", 5),
        ("Get-Item missing\nSet-Content reached x", 1),
        ("Write-Error no; Set-Content reached x", 1),
        ("$x = cmd /c exit 6\nSet-Content reached x", 6),
        ("cmd /c exit 7 | Out-Null; Set-Content reached x", 7),
        ("function f { cmd /c exit 8; Set-Content reached x }\nf", 8),
        (
            "1..2 | ForEach-Object { if ($_) { cmd /c exit 9 } }\nSet-Content reached x",
            9,
        ),
        ("Set-Content reached x\nif (", 1),
        ("exit 3", 3),
        ("cmd /c --% exit 5\nSet-Content reached x", 5),
        (
            "$x = cmd /c --% echo a\nif ($x -ne 'a') { exit 2 }\n$x = cmd /c --% exit 6",
            6,
        ),
        (
            "Set-Alias tool cmd; Set-StrictMode -Version Latest\ntool /c exit 5\nSet-Content reached x",
            5,
        ),
        ("cmd /c exit 3\nif ($env:NO) { echo $LASTEXITCODE }", 3),
        (
            "function a { , @('web') }; function b { return a }\nif ((b)[0] -ne 'web') { exit 2 }",
            0,
        ),
        (
            "$p = @{Filter = {Name -eq 1}}\nif (\"$($p.Filter)\" -ne 'Name -eq 1') { exit 2 }",
            0,
        ),
        ("$v = (cmd /c exit 5).Length", 5),
        ("function f { return cmd /c exit 5 }\nf", 5),
        (
            "$program = 'cmd'\nforeach ($x in & $program /c exit 5) { }",
            5,
        ),
        (
            "$null = New-Module { function Add-X { Write-Error no } }\nAdd-X\nSet-Content reached x",
            1,
        ),
        ("1..3 | ForEach-Object { if ($_ -eq 2) { continue } }", 1),
        ("$host.SetShouldExit(4)", 4),
        ("try { cmd /c exit 5 } catch { echo handled }", 0),
        (
            "if (1) { cmd /c exit 3 }\nif ($LASTEXITCODE -gt 7) { exit 1 }\nGet-Command no -ErrorAction Ignore",
            0,
        ),
        (
            "if (cmd /c exit 5) { exit 1 }\nif (@((Get-Command echo), (Get-Command no*such)).Count -ne 2) { exit 2 }",
            0,
        ),
        (
            "cmd /c exit 2\nif ($true) { cmd /c exit 0; if ($LASTEXITCODE) { exit 1 } }",
            2,
        ),
        ("cmd /c exit 2\necho '$LASTEXITCODE'", 2),
        (
            "cmd /c exit 1\nif ($LASTEXITCODE -gt 7) { exit 2 }\necho fine",
            0,
        ),
        (
            "cmd /c exit 4\nif ($LASTEXITCODE) { echo a; echo b; exit $LASTEXITCODE }",
            4,
        ),
        ("Remove-Item missing -ErrorAction SilentlyContinue", 0),
        ("try { throw 'x' } catch { echo caught }", 0),
        (
            "function f($a) { if (\"$a\" -ne ' Name -eq 1 ') { exit 2 } }; f { Name -eq 1 }",
            0,
        ),
    ];
    assert_statuses(&lab, json!({}), &cases);
    assert_eq!(lab.read_if_there(&format!("{HOME}/reached")), None);
}

#[test]
fn without_errexit_the_last_statement_decides() {
    let (lab, _host) = Lab::winrm();
    let cases = [
        ("cmd /c exit 5\nno-such-command\necho on", 0),
        ("echo a\ncmd /c exit 5 # last", 5),
        ("Get-Item missing", 1),
        ("Get-Item missing -ErrorAction SilentlyContinue", 0),
        ("throw 'no'\necho on", 1),
        (
            "Copy-Item missing .ignore -WarningAction SilentlyContinue",
            1,
        ),
        ("cmd /c exit 1\nif ($LASTEXITCODE -gt 7) { exit 2 }", 0),
        ("try { Get-Item missing -ErrorAction Stop } catch { }", 0),
        (
            "if (-not (Get-Command no -ErrorAction Ignore)) { cmd /c --% exit 5\n}",
            5,
        ),
        ("process { cmd /c exit 5 }", 5),
        ("Get-Item missing\nbreak", 1),
    ];
    assert_statuses(&lab, json!({"errexit": false}), &cases);
}

#[test]
fn batch_stops_at_a_failure_unless_the_next_line_judges_it() {
    let (lab, _host) = Lab::winrm();
    let cases = [
        ("cmd /c exit 5\necho x>reached", 5),
        ("cmd /c exit 1\nif errorlevel 8 exit /b 2\necho fine", 0),
        (
            "cmd /c exit 4\nrem errorlevel\ncmd /c exit 0 || exit /b %errorlevel%",
            4,
        ),
        ("cmd /c exit 4 || echo handled\necho fine", 0),
        ("set A=1\nif not %A%==1 exit /b 2", 0),
    ];
    assert_statuses(&lab, json!({"shell": "cmd"}), &cases);
    assert_eq!(lab.read_if_there(&format!("{HOME}/reached")), None);
}

#[test]
fn check_fails_on_false_on_nothing_found_and_on_an_error() {
    let (lab, _host) = Lab::winrm();
    let checks = [
        "Test-Path 0",
        "Get-Item 1",
        "Get-ChildItem | Where-Object Name -eq 2",
        "@(Get-ChildItem -Name) -eq '3'",
        "cmd /c type 4",
        "function f { cmd /c type 5 }; f",
        "Get-ChildItem 6*",
        "if (Test-Path 7) { $true }",
        "(Test-Path 0, 8, 1)",
        "if (-not (Test-Path 9)) { exit 1 }",
        "Get-Item 10 -ErrorAction SilentlyContinue | Out-Null",
        "try { cmd /c echo @(Get-ChildItem -Name) | Select-String '\\b11' | Select-Object -First 1 } catch { $false }",
        "echo a; return (Get-ChildItem 12*).Count",
        "Get-ChildItem 13* | Measure-Object | Select-Object -ExpandProperty Count",
    ];
    let task = |(position, check)| json!({"check": check, "remote-exec": {"inline": [format!("Set-Content {position} x")]}});
    let mut tasks = Vec::from_iter(checks.into_iter().enumerate().map(task));
    tasks.push(json!({"check": "type b", "remote-exec": {"shell": "cmd", "inline": ["echo x>b"]}}));
    tasks.push(json!({"unless": "Test-Path 0", "remote-exec": {"inline": ["exit 1"]}}));
    tasks.push(json!({"creates": r"C:\Users", "remote-exec": {"inline": ["exit 1"]}}));
    assert_eq!(
        outcomes(&lab, &tasks).join(" "),
        "0 ".repeat(15) + "skipped skipped"
    );
    assert_eq!(lab.changes(), [""; 0]);
}

#[test]
fn values_stay_text_in_each_shell() {
    let (lab, _host) = Lab::winrm();
    let odd = "it's ‘$(exit 9)’ `n \"ü\" 100%;\n#";
    let for_batch = "a & exit 9 %OS% ü";
    lab.write(
        "a.ps1",
        "\u{feff}Set-Content script {{ vars.odd | quote }} -NoNewline\r\n",
    );
    lab.write("a.cmd", "echo {{ vars.batch | quote }}>batch\n");
    let tasks = json!([
        {"register": "echo", "environment": {"ODD": "{{ vars.odd }}"}, "remote-exec": {
            "working_dir": r"C:\Users",
            "inline": ["Write-Output ({{ vars.odd | quote }} + $env:ODD + (Split-Path -Leaf $PWD))"],
        }},
        {"file": {"content": "{{ results.echo.stdout }}", "destination": "result"}},
        {"remote-exec": {"scripts": ["a.ps1", "a.cmd"], "template": true}},
        {"remote-exec": {"inline": ["if ($env:ODD) { exit 1 }"]}},
    ]);
    let vars = json!({"odd": odd, "batch": for_batch});
    lab.playbook(&json!([{"hosts": "all", "vars": vars, "tasks": tasks}]).to_string());
    lab.run("apply").ok();
    assert_eq!(
        lab.read(&format!("{HOME}/result")),
        format!("{odd}{odd}Users")
    );
    assert_eq!(lab.read(&format!("{HOME}/script")), odd);
    assert_eq!(
        lab.read(&format!("{HOME}/batch")),
        format!("\"{for_batch}\"\r\n")
    );
}

#[test]
fn script_leaves_nothing_for_the_next_and_simple_ones_share_a_start() {
    let (lab, _host) = Lab::winrm();
    let task = |script: &str| json!({"remote-exec": {"inline": [script]}});
    let is_clean = task(
        "if ($a -or $env:A -or $Error -or $LASTEXITCODE -or -not (Test-Path AppData)) { exit 9 }",
    );
    let simple = [
        json!({"environment": {"A": "x"}, "remote-exec": {"inline": ["$a = 1; cd C:/; Get-Item b -ErrorAction SilentlyContinue"]}}),
        task("exit 4"),
        is_clean.clone(),
        json!({"register": "long", "remote-exec": {"inline": ["Write-Host -NoNewline (\"ü`0\" * 50000)"]}}),
        json!({"register": "next", "remote-exec": {"inline": ["[pscustomobject]@{Size = 7}"]}}),
        json!({"file": {"destination": "seen", "content": "{{ results.long.stdout | length }} {{ results.next.stdout.split() }}"}}),
    ];
    assert_eq!(outcomes(&lab, &simple).join(" "), "0 4 0 0 0 0");
    assert_eq!(
        lab.read(&format!("{HOME}/seen")),
        r#"100000 ["Size","----","7"]"#
    );
    assert_eq!(lab.powershell_starts(), 2);

    let mut tasks = Vec::new();
    lab.sh("rm -r .landfall");
    for script in [
        "$global:a = 1",
        "$env:A = 'x'",
        "Set-Item env:A x",
        "$env:A++",
        "Set-Variable a 1 -Scope Global",
        "[Environment]::SetEnvironmentVariable('A', 'x')",
    ] {
        tasks.extend([task(script), is_clean.clone()]);
    }
    assert_eq!(outcomes(&lab, &tasks).concat(), "0".repeat(12));
}

#[test]
fn failure_names_its_item_and_shows_no_secret() {
    let (mut lab, _host) = Lab::winrm();
    let secret = format!("it's-{}", "a-long-secret-".repeat(12));
    lab.environment.push(("TOKEN".into(), secret));
    lab.playbook(
        "
- hosts: all
  secrets: {token: {env: TOKEN}}
  tasks:
    - on_failure: continue
      remote-exec: {errexit: false, inline: ['Get-Item {{ secrets.token | quote }}']}
    - remote-exec:
        inline:
          - echo {{ secrets.token | quote }}
          - Get-Item . | Select-Object Name; cmd /c exit 5
",
    );
    let run = lab.run("apply");
    run.exits(1)
        .says("exit status 5")
        .says("item 2 `Get-Item .");
    run.says("(sensitive)")
        .lacks("long-secret")
        .lacks("CLIXML")
        .says("Cannot find path")
        .says("Administrator\n");
}

#[test]
fn timeout_and_interrupt_end_the_command_with_what_it_started() {
    let (lab, host) = Lab::winrm();
    let sleeper =
        r#"remote-exec: {inline: ["powershell -Command 'Set-Content pid $PID; Start-Sleep 600'"]}"#;
    let pid = || {
        lab.read_if_there(&format!("{HOME}/pid"))
            .unwrap_or_default()
    };
    lab.tasks(&[sleeper]);
    let running = lab.spawn("apply");
    wait_until(|| pid().ends_with('\n'));
    running.interrupt_twice().exits(130);
    wait_until(|| !is_alive(&pid()));

    lab.tasks(&["timeout: 1s, remote-exec: {inline: [Start-Sleep 600]}"]);
    lab.run("apply").exits(1).says("timed out after 1s");
    assert_eq!((host.calls("Create"), host.calls("Delete")), (2, 2));
    assert_eq!(lab.sh(&format!("find {HOME} -name '.landfall*'")), "");
}

#[test]
fn command_may_leave_a_program_running() {
    let (lab, _host) = Lab::winrm();
    lab.tasks(&[
        r#"remote-exec: {inline: ["Start-Process powershell '-Command', 'while (-not (Test-Path go)) { 1; sleep -m 100 }; Set-Content went x'"]}"#,
        "file: {content: x, destination: go}",
        "wait: {path: went}",
    ]);
    lab.run("apply").ok();
}

#[test]
fn reboot_waits_for_another_boot_time() {
    let (lab, mut host) = Lab::winrm();
    lab.tasks(&[
        "name: restart, remote-exec: {inline: [Restart-Computer -Force], reboot: true}",
        "name: after, file: {content: x, destination: after}",
    ]);
    let running = lab.spawn("apply --json");
    wait_until(|| host.server.has_ended());
    assert_eq!(lab.read_if_there(&format!("{HOME}/after")), None);
    let _host = lab.start_winrm(host.port, "");
    assert_eq!(
        running.wait().ok().steps("changed"),
        ["win after", "win restart"]
    );
}

#[test]
fn exec_takes_a_line_or_words() {
    let (lab, _host) = Lab::winrm();
    lab.run("exec all -- '1..3 | Measure-Object -Sum | Select-Object Sum'")
        .ok()
        .says("6");
    lab.run(r#"exec all -- Set-Content -Path 'a b' -Value "it's \$x, y""#)
        .ok();
    assert_eq!(lab.read(&format!("{HOME}/a b")), "it's $x, y\n");
    lab.run("exec all --shell cmd -- 'echo %OS%'")
        .ok()
        .says("Windows_NT");
    lab.run("ssh win").exits(2).says("not reached over SSH");
}
