//! A probe's answer in full, and its text form.

use hyper::StatusCode;

use crate::{Response, text_response};

/// One snapshot of a group. The status comes from the same snapshot, so the two always agree.
pub(crate) struct Listing<'a> {
    pub(crate) endpoint: &'a str,
    pub(crate) checks: Vec<(&'a str, Verdict<'a>)>,
    /// Names that the request excludes, and that no check has.
    pub(crate) unknown: Vec<&'a str>,
}

pub(crate) enum Verdict<'a> {
    Passed,
    Failed(&'a str),
    Excluded,
}

/// A form other than text, for the requests that ask for it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Format {
    /// The value of `?format=`.
    pub(crate) name: &'static str,
    pub(crate) media_type: &'static str,
    pub(crate) render: fn(&Listing<'_>) -> Response,
}

impl Listing<'_> {
    pub(crate) fn passes(&self) -> bool {
        !self.checks.iter().any(|(_, verdict)| matches!(verdict, Verdict::Failed(_)))
    }

    pub(crate) fn status(&self) -> StatusCode {
        if self.passes() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
    }

    pub(crate) fn as_text(&self) -> Response {
        let mut body = String::new();
        for &(name, ref verdict) in &self.checks {
            match *verdict {
                Verdict::Passed => body.extend(["[+]", name, " ok\n"]),
                Verdict::Failed(reason) => body.extend(["[-]", name, " failed: ", reason, "\n"]),
                Verdict::Excluded => body.extend(["[+]", name, " excluded: ok\n"]),
            }
        }
        if !self.unknown.is_empty() {
            // `Debug` quotes each name and escapes its control characters.
            let names: Vec<_> = self.unknown.iter().map(|name| format!("{name:?}")).collect();
            body += "warn: some health checks cannot be excluded: no matches for ";
            body.extend([&names.join(","), "\n"]);
        }
        body.extend([
            self.endpoint,
            " check ",
            if self.passes() { "passed\n" } else { "failed\n" },
        ]);
        text_response(self.status(), body)
    }
}
