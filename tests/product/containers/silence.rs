//! Nothing goes unread without a word.

use super::*;

#[test]
fn each_skipped_file_is_listed_with_its_reason() {
    let scratch = Scratch::with(&["none.hsaco", "unlinked.o"]);
    scratch.write("a.whl", zip(DEFLATED, &[("k.co", &none()), ("k.bc", BITCODE)]));
    std::os::unix::fs::symlink("none.hsaco", scratch.path("link")).unwrap();
    assert!(!scratch.kdbind("verify .").exits(0).stdout.contains("it is"));
    let report = scratch.kdbind("verify . --format json").json();
    let list = report["skipped"]["list"].as_array().unwrap();
    assert_eq!(list.len(), 3);
    for (path, reason) in [
        ("./link", "a symbolic link"),
        ("./unlinked.o", "an unlinked AMDGPU object"),
        ("./a.whl(k.bc)", "LLVM bitcode"),
    ] {
        assert!(list.contains(&serde_json::json!({"path": path, "reason": reason})), "{list:?}");
        for command in ["verify", "inspect"] {
            scratch
                .kdbind(&format!("{command} . --verbose"))
                .prints(&format!("{path}: skipped: it is {reason}"));
        }
    }
}

#[test]
fn a_named_file_without_code_is_called_what_it_is() {
    for (file, what) in [
        (vec![], "an empty file"),
        (b"int main;".to_vec(), "text"),
        (host(&[]), "an ELF host file"),
        (dll(&[]), "a Windows program or library"),
        (zip(STORED, &[("k.bc", BITCODE)]), "a zip archive, and holds only LLVM bitcode"),
    ] {
        let error = kdbind::verify(&file, &Default::default()).unwrap_err();
        assert!(error.to_string().contains(&format!("it is {what}.")), "{error}");
    }
}

#[test]
fn a_named_folder_without_code_is_mentioned() {
    let scratch = Scratch::with(&["none.hsaco"]);
    scratch.write("docs/README", "text");
    scratch.kdbind("verify none.hsaco docs").exits(0).complains("warning: docs: no AMDGPU");
    scratch.kdbind("verify docs").exits(2).complains("error: docs: no AMDGPU");
}

#[test]
fn a_file_that_has_lost_its_code_or_is_gone_is_an_error() {
    let scratch = Scratch::new();
    for name in ["old/a", "old/b", "old/sub/c", "new/a"] {
        scratch.write(name, fat_binary(&bundle_of(&none())));
    }
    scratch.write("old/README", "text");
    scratch.write("new/b", host(&[]));
    (scratch.kdbind("verify new --against old").exits(1).prints("2 errors"))
        .prints("new/b: error[patch-unfaithful]")
        .prints("new/sub/c: error[patch-unfaithful]");
}

#[test]
fn packages_are_compared_member_by_member() {
    let wheel = |members: Members| zip(DEFLATED, members);
    let original = wheel(&[("a", &enqueue()), ("b", &none())]);
    let mut options = VerifyOptions::default();
    options.against = Some(&original);
    let fails = |members: Members| kdbind::verify(&wheel(members), &options).unwrap().has_errors();
    let bound = patched(&enqueue());
    assert!(!fails(&[("b", &none()), ("a", &bound)]));
    assert!(fails(&[("a", &bound)]));
    assert!(fails(&[("a", &none()), ("b", &bound)]));
}

#[test]
fn allowing_damage_or_a_limit_leaves_expect_target_on() {
    let (plain, scratch) = (bundle_of(&none()), Scratch::new());
    let packed = compressed(3, Method::Zstd(3), &plain);
    for (file, flags) in [
        (plain[..200].to_vec(), "--allow entry-bounds"),
        (packed.clone(), "--allow limit-exceeded --max-inflated 1K"),
        (with(&packed, 4, 2, 9), "--allow code-unread"),
        (zip(STORED, &[("k", &plain)])[..200].to_vec(), "--allow code-unread"),
    ] {
        scratch.write("file", file);
        scratch.kdbind(&format!("verify file {flags}")).exits(2).complains("checks nothing");
        scratch
            .kdbind(&format!("verify file {flags} --expect-target gfx900"))
            .exits(1)
            .prints("target-missing");
    }
    scratch.write("file", with(&packed, 24, 8, 0));
    scratch.kdbind("verify file --allow bundle-hash --expect-target gfx900").exits(0);
}

#[test]
fn a_truncated_package_in_a_walk_covers_no_target() {
    let wheel = zip(DEFLATED, &[("k", &none())]);
    walked(&wheel[..200], "--expect-target gfx900").exits(1).prints("target-missing");
    walked(b"7z\xbc\xaf\x27\x1c....", "--expect-target gfx900").exits(0);
}
