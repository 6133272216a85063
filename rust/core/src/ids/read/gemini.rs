//! Gemini's `contents`, in camel or snake case. IDs are optional there, and what has none is paired by its tool's name.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use crate::ids::marks::{CallKind, Mark, Place, Role};
use crate::ids::names::Name;
use crate::ids::outline::{Detail, Extras, Outline, PartKind, Speaker, Start};
use crate::ids::reader::{Form, Reader};

static CALL: Place = Place { in_part: true, within: &["functionCall"], key: "id" };
static SNAKE_CALL: Place = Place { in_part: true, within: &["function_call"], key: "id" };
static RESPONSE: Place = Place { in_part: true, within: &["functionResponse"], key: "id" };
static SNAKE_RESPONSE: Place = Place { in_part: true, within: &["function_response"], key: "id" };

#[inline(never)]
pub fn contents<R: Reader>(reader: &mut R, outline: &mut Outline<R::Value>) -> Result<R::Value, R::Error> {
    let list = reader.items(|reader| {
        let start = outline.start();
        let [mut role, mut parts] = <[R::Value; 2]>::default();
        let content = read_members!(reader, [], b"role" => role; b"parts" => {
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
    let mut tools: [[R::Value; 3]; 4] = Default::default();
    let part = read_members!(reader, [b"text"],
        b"thoughtSignature" => camel_signature, b"thought_signature" => snake_signature;
        b"functionCall" => tool(reader, &mut tools[0]); b"functionResponse" => tool(reader, &mut tools[2]);
        b"function_call" => tool(reader, &mut tools[1]); b"function_response" => tool(reader, &mut tools[3]))?;
    let places =
        [(&CALL, Role::Call), (&SNAKE_CALL, Role::Call), (&RESPONSE, Role::Result), (&SNAKE_RESPONSE, Role::Result)];
    // The SDK's `Part` has every key, most of them null.
    let found = tools.into_iter().zip(places).find(|([holder, ..], _)| reader.form(holder) == Form::Object);
    let Some(([holder, id, name], (place, role))) = found else {
        outline.add_part(reader, part.clone(), PartKind::Other)?;
        return Ok(part);
    };
    let mark = Mark::new(place, role, CallKind::Client, start.message, outline.next_part(start));
    if matches!(reader.form(&id), Form::Text | Form::Digits) && !reader.is_empty(&id) {
        outline.add_mark(reader, mark, &id, &holder);
    } else {
        let old = outline.names.intern_tool(&reader.text(&name));
        outline.push_mark(Mark { by_name: true, old, ..mark });
    }
    let kind = if role == Role::Call {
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

/// Reads a call or a response into `found`, as the object, its ID and its name.
#[inline(always)]
fn tool<R: Reader>(reader: &mut R, found: &mut [R::Value; 3]) -> Result<(), R::Error> {
    let [mut id, mut name] = <[R::Value; 2]>::default();
    let holder = read_members!(reader, [b"args", b"response"], b"id" => id, b"name" => name)?;
    *found = [holder, id, name];
    Ok(())
}

/// Where only one of a call and its response has an ID, gives the response the key of the first call of its tool that
/// is still waiting in the model's last turn.
fn pair_across_ids<R: Reader>(reader: &R, outline: &mut Outline<R::Value>) {
    let mut waiting = HashMap::<(u32, Name), VecDeque<Mark>>::default();
    let (mut called, mut answered) = (HashSet::default(), HashSet::default());
    for at in 0..outline.marks.len() {
        let mark = outline.marks[at];
        let (PartKind::Call { name, .. } | PartKind::Result { name }) = &outline.part_of(&mark).kind else { continue };
        let (name, turn) = (name.clone(), outline.message_of(&mark).turn);
        let queue = waiting.entry((turn, outline.names.intern_tool(&reader.text(&name)))).or_default();
        if mark.role == Role::Call {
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
