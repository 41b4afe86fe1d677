//! Files that ask for too much. Each run has little memory and time, and must name the limit.

mod packages;

use crate::container_builder::*;
use crate::support::{Ran, Scratch, sample};

const MESSAGE_PACK: &[u8] = b"\x20\0\0\0AMDGPU\0\0";
const YAML: &[u8] = b"\x0a\0\0\0AMD\0";

/// With 256 MiB of address space. The timeout only ends a run that hangs.
fn confined(scratch: &Scratch, arguments: &str) -> Ran {
    // glibc would reserve 64 MiB for each thread, and so make the result depend on the machine.
    scratch.shell(&format!("ulimit -v 262144; MALLOC_ARENA_MAX=1 timeout 60 kdbind {arguments}"))
}

/// Each command exits with 1, says `cause`, and writes nothing.
#[track_caller]
fn assert_refused_with(options: &str, file: &[u8], cause: &str) {
    let scratch = Scratch::new();
    scratch.write("file", file);
    confined(&scratch, &format!("verify file {options}")).exits(1).prints(cause);
    for command in ["inspect", "patch"] {
        confined(&scratch, &format!("{command} file {options}")).exits(1).complains(cause);
    }
    assert!(scratch.read("file") == file);
    assert_eq!(scratch.list("."), ["file"]);
}

#[track_caller]
fn assert_refused(file: &[u8], cause: &str) {
    assert_refused_with("", file, cause);
}

#[track_caller]
fn assert_within_limits(options: &str, file: &[u8]) {
    let scratch = Scratch::new();
    scratch.write("file", file);
    confined(&scratch, &format!("inspect file {options}")).exits(0);
}

fn small_bundle() -> Vec<u8> {
    bundle(1, &[("gfx900", &sample("none.hsaco"))])
}

/// Where the header of the first section of a type is.
fn section_header(object: &[u8], kind: usize) -> usize {
    let mut headers = (get(object, 40, 8)..).step_by(64);
    headers.find(|header| get(object, header + 4, 4) == kind).unwrap()
}

/// Gives a section new contents, at the end of the file.
fn move_section(object: &mut Vec<u8>, header: usize, contents: &[u8]) {
    let offset = object.len().next_multiple_of(8);
    object.resize(offset, 0);
    object.extend(contents);
    set(object, header + 24, 8, offset);
    set(object, header + 32, 8, contents.len());
}

/// An object with one note, whose type and owner are `label`.
fn with_note(label: &[u8], contents: &[u8]) -> Vec<u8> {
    let mut object = sample(if label == YAML { "version2.hsaco" } else { "none.hsaco" });
    let sizes = [if label == YAML { 4 } else { 7 }, contents.len() as u32].map(u32::to_le_bytes);
    let note = [sizes.as_flattened(), label, &padded(contents, 4)].concat();
    let section = section_header(&object, 7);
    move_section(&mut object, section, &note);
    let segment = (64..).step_by(56).find(|&header| get(&object, header, 4) == 4).unwrap();
    object.copy_within(section + 24..section + 32, segment + 8);
    with(&object, segment + 32, 8, note.len())
}

#[test]
fn a_huge_count_of_entries_is_refused() {
    let image = offload_binary(2, &[(TRIPLE, "gfx900", &sample("none.hsaco"))]);
    for count in [100_001, usize::MAX] {
        assert_refused(&with(&small_bundle(), 24, 8, count), "past the limit of 100000");
        assert_refused(&with(&image, 24, 8, count), "past the limit of 100000");
        assert_refused(&with(&image, 32 + 16, 8, count), "the count of strings");
    }
}

#[test]
fn a_bundle_may_have_as_many_entries_as_the_limit() {
    let object = sample("none.hsaco");
    let mut entries = vec![("", &[][..]); 99_998];
    entries.push(("gfx900", &object));
    assert_within_limits("", &bundle(1, &entries));
}

#[test]
fn too_many_bundles_in_a_row_are_refused() {
    let empty = [BUNDLE_MAGIC, &[0; 8]].concat();
    assert_refused(
        &empty.repeat(100_001),
        "the count of bundles is 100001 or more, past the limit",
    );
}

#[test]
fn too_many_members_of_an_archive_are_refused() {
    let member = format!("{:48}{:<10}`\n", "k.o/", 0);
    let file = format!("!<arch>\n{}", member.repeat(100_001));
    assert_refused(file.as_bytes(), "the count of members is 100001 or more, past the limit");
}

#[test]
fn a_huge_size_in_a_container_is_refused() {
    let plain = small_bundle();
    let record = bundle_records(&plain)[0];
    let image = offload_binary(1, &[(TRIPLE, "gfx900", &sample("none.hsaco"))]);
    let packed = compressed(3, Method::Zstd(3), &plain);
    for size in [1 << 40, usize::MAX] {
        assert_refused(&with(&plain, record + 8, 8, size), "ends past the end of its container");
        assert_refused(&with(&plain, record + 16, 8, size), "id ends past the end");
        assert_refused(&with(&image, 8, 8, size), &format!("gives a size of {size} bytes"));
        assert_refused(&with(&packed, 8, 8, size), &format!("gives a total size of {size} bytes"));
        assert_refused(&with(&packed, 16, 8, size), "past the --max-inflated limit of 4294967296");
    }
}

#[test]
fn a_huge_count_or_size_in_an_elf_file_is_refused() {
    let object = sample("enqueue.hsaco");
    assert_refused(&with(&object, 56, 2, 0xffff), "program headers lie past its end");
    assert_refused(&with(&object, 60, 2, 0xffff), "section headers lie past its end");
    assert_refused(
        &with(&object, section_header(&object, 2) + 32, 8, 1 << 60),
        "ends past the end",
    );
    // With a count of 0 in the header, the first section's size is the count.
    let host = with(&fat_binary(&small_bundle()), 60, 2, 0);
    assert_refused(&with(&host, get(&host, 40, 8) + 32, 8, 1 << 40), "truncated or damaged");
}

#[test]
fn a_huge_segment_of_zeros_takes_no_memory() {
    let mut object = sample("bss.hsaco");
    let headers = (64..).step_by(56).take(get(&object, 56, 2));
    let last = headers.filter(|&header| get(&object, header, 4) == 1).last().unwrap();
    set(&mut object, last + 40, 8, 16 << 30);
    let scratch = Scratch::new();
    scratch.write("file", &object);
    confined(&scratch, "patch file -o out").exits(0);
    confined(&scratch, "verify out --against file").exits(0);
    scratch.write("file", with(&object, last + 40, 8, 1 << 40));
    confined(&scratch, "patch file").exits(1).complains("more than any GPU holds");
}

#[test]
fn a_huge_count_in_the_metadata_is_refused() {
    for start in [&b"\xdf"[..], b"\x81\xdb", b"\x81\xa1x\xdd", b"\x81\xaeamdhsa.kernels\xdd"] {
        let file = with_note(MESSAGE_PACK, &[start, &[0xff; 4]].concat());
        assert_refused(&file, "it ends inside a value");
    }
}

#[test]
fn deep_message_pack_is_refused() {
    for start in [&b"\x81\xa1x"[..], b"\x81", b"\x81\xaeamdhsa.kernels\x91\x81\xa5.args"] {
        for level in [&b"\x91"[..], b"\x81\0"] {
            let file = with_note(MESSAGE_PACK, &[start, &level.repeat(500_000), b"\0\0"].concat());
            assert_refused(&file, "past the nesting limit of 32 levels");
        }
    }
}

#[test]
fn metadata_may_be_as_deep_as_the_limit() {
    let message_pack = |levels: usize| {
        with_note(MESSAGE_PACK, &[&b"\x81\xa1x"[..], &vec![0x91; levels - 1], b"\0"].concat())
    };
    let yaml =
        |levels: usize| with_note(YAML, format!("x:\n{}0", "- ".repeat(levels - 1)).as_bytes());
    assert_within_limits("", &message_pack(32));
    assert_within_limits("", &yaml(32));
    assert_refused(&message_pack(33), "nesting limit of 32");
    assert_refused(&yaml(33), "nesting limit of 32");
}

#[test]
fn deep_yaml_is_refused() {
    for level in ["[", "{a: ", "- ", "? "] {
        let text = format!("---\nKernels:\n  {}", level.repeat(200_000));
        assert_refused(&with_note(YAML, text.as_bytes()), "past the nesting limit of 32 levels");
    }
}

#[test]
fn yaml_aliases_are_refused() {
    let mut text = "---\na0: &a0 [x, x]\n".to_owned();
    for level in 1..64 {
        text += &format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
    }
    assert_refused(&with_note(YAML, text.as_bytes()), "has a YAML alias");
}

/// A compressed bundle of 32 KiB for each GiB of zeros in it, whose header admits to `stated` bytes.
fn zstd_bomb(gibibytes: usize, stated: usize) -> Vec<u8> {
    // Each block repeats one byte 128 Ki times. An empty one ends the frame.
    let blocks = b"\x02\x00\x10\x00".repeat(gibibytes << 13);
    let header = &compressed(3, Method::Zstd(3), b"")[..32];
    let bomb = [header, b"\x28\xb5\x2f\xfd\x00\x38", &blocks, b"\x01\0\0"].concat();
    with(&with(&bomb, 8, 8, bomb.len()), 16, 8, stated)
}

#[test]
fn a_compression_bomb_is_refused_before_it_is_inflated() {
    assert_refused(&zstd_bomb(8, 8 << 30), "past the --max-inflated limit of 4294967296");
}

#[test]
fn a_compression_bomb_within_the_limit_but_past_the_memory_is_a_failure_that_no_flag_allows() {
    let scratch = Scratch::new();
    scratch.write("file", zstd_bomb(2, 2 << 30));
    for command in ["verify --allow limit-exceeded,code-unread", "inspect", "patch"] {
        let ran = confined(&scratch, &format!("{command} file"));
        ran.exits(2).complains("past the limit of this process's memory");
    }
}

#[test]
fn a_compression_bomb_is_inflated_no_further_than_its_header_says() {
    assert_refused(&zstd_bomb(8, 1 << 20), "the header gives");
    for (version, method) in compressed_kinds() {
        let (width, plain_at) = plain_size_field(version);
        let bomb = compressed(version, method, &vec![0; 1 << 18]);
        assert_refused(&with(&bomb, plain_at, width, 1000), "the header gives");
    }
}

#[test]
fn a_size_that_the_data_cannot_have_is_not_allocated() {
    for (version, method) in compressed_kinds() {
        let (width, plain_at) = plain_size_field(version);
        let file = with(&compressed(version, method, &small_bundle()), plain_at, width, 3 << 30);
        assert_refused(&file, "does not inflate to the 3221225472 bytes");
    }
}

#[test]
fn max_inflated_sets_the_limit_to_the_byte() {
    let plain = small_bundle();
    for (version, method) in compressed_kinds() {
        let (file, less) = (compressed(version, method, &plain), plain.len() - 1);
        assert_within_limits(&format!("--max-inflated {}", plain.len()), &file);
        let cause = format!("past the --max-inflated limit of {less}");
        assert_refused_with(&format!("--max-inflated {less}"), &file, &cause);
    }
}

#[test]
fn extract_has_the_same_limits() {
    let scratch = Scratch::with(&["version3.ccob"]);
    (confined(&scratch, "extract version3.ccob -o out --max-inflated 1K").exits(1))
        .complains("past the --max-inflated limit of 1024");
    assert_eq!(scratch.list("."), ["version3.ccob"]);
}

#[test]
fn containers_may_nest_only_as_deep_as_the_limit() {
    let nested = |levels: usize, wrap: fn(&[u8]) -> Vec<u8>| {
        (0..levels).fold(sample("none.hsaco"), |inner, _| wrap(&inner))
    };
    let in_archive = |inner: &[u8]| archive(&[("k", inner)]);
    assert_within_limits("", &nested(8, in_archive));
    for file in [nested(9, in_archive), nested(2000, |inner| bundle(1, &[("gfx900", inner)]))] {
        assert_refused(&file, "nested past the limit of 8 levels");
    }
}

#[test]
fn a_compressed_bundle_may_not_hold_another() {
    let inner = compressed(3, Method::Zstd(3), &small_bundle());
    let file = compressed(3, Method::Zstd(3), &bundle(1, &[("gfx900", &inner)]));
    assert_refused(&file, "past the limit of one compressed level");
}

#[test]
fn thousands_of_overlapping_sections_are_refused() {
    let repeated = |file: &[u8], header: usize| {
        let (table, count) = (get(file, 40, 8), get(file, 60, 2));
        assert_eq!(table + 64 * count, file.len());
        with(&[file, &file[header..][..64].repeat(60_000)].concat(), 60, 2, count + 60_000)
    };
    let (object, host) = (sample("enqueue.hsaco"), fat_binary(&small_bundle()));
    assert_refused(&repeated(&object, section_header(&object, 7)), "overlap in the file");
    assert_refused(&repeated(&host, section_header(&host, 1)), "overlap");
}

#[test]
fn thousands_of_overlapping_note_segments_are_refused() {
    let object = sample("enqueue.hsaco");
    let segment = (64..).step_by(56).find(|&header| get(&object, header, 4) == 4).unwrap();
    let file = [&object[..], &object[segment..][..56].repeat(60_000)].concat();
    assert_refused(&with(&with(&file, 32, 8, object.len()), 56, 2, 60_000), "segments overlap");
}

#[test]
fn thousands_of_entries_for_the_same_bytes_are_refused() {
    let object = sample("enqueue.hsaco");
    let mut entries = vec![("gfx900", &[][..]); 20_000];
    entries.push(("gfx900", &object));
    let mut file = bundle(1, &entries);
    let records = bundle_records(&file);
    for &record in &records {
        file.copy_within(records[20_000]..records[20_000] + 16, record);
    }
    assert_refused(&file, "overlap");
}

#[test]
fn thousands_of_symbols_with_one_long_name_are_refused() {
    let mut object = sample("enqueue.hsaco");
    let symbols = section_header(&object, 2);
    let strings = get(&object, 40, 8) + 64 * get(&object, symbols + 40, 4);
    // A global object in section 1, whose name starts at offset 0.
    let symbol = padded(b"\0\0\0\0\x11\0\x01\0", 24);
    move_section(&mut object, symbols, &symbol.repeat(40_000));
    move_section(&mut object, strings, &[vec![b'x'; 1 << 20], vec![0]].concat());
    assert_refused(&object, "the limit of 64 times");
}

#[test]
fn a_response_file_that_includes_itself_or_too_many_others_is_refused() {
    let scratch = Scratch::new();
    scratch.write("self", "-shared @self");
    (0..40).for_each(|n| scratch.write(&format!("deep{n}"), format!("@deep{}", n + 1)));
    (0..30).for_each(|n| scratch.write(&format!("wide{n}"), format!("@wide{0} @wide{0}", n + 1)));
    for (file, cause) in [
        ("self", "includes itself"),
        ("deep0", "nested past the limit of 32"),
        ("wide0", "more response files than the limit of 10000"),
    ] {
        confined(&scratch, &format!("link --linker true -- @{file}")).exits(1).complains(cause);
    }
}
