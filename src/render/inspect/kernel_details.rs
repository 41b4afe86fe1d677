//! What `inspect --kernel` shows of each chosen kernel: where its code is, its arguments, and its instructions.

use std::io::{self, Write};

use crate::render::toolkit::page::{Line, Page};
use crate::render::toolkit::table::{Column, Kind, or_dash};
use crate::report::{Argument, Disassembly, Kernel};
use crate::text::demangle::readable;

pub(super) fn write(page: &mut Page, kernel: &Kernel) -> io::Result<()> {
    let Some(arguments) = &kernel.arguments else { return Ok(()) };
    let words = match &kernel.address_range {
        Some(range) => format!(": code from {:#x} to {:#x}", range.start, range.end),
        None => ": its code was not found".to_owned(),
    };
    page.paragraph(&[Line { name: &readable(&kernel.name), words }])?;
    let mut columns = vec![
        Column::number("OFFSET", |argument: &Argument| Some(argument.offset)),
        Column::number("SIZE", |argument: &Argument| Some(argument.size)),
        Column::new("KIND", Kind::Name, |argument: &Argument| argument.kind.clone()),
    ];
    if arguments.iter().any(|argument| argument.type_name.is_some()) {
        columns
            .push(Column::new("TYPE", Kind::Name, |it: &Argument| or_dash(it.type_name.as_ref())));
    }
    if arguments.iter().any(|argument| argument.name.is_some()) {
        columns.push(Column::new("NAME", Kind::Name, |it: &Argument| or_dash(it.name.as_ref())));
    }
    page.table(columns, arguments)
}

pub(crate) fn write_disassembly(out: &mut dyn Write, kernels: &[Disassembly]) -> io::Result<()> {
    for Disassembly { object, kernel, instructions } in kernels {
        writeln!(out, "; {object}: {}", readable(kernel))?;
        writeln!(out, "{}", instructions.as_deref().unwrap_or("; it has no instructions\n"))?;
    }
    Ok(())
}
