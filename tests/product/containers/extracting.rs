use super::*;

fn contents(scratch: &Scratch, directory: &str) -> Vec<Vec<u8>> {
    let read = |name: &String| scratch.read(&format!("{directory}/{name}"));
    scratch.list(directory).iter().map(read).collect()
}

#[test]
fn an_object_comes_out_of_each_container_intact() {
    for container in each_kind(&enqueue()) {
        let scratch = Scratch::new();
        scratch.write("file", container);
        scratch.kdbind("extract file -o new/out").exits(0);
        assert!(contents(&scratch, "new/out") == [enqueue()]);
    }
}

#[test]
fn files_are_named_for_their_places() {
    let scratch = Scratch::with(&["libhost.a"]);
    (scratch.kdbind("extract libhost.a -o out").exits(0))
        .prints("libhost.a(two.o):bundle 1:gfx900 -> out/libhost.a_two.o_bundle_1_gfx900.hsaco");
    let pair = [sample("gfx1030.hsaco"), enqueue()];
    assert!(contents(&scratch, "out") == [pair.clone(), pair].concat());
}

#[test]
fn no_name_leads_outside_the_directory_or_onto_another() {
    let scratch = Scratch::new();
    let (absolute, long) = (scratch.path("escaped").display().to_string(), "x".repeat(5000));
    let names =
        ["../escaped", &absolute, "..", ".", "a/b", "a_b", "A_B", "a b", "-rf", "\x1b[2J", &long];
    // Bytes after its end make each object unlike the others.
    let objects: Vec<_> = (1..=names.len()).map(|n| [none(), vec![0; n]].concat()).collect();
    let named: Vec<_> = names.into_iter().zip(objects.iter().map(Vec::as_slice)).collect();
    for (file, out) in [(archive(&named), "archive"), (bundle(1, &named), "bundle")] {
        scratch.write("file", file);
        let ran = scratch.kdbind(&format!("extract file -o out/{out}")).exits(0);
        assert!(!ran.stdout.contains('\x1b'));
        let mut written = contents(&scratch, &format!("out/{out}"));
        written.sort();
        assert!(written == objects, "{}", ran.stdout);
    }
    assert_eq!(scratch.list("."), ["file", "out"]);
    assert_eq!(scratch.list("out"), ["archive", "bundle"]);
}

#[test]
fn nothing_is_overwritten_and_a_second_run_adds_nothing() {
    let scratch = Scratch::new();
    scratch.write("k", bundle_of(&none()));
    scratch.write("out/k_bundle_1_gfx900.hsaco", "mine");
    std::os::unix::fs::symlink("../outside", scratch.path("out/k_bundle_1_gfx900~2.hsaco"))
        .unwrap();
    for _ in 0..2 {
        scratch.kdbind("extract k -o out").exits(0).prints("-> out/k_bundle_1_gfx900~3.hsaco");
        assert_eq!(scratch.list("out").len(), 3);
    }
    assert_eq!(scratch.read("out/k_bundle_1_gfx900.hsaco"), b"mine");
    assert!(scratch.read("out/k_bundle_1_gfx900~3.hsaco") == none());
    assert_eq!(scratch.list("."), ["k", "out"]);
}

#[test]
fn a_damaged_container_gives_nothing() {
    let scratch = Scratch::new();
    scratch.write("file", [bundle_of(&none()), b"junk".to_vec()].concat());
    scratch.kdbind("extract file -o out").exits(1).complains("belong to no bundle");
    assert_eq!(scratch.list("."), ["file"]);
}

#[test]
fn a_target_chooses_the_objects_that_run_on_it() {
    let (scratch, generic) = (Scratch::new(), sample("generic.hsaco"));
    scratch.write("file", bundle(1, &[("gfx900", &none()), ("gfx11-generic", &generic)]));
    scratch.kdbind("extract file -o out --target gfx1100,gfx1030").exits(0);
    assert!(contents(&scratch, "out") == [generic]);
    scratch
        .kdbind("extract file -o none --target gfx942")
        .exits(2)
        .complains("gfx900, gfx11-generic");
}

#[test]
fn after_nine_namesakes_the_contents_give_the_name() {
    let scratch = Scratch::new();
    for _ in 0..2 {
        for extra in 0..12 {
            scratch.write("k", [none(), vec![0; extra]].concat());
            scratch.kdbind("extract k -o out").exits(0);
        }
        let hashed = scratch.list("out").into_iter().filter(|name| name.len() > "k~99.hsaco".len());
        assert_eq!((scratch.list("out").len(), hashed.count()), (12, 3));
    }
}
