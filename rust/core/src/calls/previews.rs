//! Shows a call while it streams.

use super::call::Call;
use crate::json::string;
use crate::model::{Event, Events};

/// Shows what is new in an open call that has its index.
pub fn show_progress(call: &mut Call, position: usize, events: &mut Events) {
    let shown = announce(call, position, events);
    if !call.arguments.has_final() {
        let fresh = string::whole_characters(call.arguments.streamed()).get(shown..).unwrap_or_default();
        call.previewed = Some(shown + fresh.len());
        show(fresh, position, events);
    }
}

/// Shows a call that settles unseen.
pub fn show_settled(call: &mut Call, position: usize, events: &mut Events) {
    if announce(call, position, events) == 0 {
        show(call.arguments.settled(), position, events);
    }
}

/// Returns how many bytes of the arguments have been shown.
fn announce(call: &mut Call, position: usize, events: &mut Events) -> usize {
    if call.previewed.is_none() {
        events.list.push(Event::Started { call: position, name: call.tool_name().into() });
    }
    *call.previewed.get_or_insert(0)
}

fn show(text: &[u8], position: usize, events: &mut Events) {
    if !text.is_empty() {
        let mut text = text.to_vec();
        string::replace_surrogates(&mut text);
        let start = events.text.len();
        events.text.extend_from_slice(string::lossy(&text).as_bytes());
        events.list.push(Event::Delta { call: position, text: start..events.text.len() });
    }
}
