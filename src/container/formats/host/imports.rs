//! What a Windows image imports and exports. What it loads with delay cannot keep it from opening.

use object::pe::ImageNtHeaders64;
use object::read::pe::{ImageNtHeaders as _, Import, PeFile64};

use crate::abi::libraries;
use crate::bytes::fields::LE;
use crate::container::linkage::{Linkage, Platform, WantedSymbol};
use crate::diagnostic::fault;
use crate::resources::limits::MAX_DYNAMIC_NAMES;
use crate::text::name::{printable, shown};

pub(super) fn linkage(image: &PeFile64) -> Linkage {
    let machine = image.nt_headers().file_header().machine.get(LE).0;
    let mut linkage = Linkage::new(Platform::Windows { machine });
    if let Err(error) = read_imports(image, &mut linkage).and(read_exports(image, &mut linkage)) {
        // A packer may leave tables that only Windows can read.
        let fault = fault!(HostUnloadable, "its imports or exports cannot be read: {error}");
        linkage.faults.push(fault.unproven());
    }
    linkage
}

fn read_imports(image: &PeFile64, linkage: &mut Linkage) -> object::Result<()> {
    let Some(imports) = image.import_table()? else { return Ok(()) };
    let mut descriptors = imports.descriptors()?;
    let mut names_left = MAX_DYNAMIC_NAMES;
    while let Some(descriptor) = descriptors.next()?
        && linkage.needed.len() < MAX_DYNAMIC_NAMES
    {
        let library = printable(shown(imports.name(descriptor.name.get(LE))?)).to_ascii_lowercase();
        if libraries::is_hip(&library) {
            let mut thunks = imports.thunks(descriptor.first_thunk.get(LE))?;
            while let Some(thunk) = thunks.next::<ImageNtHeaders64>()?
                && names_left != 0
            {
                names_left -= 1;
                if let Ok(Import::Name(_, name)) = imports.import::<ImageNtHeaders64>(thunk)
                    && libraries::is_symbol_to_check(name)
                {
                    let (name, library) = (printable(shown(name)), Some(library.clone()));
                    linkage.wanted.push(WantedSymbol { name, version: None, library });
                }
            }
        }
        linkage.needed.push(library);
    }
    Ok(())
}

fn read_exports(image: &PeFile64, linkage: &mut Linkage) -> object::Result<()> {
    let Some(exports) = image.export_table()? else { return Ok(()) };
    // An image has at most so many, since an ordinal has 16 bits.
    for pointer in exports.name_pointers().iter().take(u16::MAX.into()) {
        let name = exports.name_from_pointer(pointer.get(LE))?;
        if libraries::is_symbol_to_check(name) {
            linkage.offered.insert(printable(shown(name)), vec![None]);
        }
    }
    Ok(())
}
