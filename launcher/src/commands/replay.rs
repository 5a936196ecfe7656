//! `replay`: the verdicts that a recording gives.

use std::fs::File;
use std::path::Path;

use healthz::one_line;

use super::print;
use crate::exit::{self, Failure};
use crate::record::{self, Change};

pub fn replay(path: &Path) -> Result<u8, Failure> {
    let opened = File::open(path).map_err(record::ReplayError::from);
    let replay = opened.and_then(record::replay).map_err(|error| {
        Failure::new(exit::FAILED, format!("cannot replay {}: {error}", path.display()))
    })?;
    let mut text: String = replay.changes.iter().map(line).collect();
    let ending = match replay.cut_at_line {
        Some(number) => format!("the recording is cut off in line {number}"),
        None => "end of the recording".to_owned(),
    };
    text += &format!("{:9.3}s  {ending}\n", replay.end.as_secs_f64());
    if replay.lost > 0 {
        text += &format!("{} observations were not written; verdicts may differ\n", replay.lost);
    }
    Ok(print(&text))
}

fn line(change: &Change) -> String {
    let verdict =
        |failed: &[&str]| if failed.is_empty() { "ok".to_owned() } else { failed.join(",") };
    let checks =
        change.checks.iter().map(|(check, state, why)| format!("{check} is {state}: {why}"));
    let unready = change.unready.iter().filter(|why| !why.ends_with(&change.reason));
    let details = checks.chain(unready.map(|why| format!("unready: {why}")));
    let details: String = details.map(|line| format!("{:12}{}\n", "", one_line(&line))).collect();
    format!(
        "{:9.3}s  {:<18}  livez={}  readyz={}  {}\n{details}",
        change.at.as_secs_f64(),
        change.phase,
        verdict(&change.not_live),
        verdict(&change.not_ready),
        one_line(&change.reason),
    )
}
