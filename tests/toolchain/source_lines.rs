//! The line of each block, from each form of debug information.

use crate::compilers::{Library, build};
use crate::support::Scratch;

#[test]
fn split_dwarf_gives_the_lines_with_and_without_its_other_half() {
    for (llvm, form) in [(16, "-gdwarf-4"), (19, "-gdwarf-5"), (22, "-gdwarf-4"), (22, "-gdwarf-5")]
    {
        let scratch = Scratch::new();
        build(&scratch, llvm, Library::Stubs, "enqueue", &format!("{form} -gsplit-dwarf"), "k");
        for script in ["test -s k.dwo", "rm k.dwo"] {
            scratch.shell(script).exits(0);
            let report = scratch.kdbind("inspect k --format json").exits(0).json();
            let handles = report["objects"][0]["handles"].as_array().unwrap();
            let mut lines =
                Vec::from_iter(handles.iter().map(|one| one["source"]["line"].as_u64()));
            lines.sort();
            assert_eq!(lines, [9, 10, 11].map(Some), "clang {llvm} {form}");
        }
    }
}
