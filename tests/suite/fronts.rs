//! The launcher follows etcd behind whatever a distribution or an image puts in front of it.

mod distributions;
mod programs;
mod twice;
