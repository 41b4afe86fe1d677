//! What the OpenCL runtime no longer does for a bound object. The README gives these counts.

use crate::oracle::{Load, load};
use crate::support::Scratch;

#[derive(Debug, PartialEq)]
struct Work {
    lookups: usize,
    copies: usize,
    dispatches: usize,
    ioctls: usize,
}

fn assert_saves_for_each_handle(options: &str, each: Work) {
    for (name, handles) in
        [("indirect.hsaco", 1), ("bss.hsaco", 2), ("enqueue.hsaco", 3), ("nested.hsaco", 4)]
    {
        let scratch = Scratch::with(&[name]);
        scratch.kdbind(&format!("patch {name} -o patched {options}")).exits(0);
        let [before, after] =
            [name, "patched"].map(|file| load(&scratch.path(file), &[Load::Twice]).unwrap());
        let saved = Work {
            lookups: before.lookups.len() - after.lookups.len(),
            copies: before.fills.len() - after.fills.len(),
            dispatches: before.dispatches - after.dispatches,
            ioctls: before.ioctls - after.ioctls,
        };
        let expected = Work {
            lookups: handles * each.lookups,
            copies: handles * each.copies,
            dispatches: handles * each.dispatches,
            ioctls: handles * each.ioctls,
        };
        assert_eq!(saved, expected, "{name}");
    }
}

#[test]
fn binding_a_handle_saves_a_lookup_a_copy_a_dispatch_and_two_ioctls() {
    assert_saves_for_each_handle("", Work { lookups: 1, copies: 1, dispatches: 1, ioctls: 2 });
}

#[test]
fn hiding_its_kernel_saves_one_more_lookup() {
    let each = Work { lookups: 2, copies: 1, dispatches: 1, ioctls: 2 };
    assert_saves_for_each_handle("--hide kernels", each);
}
