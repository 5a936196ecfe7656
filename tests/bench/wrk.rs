//! Drives `wrk`.

use std::process::Command;

use etcd_launcher_tests::tool;

const REPORT: &str = r#"
done = function(summary, latency)
  local errors = summary.errors
  print("result", summary.requests / summary.duration * 1e6, latency:percentile(99) / 1000,
    errors.status / summary.requests, errors.connect + errors.read + errors.write + errors.timeout)
end
"#;

pub struct Load {
    pub per_second: f64,
    pub p99_ms: f64,
}

/// Loads `url` for 2 s over 64 connections. `script` sets the request up, in Lua. Every answer must
/// be a success or, with `failing`, a failure.
pub fn run(url: &str, script: &str, failing: bool) -> Load {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{script}{REPORT}")).unwrap();
    let mut wrk = Command::new(tool("wrk"));
    let output =
        wrk.args(["-t1", "-c64", "-d2s", "-s"]).arg(file.path()).arg(url).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    let result = text.lines().find_map(|line| line.strip_prefix("result")).expect("wrk ran");
    let numbers: Vec<f64> = result.split_whitespace().flat_map(str::parse).collect();
    assert_eq!(numbers[2..], [f64::from(failing), 0.0], "wrong answers or errors:\n{text}");
    Load { per_second: numbers[0], p99_ms: numbers[1] }
}
