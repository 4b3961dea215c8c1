use hugeshim::settings::{Mode, RULES, Settings};

use super::*;

const CLEAN: &str = r#"version = 1

[defaults]
floor = "64M"
watch = "on"

[[program]]
name = "ld*,cc1"
allocator = "mimalloc"
policy = "always"

[[program]]
name = "ld.gold"
policy = "off"
"#;

fn settings_of(profile: &Profile, program: &str, variables: &[(&str, &str)]) -> (Mode, bool, usize) {
    let rules = profile.compact();
    let all = || variables.iter().copied().chain([(RULES, &*rules)]).map(|it| (it.0.as_bytes(), it.1.as_bytes()));
    let mut settings = Settings::DEFAULT;
    all().for_each(|(name, value)| settings.apply(name, value).unwrap());
    let settings = settings.for_program(program.as_bytes(), all());
    (settings.mode, settings.mimalloc, settings.floor >> 20)
}

#[test]
fn the_more_specific_setting_wins() {
    let profile = Profile::parse(CLEAN).unwrap();
    assert_eq!(settings_of(&profile, "make", &[]), (Mode::Auto, false, 64));
    assert_eq!(settings_of(&profile, "/usr/bin/ld.gold", &[]), (Mode::Off, true, 64));
    let variables = [("HUGESHIM", "off"), ("HUGESHIM_FLOOR", "1M")];
    assert_eq!(settings_of(&profile, "make", &variables), (Mode::Off, false, 1));
    assert_eq!(settings_of(&profile, "cc1", &variables), (Mode::Always, true, 1));
}

#[test]
fn other_spellings_give_the_same_profile() {
    let changes = [
        ("\n", "\r\n"),
        ("version", "\u{feff}VERSION"),
        ("= 1", "= \"1\""),
        ("[defaults]", "[Defaults]"),
        ("[[program]]", "[[PROGRAM]]"),
        ("policy", "Policy"),
        ("\"always\"", "' ALWAYS '"),
        ("mimalloc", "MiMalloc"),
        ("\"on\"", "true"),
        ("\"on\"", "\"yes\""),
        ("\"on\"", "1"),
        ("\"off\"", "false"),
        ("64M", "64 MiB"),
        ("\"64M\"", "67_108_864"),
        ("\"64M\"", "0x4000000"),
        ("\"ld*,cc1\"", "[\"ld*\", \" cc1,\"]"),
        ("watch", "heap = ''\nwatch"),
    ];
    for (old, new) in changes {
        assert_eq!(Profile::parse(&CLEAN.replace(old, new)).unwrap(), Profile::parse(CLEAN).unwrap(), "{new}");
    }
}

#[test]
fn a_mistake_gets_its_line_and_a_suggestion() {
    let mistakes = [
        ("version = 1", "", 1, "version = 1"),
        ("version = 1", "version = 2\nnew = 1", 1, "only version 1"),
        ("[defaults]", "[default]", 3, "Did you mean 'defaults'?"),
        ("[defaults]", "", 4, "under [defaults] or [[program]]"),
        ("floor", "flor", 4, "Did you mean 'floor'?"),
        ("floor", "HUGESHIM_FLOOR", 4, "write 'floor'"),
        ("floor", "report", 4, "--report"),
        ("64M", "lots", 4, "such as 64M"),
        ("watch = \"on\"", "FLOOR = 1", 5, "twice"),
        ("\"on\"", "[1]", 5, "no array"),
        ("name = \"ld*,cc1\"", "", 7, "name = "),
        ("[[program]]\nname = \"ld.gold\"", "[program.gold]", 7, "[[program]]"),
        ("ld*,cc1", "/usr/bin/ld", 8, "write 'ld'"),
        ("ld*,cc1", " ,", 8, "no program"),
        ("mimalloc", "mimaloc", 9, "Did you mean 'mimalloc'?"),
        ("mimalloc", "jemalloc", 9, "--allocator"),
        ("always", "allways", 10, "Did you mean 'always'?"),
        ("\"always\"", "always", 10, "quoted"),
    ];
    for (old, new, line, advice) in mistakes {
        let message = Profile::parse(&CLEAN.replace(old, new)).unwrap_err().to_string();
        assert!(message.starts_with(&format!("line {line}: ")) && message.contains(advice), "{new}: {message}");
    }
}

#[test]
fn any_program_name_survives_writing_and_matches_itself() {
    let pieces =
        ["a", "*", "?", "[", "]", ",", " ", "\n", "\"", "'", "\\", "=", "#", "é", "\u{1b}", "!", "-", "\u{a0}"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let name: String = (0..random.usize(1..6)).map(|_| *random.choice(&pieces).unwrap()).collect();
        let rule = Rule::for_program(&name, vec![("policy", "off".into())]);
        let profile = Profile { defaults: vec![("heap", "off".into())], rules: vec![rule] };
        assert_eq!(Profile::parse(&profile.to_toml()).unwrap(), profile);
        assert_eq!(settings_of(&profile, &name, &[]).0, Mode::Off, "{name:?}");
        assert_eq!(settings_of(&profile, "another", &[]).0, Mode::Auto, "{name:?}");
    }
}
