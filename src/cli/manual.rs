//! `kdbind explain`, `kdbind completions` and `kdbind man`.

use std::io::{self, Write};

use clap::builder::PossibleValuesParser;
use clap::{Arg, CommandFactory};
use clap_complete::{Generator, Shell};
use clap_mangen::Man;

use super::arguments::Cli;
use super::console::Stream;

use crate::abi::Gpu;
use crate::diagnostic::{Result, Rule, Symptom};
use crate::policy::{ExitCode, Gates};

pub(super) fn explain(topic: &str) -> Result<ExitCode> {
    if topic.is_empty() {
        Stream::Output.print_wrapped(list_rules)?;
        return Ok(ExitCode::Done);
    }
    let text = match Rule::by_name(topic) {
        Ok(rule) => rule.explanation(),
        Err(unknown) => Symptom::explanation(topic).ok_or(unknown)?,
    };
    Stream::Output.print_wrapped(|out| out.write_all(text.as_bytes()))?;
    Ok(ExitCode::Done)
}

fn list_rules(out: &mut dyn Write) -> io::Result<()> {
    for rule in Rule::ALL {
        writeln!(out, "{:24} {:8} {}", rule.name(), rule.default_level(), rule.gist())?;
    }
    Ok(())
}

fn built_command() -> clap::Command {
    let mut command = Cli::command().bin_name("kdbind");
    command.build();
    command
}

/// These flags take lists in many spellings, so only the completions know their values.
fn with_values(command: clap::Command) -> clap::Command {
    let rules = || Rule::ALL.iter().map(|rule| rule.name());
    let offer = |argument: Arg| {
        let values: Vec<_> = match argument.get_id().as_str() {
            "allow" | "deny" => rules().chain(["warnings"]).collect(),
            "words" => rules().collect(),
            "target" | "expect_target" | "gpu" => Gpu::names().collect(),
            "fail_on" => Gates::names(),
            _ => return argument,
        };
        argument.value_parser(PossibleValuesParser::new(values))
    };
    command.mut_subcommands(|subcommand| subcommand.mut_args(offer))
}

pub(super) fn completions(shell: Shell) -> Result<ExitCode> {
    // The generators panic if a write fails.
    let mut script = Vec::new();
    shell.generate(&with_values(built_command()), &mut script);
    Stream::Output.print(|out| out.write_all(&script))?;
    Ok(ExitCode::Done)
}

/// Prints one man page, with a section for each command.
pub(super) fn man() -> Result<ExitCode> {
    Stream::Output.print(write_man_page)?;
    Ok(ExitCode::Done)
}

fn write_man_page(out: &mut (dyn Write + 'static)) -> io::Result<()> {
    let command = built_command();
    let subcommands: Vec<_> =
        command.get_subcommands().filter(|each| each.get_name() != "help").collect();
    let usages: Vec<_> = subcommands.iter().copied().map(usage).collect();
    let page = Man::new(command.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    writeln!(out, ".SH SYNOPSIS")?;
    verbatim(out, &usages.join("\n"))?;
    page.render_description_section(out)?;
    after_help(out, &command, ".SH")?;
    for subcommand in subcommands {
        write_man_section(out, subcommand)?;
    }
    page.render_version_section(out)
}

fn write_man_section(out: &mut dyn Write, subcommand: &clap::Command) -> io::Result<()> {
    writeln!(out, ".SH \"KDBIND {}\"", subcommand.get_name().to_uppercase())?;
    verbatim(out, &usage(subcommand))?;
    let page = Man::new(subcommand.clone());
    let mut sections = Vec::new();
    page.render_description_section(&mut sections)?;
    page.render_options_section(&mut sections)?;
    let subsections = String::from_utf8_lossy(&sections).replace("\n.SH ", "\n.SS ");
    out.write_all(subsections.as_bytes())?;
    after_help(out, subcommand, ".SS")
}

/// Gives the usage as `--help` has it. The synopsis of `clap_mangen` lacks the options' values and
/// the `--` of `link`.
fn usage(command: &clap::Command) -> String {
    command.clone().render_usage().to_string().trim_start_matches("Usage: ").to_owned()
}

/// Writes the paragraphs after a command's help.
/// One with a title, such as `Examples:`, becomes a section.
fn after_help(out: &mut dyn Write, command: &clap::Command, heading: &str) -> io::Result<()> {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    for paragraph in text.split("\n\n") {
        if let Some((title, lines)) = paragraph.split_once(":\n  ") {
            writeln!(out, "{heading} \"{}\"", title.to_uppercase())?;
            verbatim(out, &lines.replace("\n  ", "\n"))?;
        } else {
            verbatim(out, paragraph)?;
        }
    }
    Ok(())
}

fn verbatim(out: &mut dyn Write, lines: &str) -> io::Result<()> {
    writeln!(out, ".PP\n.nf\n{}\n.fi", lines.replace('\\', "\\e").replace('-', "\\-"))
}
