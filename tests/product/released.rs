//! What users stored with each release, as `testdata/released` keeps it.

use crate::installation_builder::{cpio, rpm};
use crate::package_builder::zip;
use crate::support::{Scratch, project, sample};

#[test]
fn patched_objects_still_verify_and_stay_as_they_are() {
    let script = format!(
        "cp -R '{0}' kept; kdbind verify kept; kdbind patch kept --keep-metadata
         kdbind patch $(ls kept/*/*.hsaco | grep -v kept-metadata); diff -r '{0}' kept",
        project("testdata/released").display()
    );
    Scratch::new().shell(&script).exits(0).prints("0 errors").prints("0 patched");
}

#[test]
fn a_configuration_and_its_baseline_still_cover_their_findings() {
    let scratch = Scratch::with(&["demo-1.1.hipfb", "enqueue.hsaco", "query.hsaco"]);
    for settings in [
        "0.2.0/kdbind.toml",
        "0.3.0/kdbind.toml",
        "0.3.0/pyproject.toml",
        "0.4.0/kdbind.toml",
        "0.4.0/pyproject.toml",
    ] {
        let settings = project("testdata/released").join(settings);
        let verify = |files: &str| {
            scratch.shell(&format!("kdbind verify --config '{}' {files}", settings.display()))
        };
        (verify("demo-1.1.hipfb enqueue.hsaco").exits(0))
            .prints("0 errors, 0 warnings; 6 findings in the baseline; 1 finding excepted");
        verify("demo-1.1.hipfb enqueue.hsaco query.hsaco").exits(1);
    }
}

#[test]
fn the_baseline_of_a_package_still_covers_each_of_its_members() {
    let scratch = Scratch::new();
    let object = &sample("none.hsaco")[..];
    for baseline in ["0.2.0/package-baseline.json", "0.3.0/package.baseline"] {
        scratch.write("known", sample(&format!("released/{baseline}")));
        let verify = "verify p.whl --expect-target gfx1030 --baseline known";
        scratch.write("p.whl", zip(0, &[("a.hsaco", object), ("b.hsaco", object)]));
        scratch.kdbind(verify).exits(0).prints("2 findings in the baseline");
        scratch.write("p.whl", zip(0, &[("a.hsaco", object), ("c.hsaco", object)]));
        scratch.kdbind(verify).exits(1).prints("1 finding in the baseline");
    }
}

#[test]
fn a_baseline_holds_for_an_rpm_by_its_old_fingerprints_and_a_new_one_for_the_next_release() {
    let scratch = Scratch::new();
    let package = rpm(&cpio(&[("k", &sample("enqueue.hsaco"))]));
    let [first, next] = ["a-1.0-47.el9.x86_64.rpm", "a-1.1-83.el9.x86_64.rpm"];
    scratch.write(first, &package);
    scratch.write(next, &package);
    scratch.write("known", sample("released/0.3.0/rpm.baseline"));
    scratch.kdbind(&format!("verify {first} --baseline known")).exits(0);
    scratch.write("known", scratch.kdbind(&format!("verify {first} --format baseline")).stdout);
    scratch.kdbind(&format!("verify {next} --baseline known")).exits(0);
}

#[test]
fn a_baseline_holds_for_wheels_that_were_each_an_installation() {
    let scratch = Scratch::new();
    let (own, other) = (sample("none.hsaco"), sample("gfx1030.hsaco"));
    let wheel = zip(0, &[("other-gfx1030.co", &other), ("rocblas/k-gfx900.co", &own)]);
    scratch.write("a.whl", &wheel);
    scratch.write("b.whl", &wheel);
    scratch.write("known", sample("released/0.3.0/named-wheels.baseline"));
    let verify =
        "verify a.whl b.whl --expect-target gfx1030 --allow handle-unbound --baseline known";
    scratch.kdbind(verify).exits(0).prints("2 findings in the baseline");
}
