//! Tells whether text that arrives in pieces can still become one JSON object. No byte is read twice.

use super::scan::is_space;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    Growing,
    Complete,
    Invalid,
}

/// What the next byte must be.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Expect {
    #[default]
    Root,
    FirstKey,
    Key,
    Colon,
    FirstItem,
    Value,
    /// A comma or a closing bracket. After the root, only white space.
    Separator,
    Text,
    Escape,
    HexDigits(u8),
    /// The rest of `true`, `false` or `null`.
    Letters(&'static [u8]),
    Number(NumberPart),
    Nothing,
}

/// What a number has had last.
#[derive(Clone, Copy, PartialEq, Eq)]
enum NumberPart {
    Minus,
    Zero,
    Digits,
    Point,
    Fraction,
    E,
    ExponentSign,
    Exponent,
}

#[derive(Default)]
pub struct ObjectPrefix {
    expect: Expect,
    in_key: bool,
    /// The closing bracket of each open container.
    closers: Vec<u8>,
}

impl ObjectPrefix {
    pub fn extend(&mut self, piece: &[u8]) -> Outlook {
        for &byte in piece {
            self.expect = self.after(self.expect, byte);
        }
        match self.expect {
            Expect::Nothing => Outlook::Invalid,
            Expect::Separator if self.closers.is_empty() => Outlook::Complete,
            _ => Outlook::Growing,
        }
    }

    fn after(&mut self, expect: Expect, byte: u8) -> Expect {
        use Expect::*;
        match (expect, byte) {
            (Text, b'"') if std::mem::take(&mut self.in_key) => Colon,
            (Text, b'"') => Separator,
            (Text, b'\\') => Escape,
            (Text, 0x20..) => Text,
            (Escape, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => Text,
            (Escape, b'u') => HexDigits(4),
            (HexDigits(1), _) if byte.is_ascii_hexdigit() => Text,
            (HexDigits(left), _) if byte.is_ascii_hexdigit() => HexDigits(left - 1),
            (Letters(&[last]), _) if byte == last => Separator,
            (Letters([next, rest @ ..]), _) if byte == *next => Letters(rest),
            (Number(part), _) => self.after_number(part, byte),
            (Root | FirstKey | Key | Colon | FirstItem | Value | Separator, _) if is_space(byte) => expect,
            (Root | FirstItem | Value, b'{') => self.open(b'}', FirstKey),
            (FirstItem | Value, b'[') => self.open(b']', FirstItem),
            (FirstKey | Key, b'"') => {
                self.in_key = true;
                Text
            }
            (Colon, b':') => Value,
            (FirstItem | Value, b'"') => Text,
            (FirstItem | Value, b't') => Letters(b"rue"),
            (FirstItem | Value, b'f') => Letters(b"alse"),
            (FirstItem | Value, b'n') => Letters(b"ull"),
            (FirstItem | Value, b'-') => Number(NumberPart::Minus),
            (FirstItem | Value, b'0'..=b'9') => self.after_number(NumberPart::Minus, byte),
            (Separator, b',') if self.closers.last() == Some(&b'}') => Key,
            (Separator, b',') if self.closers.last() == Some(&b']') => Value,
            (FirstKey | FirstItem | Separator, _) if self.closers.last() == Some(&byte) => {
                self.closers.pop();
                Separator
            }
            _ => Nothing,
        }
    }

    fn open(&mut self, closer: u8, inside: Expect) -> Expect {
        self.closers.push(closer);
        inside
    }

    fn after_number(&mut self, part: NumberPart, byte: u8) -> Expect {
        use NumberPart::*;
        Expect::Number(match (part, byte) {
            (Minus, b'0') => Zero,
            (Minus | Digits, b'0'..=b'9') => Digits,
            (Zero | Digits, b'.') => Point,
            (Point | Fraction, b'0'..=b'9') => Fraction,
            (Zero | Digits | Fraction, b'e' | b'E') => E,
            (E, b'+' | b'-') => ExponentSign,
            (E | ExponentSign | Exponent, b'0'..=b'9') => Exponent,
            (Zero | Digits | Fraction | Exponent, _) => return self.after(Expect::Separator, byte),
            _ => return Expect::Nothing,
        })
    }
}
