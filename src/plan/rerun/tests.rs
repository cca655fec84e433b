//! The table of "What runs again" in the manual, row by row.

use super::{Answer, Case, Decision, Effect, HostIs, Input, Refusal, Upcoming, decide};
use crate::playbook::Policy::{self, Always, Compare, OnChange, Once, OwnCheck};
use crate::state::Status;

/// A step that has succeeded, and about which nothing has changed, except for the comma-separated
/// `facts`.
fn case(policy: Policy, facts: &str) -> Case {
    let mut case = Case {
        policy,
        is_hook: false,
        only_waits: false,
        is_forced: false,
        host: HostIs::Staying,
        called_for: None,
        record: Some(Status::Done),
        changed_part: None,
        changed_trigger: None,
        set_off_by: None,
        missing_product: None,
        upcoming: Upcoming::Nothing,
        guard_holds: Answer::No,
        is_on_host: Answer::No,
    };
    for fact in facts.split(", ") {
        match fact {
            "done" => {}
            "never run" => case.record = None,
            "failed" => case.record = Some(Status::Failed),
            "unknown" => case.record = Some(Status::Unknown),
            "tainted" => case.record = Some(Status::Tainted),
            "skipped" => case.record = Some(Status::Skipped),
            "edited" => case.changed_part = Some("the text".into()),
            "triggers edited" => case.changed_trigger = Some("triggers".into()),
            "set off" => case.set_off_by = Some("config".into()),
            "product gone" => case.missing_product = Some("app.tar".into()),
            "before a file" => case.upcoming = Upcoming::Change("config".into()),
            "before a command" => case.upcoming = Upcoming::Command("unpack".into()),
            "guard holds" => case.guard_holds = Answer::Yes,
            "on the host" => case.is_on_host = Answer::Yes,
            "forced" => case.is_forced = true,
            "hook" => case.is_hook = true,
            "host replaced" => case.host = HostIs::Replaced,
            "host back" => case.host = HostIs::BackAfterHooks,
            "host going" => case.host = HostIs::Going,
            "host gone" => case.host = HostIs::Gone,
            _ => panic!("`{fact}` is no fact"),
        }
    }
    case
}

#[track_caller]
fn check(policy: Policy, rows: &[(&str, &str)]) {
    for (facts, expected) in rows {
        let said = match decide(&case(policy, facts)) {
            Decision::UpToDate => "up to date".into(),
            Decision::Guarded => "guarded".into(),
            Decision::Due(reason, Effect::Change) => format!("change: {reason}"),
            Decision::Due(reason, Effect::RepeatOfFailure) => format!("retry: {reason}"),
            Decision::Due(reason, Effect::Routine) => format!("routine: {reason}"),
            Decision::Refused(Refusal::EndIsUnknown) => "refused: its end is unknown".into(),
            Decision::Refused(Refusal::ProductIsMissing(path)) => {
                format!("refused: {path} is missing")
            }
            Decision::Needs(input) => panic!("{input:?} was given"),
        };
        assert_eq!(said, *expected, "{facts}");
    }
}

#[test]
#[rustfmt::skip]
fn checked_command_runs_when_its_check_fails_or_its_own_triggers_fire() {
    check(OwnCheck, &[
        ("done",                         "change: its check fails"),
        ("never run",                    "change: its check fails"),
        ("failed",                       "retry: its check fails"),
        ("on the host",                  "up to date"),
        ("on the host, never run",       "up to date"),
        ("on the host, failed",          "up to date"),
        ("on the host, unknown",         "up to date"),
        ("on the host, edited",          "up to date"),
        ("on the host, triggers edited", "change: triggers changed"),
        ("on the host, set off",         "change: config changed above it"),
        ("on the host, set off, failed", "change: config changed above it"),
        ("on the host, before a file",   "change: config is about to change"),
        ("on the host, product gone",    "change: app.tar is missing"),
        ("on the host, tainted",         "change: tainted"),
        ("guard holds",                  "guarded"),
    ]);
}

#[test]
#[rustfmt::skip]
fn file_runs_when_it_differs_on_the_host() {
    check(Compare, &[
        ("done, on the host",      "up to date"),
        ("done",                   "change: drifted on the host"),
        ("edited",                 "change: the text changed"),
        ("edited, on the host",    "up to date"),
        ("never run",              "change: new"),
        ("never run, on the host", "up to date"),
        ("unknown, on the host",   "up to date"),
        ("done, guard holds",      "guarded"),
    ]);
}

#[test]
#[rustfmt::skip]
fn file_with_on_change_runs_when_our_side_has_changed_or_its_command_is_due() {
    check(OnChange, &[
        ("done",                          "up to date"),
        ("edited",                        "change: the text changed"),
        ("edited, on the host",           "change: the text changed"),
        ("never run, on the host",        "up to date"),
        ("before a command",              "change: unpack is about to run"),
        ("before a command, on the host", "up to date"),
    ]);
}

#[test]
#[rustfmt::skip]
fn command_runs_when_it_or_something_above_it_has_changed() {
    check(OnChange, &[
        ("done",                     "up to date"),
        ("done, guard holds",        "up to date"),
        ("never run",                "change: new"),
        ("edited",                   "change: the text changed"),
        ("set off",                  "change: config changed above it"),
        ("product gone",             "change: app.tar is missing"),
        ("edited, set off",          "change: the text changed"),
        ("before a file",            "change: config is about to change"),
        ("tainted",                  "change: tainted"),
        ("unknown",                  "change: started last time, and its end is unknown"),
        ("failed",                   "retry: failed last time"),
        ("failed, edited",           "change: failed last time"),
        ("failed, set off",          "change: failed last time"),
        ("set off, guard holds",     "guarded"),
        ("skipped, guard holds",     "guarded"),
        ("skipped",                  "change: `creates` or `unless` no longer holds"),
        ("never run, host replaced", "change: host replaced"),
        ("never run, host back",     "change: its destroy hooks have run"),
    ]);
}

#[test]
#[rustfmt::skip]
fn once_runs_until_it_has_succeeded_and_never_on_a_guess() {
    check(Once, &[
        ("never run",                      "change: new"),
        ("done",                           "up to date"),
        ("edited, set off, before a file", "up to date"),
        ("failed",                         "retry: failed last time"),
        ("tainted",                        "change: tainted"),
        ("unknown",                        "refused: its end is unknown"),
        ("unknown, guard holds",           "refused: its end is unknown"),
        ("product gone",                   "refused: app.tar is missing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn always_runs_every_time_and_that_alone_is_no_change() {
    check(Always, &[
        ("done",                  "routine: runs always"),
        ("done, guard holds",     "guarded"),
        ("skipped",               "routine: `creates` or `unless` no longer holds"),
        ("failed",                "routine: failed last time"),
        ("never run",             "change: new"),
        ("edited",                "change: the text changed"),
        ("set off",               "change: config changed above it"),
        ("edited, host going",    "routine: the text changed"),
    ]);
}

#[test]
#[rustfmt::skip]
fn hook_is_a_change_whatever_its_policy() {
    for policy in [OnChange, Once, Always] {
        check(policy, &[
            ("hook, never run, host going", "change: the host is going"),
            ("hook, never run, host gone",  "change: the host has left"),
            ("hook, failed, host going",    "retry: failed last time"),
        ]);
    }
}

/// What the rule asks for, in order, when every answer is no.
fn inputs_needed(policy: Policy, facts: &str) -> Vec<Input> {
    let mut case = case(policy, facts);
    case.upcoming = Upcoming::NotLookedFor;
    case.guard_holds = Answer::NotAsked;
    case.is_on_host = Answer::NotAsked;
    let mut needed = Vec::new();
    while let Decision::Needs(input) = decide(&case) {
        match input {
            Input::Upcoming => case.upcoming = Upcoming::Nothing,
            Input::GuardHolds => case.guard_holds = Answer::No,
            Input::IsOnHost => case.is_on_host = Answer::No,
        }
        needed.push(input);
    }
    needed
}

#[test]
fn host_is_asked_only_what_could_change_the_decision() {
    assert_eq!(inputs_needed(Once, "done"), []);
    assert_eq!(inputs_needed(OnChange, "done"), [Input::Upcoming]);
    assert_eq!(
        inputs_needed(OnChange, "edited"),
        [Input::GuardHolds, Input::IsOnHost]
    );
    assert_eq!(
        inputs_needed(Compare, "done"),
        [Input::Upcoming, Input::GuardHolds, Input::IsOnHost]
    );
}

#[test]
#[rustfmt::skip]
fn force_overrules_state_but_not_the_host_or_run_once() {
    check(OnChange, &[
        ("forced",              "change: forced"),
        ("forced, guard holds", "guarded"),
    ]);
    check(Once, &[("forced", "up to date")]);
    check(OwnCheck, &[("forced, on the host", "up to date")]);
}
