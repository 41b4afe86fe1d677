//! From the error that a runtime gives to the rules that find its causes.

use std::fmt::Write;

use super::catalog::Rule::{self, *};

pub(crate) struct Symptom {
    /// Parts of the message.
    signs: &'static [&'static str],
    meaning: &'static str,
    /// After `kdbind verify PATH`.
    flags: &'static str,
    rules: &'static [Rule],
}

const MACHINE: &str = "--expect-target GFX --rocm X.Y";

/// The first that fits wins, so one whose message comes with a more general error stands before it.
static SYMPTOMS: &[Symptom] = &[
    Symptom {
        signs: &[
            "TensileLibrary",
            "Could not initialize Tensile",
            "hipBLASLt on an unsupported architecture",
        ],
        meaning: "rocBLAS, hipBLASLt or hipSPARSELt has no index for this GPU, or lacks a file that the index names. PATH should have both the library and its `library` folder.",
        flags: "--expect-target GFX --deny warnings",
        rules: &[IndexMissing, IndexDangling, TargetMissing, ContainerDamaged],
    },
    Symptom {
        signs: &["not page-aligned", "address/offset not properly aligned"],
        meaning: "The dynamic loader refuses a library, because a segment's offset in the file does not fit its address. GNU strip does that to a library that kpack has split.",
        flags: "",
        rules: &[HostUnloadable],
    },
    Symptom {
        signs: &["executable stack"],
        meaning: "A library asks for an executable stack, which `dlopen` refuses from glibc 2.41 on.",
        flags: "--deny warnings",
        rules: &[HostExecutableStack],
    },
    Symptom {
        signs: &[
            "undefined symbol: __hip_fatbin",
            "undefined reference to __hip_fatbin",
            "undefined hidden symbol: __hip_fatbin",
            "__hip_gpubin_handle",
        ],
        meaning: "A source file of the library has no device code: it was compiled for the host alone, or with `-fgpu-rdc` and then linked without the device link.",
        flags: "",
        rules: &[HostSymbolUndefined, DeviceLinkMissing],
    },
    Symptom {
        signs: &[
            "undefined symbol: hip",
            "undefined symbol: __hip",
            "undefined symbol: hsa_",
            "version `hip_",
            "version `ROCR_",
            "specified procedure could not be found",
            "procedure entry point",
            "WinError 127",
        ],
        meaning: "The library was built with a newer ROCm than the one that the process has loaded. That may be the copy which PyTorch or another wheel brings. PATH should have both the library and that copy.",
        flags: "--rocm X.Y --deny warnings",
        rules: &[HostSymbolUndefined, HostRuntime, HostTwoHips],
    },
    Symptom {
        signs: &["version `GLIBC_"],
        meaning: "The library was built on a system with a newer glibc than this one has. Only another build or a newer system helps.",
        flags: "",
        rules: &[HostGlibc, HostSymbolUndefined],
    },
    Symptom {
        signs: &["version `GLIBCXX_", "version `CXXABI_", "version `GCC_"],
        meaning: "The process has loaded an older C++ library than a file needs. Mostly that is the copy of a conda environment, which hides the system's.",
        flags: "--deny warnings",
        rules: &[HostSymbolUndefined],
    },
    Symptom {
        signs: &["inconsistency in registered CommandLine options", "registered more than once"],
        meaning: "Two copies of LLVM are in one process. Mostly each has come with its own HIP and comgr, such as PyTorch's and the system's.",
        flags: "--deny warnings",
        rules: &[HostTwoHips],
    },
    Symptom {
        signs: &["Failed to load COMGR"],
        meaning: "HIP opens `libamd_comgr` by itself when it starts, and has not found it or a library that it needs. A release that brings its own HIP must bring the comgr of the same ROCm.",
        flags: "--rocm X.Y --deny warnings",
        rules: &[HostLibraryMissing, HostLibraryUnreachable, HostRuntime],
    },
    Symptom {
        signs: &[
            "cannot open shared object file",
            "error while loading shared libraries",
            "=> not found",
            "DLL load failed",
            "specified module could not be found",
            "Could not find module",
            "WinError 126",
            ".dll was not found",
        ],
        meaning: "A needed library is not installed, lies where the loader does not look, or is that of another ROCm release. `kdbind doctor` tells which on this machine.",
        flags: "--rocm X.Y --deny warnings",
        rules: &[HostLibraryMissing, HostLibraryUnreachable, HostRuntime],
    },
    Symptom {
        signs: &[
            "invalid ELF header",
            "file too short",
            "wrong ELF class",
            "cannot dynamically load",
            "has no dynamic section",
            "not a valid Win32 application",
        ],
        meaning: "The loader has found a file with the right name that is no library for this machine. Often it is a symbolic link that was installed as text, or a download that was cut short.",
        flags: "--deny warnings",
        rules: &[HostUnloadable, HostLibraryMissing, ContainerDamaged],
    },
    Symptom {
        signs: &["undefined symbol:"],
        meaning: "A library was built with another version of one that it needs, such as another PyTorch. kdbind checks only the symbols of HIP and HSA, and all symbol versions.",
        flags: "--rocm X.Y --deny warnings",
        rules: &[HostSymbolUndefined, HostRuntime],
    },
    Symptom {
        signs: &[
            "hipErrorNoDevice",
            "no ROCm-capable device",
            "No HIP GPUs are available",
            "ROCk module is NOT loaded",
            "Unable to open /dev/kfd",
        ],
        meaning: "The runtime sees no GPU. Mostly the user is not in the groups `render` and `video`, a container lacks `/dev/kfd` and `/dev/dri`, or a variable hides the GPUs; `kdbind doctor` shows what the driver lists. A second copy of HIP can cause it too.",
        flags: "--deny warnings",
        rules: &[HostTwoHips],
    },
    Symptom {
        signs: &[
            "Cannot find Symbol",
            "hipErrorInvalidSymbol",
            "invalid device symbol",
            "hipErrorNotFound",
            "named symbol not found",
            "hipErrorSharedObjectSymbolNotFound",
            "HSA_STATUS_ERROR_INVALID_SYMBOL_NAME",
            "CL_INVALID_KERNEL_NAME",
        ],
        meaning: "The code for this GPU has loaded, but lacks a kernel or variable that the host asks for.",
        flags: "--deny warnings",
        rules: &[HostSymbolMissing, KernelUnlisted, NoteDropped, KernelNotFound, KernelDuplicate],
    },
    Symptom {
        signs: &["hipErrorInvalidDeviceFunction", "invalid device function"],
        meaning: "HIP has no code for this kernel: its bundle has none for the GPU, that code does not load, or it lacks the kernel.",
        flags: "--expect-target GFX --rocm X.Y --deny warnings",
        rules: &[TargetMissing, HostSymbolMissing, EntryId, RocmRelease, KpackMissing, NoteDropped],
    },
    Symptom {
        signs: &[
            "hipErrorNoBinaryForGpu",
            "no kernel image is available",
            "Unable to find code object",
            "No compatible code objects",
            "Cannot find CO in the bundle",
            "HSA_STATUS_ERROR_INVALID_ISA",
            "HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS",
        ],
        meaning: "The runtime found no code for this GPU, or could not load what it found.",
        flags: MACHINE,
        rules: &[
            TargetMissing,
            EntryId,
            EntryTarget,
            EntryTargetLoose,
            RocmRelease,
            KpackMissing,
            SymbolUndefined,
            KernelNotFound,
        ],
    },
    Symptom {
        signs: &[
            "HSA_STATUS_ERROR_VARIABLE_UNDEFINED",
            "HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED",
            "hipErrorSharedObjectInitFailed",
            "shared object initialization failed",
        ],
        meaning: "The loader could not resolve the object's symbols and relocations, or HIP could not load it for another reason.",
        flags: MACHINE,
        rules: &[
            SymbolUndefined,
            SymbolDuplicate,
            RelocationType,
            KernelNotFound,
            RocmRelease,
            TargetMissing,
        ],
    },
    Symptom {
        signs: &[
            "HSA_STATUS_ERROR_INVALID_CODE_OBJECT",
            "hipErrorInvalidImage",
            "device kernel image is invalid",
            "hipErrorInvalidKernelFile",
            "invalid kernel file",
            "CL_INVALID_BINARY",
            "CL_BUILD_PROGRAM_FAILURE",
        ],
        meaning: "The file is damaged or stripped, has no code for this GPU, or is in a form that this release does not read.",
        flags: MACHINE,
        rules: &[
            RocmRelease,
            TargetMissing,
            HeaderInvalid,
            SymtabMissing,
            FileDamaged,
            ContainerDamaged,
            ObjectUnlinked,
            MetadataMissing,
            RelocationType,
        ],
    },
    Symptom {
        signs: &["Pcie atomics not enabled", "hostcall not supported"],
        meaning: "A kernel needs hostcall, which works only with PCIe atomics.",
        flags: "--deny needs-hostcall",
        rules: &[NeedsHostcall],
    },
    Symptom {
        signs: &["hipErrorIllegalState", "operation cannot be performed in the present state"],
        meaning: "HIP could not submit a launch. The kernel needs more LDS than its GPU has, or needs hostcall, which works only with PCIe atomics.",
        flags: "--deny needs-hostcall",
        rules: &[LdsTooLarge, NeedsHostcall],
    },
    Symptom {
        signs: &[
            "HSA_STATUS_ERROR_OUT_OF_RESOURCES",
            "HSA_STATUS_ERROR_OUT_OF_REGISTERS",
            "HSA_STATUS_ERROR_INVALID_ALLOCATION",
            "HSA_STATUS_ERROR_INVALID_PACKET_FORMAT",
            "hipErrorLaunchOutOfResources",
            "too many resources requested",
            "CL_OUT_OF_RESOURCES",
        ],
        meaning: "A launch needs more registers, LDS or scratch memory than the GPU has. The GPU's memory may also just be full.",
        flags: "--deny warnings",
        rules: &[WorkgroupTooLarge, ScratchTooLarge, LdsTooLarge, RegisterCount, WaveSize],
    },
    Symptom {
        signs: &["Unknown Kernel arg metadata", "CL_INVALID_KERNEL_ARGS"],
        meaning: "The runtime does not know the kind of an argument, and so expects the host to pass it.",
        flags: "--rocm X.Y",
        rules: &[ArgumentKind, RocmRelease, MetadataKey],
    },
    Symptom {
        signs: &[
            "Memory access fault",
            "HSA_STATUS_ERROR_MEMORY_FAULT",
            "HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION",
            "hipErrorIllegalAddress",
            "illegal memory access",
        ],
        meaning: "A kernel used a bad address. Mostly that is a bug in its source, but a file can cause it too.",
        flags: "--deny warnings,unbounded-stack",
        rules: &[
            HandleUnbound,
            HandleOrphan,
            HandleSizes,
            DynamicStack,
            UnboundedStack,
            KernelSizes,
            ArgumentOverrun,
            RelocationTable,
            RegisterCount,
            RegisterOverrun,
            KernargOverrun,
            ScratchOverrun,
            RegisterUnset,
        ],
    },
    Symptom {
        signs: &["HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION", "illegal shader instruction"],
        meaning: "The GPU met an instruction that it does not have. Mostly it was given the code of another GPU, by `HSA_OVERRIDE_GFX_VERSION` or by a wrong id in a bundle, and `kdbind doctor` tells whether an override fits. A call through a bad pointer can cause it too.",
        flags: "--expect-target GFX --deny warnings",
        rules: &[
            EntryTarget,
            EntryTargetLoose,
            WaveSize,
            RegisterOverrun,
            RegisterUnset,
            HandleUnbound,
        ],
    },
    // A backtrace of any other error may have this name in it, so it comes last.
    Symptom {
        signs: &["libamdhip64", "amdhip64"],
        meaning: "If that library cannot be opened, either no HIP is installed or the file was built for a release whose HIP has another major version.",
        flags: "--rocm X.Y",
        rules: &[HostRuntime],
    },
];

impl Symptom {
    /// For a message that has a known error in it, in any letter case and with any punctuation.
    pub fn explanation(message: &str) -> Option<String> {
        let plain = |text: &str| {
            text.replace(|c: char| !c.is_ascii_alphanumeric() && c != '=', "").to_ascii_lowercase()
        };
        let message = plain(message);
        let (sign, Self { meaning, flags, rules, .. }) = SYMPTOMS.iter().find_map(|symptom| {
            Some((symptom.signs.iter().find(|sign| message.contains(&plain(sign)))?, symptom))
        })?;
        let command = format!("kdbind verify PATH {flags}");
        let mut text =
            format!("{sign}\n\n{meaning} To find the cause:\n\n  {}\n\n", command.trim_end());
        if flags.contains("GFX") {
            text += "GFX is the GPU, as `rocminfo | grep gfx` names it, and X.Y the ROCm release. ";
        }
        text += "Look for these rules:\n\n";
        for rule in *rules {
            let _ = writeln!(text, "  {:24} {}", rule.name(), rule.gist());
        }
        Some(text)
    }
}
