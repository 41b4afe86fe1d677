//! `kdbind inspect`, which has many forms of output.

use std::io::{self, Write};

use super::arguments::{Inspect, InspectFormat};
use super::console::{self, Stream};
use super::progress::with_progress;
use crate::diagnostic::{Error, Result};
use crate::inspect::Depth;
use crate::inspect::SortKey;
use crate::policy::{ExitCode, exit_code};
use crate::render::inspect::kernels::{self, TableOptions};
use crate::render::inspect::{dot, kernel_details, overview};
use crate::render::toolkit::page::{Medium, Page};
use crate::render::{findings, json};
use crate::report::Run;
use crate::run;

pub(super) fn inspect(arguments: &Inspect) -> Result<ExitCode> {
    if arguments.summary && arguments.format == InspectFormat::Dot {
        let text = "--summary has no graph. Use --format text, markdown or json.";
        return Err(Error::invalid_option(text));
    }
    let options = arguments.selection.options(&arguments.limits);
    if arguments.disassemble {
        let run = with_progress(|progress| {
            run::disassemble::paths(&arguments.paths, &options, progress)
        })?;
        console::tell_of_all(&run);
        arguments.json_copy.write(|out| write_json(out, &run, arguments))?;
        Stream::Output.print(|out| kernel_details::write_disassembly(out, &run))?;
        return Ok(exit_code(&run));
    }
    let depth = if arguments.summary { Depth::Extent } else { Depth::Everything };
    let mut run =
        with_progress(|progress| run::inspect::paths(&arguments.paths, &options, depth, progress))?;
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
    arguments.json_copy.write(|out| write_json(out, &run, arguments))?;
    Stream::Output.print(|out| write(out, &run, arguments, options))?;
    Ok(exit_code(&run))
}

fn write_json(out: &mut dyn Write, run: &Run, arguments: &Inspect) -> io::Result<()> {
    if arguments.summary {
        overview::write_json(out, run)
    } else {
        json::write(out, run, json::Command::Inspect)
    }
}

fn write(
    out: &mut dyn Write,
    run: &Run,
    arguments: &Inspect,
    options: TableOptions,
) -> io::Result<()> {
    let medium = match arguments.format {
        InspectFormat::Json => return write_json(out, run, arguments),
        InspectFormat::Dot => return dot::write(out, run),
        InspectFormat::Markdown => Medium::Markdown,
        InspectFormat::Text => Stream::Output.medium(),
    };
    if run.code_objects().next().is_none() {
        return Ok(());
    }
    if arguments.summary {
        return overview::write(out, medium, run);
    }
    let mut page = Page::new(out, medium);
    match options.sorted_by {
        Some(key) => kernels::ranked(&mut page, run, key, options),
        None => kernels::by_object(&mut page, run, options),
    }
}
