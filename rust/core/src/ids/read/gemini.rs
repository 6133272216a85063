//! Gemini's `contents`, in camel or snake case. IDs are optional there, and what has none is paired by its tool's name.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use crate::ids::extras::Extras;
use crate::ids::marks::{CallKind, IdMember, IdRole, Mark};
use crate::ids::outline::{Detail, Outline, PartKind, Speaker, Start};
use crate::ids::reader::{Form, Reader};
use crate::ids::symbols::Symbol;

static CALL: IdMember = IdMember { in_part: true, within: &["functionCall"], key: "id" };
static SNAKE_CALL: IdMember = IdMember { in_part: true, within: &["function_call"], key: "id" };
static RESPONSE: IdMember = IdMember { in_part: true, within: &["functionResponse"], key: "id" };
static SNAKE_RESPONSE: IdMember = IdMember { in_part: true, within: &["function_response"], key: "id" };

#[inline(never)]
pub fn contents<R: Reader>(reader: &mut R, outline: &mut Outline<R::Value>) -> Result<R::Value, R::Error> {
    let list = reader.items(|reader| {
        let start = outline.start();
        let [mut role, mut parts] = <[R::Value; 2]>::default();
        let content = read_members!(reader, b"role" => role; b"parts" => {
            outline.rewind(start);
            // The API takes one part in place of a list.
            parts = if reader.is_at_object() {
                part(reader, outline, start)?
            } else {
                reader.items(|reader| part(reader, outline, start).map(drop))?
            };
            Ok(())
        })?;
        let by_model = matches!(&*reader.word(&role), b"model" | b"MODEL" | b"assistant");
        let speaker = if by_model { Speaker::Model } else { Speaker::User };
        outline.add_message(reader, start, (content, parts), speaker, Detail::None)
    })?;
    if outline.marks.windows(2).any(|pair| pair[0].by_name != pair[1].by_name) {
        pair_across_ids(reader, outline);
    }
    Ok(list)
}

fn part<R: Reader>(reader: &mut R, outline: &mut Outline<R::Value>, start: Start) -> Result<R::Value, R::Error> {
    let [mut camel_signature, mut snake_signature] = <[R::Value; 2]>::default();
    let [mut call, mut snake_call, mut response, mut snake_response] = <[Tool<R::Value>; 4]>::default();
    let part = read_members!(reader,
        b"thoughtSignature" => camel_signature, b"thought_signature" => snake_signature;
        b"functionCall" => tool(reader, &mut call); b"functionResponse" => tool(reader, &mut response);
        b"function_call" => tool(reader, &mut snake_call); b"function_response" => tool(reader, &mut snake_response))?;
    let tools = [
        (call, &CALL, IdRole::Call),
        (snake_call, &SNAKE_CALL, IdRole::Call),
        (response, &RESPONSE, IdRole::Result),
        (snake_response, &SNAKE_RESPONSE, IdRole::Result),
    ];
    // The SDK's `Part` has every key, most of them null.
    let found = tools.into_iter().find(|(tool, ..)| reader.form(&tool.holder) == Form::Object);
    let Some((Tool { holder, id, name }, member, role)) = found else {
        outline.add_part(reader, part.clone(), PartKind::Other)?;
        return Ok(part);
    };
    let mark = Mark::new(member, role, CallKind::Client, start.message, outline.next_part(start));
    if matches!(reader.form(&id), Form::Text | Form::Digits) && !reader.is_empty(&id) {
        outline.add_mark(reader, mark, &id, &holder);
    } else {
        let old = outline.symbols.intern_tool(&reader.text(&name));
        outline.push_mark(Mark { by_name: true, old, ..mark });
    }
    let kind = if role == IdRole::Call {
        // The signature under the key that is spelled like the call's, unless the other key has one.
        let (own, other) =
            if mark.is_snake_case() { (snake_signature, camel_signature) } else { (camel_signature, snake_signature) };
        let signature = if reader.is_empty(&other) { own } else { other };
        PartKind::Call { holder, name, arguments: R::Value::default(), signature, extras: Extras::default() }
    } else {
        PartKind::Result { name }
    };
    outline.add_part(reader, part.clone(), kind)?;
    Ok(part)
}

/// A call or a response, and its members.
#[derive(Default)]
struct Tool<V> {
    holder: V,
    id: V,
    name: V,
}

#[inline(always)]
fn tool<R: Reader>(reader: &mut R, found: &mut Tool<R::Value>) -> Result<(), R::Error> {
    let [mut id, mut name] = <[R::Value; 2]>::default();
    let holder = read_members!(reader, b"id" => id, b"name" => name)?;
    *found = Tool { holder, id, name };
    Ok(())
}

/// Where only one of a call and its response has an ID, gives the response the key of the first call of its tool that
/// is still waiting in the model's last turn.
fn pair_across_ids<R: Reader>(reader: &R, outline: &mut Outline<R::Value>) {
    let mut waiting = HashMap::<(u32, Symbol), VecDeque<Mark>>::default();
    let (mut called, mut answered) = (HashSet::default(), HashSet::default());
    for at in 0..outline.marks.len() {
        let mark = outline.marks[at];
        let (PartKind::Call { name, .. } | PartKind::Result { name }) = &outline.part_of(&mark).kind else { continue };
        let (name, turn) = (name.clone(), outline.message_of(&mark).turn);
        let queue = waiting.entry((turn, outline.symbols.intern_tool(&reader.text(&name)))).or_default();
        if mark.role == IdRole::Call {
            called.insert(mark.old);
            queue.push_back(mark);
        } else if !mark.by_name && called.contains(&mark.old) {
            answered.insert((turn, mark.old));
        } else {
            while queue.front().is_some_and(|call| answered.contains(&(turn, call.old))) {
                queue.pop_front();
            }
            if let Some(&call) = queue.front().filter(|call| call.by_name || mark.by_name) {
                queue.pop_front();
                outline.marks[at] = Mark { old: call.old, by_name: true, ..mark };
            }
        }
    }
}
