//! Shows a call while it streams.

use crate::event::Event;
use crate::json::string;
use crate::reply::Reply;

impl Reply {
    /// Shows what is new in an open call.
    #[inline]
    pub(super) fn preview(&mut self, position: usize) {
        if !self.options.previews {
            return;
        }
        if !self.calls[position].announced {
            // While a call may yet prove a duplicate, the indexes after it are not known.
            if self.calls[position].name.is_empty() || self.choice(self.calls[position].choice).roster.suspects > 0 {
                return;
            }
            self.number_call(position);
            self.announce(position);
        }
        let call = &mut self.calls[position];
        if !call.arguments.has_final() {
            let streamed = call.arguments.streamed();
            let end = streamed.len() - string::open_surrogate(streamed).map_or(0, |half| half.len());
            let fresh = streamed.get(call.previewed_bytes..end).unwrap_or_default().to_vec();
            call.previewed_bytes += fresh.len();
            self.show(position, fresh);
        }
    }

    /// Shows a call that settles unseen.
    pub(super) fn preview_settled(&mut self, position: usize) {
        if !self.options.previews {
            return;
        }
        if !self.calls[position].announced {
            self.announce(position);
        }
        if self.calls[position].previewed_bytes == 0 {
            self.show(position, self.calls[position].arguments.settled().to_vec());
        }
    }

    fn announce(&mut self, call: usize) {
        self.calls[call].announced = true;
        self.events.list.push(Event::Started { call, name: self.calls[call].name.as_str().into() });
    }

    fn show(&mut self, call: usize, mut text: Vec<u8>) {
        if !text.is_empty() {
            string::replace_surrogates(&mut text);
            let start = self.events.text.len();
            self.events.text.extend_from_slice(string::lossy(&text).as_bytes());
            self.events.list.push(Event::Delta { call, text: start..self.events.text.len() });
        }
    }
}
