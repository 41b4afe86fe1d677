//! A file in a folder that has the name of a package and is none, as a full disk or a failed download
//! leaves it. Its bytes alone would have it skipped.

use crate::diagnostic::{NoCode, fault};
use crate::text::package_name;
use crate::tree::{Contents, Installation, PlacedFault};

pub(super) fn check(installation: &Installation) -> Vec<PlacedFault> {
    let mut faults = Vec::new();
    for member in installation.members() {
        if let Contents::NoCode(what) = member.contents
            && member.path.place.is_whole_file()
            && !what.is_package
            && *what != NoCode::EMPTY_FOLDER
            && package_name::is_of_package(member.path.file)
        {
            let fault = fault!(CodeUnread, "it has the name of a package, but it is {what}");
            faults.push(installation.location_of_folder(&[member.path.file]).with(fault));
        }
    }
    faults
}
