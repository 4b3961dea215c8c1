//! Comma-separated globs with `*`, `?` and `[a-z]`, matched without regard to letter case.
//!
//! libc's `fnmatch` may allocate, which would call back into the shim.

fn patterns(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|&byte| byte == b',' || byte == b'\n').map(<[u8]>::trim_ascii).filter(|pattern| !pattern.is_empty())
}

/// Refuses a list with a slash, which could never match the last part of a path.
pub fn checked(list: &[u8]) -> Option<&[u8]> {
    (!list.contains(&b'/')).then_some(list)
}

pub fn is_empty(list: &[u8]) -> bool {
    patterns(list).next().is_none()
}

pub fn any_matches(list: &[u8], name: &[u8]) -> bool {
    patterns(list).any(|pattern| matches(pattern, name))
}

/// Backtracks only to the latest star, so the time is at most the product of the two lengths.
fn matches(mut pattern: &[u8], mut name: &[u8]) -> bool {
    let mut latest_star = None;
    loop {
        if let [b'*', rest @ ..] = pattern {
            latest_star = Some((rest, name));
            pattern = rest;
            continue;
        }
        let [byte, tail @ ..] = name else { return pattern.is_empty() };
        if let Some(rest) = step(pattern, *byte) {
            (pattern, name) = (rest, tail);
        } else if let Some((rest, [_, tail @ ..])) = latest_star {
            latest_star = Some((rest, tail));
            (pattern, name) = (rest, tail);
        } else {
            return false;
        }
    }
}

/// The rest of the pattern, if its first element matches `byte`.
fn step(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (first, rest) = pattern.split_first()?;
    if let (b'[', Some(close @ 1..)) = (first, rest.iter().position(|&byte| byte == b']')) {
        return rest.get(close + 1..).filter(|_| rest.get(..close).is_some_and(|class| in_class(class, byte)));
    }
    (*first == b'?' || first.eq_ignore_ascii_case(&byte)).then_some(rest)
}

fn in_class(class: &[u8], byte: u8) -> bool {
    let (negated, mut class) = match class {
        [b'!' | b'^', rest @ ..] => (true, rest),
        _ => (false, class),
    };
    while let [low, b'-', high, rest @ ..] | [low @ high, rest @ ..] = class {
        if [byte.to_ascii_lowercase(), byte.to_ascii_uppercase()].iter().any(|byte| (low..=high).contains(&byte)) {
            return !negated;
        }
        class = rest;
    }
    negated
}
