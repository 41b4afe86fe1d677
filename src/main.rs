//! The `kdbind` program.

// The unwinder from the static library spares every run the loading of libgcc_s.
#[cfg(all(target_os = "linux", target_env = "gnu", not(debug_assertions)))]
#[allow(unsafe_code)]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

fn main() -> std::process::ExitCode {
    kdbind::__main()
}
