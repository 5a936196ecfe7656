//! An alarm is listed, and is never a reason to restart.

use serde_json::json;

use super::*;

fn wait_alarms(member: &Member, alarms: &[&str]) {
    member.wait_status(&format!("the alarms {alarms:?}"), |s| s["alarms"] == json!(alarms));
}

#[test]
fn nospace_is_live_and_ready_and_can_be_cleared() {
    let cluster = serving(1, |member| member.flag("quota-backend-bytes", 4 << 20));
    let member = &cluster[0];
    member.expect_live("Healthy", WATCH);
    wait_alarms(member, &[]);
    poll_until("the quota", PATIENCE, || {
        let seen = member.put_bytes(500_000).err().unwrap_or_default();
        ensure(seen.contains("database space exceeded"), seen)
    });
    wait_alarms(member, &["NOSPACE"]);
    member.expect_live("NOSPACE alarm", WATCH);
    member.answers("/readyz", 200).unwrap();

    let read = member.call("kv/range", &json!({"key": "AA=="})).unwrap();
    member.etcdctl_ok(&["compact", "--physical", read["header"]["revision"].as_str().unwrap()]);
    member.etcdctl_ok(&["defrag"]);
    member.etcdctl_ok(&["alarm", "disarm"]);
    member.etcdctl_ok(&["put", "room", "again"]);
    wait_alarms(member, &[]);
    assert!(member.wait_ready().stalls().is_empty());
}

#[test]
fn corrupt_is_live_and_unready() {
    let cluster = serving(1, as_is);
    let member = &cluster[0];
    let alarm =
        json!({"action": "ACTIVATE", "alarm": "CORRUPT", "memberID": member.id().to_string()});
    member.call("maintenance/alarm", &alarm).unwrap();
    wait_alarms(member, &["CORRUPT"]);
    member.expect_live("CORRUPT alarm", WATCH);
    let body = member.answers("/readyz", 503).unwrap();
    assert!(body.contains("[-]data_corruption failed: "), "{body}");

    member.etcdctl_ok(&["alarm", "disarm"]);
    wait_alarms(member, &[]);
    member.wait_ready();
}
