//! The `etcd-launcher` binary.

fn main() {
    std::process::exit(etcd_launcher::main().into());
}
