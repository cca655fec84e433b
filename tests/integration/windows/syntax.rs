//! The tests run PowerShell 7, so this looks for what 5.1 would not parse.

use crate::support::{Lab, repository};

const NEWER_SYNTAX: &str = r"
foreach ($file in Get-ChildItem -Name *.ps1) {
    $tokens = $null; $errors = $null
    $null = [Management.Automation.Language.Parser]::ParseFile($file, [ref]$tokens, [ref]$errors)
    $newer = 'AndAnd', 'OrOr', 'QuestionMark', 'QuestionQuestion', 'QuestionQuestionEquals', 'QuestionDot', 'QuestionLBracket', 'Clean'
    $found = @($errors) + @($tokens | Where-Object { $_.Kind -in $newer -or ($_.Kind -ne 'Comment' -and $_.Text -cmatch '`[eu]|^\$Is(Windows|Linux)') })
    foreach ($one in $found) { '{0}:{1}' -f $file, $one.Extent.StartLineNumber }
}";

#[test]
fn host_side_keeps_to_the_syntax_of_windows_powershell() {
    let (lab, _host) = Lab::winrm();
    lab.write("ps1/find", NEWER_SYNTAX)
        .write("ps1/newer.ps1", "a\nb && c");
    let mut count = 0;
    for entry in walkdir::WalkDir::new(repository("src")) {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|it| it == "ps1") {
            let text = std::fs::read_to_string(&path).unwrap();
            // 5.1 reads a file with no byte order mark as ANSI.
            assert!(text.is_ascii(), "{}", path.display());
            count += 1;
            lab.write(
                &format!("ps1/{count}-{}", path.file_name().unwrap().display()),
                text,
            );
        }
    }
    assert!(count > 15);
    lab.tasks(&[
        "file: {source: ps1/, destination: .}",
        "register: found, remote-exec: {inline: [Invoke-Expression (Get-Content -Raw find)]}",
        "local-exec: {command: 'printf %s {{ results.found.stdout | quote }} >found'}",
    ]);
    lab.run("apply").ok();
    assert_eq!(lab.read("found"), "newer.ps1:2");
}
