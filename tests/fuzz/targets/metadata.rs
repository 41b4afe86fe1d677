//! The input is the contents of a metadata note, and takes the place of a sample's.

#![no_main]

const MESSAGE_PACK: &[u8] = include_bytes!("../../../testdata/stripped.hsaco");
const YAML: &[u8] = include_bytes!("../../../testdata/version2.hsaco");

libfuzzer_sys::fuzz_target!(|contents: &[u8]| {
    let object = match contents.first() {
        Some(0x80..) => with_note(MESSAGE_PACK, b"\x20\0\0\0AMDGPU\0\0", contents),
        _ => with_note(YAML, b"\x0a\0\0\0AMD\0", contents),
    };
    if let Some(object) = object {
        kdbind_fuzz::everything(&object);
    }
});

/// `label` is the note's type and owner. `None` if the contents have no room.
fn with_note(sample: &[u8], label: &[u8], contents: &[u8]) -> Option<Vec<u8>> {
    let label_at = sample.windows(label.len()).position(|window| window == label).unwrap();
    let (size_at, start) = (label_at - 4, label_at + label.len());
    let old_size = u32::from_le_bytes(sample[size_at..label_at].try_into().unwrap()) as usize;
    let room = old_size.next_multiple_of(4);
    let used = contents.len().next_multiple_of(4);

    let mut object = sample.to_vec();
    object[start..][..room].fill(0);
    if used != room {
        // A note without an owner takes up the rest.
        let filler = room.checked_sub(used + 12)? as u32;
        object[start + used + 4..][..4].copy_from_slice(&filler.to_le_bytes());
    }
    object[size_at..label_at].copy_from_slice(&(contents.len() as u32).to_le_bytes());
    object[start..][..contents.len()].copy_from_slice(contents);
    Some(object)
}
