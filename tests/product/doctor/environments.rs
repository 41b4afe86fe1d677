//! `doctor` reads what Python would import.

use std::os::unix::fs::symlink;

use super::*;

fn lacking_code() -> [(&'static str, Vec<u8>); 1] {
    [("old/a.so", library(&["gfx900"]))]
}

fn with_one_that_runs() -> Machine {
    Machine::with_gpus(&[100_300]).install("fine", &[("fine/a.so", library(&["gfx1030"]))])
}

#[test]
fn the_packages_of_the_system_and_the_user_count_if_the_environment_has_them() {
    let machine = with_one_that_runs()
        .install_in("usr/lib/python3/dist-packages", "of-system", &lacking_code())
        .install_in("home/.local/lib/python3.12/site-packages", "of-user", &lacking_code())
        .install_in("usr/lib/python3.11/site-packages", "of-another-python", &lacking_code());
    assert_eq!(machine.verdicts("HOME=home", ""), ["fine runs"]);
    machine.0.write("venv/pyvenv.cfg", "home = usr/bin\r\ninclude-system-site-packages = True\r\n");
    assert_eq!(
        machine.verdicts("HOME=home", ""),
        ["of-system fails", "of-user fails", "fine runs"]
    );
    assert_eq!(
        machine.verdicts("HOME=home PYTHONNOUSERSITE=1", ""),
        ["of-system fails", "fine runs"]
    );

    // Python takes the first of two versions.
    let machine = machine.install("of-system", &[("new/a.so", library(&["gfx1030"]))]);
    assert_eq!(machine.verdicts("", ""), ["fine runs", "of-system runs"]);
}

#[test]
fn without_an_environment_it_reads_the_packages_of_the_python_in_path() {
    let machine = Machine::with_gpus(&[100_300])
        .install_in("usr/local/lib/python3.12/dist-packages", "of-system", &lacking_code())
        .install_in("home/.local/lib/python3.12/site-packages", "of-user", &lacking_code());
    machine.0.write("usr/bin/python3.12", "");
    symlink("python3.12", machine.0.path("usr/bin/python3")).unwrap();
    assert_eq!(
        machine.verdicts("VIRTUAL_ENV= PATH=usr/bin HOME=home", ""),
        ["of-system fails", "of-user fails"]
    );
}

#[test]
fn an_editable_install_is_read_in_its_source_tree() {
    let machine = with_one_that_runs();
    machine.0.write("source/mine/a.so", library(&["gfx900"]));
    let source = machine.0.path("source").display().to_string();
    let origin = json!({"url": format!("file://{source}"), "dir_info": {"editable": true}});
    let finder = format!("MAPPING: dict[str, str] = {{'mine': '{source}/mine'}}\n");
    let machine = machine.install(
        "mine",
        &[
            ("mine-1.0.dist-info/direct_url.json", origin.to_string().into()),
            ("__editable___mine_1_0_finder.py", finder.into()),
        ],
    );
    assert_eq!(machine.verdicts("", ""), ["mine fails", "fine runs"]);

    machine.0.write("source/mine/a.so", library(&["gfx1030"]));
    for left_over in ["build/lib.linux-x86_64-cpython-310", ".old/lib/python3.10/site-packages"] {
        machine.0.write(&format!("source/mine/{left_over}/a.so"), library(&["gfx900"]));
    }
    assert_eq!(machine.verdicts("", ""), ["fine runs", "mine runs"]);

    std::fs::remove_dir_all(machine.0.path("source")).unwrap();
    machine.run("", "").exits(1).prints("unread  mine");
}

#[test]
fn the_links_of_uv_are_read_in_its_cache() {
    let machine = with_one_that_runs().install("linked", &lacking_code());
    let (installed, cached) = (machine.0.path(&format!("{SITE}/old/a.so")), machine.0.path("c.so"));
    std::fs::rename(&installed, &cached).unwrap();
    symlink(&cached, &installed).unwrap();
    assert_eq!(machine.verdicts("", ""), ["linked fails", "fine runs"]);

    std::fs::remove_file(cached).unwrap();
    machine.run("", "").exits(1).prints("unread  linked");
}

#[test]
fn pyenv_leads_to_its_choice_and_another_wrapper_is_not_passed_over() {
    let machine = Machine::with_gpus(&[100_300]).install_in(
        "pyenv/versions/3.12.1/lib/python3.12/site-packages",
        "chosen",
        &lacking_code(),
    );
    machine.0.write("rocm/lib/libx.so", library(&["gfx1030"]));
    for program in ["pyenv/shims/python3", "pyenv/versions/3.12.1/bin/python3", "wrap/python3"] {
        machine.0.write(program, "");
    }
    machine.0.write("pyenv/version", "3.12.1\n");
    let verdicts = |variables: &str| machine.verdicts(&format!("VIRTUAL_ENV= {variables}"), "");
    assert_eq!(verdicts("PATH=pyenv/shims"), ["chosen fails", "libx.so runs"]);
    assert_eq!(verdicts("PATH=pyenv/shims PYENV_VERSION=system"), ["libx.so runs"]);
    machine.run("VIRTUAL_ENV= PATH=wrap", "").exits(1).prints("unread  wrap/python3");
}

#[test]
fn an_environment_may_have_its_packages_on_another_disk() {
    let machine = with_one_that_runs().install("old", &lacking_code());
    std::fs::rename(machine.0.path("venv/lib"), machine.0.path("disk")).unwrap();
    symlink("../disk", machine.0.path("venv/lib")).unwrap();
    assert_eq!(machine.verdicts("", ""), ["old fails", "fine runs"]);
    assert_eq!(machine.verdicts("", "venv"), ["old fails", "fine runs"]);
}

#[test]
fn an_empty_library_keeps_its_package_from_running() {
    let files = [("a/a.so", library(&["gfx1030"])), ("a/b.so", Vec::new())];
    with_one_that_runs().install("a", &files).run("", "").exits(1).prints("unread  a");
}
