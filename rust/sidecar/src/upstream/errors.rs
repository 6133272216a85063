//! What an error from hyper's client means: whose fault it is, and whether the request may be sent again.

use std::error::Error;
use std::{io, iter};

use hyper_util::client::legacy;

use super::socket::NotReceived;
use super::upload::Progress;
use crate::fault::{Fault, Kind};

pub fn timed_out(progress: Progress) -> Fault {
    if progress.awaits_client {
        Kind::RequestTimeout.because("the rest of the request's body never came")
    } else {
        Kind::UpstreamTimeout.because("the upstream timed out")
    }
}

/// An error and all that caused it. `io::Error::source` skips the error that it wraps.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &dyn Error),
        None => error.source(),
    })
}

pub fn was_not_received(error: &legacy::Error) -> bool {
    // h2 gives a GOAWAY only to the streams that the server says it has not processed.
    let is_refusal = |error: &h2::Error| {
        error.is_remote() && (error.is_go_away() || error.reason() == Some(h2::Reason::REFUSED_STREAM))
    };
    causes(error).any(|cause| cause.is::<NotReceived>() || cause.downcast_ref().is_some_and(is_refusal))
}

pub fn describe(error: &legacy::Error, progress: Progress) -> Fault {
    let is_timeout = |error: &io::Error| error.kind() == io::ErrorKind::TimedOut;
    let cause = causes(error).last().unwrap_or(error);
    if causes(error).any(|cause| cause.downcast_ref().is_some_and(is_timeout)) {
        timed_out(progress)
    } else if error.is_connect() {
        Kind::UpstreamUnreachable.because(format!("the upstream gave no reply ({cause})"))
    } else if progress.awaits_client
        && causes(error).any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_user))
    {
        Kind::BadRequest.because("the request's body is cut or malformed")
    } else {
        Kind::UpstreamBroke.because(format!("the upstream gave no reply ({cause})"))
    }
}
