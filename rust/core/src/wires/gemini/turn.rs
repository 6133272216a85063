//! The model's content that goes back into a history.

use crate::calls::Call;
use crate::json::scan;
use crate::json::write::{Members, new_object};
use crate::turn::{Part, Turn, one_message};

/// The members of a call's part. A made-up ID is left out: Gemini needs none, and Vertex has refused them.
pub fn write_call(call: &Call, part: &mut Members) {
    part.object("functionCall", |function| {
        if !call.id_is_made_up {
            function.string("id", call.client_id());
        }
        function.string("name", call.tool_name()).raw("args", scan::trim(call.arguments.settled()));
        call.extra[1].write_members(function, &[]);
    });
    call.extra[0].write_members(part, &[]);
}

pub fn write(turn: &Turn, calls: &[Call]) -> Vec<u8> {
    let parts = turn.parts(calls).map(|part| match part {
        Part::Call(call) => new_object(|part| write_call(call, part)),
        Part::Block(block) => block.to_json(),
    });
    one_message("model", "parts", &parts.collect::<Vec<_>>())
}
