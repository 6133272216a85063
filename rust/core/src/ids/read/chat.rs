//! Chat Completions. A message's parts are its `tool_calls`.

use crate::ids::extras::Extras;
use crate::ids::marks::{CallKind, IdMember, IdRole, Mark};
use crate::ids::outline::{Detail, Outline, PartKind, Speaker, Start};
use crate::ids::reader::{Form, Reader};

static CALL: IdMember = IdMember { in_part: true, within: &[], key: "id" };
static RESULT: IdMember = IdMember { in_part: false, within: &[], key: "tool_call_id" };

#[inline(never)]
pub fn messages<R: Reader>(reader: &mut R, outline: &mut Outline<R::Value>) -> Result<R::Value, R::Error> {
    reader.items(
        #[inline(always)]
        |reader| message(reader, outline),
    )
}

#[inline(always)]
fn message<R: Reader>(reader: &mut R, outline: &mut Outline<R::Value>) -> Result<(), R::Error> {
    let start = outline.start();
    let [mut role, mut content, mut answers, mut name, mut calls, mut reasoning_content] = <[R::Value; 6]>::default();
    let mut extras = Extras::default();
    let message = read_members!(reader,
    b"role" => role, b"content" => content, b"tool_call_id" => answers, b"name" => name;
    b"tool_calls" => {
        outline.rewind(start);
        reader.items(#[inline(always)] |reader| call(reader, outline, start)).map(|list| calls = list)
    }, else |key| {
        let value = read_extra(reader, key, &mut extras)?;
        if key == b"reasoning_content" {
            reasoning_content = value;
        }
        Ok(())
    })?;
    let speaker = match &*reader.word(&role) {
        b"user" => Speaker::User,
        b"assistant" => Speaker::Model,
        b"tool" => Speaker::Tool,
        _ => Speaker::Other,
    };
    if speaker == Speaker::Tool {
        outline.rewind(start);
        let mark = Mark::new(&RESULT, IdRole::Result, CallKind::Client, start.message, 0);
        outline.add_mark(reader, mark, &answers, &message);
    }
    // The other shapes keep their calls in a list under `content`.
    outline.suggests_other_shape |= reader.form(&content) == Form::List;
    let detail = Detail::Chat { content, name, reasoning_content, extras };
    outline.add_message(reader, start, (message, calls), speaker, detail)
}

#[inline(always)]
fn call<R: Reader>(reader: &mut R, outline: &mut Outline<R::Value>, start: Start) -> Result<(), R::Error> {
    let [mut id, mut holder, mut name, mut arguments, mut signature] = <[R::Value; 5]>::default();
    let mut extras = Extras::default();
    let call = read_members!(reader, b"id" => id;
    b"type" => reader.skip();
    b"function" => {
        [name, arguments] = Default::default();
        holder = read_members!(reader, b"name" => name, b"arguments" => arguments)?;
        Ok(())
    }, else |key| {
        let value = read_extra(reader, key, &mut extras)?;
        if key == b"extra_content" {
            signature = value;
        }
        Ok(())
    })?;
    if reader.form(&call) != Form::Object {
        return outline.add_part(reader, call, PartKind::Other);
    }
    let mark = Mark::new(&CALL, IdRole::Call, CallKind::Client, start.message, outline.next_part(start));
    outline.add_mark(reader, mark, &id, &call);
    outline.add_part(reader, call, PartKind::Call { holder, name, arguments, signature, extras })
}

fn read_extra<R: Reader>(reader: &mut R, key: &[u8], extras: &mut Extras) -> Result<R::Value, R::Error> {
    let value = reader.value()?;
    extras.add(key, reader.is_empty(&value));
    Ok(value)
}
