//! Each command but `inspect` and the manual: from its arguments to a job, and from the result to text.

use std::io::{self, Write};
use std::path::PathBuf;

use super::arguments::{
    Diff, DiffFormat, Doctor, Extract, Link, Patch, Shim, Slim, TextOrJson, Verify,
};
use super::console::{self, Console, Stream};
use super::progress::with_progress;
use crate::diagnostic::Result;
use crate::doctor::{self, DoctorJob, Question, Screen};
use crate::flags::LimitFlags;
use crate::link::{self, LinkJob};
use crate::policy::{ExitCode, ReportFormat, exit_code};
use crate::render::diff::changes;
use crate::render::patch::{self, PatchMode};
use crate::render::toolkit::page::{Medium, Page};
use crate::render::verify::{baseline, comment, junit, sarif, text};
use crate::render::{findings, json};
use crate::run::extract::{ExtractJob, Extraction, WrittenObject};
use crate::run::patch_files::PatchJob;
use crate::run::{self, verify_paths};
use crate::slim::{self, Destination, Goal, SlimJob};
use crate::text::name::printable_path;

pub(super) fn verify(arguments: Verify) -> Result<ExitCode> {
    let mut settings = arguments.checks.settings(&arguments.limits);
    settings.against = arguments.against;
    settings.baseline = arguments.baseline;
    settings.format = arguments.format;
    settings.verbose = arguments.verbose;
    if let Some(file) = choose_configuration(arguments.config)? {
        run::configuration::apply(&mut settings, &file)?;
    }
    let format = settings.format.unwrap_or(ReportFormat::Text);
    let is_verbose = settings.verbose;

    let doctor = arguments.doctor.as_ref().map(|gpus| {
        let topology = arguments.topology.as_deref();
        let question = Question { paths: &arguments.paths, gpus, topology, rocm: settings.rocm };
        DoctorJob { question, max_inflated: settings.max_inflated }
    });

    let mut run =
        with_progress(|progress| verify_paths::run(&arguments.paths, settings, progress))?;
    if let Some(job) = doctor {
        run.failures.extend(with_progress(|progress| job.run(progress))?.into_failures());
    }
    console::tell_of_failures(&run);
    if is_verbose && format != ReportFormat::Text {
        // Beside a report for a program, the list goes to standard error.
        Stream::Error.print_styled(|out| findings::write_skipped(out, &run))?;
    }
    arguments.json_copy.write(|out| json::write(out, &run, json::Command::Verify))?;
    let output = Stream::Output;
    match format {
        ReportFormat::Text => output.print_styled(|out| text::write(out, &run, is_verbose)),
        ReportFormat::Json => output.print(|out| json::write(out, &run, json::Command::Verify)),
        ReportFormat::Sarif => output.print(|out| sarif::write(out, &run)),
        ReportFormat::Junit => output.print(|out| junit::write(out, &run)),
        ReportFormat::Markdown => output.print(|out| comment::write(out, &run)),
        ReportFormat::Baseline => output.print(|out| baseline::write(out, &run)),
    }?;
    if format == ReportFormat::Sarif
        && let Some(notice) = sarif::limit_notice(&run)
    {
        Stream::Error.print(|out| writeln!(out, "kdbind: warning: {notice}"))?;
    }
    Ok(exit_code(&run))
}

fn choose_configuration(named: Option<PathBuf>) -> Result<Option<PathBuf>> {
    let choice = run::configuration::choose(named)?;
    choice.warning.iter().for_each(console::warn);
    Ok(choice.file)
}

pub(super) fn doctor(arguments: &Doctor) -> Result<ExitCode> {
    if arguments.list_gpus {
        Stream::Output.print_wrapped(doctor::write_gpu_names)?;
        return Ok(ExitCode::Done);
    }
    let question = Question {
        paths: &arguments.paths,
        gpus: &arguments.gpu,
        topology: arguments.topology.as_deref(),
        rocm: arguments.rocm,
    };
    let job = DoctorJob { question, max_inflated: arguments.limits.max_inflated };
    let result = with_progress(|progress| job.run(progress))?;
    result.failures.iter().for_each(console::complain);
    let (machine, diagnosis) = (&result.machine, &result.diagnosis);
    let screen = Screen {
        machine,
        diagnosis,
        medium: Stream::Output.medium(),
        is_verbose: arguments.verbose,
    };
    arguments.json_copy.write(|out| doctor::json::write(out, machine, diagnosis))?;
    Stream::Output.print(|out| match arguments.format {
        TextOrJson::Text => screen.write(out),
        TextOrJson::Json => doctor::json::write(out, machine, diagnosis),
    })?;
    Ok(result.exit_code())
}

pub(super) fn patch(arguments: &Patch) -> Result<ExitCode> {
    let job = PatchJob {
        paths: &arguments.paths,
        output: arguments.output.as_deref(),
        is_dry_run: arguments.dry_run,
        options: arguments.binding.options(&arguments.limits),
    };
    let stream = if job.writes_to_standard_output() { Stream::Error } else { Stream::Output };
    let run = with_progress(|progress| job.run(progress))?;
    console::tell_of_all(&run);
    let mode = if arguments.dry_run { PatchMode::DryRun } else { PatchMode::Write };
    let as_json = |out: &mut dyn Write| json::write(out, &run, json::Command::Patch);
    arguments.json_copy.write(as_json)?;
    match arguments.format {
        TextOrJson::Text => stream.print_wrapped(|out| patch::write(out, &run, mode)),
        TextOrJson::Json => stream.print(|out| as_json(out)),
    }?;
    Ok(exit_code(&run))
}

pub(super) fn slim(arguments: &Slim) -> Result<ExitCode> {
    let job = SlimJob {
        paths: &arguments.paths,
        destination: match &arguments.output {
            Some(out) => Destination::Output(out),
            None if arguments.in_place => Destination::InPlace,
            None => Destination::Nowhere,
        },
        goal: Goal::new(&arguments.target, arguments.compress, arguments.rocm)?,
        max_inflated: arguments.limits.max_inflated,
    };
    let stream = if job.writes_to_standard_output() { Stream::Error } else { Stream::Output };
    let result = with_progress(|progress| job.run(progress))?;
    result.failures.iter().for_each(console::complain);
    let as_json = |out: &mut dyn Write| slim::report::write_json(out, &result, arguments.dry_run);
    arguments.json_copy.write(as_json)?;
    match arguments.format {
        TextOrJson::Text => {
            stream.print_wrapped(|out| slim::report::write_text(out, &result, arguments.dry_run))
        }
        TextOrJson::Json => stream.print(|out| as_json(out)),
    }?;
    Ok(result.exit_code())
}

pub(super) fn diff(arguments: &Diff) -> Result<ExitCode> {
    let mut options = arguments.comparison.options(&arguments.limits);
    let mut configuration = None;
    if options.fail_on.is_empty()
        && let Some(file) = choose_configuration(arguments.config.clone())?
    {
        options.fail_on = run::configuration::gates(&file)?;
        configuration = Some(printable_path(&file));
    }
    let comparison = with_progress(|progress| {
        run::diff::paths(&arguments.old, &arguments.new, &options, progress)
    })?;
    let configuration = configuration.as_deref();
    let [old, new] = &comparison.builds;
    console::tell_of_all(old);
    console::tell_of_all(new);
    let Some(difference) = &comparison.difference else {
        return Ok(exit_code(old).max(exit_code(new)));
    };
    arguments.json_copy.write(|out| json::write_difference(out, difference, configuration))?;
    let options = changes::Options { is_verbose: arguments.verbose, configuration };
    Stream::Output.print(|out| match arguments.format {
        DiffFormat::Text => {
            changes::write(&mut Page::new(out, Stream::Output.medium()), difference, options)
        }
        DiffFormat::Markdown => {
            changes::write(&mut Page::new(out, Medium::Markdown), difference, options)
        }
        DiffFormat::Json => json::write_difference(out, difference, configuration),
    })?;
    match difference.gate_failure() {
        Some(failure) => Err(failure.clone()),
        None => Ok(ExitCode::Done),
    }
}

pub(super) fn extract(arguments: &Extract) -> Result<ExitCode> {
    let job = ExtractJob {
        path: &arguments.path,
        directory: &arguments.output,
        targets: &arguments.target,
        kernels: &arguments.kernel,
        max_inflated: arguments.limits.max_inflated(),
    };
    let Extraction { run, written } = with_progress(|progress| job.run(progress))?;
    console::tell_of_all(&run);
    Stream::Output.print(|out| list_extracted(out, &written))?;
    Ok(exit_code(&run))
}

fn list_extracted(out: &mut dyn Write, written: &[WrittenObject]) -> io::Result<()> {
    for WrittenObject { object, file } in written {
        writeln!(out, "{object} -> {}", printable_path(file))?;
    }
    Ok(())
}

pub(super) fn link(arguments: &Link) -> Result<u8> {
    let job = LinkJob {
        linker: &arguments.linker,
        arguments: &arguments.arguments,
        options: arguments.binding.options(&LimitFlags::default()),
        messages: &Console,
    };
    job.run()
}

pub(super) fn shim(arguments: &Shim) -> Result<ExitCode> {
    arguments.binding.options(&LimitFlags::default()).validate()?;
    let flags = arguments.binding.words();
    let exports = link::shim::make(&arguments.directory, &arguments.linker, &flags)?;
    Stream::Output.print(|out| out.write_all(&exports))?;
    Ok(ExitCode::Done)
}
