//! What must hold for any bytes, besides that nothing panics, hangs or runs out of memory.

use kdbind::{Hide, InspectOptions, PatchOptions, VerifyOptions};

pub const MAX_INFLATED: u64 = 1 << 18;

/// Verifies, inspects, and patches with each binding option.
pub fn everything(bytes: &[u8]) {
    read(bytes);
    if let Some(bound) = patch(bytes, |_| {}) {
        patch(&bound, |options| options.hide = Some(Hide::Kernels));
    }
    patch(bytes, |options| options.keep_metadata = true);
    patch(bytes, |options| options.hide = Some(Hide::Handles));
    patch(bytes, |options| options.hide = Some(Hide::Kernels));
}

/// Also gives the first handle that no kernel names to the first kernel.
fn read(bytes: &[u8]) {
    let mut options = VerifyOptions::default();
    options.max_inflated = MAX_INFLATED;
    options.rocm = Some((5, 2));
    options.deny = vec!["register-spills".into()];
    options.expect_targets = vec!["gfx900".into(), "gfx90a:xnack-".into()];
    let _ = kdbind::verify(bytes, &options);

    let mut options = InspectOptions::default();
    options.max_inflated = MAX_INFLATED;
    let Ok(report) = kdbind::inspect(bytes, &options) else { return };
    report
        .objects
        .iter()
        .flat_map(|object| &object.kernels)
        .for_each(|it| drop(it.demangled_name()));
    let pair: Option<(Vec<u8>, Vec<u8>)> = report.objects.iter().find_map(|object| {
        let handle = object.handles.iter().find(|handle| handle.kernel.is_none())?;
        Some((handle.symbol.clone().into(), object.kernels.first()?.name.clone().into()))
    });
    if let Some(pair) = pair {
        for hide in [None, Some(Hide::Kernels)] {
            patch(bytes, |options| (options.bind, options.hide) = (vec![pair.clone()], hide));
        }
    }
}

/// A patch that succeeds is faithful to the original, and a second one changes nothing.
pub fn patch(original: &[u8], choose: impl FnOnce(&mut PatchOptions)) -> Option<Vec<u8>> {
    let mut options = PatchOptions::default();
    options.max_inflated = MAX_INFLATED;
    choose(&mut options);
    let patched = kdbind::patch(original, &options).ok()?.bytes?;

    let mut against = VerifyOptions::default();
    against.against = Some(original);
    against.max_inflated = 2 * MAX_INFLATED;
    let report = kdbind::verify(&patched, &against).expect("a patched file can be verified");
    for finding in report.objects.iter().flat_map(|object| &object.findings) {
        assert!(finding.rule != "patch-unfaithful", "{options:?}: {finding:?}");
    }

    options.max_inflated = u64::MAX;
    match kdbind::patch(&patched, &options) {
        Ok(again) => assert!(again.bytes.is_none(), "{options:?}: a second patch changes it"),
        // Without `.symtab`, the name of a hidden handle is gone.
        Err(error) if options.hide.is_some() && error.to_string().contains("no variable") => {}
        Err(error) => panic!("{options:?}: a second patch fails: {error}"),
    }
    Some(patched)
}
