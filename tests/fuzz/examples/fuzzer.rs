//! Fuzzes the target that `FUZZ_TARGET` names. `scripts/fuzz` builds and runs it.
#![no_main]

use std::sync::LazyLock;

use etcd_launcher_fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.into_iter().find(|target| target.name == name).expect("FUZZ_TARGET names a seed file")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    (TARGET.check)(input);
});
