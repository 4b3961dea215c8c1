//! The little JSON that the report needs.

use core::fmt::{self, Display, Formatter, Write};

use crate::units::{MICROSECOND, Nanos, SECOND};

/// Any bytes as a string.
pub struct Text<'a>(pub &'a [u8]);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for chunk in self.0.utf8_chunks() {
            let replacement = chunk.invalid().first().map(|_| char::REPLACEMENT_CHARACTER);
            for character in chunk.valid().chars().chain(replacement) {
                match character {
                    '"' | '\\' => write!(f, "\\{character}"),
                    _ if character.is_control() => write!(f, "\\u{:04x}", u32::from(character)),
                    _ => f.write_char(character),
                }?;
            }
        }
        f.write_char('"')
    }
}

pub struct Seconds(pub Nanos);

impl Display for Seconds {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:06}", self.0 / SECOND, self.0 % SECOND / MICROSECOND)
    }
}

/// An object with these members. Their names need no escapes.
pub struct Object<I>(pub I);

impl<V: Display, I: Iterator<Item = (&'static str, V)> + Clone> Display for Object<I> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('{')?;
        for (index, (name, value)) in self.0.clone().enumerate() {
            write!(f, "{}\"{name}\":{value}", if index == 0 { "" } else { "," })?;
        }
        f.write_char('}')
    }
}

#[test]
fn any_bytes_come_back_as_text() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..5_000 {
        let bytes: Vec<u8> = (0..random.usize(..12)).map(|_| random.u8(..)).collect();
        let parsed: String = serde_json::from_str(&Text(&bytes).to_string()).unwrap();
        assert_eq!(parsed, String::from_utf8_lossy(&bytes));
    }
}
