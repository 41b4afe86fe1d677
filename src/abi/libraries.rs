//! The names of ROCm's libraries and of their symbols, and the libraries that any system has.

/// How the names of ROCm's libraries start, without `lib` and in lower case.
#[rustfmt::skip]
const ROCM: &[&str] = &[
    "amdhip64", "amd_comgr", "amd_smi", "hsa-runtime64", "hsakmt", "hipblas", "hipfft", "hiprand",
    "hiprtc", "hipsolver", "hipsparse", "hiptensor", "miopen", "migraphx", "rccl", "rocblas",
    "rocdecode", "rocfft", "rocjpeg", "rocm_kpack", "rocm_smi64", "rocprofiler", "rocrand",
    "rocsolver", "rocsparse", "roctracer64", "roctx64",
];

const GLIBC: &[&str] = &["anl", "c", "dl", "m", "mvec", "nsl", "pthread", "resolv", "rt", "util"];

/// A Linux that runs ROCm has these too. They are the compiler's, those that a manylinux
/// wheel may take from the system, and those that AMD's own runtime and compiler need.
#[rustfmt::skip]
const LINUX: &[&str] = &[
    "atomic", "crypt", "gcc_s", "gomp", "stdc++",
    "expat", "gl", "glib-2", "gobject-2", "gthread-2", "ice", "sm", "x11", "xext", "xrender", "z",
    "bz2", "drm", "drm_amdgpu", "elf", "lzma", "numa", "tinfo", "zstd",
];

/// Windows has these, or Microsoft's runtime for Visual C++, which a program's installer brings.
#[rustfmt::skip]
const WINDOWS: &[&str] = &[
    "advapi32", "bcrypt", "bcryptprimitives", "cfgmgr32", "combase", "comctl32", "comdlg32",
    "crypt32", "d3d9", "d3d11", "d3d12", "d3dcompiler_47", "dbghelp", "dnsapi", "dwmapi", "dxcore",
    "dxgi", "gdi32", "imagehlp", "imm32", "iphlpapi", "kernel32", "kernelbase", "mpr", "msvcrt",
    "mswsock", "ncrypt", "netapi32", "normaliz", "ntdll", "ole32", "oleaut32", "opengl32", "pdh",
    "powrprof", "propsys", "psapi", "rpcrt4", "secur32", "setupapi", "shell32", "shlwapi",
    "ucrtbase", "user32", "userenv", "uxtheme", "version", "winhttp", "wininet", "winmm",
    "wintrust", "wldap32", "ws2_32", "wsock32", "wtsapi32",
];
const WINDOWS_FAMILIES: &[&str] =
    &["api-ms-", "ext-ms-", "concrt14", "msvcp14", "python3", "vcomp14", "vcruntime14"];

/// The name without its folder, its `lib` and all from its first dot on, in lower case.
pub(crate) fn stem(name: &str) -> String {
    let name = name.rsplit('/').next().unwrap_or_default();
    let name = name.strip_prefix("lib").unwrap_or(name);
    name.split('.').next().unwrap_or_default().to_ascii_lowercase()
}

pub(crate) fn is_of_rocm(name: &str) -> bool {
    let stem = stem(name);
    ROCM.iter().any(|start| stem.starts_with(start))
}

/// It may have a version, or the hash that auditwheel adds.
pub(crate) fn is_hip(name: &str) -> bool {
    stem(name).starts_with("amdhip64")
}

/// Whether two names differ at most in their versions.
pub(crate) fn is_same_library(one: &str, other: &str) -> bool {
    stem(one) == stem(other) || (is_hip(one) && is_hip(other))
}

pub(crate) fn is_hsa(name: &str) -> bool {
    stem(name).starts_with("hsa-runtime64")
}

/// The number in `libamdhip64.so.7` or `amdhip64_7.dll`. A name without one fits any release.
pub(crate) fn major_version(name: &str) -> Option<u16> {
    let (_, version) = name.split_once(".so.").or(name.split_once("amdhip64_"))?;
    version.split('.').next()?.parse().ok()
}

/// Whether a package may count on the system, or the Python that imports it, to have this library.
pub(crate) fn is_on_any_system(name: &str) -> bool {
    let stem = stem(name);
    if name.ends_with(".dll") || name.ends_with(".drv") {
        return WINDOWS.contains(&&*stem) || WINDOWS_FAMILIES.iter().any(|it| stem.starts_with(it));
    }
    let is_usual = LINUX.contains(&&*stem) || stem.starts_with("python3");
    !name.contains('/') && (is_usual || is_of_glibc(name))
}

pub(crate) fn is_of_glibc(name: &str) -> bool {
    GLIBC.contains(&&*stem(name)) || is_in_every_process(name)
}

/// A program has loaded these before it opens any library.
pub(crate) fn is_in_every_process(name: &str) -> bool {
    name == "libc.so.6" || name.starts_with("ld-linux") || name.starts_with("ld64.so")
}

/// Each source file of HIP refers to its bundle by such a name.
pub(crate) fn is_fat_binary(symbol: &str) -> bool {
    symbol.starts_with("__hip_fatbin")
}

/// Whether a name that starts with these bytes is one of HIP's or HSA's. That of `hipblasCreate` is not.
pub(crate) fn is_symbol_to_check(start: &[u8]) -> bool {
    let start = start.strip_prefix(b"__").unwrap_or(start);
    matches!(start, [b'h', b'i', b'p', b'A'..=b'Z', ..])
        || start.starts_with(b"hsa_")
        || start.starts_with(b"hip_fatbin")
}
