#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod check;
mod registry;
mod routes;
mod server;
mod service;
mod state;

pub use check::{Check, Progress};
pub use registry::{CheckStatus, Group, Health, is_valid_name};
pub use routes::{Response, text_response};
pub use server::{Handler, Limits, Server};
