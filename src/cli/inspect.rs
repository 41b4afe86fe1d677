//! `kdbind inspect`, which has many forms of output.

use std::io::{self, Write};

use super::arguments::{Inspect, InspectFormat};
use super::console::{self, Stream};
use super::progress::with_progress;
use crate::diagnostic::{Error, Result};
use crate::inspect::SortKey;
use crate::policy::{ExitCode, exit_code};
use crate::render::inspect::kernels::{self, TableOptions};
use crate::render::inspect::{dot, kernel_details, overview};
use crate::render::toolkit::page::{Medium, Page};
use crate::render::{findings, json};
use crate::report::{Run, Summary};
use crate::run::disassemble::{self, Disassembled};
use crate::run::inspect_paths::{self, Summarized};

pub(super) fn inspect(arguments: &Inspect) -> Result<ExitCode> {
    if arguments.summary && arguments.format == InspectFormat::Dot {
        let text = "--summary has no graph. Use --format text, markdown or json.";
        return Err(Error::invalid_option(text));
    }
    let options = arguments.selection.options(&arguments.limits);
    let paths = &arguments.paths;
    if arguments.disassemble {
        let Disassembled { run, kernels } =
            with_progress(|progress| disassemble::paths(paths, &options, progress))?;
        console::tell_of_all(&run);
        arguments.json_copy.write(|out| write_json(out, &run, None))?;
        Stream::Output.print(|out| kernel_details::write_disassembly(out, &kernels))?;
        return Ok(exit_code(&run));
    }
    let (mut run, summary) = if arguments.summary {
        let Summarized { run, summary } =
            with_progress(|progress| inspect_paths::summarize(paths, &options, progress))?;
        (run, Some(summary))
    } else {
        (with_progress(|progress| inspect_paths::describe(paths, &options, progress))?, None)
    };
    let summary = summary.as_ref();
    console::tell_of_all(&run);
    // Somebody who asks for a kernel does not want it buried in a list of other things.
    if arguments.verbose && arguments.selection.kernel.is_empty() {
        // Beside a report for a program, the list goes to standard error.
        let is_text = arguments.format == InspectFormat::Text;
        let stream = if is_text { Stream::Output } else { Stream::Error };
        stream.print_styled(|out| findings::write_skipped(out, &run))?;
    }

    let sorted_by = arguments.sort.or(arguments.top.map(|_| SortKey::SIZE));
    if let Some(key) = sorted_by {
        key.keep_the_top(&mut run, arguments.top.unwrap_or(usize::MAX));
    }
    let options = TableOptions { has_inputs: arguments.verbose, sorted_by };
    arguments.json_copy.write(|out| write_json(out, &run, summary))?;
    Stream::Output.print(|out| write(out, &run, summary, arguments, options))?;
    Ok(exit_code(&run))
}

fn write_json(out: &mut dyn Write, run: &Run, summary: Option<&Summary>) -> io::Result<()> {
    json::write(out, run, summary.map_or(json::Command::Inspect, json::Command::Summary))
}

fn write(
    out: &mut dyn Write,
    run: &Run,
    summary: Option<&Summary>,
    arguments: &Inspect,
    options: TableOptions,
) -> io::Result<()> {
    let medium = match arguments.format {
        InspectFormat::Json => return write_json(out, run, summary),
        InspectFormat::Dot => return dot::write(out, run),
        InspectFormat::Markdown => Medium::Markdown,
        InspectFormat::Text => Stream::Output.medium(),
    };
    if run.code_objects().next().is_none() {
        return Ok(());
    }
    if let Some(summary) = summary {
        return overview::write(out, medium, summary);
    }
    let mut page = Page::new(out, medium);
    match options.sorted_by {
        Some(key) => kernels::ranked(&mut page, run, key, options),
        None => kernels::by_object(&mut page, run, options),
    }
}
