//! One line of a report. docs/report.md describes each field.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::effect::Effect;

/// The format version that this release reads.
pub const VERSION: u64 = 1;
/// Above what an assembler or a shell uses, whose time goes into starting up.
const LEAST_HEAP: u64 = 16 << 20;

/// Short names in lists, since strings in trees would spend most of the reading time in malloc.
pub type Name = compact_str::CompactString;
pub type Amounts<T> = Vec<(Name, T)>;

/// Names of kinds, states and reasons stay text, because later releases may add to them.
#[derive(Clone, Debug, Deserialize)]
pub struct Record {
    pub version: u64,
    pub program: String,
    pub pid: u32,
    #[serde(default)]
    pub started: u64,
    #[serde(default)]
    pub image: serde_json::Value,
    pub end: String,
    pub state: String,
    #[serde(default)]
    pub allocator: String,
    /// `attach` wrote it, from outside the process.
    #[serde(default)]
    pub attached: bool,
    #[serde(default)]
    pub cleared_env: bool,
    /// As a [`Report`](super::Report) hands it on, this program's own time, without that of those that ran before `exec`.
    pub cpu_seconds: f64,
    #[serde(default)]
    pub minor_faults: u64,
    #[serde(default)]
    pub mthp_bytes: u64,
    #[serde(default)]
    pub major_faults: u64,
    #[serde(default)]
    pub shim_seconds: f64,
    pub added_huge_bytes: Option<u64>,
    pub saved_faults: Option<u64>,
    pub wasted_seconds: Option<f64>,
    #[serde(default)]
    pub anon_bytes: u64,
    #[serde(default)]
    pub huge_bytes: u64,
    #[serde(default, deserialize_with = "without_zeros")]
    pub kinds: Amounts<Usage>,
    /// Empty if the library is too old to give it.
    #[serde(default, deserialize_with = "without_zeros")]
    pub missed: Amounts<u64>,
    #[serde(default, deserialize_with = "without_zeros")]
    pub held_back: Amounts<u64>,
    #[serde(default, deserialize_with = "without_zeros")]
    pub refused: Amounts<u64>,
    #[serde(default, deserialize_with = "without_zeros")]
    pub pool_missed: Amounts<u64>,
    #[serde(default)]
    pub text_copies: Vec<TextCopy>,
}

/// Resident memory, and the part of it that is on huge pages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Usage {
    pub bytes: u64,
    pub huge_bytes: u64,
}

/// Addresses whose text was replaced by an anonymous copy. `base` is the address of the file's first byte.
#[derive(Clone, Debug, Deserialize)]
pub struct TextCopy {
    pub start: u64,
    pub end: u64,
    pub path: String,
    pub base: u64,
}

impl Record {
    pub fn is_active(&self) -> bool {
        self.state == "active"
    }

    /// Whether most of its memory came from glibc's malloc, and enough for another allocator to matter.
    pub fn lives_on_malloc(&self) -> bool {
        let heap = self.kinds.iter().find(|(kind, _)| kind == "heap").map_or(0, |(_, heap)| heap.bytes);
        self.allocator == "glibc" && heap >= LEAST_HEAP && heap > self.anon_bytes / 2
    }

    pub fn effect(&self) -> Option<Effect> {
        let (added_huge_bytes, saved_faults) = (self.added_huge_bytes?, self.saved_faults?);
        Some(Effect { added_huge_bytes, saved_faults, wasted_seconds: self.wasted_seconds? })
    }

    pub fn anonymous(&self) -> Usage {
        Usage { bytes: self.anon_bytes, huge_bytes: self.huge_bytes }
    }
}

impl Usage {
    /// From 0 to 1.
    pub fn coverage(self) -> f64 {
        if self.bytes == 0 { 0.0 } else { (self.huge_bytes as f64 / self.bytes as f64).min(1.0) }
    }
}

pub fn as_object<S: Serializer>(amounts: &[(Name, impl Serialize)], output: S) -> Result<S::Ok, S::Error> {
    output.collect_map(amounts.iter().map(|(name, amount)| (name.as_str(), amount)))
}

/// The library lists every kind and reason, and most are zero.
fn without_zeros<'de, D, T>(input: D) -> Result<Amounts<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default + PartialEq,
{
    #[derive(Deserialize)]
    struct Key<'a>(#[serde(borrow)] Cow<'a, str>);
    struct Reader<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de> + Default + PartialEq> Visitor<'de> for Reader<T> {
        type Value = Amounts<T>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
            let mut kept = Vec::new();
            while let Some((Key(name), amount)) = entries.next_entry()? {
                if amount != T::default() {
                    kept.push((name.into(), amount));
                }
            }
            Ok(kept)
        }
    }
    input.deserialize_map(Reader(PhantomData))
}
