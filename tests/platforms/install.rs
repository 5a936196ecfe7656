//! The package and `cargo install`.
