//! Says on stderr how far `attach` has come: on one line in a terminal, and seldom in a log.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::outcome::sum;
use super::target::Target;
use crate::report::Usage;
use crate::text;

const LOG_INTERVAL: Duration = Duration::from_secs(5);

pub struct Progress {
    bar: ProgressBar,
    /// The last line of the log: when it was written, and the coverage that it gave.
    logged: Option<(Instant, String)>,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("the template is valid");
        Self { bar: ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear), logged: None }
    }

    pub fn show(&mut self, targets: &[Target]) {
        let images = targets.iter().filter_map(|target| target.image.as_ref());
        let usage = images.map(|image| image.outcome.after).fold(Usage::default(), sum);
        let (count, coverage) = (text::processes(targets.len()), text::percent(usage.coverage()));
        let line = format!("following {count}: {coverage} of {} is on huge pages", text::size(usage.bytes));
        let is_news = |(then, said): &(Instant, String)| then.elapsed() >= LOG_INTERVAL && *said != coverage;
        if self.logged.as_ref().is_none_or(is_news) && (self.bar.is_hidden() || !io::stderr().is_terminal()) {
            // The work goes on without a log.
            let _ = writeln!(io::stderr(), "hugeshim: {line}");
            self.logged = Some((Instant::now(), coverage));
        }
        self.bar.set_message(line);
        self.bar.tick();
    }
}
