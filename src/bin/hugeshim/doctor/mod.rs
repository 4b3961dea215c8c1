//! `hugeshim doctor`: what this host, and a program, allow.

mod follow;
mod libraries;
mod pools;
mod probe;
mod region;
mod subject;
mod system;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use crate::cause::Cause;
use crate::host::program;
use crate::host::variables::Variables;
use crate::text;
use subject::Subject;
use system::System;

#[derive(clap::Args)]
pub struct Args {
    /// A program, script or library to check as well. It is read, not run
    program: Option<OsString>,
    /// Exit with status 1 if the shim can do nothing
    #[arg(long)]
    check: bool,
    /// List every cause that the commands can name, with its meaning and remedy
    #[arg(long, conflicts_with_all = ["program", "check"])]
    causes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Diagnosis {
    /// Whether the shim can work on this host, in at least one of the programs.
    usable: bool,
    #[serde(flatten)]
    system: System,
    programs: Vec<Subject>,
    blockers: Vec<Cause>,
    limitations: Vec<Cause>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.causes {
        return list_causes(args.json);
    }
    let path = args.program.as_deref().map(program::locate).transpose()?;
    let variables = Variables::new(std::env::vars_os());
    let system = System::examine(&variables);
    let programs = path.map(|path| subject::examine_all(path, &system, &variables)).transpose()?.unwrap_or_default();

    let (mut blockers, mut limitations) = (system.blockers(&variables), system.limitations(&variables));
    let usable = blockers.is_empty() && (programs.is_empty() || programs.iter().any(|one| one.blockers.is_empty()));
    blockers.extend(programs.iter().flat_map(|program| program.blockers.clone()));
    limitations.extend(programs.iter().flat_map(|program| program.limitations.clone()));
    let diagnosis =
        Diagnosis { usable, system, programs, blockers: merged(blockers), limitations: merged(limitations) };
    text::print(&if args.json { text::json(&diagnosis)? } else { diagnosis.render() })?;
    Ok(ExitCode::from(u8::from(args.check && !usable)))
}

fn list_causes(as_json: bool) -> Result<ExitCode> {
    let causes: Vec<_> = Cause::all().collect();
    let list = || causes.iter().map(Cause::paragraph).collect();
    text::print(&if as_json { text::json(&serde_json::json!({ "causes": causes }))? } else { list() })?;
    Ok(ExitCode::SUCCESS)
}

/// Gives each cause once, with all its particulars.
fn merged(causes: Vec<Cause>) -> Vec<Cause> {
    let mut merged: Vec<Cause> = Vec::new();
    for cause in causes {
        match (merged.iter_mut().find(|known| known.cause == cause.cause), &cause.detail) {
            (Some(Cause { detail: Some(known), .. }), Some(more)) => *known += &format!("; {more}"),
            _ => merged.push(cause),
        }
    }
    merged
}

impl Diagnosis {
    fn render(&self) -> String {
        let mut out = section("Host", &self.system.facts());
        for program in &self.programs {
            let via = program.via.as_ref().map(|via| format!(", run by {via}")).unwrap_or_default();
            out += &section(&format!("{}{via}", program.path), &program.facts());
        }
        for (title, causes) in [("Stops the shim", &self.blockers), ("May limit it", &self.limitations)] {
            if !causes.is_empty() {
                out += &format!("{title}:\n{}\n", causes.iter().map(Cause::paragraph).collect::<String>());
            }
        }
        let is_for_attach = |it: &Cause| ["static", "32-bit", "musl", "not-glibc", "go-runtime"].contains(&&*it.cause);
        if self.blockers.iter().chain(&self.limitations).any(is_for_attach) {
            out += &match &self.system.attach_obstacle {
                None => "`hugeshim run --attach` can reach from outside what the shim cannot.\n".into(),
                Some(cause) => format!("Stops --attach:\n{}\n", cause.paragraph()),
            };
        }
        out + match (self.usable, self.blockers.is_empty(), self.limitations.is_empty()) {
            (false, ..) => "The shim can do nothing here.\n",
            (true, false, _) => "The shim can work in only some of these programs.\n",
            (true, true, false) => "The shim can work here, within those limits.\n",
            (true, true, true) => "The shim can work here. No problems found.\n",
        }
    }
}

fn section(title: &str, facts: &[(&str, String)]) -> String {
    let lines: String = facts.iter().map(|(label, fact)| format!("  {label:12}{}\n", text::printable(fact))).collect();
    format!("{}\n{lines}\n", text::printable(title))
}
