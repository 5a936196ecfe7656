//! `--record` and `replay`, on a real fault.

use std::fs;

use super::*;

const SECRET: &str = "swordfish";

fn replay(member: &Member, text: &str) -> Outcome {
    run_launcher(&["replay", &member.write_file("copy.jsonl", text)])
}

#[test]
fn a_replay_gives_the_verdicts_of_the_log_and_holds_no_secret() {
    let mut cluster = serving(1, |member| {
        member.flag("initial-cluster-token", SECRET).env("ETCD_PASSWORD", SECRET)
    });
    let member = &mut cluster[0];
    member.etcdctl_ok(&["put", SECRET, SECRET]);
    member.etcdctl_ok(&["user", "add", &format!("{SECRET}:{SECRET}")]);
    member.etcd().signal(SIGSTOP);
    member.expect_stuck("", "process");
    member.etcd().signal(SIGCONT);
    member.wait_ready();
    assert_eq!(member.stop().code, 0);

    let recording = fs::read_to_string(member.recording()).unwrap();
    assert!(member.log().contains(SECRET) && !recording.contains(SECRET));

    let replayed = replay(member, &recording).success();
    let mut compared = Vec::new();
    for line in member.launcher_log() {
        let text = |key: &str| line[key].as_str().unwrap_or_default().to_owned();
        let expected = match text("message").as_str() {
            "not live" => format!(" livez={} ", text("checks")),
            "live again" => " livez=ok ".into(),
            "ready" => " readyz=ok ".into(),
            "not ready" => text("check"),
            "phase changed" => format!(" {} ", text("phase")),
            _ => continue,
        };
        let at = format!("{:9.3}s", line["at_ms"].as_f64().unwrap() / 1000.0);
        let found = replayed.lines().any(|row| row.starts_with(&at) && row.contains(&expected));
        assert!(found, "{line} is not in:\n{replayed}");
        compared.push(text("message"));
    }
    assert!(["not live", "live again", "ready"].iter().all(|m| compared.contains(&m.to_string())));

    let cut = replay(member, &recording[..recording.len() - 5]).success();
    assert!(cut.contains("livez=process") && cut.contains("cut off in line"), "{cut}");
    let foreign = replay(member, &member.log());
    assert_eq!(foreign.code, 1);
    assert!(foreign.stderr.contains("not a recording"), "{foreign:?}");
}
