//! `/status`, `status`, the log and `replay` tell the same story of each check.

use serde_json::{Value, json};

use super::*;

const CHECKS: [&str; 8] =
    ["apply", "defragmentation", "disk", "listener", "process", "raft", "responsive", "shutdown"];

fn wait_state(member: &Member, state: &str) -> Value {
    member.wait_status(state, |status| status["checks"]["process"]["state"] == state)
}

fn printed_status(member: &Member) -> String {
    run_launcher(&["status", "--listen", member.listen()]).stdout
}

/// Reasons count the seconds, so two looks agree only up to the first number.
fn wording(reason: &Value) -> &str {
    let words = reason.as_str().unwrap().split(|c: char| c.is_ascii_digit()).next().unwrap();
    assert!(!words.is_empty(), "{reason}");
    words
}

#[test]
fn a_check_is_suspect_before_it_is_stuck() {
    let mut cluster = serving(1, |member| member.option("stall-timeout", "10s"));
    let member = &mut cluster[0];
    let healthy = member.wait_status("every check to be ok", |status| {
        CHECKS.iter().all(|check| status["checks"][check]["state"] == "ok")
    });
    assert_eq!(healthy["checks"].as_object().unwrap().len(), CHECKS.len(), "{healthy}");
    assert_eq!(healthy["unready"], json!([]));
    assert!(!printed_status(member).contains("suspect"));

    member.etcd().signal(SIGSTOP);
    let suspect = wait_state(member, "suspect");
    assert_eq!(suspect["live"], true);
    let reason = wording(&suspect["checks"]["process"]["reason"]);
    let printed = printed_status(member);
    let names_it = |line: &str| ["process", "suspect", reason].iter().all(|w| line.contains(w));
    assert!(printed.lines().any(names_it), "{printed}");

    let stuck = wait_state(member, "stuck");
    let [before, after] = [&suspect, &stuck].map(|s| s["checks"]["process"]["seconds"].as_f64());
    assert!(before.unwrap() < 10.0 && after.unwrap() >= 10.0, "{suspect}\n{stuck}");
    assert_eq!((&stuck["live"], &stuck["ready"]), (&json!(false), &json!(false)));
    let printed = printed_status(member);
    let unready = stuck["unready"].as_array().unwrap();
    assert!(!unready.is_empty() && printed.contains("stuck"), "{stuck}\n{printed}");
    assert!(unready.iter().all(|reason| printed.contains(wording(reason))), "{stuck}\n{printed}");

    member.etcd().signal(SIGCONT);
    wait_state(member, "ok");
    member.wait_status("no reason to be unready", |status| status["unready"] == json!([]));
    assert_eq!(member.stop().code, 0);

    let log = member.launcher_log();
    let suspected = log.iter().position(|line| {
        line["message"] == "check changed"
            && (&line["check"], &line["state"]) == (&json!("process"), &json!("suspect"))
            && wording(&line["reason"]) == reason
    });
    let failed = log.iter().position(|line| line["message"] == "not live");
    assert!(suspected.is_some() && suspected < failed, "{log:#?}");

    let replayed = run_launcher(&["replay", &member.recording().display().to_string()]).success();
    let line =
        format!("process is suspect: {}", log[suspected.unwrap()]["reason"].as_str().unwrap());
    let (suspected, failed) = (replayed.find(&line), replayed.find("livez=process"));
    assert!(suspected.is_some() && suspected < failed, "{line} is not first in:\n{replayed}");
}
