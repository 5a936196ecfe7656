//! etcd's writes a second, under the launcher and alone.

use crate::report::{Goal, in_turn, ratio};
use crate::wrk;

const PUT: &str = r#"wrk.method = "POST"; wrk.body = '{"key":"a2V5","value":"' .. string.rep("eHh4", 85) .. '"}'"#;

pub fn measure() {
    // A new etcd each time, because two processes differ by more than the launcher costs.
    let writes = |bare| {
        let member = crate::serving(bare);
        wrk::run(&format!("{}/v3/kv/put", member.client_url()), PUT, false).per_second
    };
    ratio("etcd's writes a second", in_turn(25, || writes(false), || writes(true)), Goal::None);
}
