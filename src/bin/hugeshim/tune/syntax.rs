//! The command line of `hugeshim tune`.

use std::path::PathBuf;
use std::time::Duration;

use hugeshim::settings::parse_size;

use crate::ab::syntax::{MOST_RUNS, Work, duration};
use crate::options::Options;

#[derive(clap::Args, Debug)]
pub struct Args {
    /// Where to write the profile [default: hugeshim.toml]
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Reject settings under which the process tree holds more than this, such as 2G
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub max_memory: Option<u64>,
    /// Finish within this time, such as 90s, 10m or 1h
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = duration)]
    pub time_limit: Duration,

    /// Pairs of fresh runs that confirm the winner [default: 9, and more for a brief command or an unclear gain]
    #[arg(long, value_name = "N", help_heading = "Method")]
    #[arg(value_parser = clap::value_parser!(u32).range(2..=i64::from(MOST_RUNS)))]
    pub runs: Option<u32>,
    #[command(flatten)]
    pub work: Work,

    #[command(flatten, next_help_heading = "Every candidate")]
    pub options: Options,
}

fn size(text: &str) -> Result<u64, &'static str> {
    parse_size(text.as_bytes()).map(|size| size as u64).ok_or("write a size such as 512M, 2GiB or 1.5g")
}
