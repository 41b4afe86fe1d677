//! The table of `diff` for the handles that became bound or unbound.

use std::io;

use crate::render::toolkit::names::shortened;
use crate::render::toolkit::page::Page;
use crate::render::toolkit::table::{Column, Kind};
use crate::report::{HandleChange, HandleState};
use crate::text::wording::counted;

pub(super) fn write(
    page: &mut Page,
    changes: &[HandleChange],
    name_width: usize,
) -> io::Result<()> {
    let name = move |name: &str| shortened(name, name_width).into_owned();
    let mut columns = vec![
        Column::new("OLD", Kind::Word, |it: &HandleChange| it.old.name().to_owned()),
        Column::new("NEW", Kind::Word, |it: &HandleChange| it.new.name().to_owned()),
        Column::new("GPU", Kind::Word, |it: &HandleChange| it.target.clone()),
    ];
    if changes.iter().any(|change| change.path != changes[0].path) {
        columns.push(Column::new("FILE", Kind::Name, move |it: &HandleChange| name(&it.path)));
    }
    columns.push(Column::new("HANDLE", Kind::Name, move |it: &HandleChange| name(&it.symbol)));
    page.table(columns, changes)
}

pub(super) fn totals(changes: &[HandleChange]) -> String {
    let bound = changes.iter().filter(|change| change.new == HandleState::Bound).count();
    format!("{} became unbound, {bound} bound", counted(changes.len() - bound, "handle"))
}
