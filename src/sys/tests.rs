use libc::sock_filter;

use super::parse::{self, Cgroups, Mapping};
use super::{bpf, file, link};
use crate::units::Span;

const SAMPLES: [&[u8]; 7] = [
    b"7f00a000-7f00c000 r-xp 00026000 fe:00 1234     /opt/a b/libc.so.6 (deleted)",
    b"AnonHugePages:      2048 kB",
    b"always [madvise] never",
    b"12 (a) b (c) Z 1 12 12 0 -1 4194304 93 0 0 0 0 0 0 0 20 0 2 0 533",
    b"4:cpu,memory:/jobs/a:b",
    b"0::/",
    b"9223372036854771712",
];

#[test]
fn real_lines_are_read() {
    let span = Span { start: 0x7f00a000, end: 0x7f00c000 };
    let mapping = Mapping { span, access: *b"r-xp", offset: 0x26000, inode: 1234 };
    assert_eq!(parse::mapping(SAMPLES[0]), Some((mapping, &b"/opt/a b/libc.so.6 (deleted)"[..])));
    assert_eq!(parse::mapping(SAMPLES[1]), None);
    assert_eq!(parse::labelled(SAMPLES[1], "AnonHugePages:"), Some(2 << 20));
    assert_eq!(parse::labelled(SAMPLES[1], "Anon"), None);
    assert_eq!(parse::selected(SAMPLES[2]), Some(&b"madvise"[..]));
    assert_eq!([3, 20].map(|field| parse::stat_field(SAMPLES[3], field)), [Some(&b"Z"[..]), Some(b"2")]);
    assert_eq!(parse::memory_cgroup(SAMPLES[4]), Some((Cgroups::V1, &b"/jobs/a:b"[..])));
    assert_eq!(parse::memory_cgroup(SAMPLES[5]), Some((Cgroups::V2, &b"/"[..])));
    assert_eq!(parse::memory_cgroup(b"3:cpuset:/"), None);
    assert_eq!([&b"max"[..], b"", b"99999999999999999999"].map(|line| parse::number(line, 0)), [None; 3]);
}

#[test]
fn mangled_lines_are_refused_or_read_as_std_reads_them() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..100_000 {
        let mut line = random.choice(SAMPLES).unwrap().to_vec();
        for _ in 0..random.usize(..4) {
            let (start, byte) = (random.usize(..=line.len()), *random.choice(b" \t\0:-()[]9f\xff").unwrap());
            let end = random.usize(start..=line.len().min(start + 9));
            line.splice(start..end, vec![byte; random.usize(..22)]);
        }
        let text = String::from_utf8_lossy(&line);
        let first = text.split_ascii_whitespace().next();
        assert_eq!(parse::number(&line, 0), first.and_then(|word| word.parse().ok()), "{text}");
        assert!(parse::mapping(&line).is_none_or(|(_, name)| line.ends_with(name)));
        assert!(parse::memory_cgroup(&line).is_none_or(|(_, path)| line.ends_with(path)));
        assert!(parse::labelled(&line, "AnonHugePages:").is_none() || text.starts_with("AnonHugePages:"));
        assert!(parse::selected(&line).is_none() || text.contains('['));
        assert!(parse::stat_field(&line, random.usize(..30)).is_none_or(|field| !field.is_empty()));
    }
}

#[test]
fn lines_are_the_same_however_the_reads_fall() {
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..20_000 {
        let text: Vec<u8> = (0..random.usize(..60)).map(|_| *random.choice(b"abcde\n").unwrap()).collect();
        let (mut buffer, mut left, mut lines) = (vec![0; random.usize(1..12)], &text[..], Vec::new());
        let mut read = |into: &mut [u8]| {
            let count = random.usize(1..9).min(into.len());
            Ok(std::io::Read::read(&mut left, &mut into[..count]).unwrap())
        };
        file::split_lines(&mut buffer, &mut read, &mut |line| lines.push(line.to_vec())).unwrap();
        let whole = std::str::from_utf8(&text).unwrap().lines();
        assert_eq!(lines, whole.map(|line| &line.as_bytes()[..line.len().min(buffer.len())]).collect::<Vec<_>>());
    }
}

#[test]
fn a_filter_is_lethal_only_for_the_calls_that_it_kills() {
    let step = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let filter = |verdict| {
        [
            step(libc::BPF_LD | libc::BPF_ABS, 0, 0),
            step(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_madvise as u32, 1),
            step(libc::BPF_RET, verdict, 0),
            step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
        ]
    };
    assert!(bpf::is_lethal(&filter(libc::SECCOMP_RET_TRAP | 7), libc::SYS_madvise, [0; 2]));
    assert!(!bpf::is_lethal(&filter(libc::SECCOMP_RET_KILL_PROCESS), libc::SYS_mmap, [0; 2]));
    assert!(!bpf::is_lethal(&filter(libc::SECCOMP_RET_ERRNO | 22), libc::SYS_madvise, [0; 2]));
    assert!(bpf::is_lethal(&filter(0)[..2], libc::SYS_mmap, [0; 2]), "it runs off its end");
}

#[test]
fn the_next_definition_is_the_one_that_dlsym_finds() {
    // A plain function, one with an older version beside it, an indirect one, and none.
    for name in [c"malloc", c"realpath", c"strlen", c"no_such_function"] {
        // SAFETY: the name is a terminated string.
        let expected = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) } as usize;
        assert_eq!(link::next_definition(name).map_or(0, |(_, address)| address), expected, "{name:?}");
    }
}
