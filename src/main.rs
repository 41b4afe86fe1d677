//! The `kdbind` program.

fn main() -> std::process::ExitCode {
    kdbind::__main()
}
