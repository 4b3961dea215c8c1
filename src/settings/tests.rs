use super::*;

fn with<'a>(name: &'a str, value: &'a str) -> Result<Settings<'a>, String> {
    let mut settings = Settings::DEFAULT;
    settings.apply(name.as_bytes(), value.as_bytes()).map_err(|problem| problem.to_string())?;
    Ok(settings)
}

#[test]
fn the_table_states_the_real_defaults() {
    for spec in TABLE {
        assert_eq!(with(spec.variable, spec.default), Ok(Settings::DEFAULT), "{}", spec.variable);
    }
}

#[test]
fn values_are_read_as_people_type_them() {
    for off in ["off", "OFF", " 0", "False\r\n", "no"] {
        assert!(!with("HUGESHIM_HEAP", off).unwrap().heap);
        assert_eq!(with("HUGESHIM", off).unwrap().mode, Mode::Off);
        assert_eq!(with("HUGESHIM_TEXT", off).unwrap().text, Text::Off);
    }
    for size in ["64M", "64m", "64MiB", " 64 MB\r", "65536k", "67108864", "0.0625G"] {
        assert_eq!(with("HUGESHIM_FLOOR", size).unwrap().floor, 64 * MIB, "{size}");
    }
}

#[test]
fn a_problem_names_the_variable_and_what_it_accepts() {
    assert_eq!(
        with("HUGESHIM", "some\ntimes").unwrap_err(),
        "HUGESHIM cannot be 'some\\ntimes'; it accepts auto, always, off"
    );
    for size in ["-1", "2G", "1,5M", "2.048", "M", "1..5M", "99999999999999999999T"] {
        assert!(with("HUGESHIM_TOP_PAD", size).unwrap_err().contains("up to 1G"), "{size}");
    }
    for name in ["HUGESHIM_HAEP", "hugeshim_heap"] {
        let message = with(name, "on").unwrap_err();
        assert!(message.starts_with(name) && message.contains(", HUGESHIM_HEAP,"), "{message}");
    }
    assert_eq!(with("HUGESHIMMER", "x"), Ok(Settings::DEFAULT));
}

#[test]
fn only_and_skip_select_by_the_last_part_of_the_name() {
    let mut settings = with("HUGESHIM_ONLY", "cc1*, LD.?old ,python[2-3],").unwrap();
    settings.apply(b"HUGESHIM_SKIP", b"*obj").unwrap();
    for name in ["/usr/lib/cc1plus", "cc1", "ld.gold", "python3"] {
        assert!(settings.selects(name.as_bytes()), "{name}");
    }
    for name in ["/cc1/as", "cc1obj", "ld", "python4", ""] {
        assert!(!settings.selects(name.as_bytes()), "{name}");
    }
}

fn random_text(random: &mut fastrand::Rng, alphabet: &[u8]) -> Vec<u8> {
    (0..random.usize(..9)).map(|_| *random.choice(alphabet).unwrap()).collect()
}

#[test]
fn globs_agree_with_a_naive_matcher() {
    fn naive(pattern: &[u8], name: &[u8]) -> bool {
        match (pattern, name) {
            ([], _) => name.is_empty(),
            ([b'*', rest @ ..], _) => (0..=name.len()).any(|skip| naive(rest, &name[skip..])),
            ([first, rest @ ..], [byte, tail @ ..]) => (*first == b'?' || first == byte) && naive(rest, tail),
            _ => false,
        }
    }
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let (pattern, name) = (random_text(&mut random, b"ab*?"), random_text(&mut random, b"ab"));
        assert_eq!(glob::any_matches(&pattern, &name), !pattern.is_empty() && naive(&pattern, &name));
    }
}

#[test]
fn any_value_is_taken_or_refused_in_one_line() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..50_000 {
        let spec = random.choice(TABLE).unwrap();
        let value = random_text(&mut random, b"0199.kMGiB onf*[]!-,/\r\n\xff");
        let mut settings = Settings::DEFAULT;
        match settings.apply(spec.variable.as_bytes(), &value) {
            Ok(()) => assert!(settings.top_pad <= MAX_TOP_PAD),
            Err(problem) => assert!(settings == Settings::DEFAULT && !problem.to_string().contains('\n')),
        }
        let unfiltered = glob::is_empty(settings.only) && glob::is_empty(settings.skip);
        assert!(settings.selects(&value) || !unfiltered);
    }
}
