//! Finds the programs under test, and the tools that the tests use.

use std::env;
use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::Outcome;

/// Major, minor and patch, which compare in that order.
pub type Version = (u32, u32, u32);

/// The absolute path of the etcd under test.
pub fn etcd() -> String {
    let path = env::var_os("TEST_ETCD").map(PathBuf::from).or_else(|| on_path("etcd"));
    let path = path.expect("no etcd on PATH: run `make test`, or set TEST_ETCD=/path/to/etcd");
    existing(&path, "set TEST_ETCD=/path/to/etcd")
}

/// The version of the etcd under test.
pub fn etcd_version() -> Version {
    static VERSION: LazyLock<Version> = LazyLock::new(|| {
        let output = Outcome::of(command(etcd()).arg("--version")).success();
        let mut numbers = output.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse);
        let mut next = || numbers.next().expect("`etcd --version` starts with X.Y.Z");
        (next(), next(), next())
    });
    *VERSION
}

/// The absolute path of the launcher under test.
pub fn launcher() -> String {
    let path = env::var_os("TEST_LAUNCHER").map(PathBuf::from).unwrap_or_else(|| {
        let tests = env::current_exe().expect("the test binary has a path");
        tests.ancestors().nth(2).expect("tests are in PROFILE/deps").join("etcd-launcher")
    });
    existing(&path, "run `cargo build`, or set TEST_LAUNCHER")
}

/// The absolute path of a tool, so that a test may give its subject any `PATH`.
pub fn tool(name: &str) -> String {
    let mut directories = search_path().into_iter().map(|directory| directory.join(name));
    let path = directories.find(|path| path.is_file());
    path.unwrap_or_else(|| panic!("the tests need `{name}` on PATH")).display().to_string()
}

/// A command that inherits none of the developer's settings, and finds the etcd under test first.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", env::join_paths(search_path()).expect("a valid PATH"));
    // Without it, etcd 3.4 refuses to run on arm64.
    command.envs(env::vars_os().filter(|(name, _)| name == "ETCD_UNSUPPORTED_ARCH"));
    command
}

fn search_path() -> Vec<PathBuf> {
    let mut directories = vec![Path::new(&etcd()).with_file_name("")];
    directories.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    directories.extend(["/usr/sbin", "/sbin"].map(PathBuf::from));
    directories
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(name)).find(|path| path.is_file())
}

fn existing(path: &Path, advice: &str) -> String {
    let path = path::absolute(path).unwrap_or_default();
    assert!(path.is_file(), "{} is not a file: {advice}", path.display());
    path.display().to_string()
}
