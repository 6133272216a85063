//! A whole `message`, where a `delta` was expected: a whole reply, or a server's summary after the deltas.

use super::routing::Router;
use crate::fault::Fault;
use crate::json::fingerprint::same;
use crate::json::write::{self, Members, new_object};
use crate::json::{Kind, Value};
use crate::model::{Broken, CallOp, Correction, Op, Piece, Source, TextKind};
use crate::wires::decoder::Sink;

/// The payload as one chunk, which holds what no delta has had.
pub fn unfold(response: Value, router: &Router, sink: &mut Sink) -> Result<Vec<u8>, Fault> {
    let mut choices = Vec::new();
    for (choice, place) in response.get("choices").items().zip(0..) {
        let index = choice.get("index").int().unwrap_or(place);
        let message = choice.get("message");
        let delta = match sink.reply().choice(index).is_some_and(|choice| choice.seen) {
            true => what_is_new(message, index, router, sink)?,
            false => new_object(|delta| write_calls(message, &[], (0..).zip(message.get("tool_calls").items()), delta)),
        };
        choices.push(new_object(|object| {
            object.int("index", index).copy(choice, &["index", "message", "delta"]).raw("delta", delta);
        }));
    }
    Ok(new_object(|chunk| {
        chunk.copy(response, &["object", "choices"]).string("object", "chat.completion.chunk");
        chunk.raw("choices", write::new_array(choices));
    }))
}

/// Copies a message but for the members in `except`, with these entries at these indexes as its `tool_calls`.
fn write_calls<'a>(
    message: Value,
    except: &[&str],
    entries: impl Iterator<Item = (i64, Value<'a>)>,
    delta: &mut Members,
) {
    if message.get("tool_calls").kind() != Kind::Array {
        delta.copy(message, except);
        return;
    }
    let list = delta.copy(message, &[except, &["tool_calls"]].concat()).key("tool_calls");
    write::array(list, entries, |(index, entry), out| {
        write::object(out, |object| _ = object.int("index", index).copy(entry, &["index"]));
    });
}

/// The delta that a message after deltas amounts to.
fn what_is_new(message: Value, choice: i64, router: &Router, sink: &mut Sink) -> Result<Vec<u8>, Fault> {
    const TEXTS: [(&str, TextKind); 5] = [
        ("content", TextKind::Text),
        ("refusal", TextKind::Refusal),
        ("reasoning_content", TextKind::Reasoning),
        ("reasoning", TextKind::Reasoning),
        ("reasoning_text", TextKind::Reasoning),
    ];
    if !message.is_empty() {
        sink.apply(Op::Notice(Correction::RepeatedMessage))?;
    }
    let (mut new_entries, mut index) = (Vec::new(), 0);
    let [entries, legacy] = message.pick(["tool_calls", "function_call"]);
    let mut streamed = sink.calls().latest_in(choice).map(|_| 0..sink.calls().len());
    let mut next_streamed = |sink: &Sink| streamed.as_mut()?.find(|&call| sink.calls()[call].choice == choice);
    for entry in entries.items() {
        let [id, function, custom] = entry.pick(["id", "function", "custom"]);
        if !finish_streamed(choice, next_streamed(sink), id, function.or(custom), sink)? {
            index = router.free_index(choice, index);
            new_entries.push((index, entry));
            index += 1;
        }
    }
    let mut except = vec!["role", "reasoning_details"];
    except.extend(TEXTS.map(|(key, _)| key));
    if !entries.is_empty()
        || legacy.is_object() && finish_streamed(choice, next_streamed(sink), Value::default(), legacy, sink)?
    {
        except.push("function_call");
    }
    let trails = sink.reply().choice(choice).map(|choice| choice.texts).unwrap_or_default();
    Ok(new_object(|delta| {
        for (key, kind) in TEXTS {
            let text = message.get(key).text();
            let rest = trails[kind as usize].rest_of(&text);
            if !rest.is_empty() {
                delta.string(key, rest);
            }
        }
        write_calls(message, &except, new_entries.into_iter(), delta);
    }))
}

/// Gives a streamed call what the message says of it. Returns false if the message's call is a new one.
fn finish_streamed(
    choice: i64,
    in_its_place: Option<usize>,
    id: Value,
    function: Value,
    sink: &mut Sink,
) -> Result<bool, Fault> {
    let [name, arguments, input] = function.pick(["name", "arguments", "input"]);
    let (id, name, piece) = (id.text(), name.text(), Piece::of(if arguments.is_null() { input } else { arguments }));
    let (calls, given, max_depth) = (sink.calls(), piece.decode(), sink.limits().depth);
    // To compare long arguments with each of many short ones would take quadratic time.
    let is_far_longer = |call: usize| calls[call].arguments.len() > 8 * given.len() + 1024;
    let has_these_arguments =
        |call: usize| !is_far_longer(call) && same(calls[call].arguments.current(max_depth), &given, max_depth);
    let placed = in_its_place.filter(|&call| {
        calls[call].name == name && (id.is_empty() || calls[call].id == id || has_these_arguments(call))
    });
    let Some(call) = placed.or_else(|| calls.latest_with_id(choice, &id)) else { return Ok(false) };
    let streamed = &calls[call].arguments;
    let is_another_tool = !name.is_empty() && !calls[call].name.is_empty() && calls[call].name != name;
    let op = if is_another_tool || is_far_longer(call) && !streamed.counts_as_blank(&given) {
        CallOp::Damage(Broken::Ambiguous)
    } else if streamed.counts_as_blank(&given) || has_these_arguments(call) {
        CallOp::Label { id: &id, name: &name }
    } else if streamed.check(max_depth).is_ok() && !(streamed.custom && given.starts_with(streamed.streamed())) {
        CallOp::Damage(Broken::Ambiguous)
    } else {
        CallOp::FinalValue(Source::Terminal, piece)
    };
    sink.call(call, op).map(|()| true)
}
