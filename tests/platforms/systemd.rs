//! The units, on real systemd.
