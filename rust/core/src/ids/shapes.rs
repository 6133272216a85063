//! Where each shape of request keeps its IDs. Keys may come in any order, and of a repeated key the last counts.

use std::borrow::Cow;

use super::marks::{Form, ItemType, Kind, Mark, Marks, Place, Role};
use super::pairing::Options;
use super::targets::Shape;

/// A request that is read once, from front to back. It stands before a value, which `skip`, `field`, `items` and
/// `members` each consume. The last two pass over a value of another type.
pub trait Reader {
    type Error;
    /// A value that was read. The default is an absent one.
    type Field: Default;

    fn skip(&mut self) -> Result<(), Self::Error>;
    fn field(&mut self) -> Result<Self::Field, Self::Error>;
    fn items(&mut self, each: impl FnMut(&mut Self) -> Result<(), Self::Error>) -> Result<(), Self::Error>;
    /// Returns the object's position, if the value is one. `likely` is a hint at its keys.
    fn members<const N: usize>(
        &mut self,
        likely: [&[u8]; N],
        each: impl FnMut(&mut Self, &[u8]) -> Result<(), Self::Error>,
    ) -> Result<Option<u32>, Self::Error>;

    fn form(&self, field: &Self::Field) -> Form;
    /// A string as WTF-8, or a whole number's digits, or nothing.
    fn text<'a>(&'a self, field: &'a Self::Field) -> Cow<'a, [u8]>;
    /// A string or nothing, for comparing with an ASCII word. It need not be valid.
    fn word<'a>(&'a self, field: &'a Self::Field) -> Cow<'a, [u8]>;
    fn span(&self, _field: &Self::Field) -> (u32, u32) {
        (0, 0)
    }
}

const fn place(list: Option<&'static str>, within: Option<&'static str>, key: &'static str) -> Place {
    Place { list, within, key }
}

static BLOCK_ID: Place = place(Some("content"), None, "id");
static BLOCK_RESULT: Place = place(Some("content"), None, "tool_use_id");
static BLOCK_CALLER: Place = place(Some("content"), Some("caller"), "tool_id");
static TOOL_USE: Place = place(Some("content"), Some("toolUse"), "toolUseId");
static TOOL_RESULT: Place = place(Some("content"), Some("toolResult"), "toolUseId");
static TOOL_CALL: Place = place(Some("tool_calls"), None, "id");
static TOOL_MESSAGE: Place = place(None, None, "tool_call_id");
static CALL_ID: Place = place(None, None, "call_id");
static ITEM_ID: Place = place(None, None, "id");
static ITEM_CALLER: Place = place(None, Some("caller"), "caller_id");

/// Reads the members under the given keys into variables of these names, and yields the object's position. The keys
/// in brackets are others that are common there.
macro_rules! pick {
    ($reader:ident, [$($also:literal),*], $($key:literal => $field:ident),+ $(; $nested:literal => $read:expr)?) => {
        $reader.members(
            [$(&$also[..],)* $(&$key[..],)+ $(&$nested[..])?],
            #[inline(always)]
            |$reader, key| {
                let slot = match key {
                    $($key => &mut $field,)+
                    $($nested => return $read,)?
                    _ => return $reader.skip(),
                };
                *slot = $reader.field()?;
                Ok(())
            },
        )
    };
}

/// Marks the list of messages before which `reader` stands.
#[inline(always)]
pub fn read_messages<R: Reader>(reader: &mut R, options: Options) -> Result<Marks, R::Error> {
    let mut marks = Marks::default();
    let found = &mut marks;
    match options.shape {
        Shape::Anthropic => messages(reader, found, anthropic_block),
        Shape::Converse => messages(reader, found, converse_block),
        Shape::Chat => chat_messages(reader, found),
        Shape::Responses => responses_items(reader, found, options.is_native()),
    }?;
    Ok(marks)
}

#[inline(always)]
fn numbered<R: Reader>(
    reader: &mut R,
    mut each: impl FnMut(&mut R, u32) -> Result<(), R::Error>,
) -> Result<(), R::Error> {
    let mut count = 0;
    reader.items(
        #[inline(always)]
        |reader| {
            count += 1;
            each(reader, count - 1)
        },
    )
}

/// Adds `mark`, whose ID is `id` in the object at `object`. An ID that is no string, number or null is passed over.
#[inline(always)]
fn add<R: Reader>(reader: &R, marks: &mut Marks, mut mark: Mark, id: &R::Field, object: u32) {
    mark.form = reader.form(id);
    let is_item = matches!(mark.role, Role::Item(_));
    if mark.form != Form::Other || is_item {
        mark.old = marks.names.intern(&reader.text(id));
        mark.span = if mark.form == Form::Absent || is_item { (object, object) } else { reader.span(id) };
        marks.list.push(mark);
    }
}

fn read_caller<R: Reader>(reader: &mut R, place: &Place, id: &mut R::Field) -> Result<(), R::Error> {
    *id = R::Field::default();
    let each = |reader: &mut R, key: &[u8]| {
        if key == place.key.as_bytes() { reader.field().map(|field| *id = field) } else { reader.skip() }
    };
    reader.members([], each).map(drop)
}

/// A caller is marked before the call that holds it, which it can't mean.
#[inline(always)]
fn add_caller<R: Reader>(reader: &R, marks: &mut Marks, place: &'static Place, holder: &Mark, id: &R::Field) {
    if matches!(reader.form(id), Form::Text | Form::Digits) {
        let mark = Mark::new(place, Role::Caller, Kind::Server, holder.message, holder.block);
        add(reader, marks, Mark { running: holder.role == Role::Call, ..mark }, id, 0);
    }
}

/// The model's current run of messages or items, which providers read as one.
#[derive(Default)]
struct Turn {
    first_mark: usize,
    last: Option<u32>,
}

impl Turn {
    /// `earlier` holds the marks before this message's.
    #[inline(always)]
    fn add(&mut self, earlier: &mut [Mark], message: u32, by_model: bool) {
        if !by_model {
            self.end(earlier);
        } else if self.last.replace(message).is_none() {
            self.first_mark = earlier.len();
        }
    }

    #[inline(always)]
    fn end(&mut self, marks: &mut [Mark]) {
        if let Some(last) = self.last.take() {
            marks[self.first_mark..].iter_mut().for_each(|mark| mark.turn = last);
        }
    }
}

#[inline(never)]
fn messages<R: Reader>(
    reader: &mut R,
    marks: &mut Marks,
    read_block: impl Fn(&mut R, &mut Marks, u32, u32) -> Result<(), R::Error>,
) -> Result<(), R::Error> {
    let mut turn = Turn::default();
    let mut before_last_turn = 0;
    numbered(reader, |reader, message| {
        let first = marks.list.len();
        let mut role = R::Field::default();
        pick!(reader, [], b"role" => role; b"content" => {
            marks.list.truncate(first);
            numbered(reader, |reader, block| read_block(reader, marks, message, block))
        })?;
        let speaker = reader.word(&role);
        let by_model = *speaker == *b"assistant";
        if by_model && turn.last.is_none() {
            marks.list[before_last_turn..first].iter_mut().for_each(|mark| mark.overdue = mark.kind != Kind::Client);
            before_last_turn = first;
        } else if *speaker == *b"user" {
            marks.list[first..].iter_mut().for_each(|mark| mark.by_user = true);
        }
        turn.add(&mut marks.list[..first], message, by_model);
        Ok(())
    })?;
    turn.end(&mut marks.list);
    Ok(())
}

#[inline(always)]
fn anthropic_block<R: Reader>(reader: &mut R, marks: &mut Marks, message: u32, block: u32) -> Result<(), R::Error> {
    let [mut name, mut id, mut answers, mut status, mut caller] = <[R::Field; 5]>::default();
    let object = pick!(reader, [b"text", b"name", b"input", b"content"],
        b"type" => name, b"id" => id, b"tool_use_id" => answers, b"status" => status;
        b"caller" => read_caller(reader, &BLOCK_CALLER, &mut caller))?;
    let (role, kind) = match &*reader.word(&name) {
        b"tool_use" => (Role::Call, Kind::Client),
        b"tool_result" => (Role::Result, Kind::Client),
        b"server_tool_use" => (Role::Call, Kind::Server),
        b"mcp_tool_use" => (Role::Call, Kind::Mcp),
        b"mcp_tool_result" => (Role::Result, Kind::Mcp),
        other if other.ends_with(b"_tool_result") => (Role::Result, Kind::Server),
        _ => return Ok(()),
    };
    let (place, id) = if role == Role::Call { (&BLOCK_ID, &id) } else { (&BLOCK_RESULT, &answers) };
    let running = *reader.word(&status) == *b"running";
    let mark = Mark { running, ..Mark::new(place, role, kind, message, block) };
    add_caller(reader, marks, &BLOCK_CALLER, &mark, &caller);
    add(reader, marks, mark, id, object.unwrap_or(0));
    Ok(())
}

#[inline(always)]
fn converse_block<R: Reader>(reader: &mut R, marks: &mut Marks, message: u32, block: u32) -> Result<(), R::Error> {
    let first = marks.list.len();
    let each = |reader: &mut R, key: &[u8]| {
        let (place, role) = match key {
            b"toolUse" => (&TOOL_USE, Role::Call),
            b"toolResult" => (&TOOL_RESULT, Role::Result),
            _ => return reader.skip(),
        };
        // A block is a union: it holds one of the two.
        marks.list.truncate(first);
        let [mut id, mut name] = <[R::Field; 2]>::default();
        if let Some(object) = pick!(reader, [b"name", b"input", b"content"], b"toolUseId" => id, b"type" => name)? {
            let hosted = role == Role::Call && *reader.word(&name) == *b"server_tool_use";
            add(reader, marks, Mark { hosted, ..Mark::new(place, role, Kind::Client, message, block) }, &id, object);
        }
        Ok(())
    };
    reader.members([b"text", b"toolUse", b"toolResult"], each).map(drop)
}

#[inline(never)]
fn chat_messages<R: Reader>(reader: &mut R, marks: &mut Marks) -> Result<(), R::Error> {
    numbered(reader, |reader, message| {
        let first = marks.list.len();
        let [mut role, mut answers] = <[R::Field; 2]>::default();
        let object = pick!(reader, [b"content"], b"role" => role, b"tool_call_id" => answers; b"tool_calls" => {
            marks.list.truncate(first);
            numbered(reader, |reader, block| {
                let mut id = R::Field::default();
                if let Some(object) = pick!(reader, [b"type", b"function"], b"id" => id)? {
                    add(reader, marks, Mark::new(&TOOL_CALL, Role::Call, Kind::Client, message, block), &id, object);
                }
                Ok(())
            })
        })?;
        if *reader.word(&role) == *b"tool" {
            marks.list.truncate(first);
            let mark = Mark::new(&TOOL_MESSAGE, Role::Result, Kind::Client, message, 0);
            add(reader, marks, mark, &answers, object.unwrap_or(0));
        }
        Ok(())
    })
}

#[inline(never)]
fn responses_items<R: Reader>(reader: &mut R, marks: &mut Marks, item_ids: bool) -> Result<(), R::Error> {
    let mut turn = Turn::default();
    numbered(reader, |reader, message| {
        let first = marks.list.len();
        let by_model = responses_item(reader, marks, message, item_ids)?;
        turn.add(&mut marks.list[..first], message, by_model);
        Ok(())
    })?;
    turn.end(&mut marks.list);
    Ok(())
}

/// Returns whether the item belongs to the model's turn.
#[inline(always)]
fn responses_item<R: Reader>(
    reader: &mut R,
    marks: &mut Marks,
    message: u32,
    item_ids: bool,
) -> Result<bool, R::Error> {
    let [mut name, mut speaker, mut call_id, mut id, mut execution, mut tool, mut caller] = <[R::Field; 7]>::default();
    let object = pick!(reader, [b"content", b"arguments", b"output"],
        b"type" => name, b"role" => speaker, b"call_id" => call_id, b"id" => id,
        b"execution" => execution, b"name" => tool; b"caller" => read_caller(reader, &ITEM_CALLER, &mut caller))?;
    let object = object.unwrap_or(0);
    let given = |field| !matches!(reader.form(field), Form::Absent | Form::Null);
    let name = reader.word(&name);
    let by_client = || match &*reader.word(&execution) {
        b"" => given(&call_id),
        execution => execution == b"client",
    };
    let (role, kind, hosted, item) = match &*name {
        b"function_call" => (Role::Call, Kind::Client, false, Some(ItemType::Function)),
        b"function_call_output" => (Role::Result, Kind::Client, false, None),
        b"custom_tool_call" => (Role::Call, Kind::Client, false, Some(ItemType::Custom)),
        b"shell_call" | b"apply_patch_call" => (Role::Call, Kind::Client, false, Some(ItemType::Other)),
        b"computer_call" | b"local_shell_call" => (Role::Call, Kind::Client, false, None),
        b"custom_tool_call_output"
        | b"shell_call_output"
        | b"apply_patch_call_output"
        | b"computer_call_output"
        | b"local_shell_call_output" => (Role::Result, Kind::Client, false, None),
        b"tool_search_call" => (Role::Call, Kind::Client, !by_client(), Some(ItemType::Other)),
        b"tool_search_output" => (Role::Result, Kind::Client, !by_client(), None),
        b"program" => (Role::Call, Kind::Server, true, None),
        b"program_output" => (Role::Result, Kind::Server, true, None),
        other if other.ends_with(b"_call") => (Role::Call, Kind::Client, true, None),
        other if other.ends_with(b"_call_output") => (Role::Result, Kind::Client, true, None),
        _ => return Ok(matches!(&*reader.word(&speaker), b"" | b"assistant")),
    };
    if let Some(item) = item.filter(|_| item_ids && given(&id)) {
        add(reader, marks, Mark::new(&ITEM_ID, Role::Item(item), kind, message, 0), &id, object);
    }
    // The SDK's type for this one output holds the call's ID in `id`.
    let in_id = *name == *b"local_shell_call_output" && !given(&call_id) && given(&id);
    let (place, value) = if in_id { (&ITEM_ID, &id) } else { (&CALL_ID, &call_id) };
    let mark = Mark::new(place, role, kind, message, 0);
    add_caller(reader, marks, &ITEM_CALLER, &mark, &caller);
    if !hosted || given(value) {
        let standalone = !given(value) && given(&tool);
        add(reader, marks, Mark { hosted, standalone, ..mark }, value, object);
    }
    Ok(role == Role::Call || hosted)
}
