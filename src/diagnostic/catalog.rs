//! The rules' names, default levels, what they block, and texts. A name, once released, stays.
//!
//! An error needs a basis. A case of its rule to which that basis does not apply is raised with
//! `Fault::unproven`, and is a warning.

use super::rule::{Basis, Blocks, RuleText, Severity};

const ERROR: Option<Severity> = Some(Severity::Error);
const WARNING: Option<Severity> = Some(Severity::Warning);
const OFF: Option<Severity> = None;

macro_rules! catalog {
    ($($family:literal { $($rule:ident $name:literal $severity:ident $(blocks $blocks:ident)?
        meaning: $meaning:literal cause: $cause:literal cure: $cure:literal
        $([basis: $basis:ident $evidence:literal])?)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Rule { $($($rule,)*)* }

        impl Rule {
            pub const ALL: &[Self] = &[$($(Self::$rule,)*)*];

            pub fn text(self) -> &'static RuleText {
                match self {
                    $($(Self::$rule => &const { RuleText {
                        name: $name,
                        family: $family,
                        severity: $severity,
                        blocks: [$(Blocks::$blocks,)? Blocks::Nothing][0],
                        meaning: $meaning,
                        cause: $cause,
                        cure: $cure,
                        basis: [$(Some((Basis::$basis, $evidence)),)? None][0],
                    } },)*)*
                }
            }
        }
    };
}

catalog! {
"Handles" {
    HandleUnbound "handle-unbound" ERROR
    meaning: "A runtime handle is left for the OpenCL runtime to fill. Any other HSA program gets a null handle."
    cause: "Compilers leave handles zero, and the object has not been patched."
    cure: "Run `kdbind patch`, or pass `--allow handle-unbound` if only AMD's OpenCL runtime loads this file."
    [basis: Run "With the runtime's fill left out, the first enqueue through the handle faults."]

    HandleOrphan "handle-orphan" ERROR
    meaning: "No kernel names a handle, so it stays null and an enqueue through it faults."
    cause: "The handle was declared in source, or clang 15 at `-O0` left the key out of the metadata."
    cure: "Name its kernel with `kdbind patch --bind HANDLE=KERNEL`, or rebuild with another compiler version."
    [basis: Run "A kernel that is declared in source is enqueued only after `--bind`. Before that, its handle is null and the enqueue faults."]

    HandleUndefined "handle-undefined" ERROR
    meaning: "A kernel's metadata names a handle that the object does not define as a variable."
    cause: "The handle is only declared, its object file was left out of the link, or its symbol was stripped."
    cure: "Link the object file that defines the handle, and patch before you strip."
    [basis: Source "`LightningKernel::postLoad` in CLR fails when it cannot find the symbol that the metadata names."]

    HandleInvalid "handle-invalid" ERROR
    meaning: "A handle has neither 8 bytes nor at least 16, or lies outside the object's data or on top of a function."
    cause: "Assembly gave the symbol a wrong `.size` or section, or the file is damaged."
    cure: "Define the handle as a 16-byte variable."
    [basis: Source "`LightningKernel::postLoad` in CLR copies as many bytes as the symbol has to its address. So it leaves a short handle incomplete, and overwrites whatever a misplaced one lies on."]

    HandleLocal "handle-local" ERROR
    meaning: "The metadata tells the runtime to look up a handle whose symbol is local. The lookup fails, and the program with it."
    cause: "A version script or an LTO partition made the symbol local."
    cure: "Run `kdbind patch` without `--keep-metadata`: a bound handle needs no lookup."
    [basis: Run "`clCreateKernelsInProgram` fails for an object whose handles a version script made local."]

    HandleDangling "handle-dangling" ERROR
    meaning: "A handle points at something that is not a kernel descriptor."
    cause: "Its initial value or its relocation is wrong, or the file was changed after it was patched."
    cure: "Link again, and patch the linker's output."
    [basis: Run "The device's scheduler launches whatever the handle points at. With a null pointer there, the launch faults."]

    HandleWrongKernel "handle-wrong-kernel" ERROR
    meaning: "A handle points at the descriptor of another kernel than the one that the metadata or its name gives."
    cause: "A wrong `--bind`, or the file was changed after it was patched."
    cure: "Link again and patch again. If the names mislead, `--against ORIGINAL` judges by the metadata instead."
    [basis: Run "An enqueue through such a handle starts the other kernel, and the program gives wrong results."]

    HandleSizes "handle-sizes" ERROR
    meaning: "A bound handle holds other sizes than its kernel's descriptor, so the child gets the wrong amount of scratch or LDS."
    cause: "The sizes were written by other means, or the file was changed after it was patched."
    cure: "Link again, and patch the linker's output."
    [basis: Run "The device's scheduler launches a child with the sizes in its handle, and the child faults when one is too small."]

    HandleShared "handle-shared" ERROR
    meaning: "Several kernels share one handle, or two handles overlap. At most one of the enqueues starts the right kernel."
    cause: "The linker folded the all-zero handles, or two files have blocks of the same name and `-z muldefs` hid the clash."
    cure: "Link without `--ignore-data-address-equality` and `-z muldefs`, and give each kernel a handle of its own."
    [basis: Source "`LightningKernel::postLoad` in CLR writes each kernel's values to its handle, so the last kernel overwrites the others."]

    HandleUnrelocated "handle-unrelocated" ERROR
    meaning: "A handle holds an address that no relocation adjusts, so it is wrong wherever the object is loaded."
    cause: "A tool wrote the descriptor's link-time address into the file, or the relocation was lost."
    cure: "Link again, and bind the handle with `kdbind patch`."
    [basis: Source "`ExecutableImpl::LoadSegmentsV2` in ROCr copies the bytes to an address that it picks at each load, and only a relocation adjusts them."]

    HandleMisaligned "handle-misaligned" WARNING
    meaning: "A handle is not aligned to 8 bytes. Device code that assumes the alignment may read other bytes."
    cause: "The handle was declared as an array of bytes, or packed."
    cure: "Align the handle to 8 bytes."

    DynamicStack "dynamic-stack" WARNING
    meaning: "An enqueued kernel has a dynamic stack. The runtime adds room for one at a launch from the host, but not at an enqueue from the device."
    cause: "The kernel recurses, calls through a pointer or uses `alloca`, or it was compiled at `-O0`."
    cure: "Compile with optimisation, and keep recursion and indirect calls out of enqueued kernels."

    EnqueueArguments "enqueue-arguments" WARNING
    meaning: "A kernel reaches a handle but lacks the `hidden_completion_action` or `hidden_default_queue` argument. Its children would never start."
    cause: "The compiler did not see the enqueue, or the kernel was built without the device library."
    cure: "Compile with `-cl-std=CL2.0` and the device library. Allow the rule if the kernel only reads the handle."

    HandleUnused "handle-unused" WARNING
    meaning: "No code and no pointer refers to a handle."
    cause: "From LLVM 21, a block keeps its handle when it is only queried or its enqueue is optimised away."
    cure: "Remove the block if it is dead, or allow the rule."

    PatchUnfaithful "patch-unfaithful" ERROR
    meaning: "After a load, the file's code, data, notes or kernels differ from what the runtime would have made of the file given to `--against`, or code that the original has is gone."
    cause: "The two files come from different links, something else changed the patched one, or kdbind 0.3.0 or earlier made the patch and moved a note such as the build id."
    cure: "Patch the original again."
    [basis: Damage "The file is not what `--against` says it must be: the original with its handles filled."]

    TableMoved "table-moved" WARNING
    meaning: "Compared with the file given to `--against`, dynamic tables such as `.dynsym` have moved. Device code that reads one of them gets other bytes."
    cause: "kdbind 0.3.0 or earlier made the patch."
    cure: "Patch the original again, or allow the rule if no kernel reads those tables."
}
"Loading" {
    FileDamaged "file-damaged" ERROR blocks Listing
    meaning: "The file is truncated, or its headers point outside it."
    cause: "A copy or a build was interrupted, or the file was corrupted."
    cure: "Build or copy the file again."
    [basis: Damage "The file lacks bytes that its headers describe, or two of its parts claim the same bytes."]

    LimitExceeded "limit-exceeded" ERROR blocks Listing
    meaning: "The file is past one of kdbind's limits on size, count and nesting, and was not checked."
    cause: "The file is damaged, or what is compressed in it is unusually large."
    cure: "If the file is sound and the limit is the inflated size, raise it with `--max-inflated`."
    [basis: Unchecked "Nothing is known to be wrong, but kdbind does not pass what it has not checked."]

    ObjectUnlinked "object-unlinked" ERROR
    meaning: "The file is a relocatable object, which no runtime loads."
    cause: "It comes from `clang -c` or `ld.lld -r`."
    cure: "Link it with `ld.lld -shared` first."
    [basis: Run "The OpenCL runtime fails to build a program from an unlinked object."]

    DebugOnly "debug-only" ERROR
    meaning: "The file has debug information but no code or data."
    cause: "It comes from `objcopy --only-keep-debug`."
    cure: "Name the code object that it belongs to instead."
    [basis: Run "The OpenCL runtime fails to build a program from such a file."]

    HeaderInvalid "header-invalid" ERROR blocks Trusting
    meaning: "The ELF header, or the version note of code object version 2, has a value that the loader rejects."
    cause: "The file is damaged, a tool reset its OS ABI or ABI version byte, or it has a code object version outside 2 to 6."
    cure: "Build it again with `-mcode-object-version` 2 to 6, and link with `ld.lld -shared`."
    [basis: Source "`ExecutableImpl::LoadCodeObject` in ROCr fails unless it can read the header, and knows the code object version and the target that it gives."]

    SectionHeadersMissing "section-headers-missing" ERROR blocks Binding
    meaning: "The file has no section headers. The loader finds symbols and relocations through them."
    cause: "`objcopy --strip-sections` or `sstrip` removed them."
    cure: "Drop `--strip-sections`; `--strip-debug` is safe."
    [basis: Run "The OpenCL runtime fails to build a program from an object without section headers."]

    SymtabMissing "symtab-missing" ERROR
    meaning: "The file has no `.symtab` or no `.strtab`. The loader finds kernels there, not in `.dynsym`."
    cause: "It was linked with `-s`, or stripped."
    cure: "Drop `-s`, `--strip-all` and `--strip-unneeded`; `--strip-debug` is safe."
    [basis: Run "The OpenCL runtime does not load a stripped object."]

    SectionInvalid "section-invalid" ERROR blocks Trusting
    meaning: "A section header has a type, name, link, flag or size that the loader cannot follow."
    cause: "The file is damaged, or a tool rewrote it wrongly."
    cure: "Link it again."
    [basis: Damage "The section header breaks the ELF format. The loader follows such headers without checking them."]

    SegmentBase "segment-base" ERROR blocks Binding
    meaning: "The first loaded segment is not at address 0. The loader then computes every `R_AMDGPU_RELATIVE64` wrongly."
    cause: "The link used `--image-base`, `-n`, `-N`, or a script that leaves the headers out."
    cure: "Link without `--image-base`, `-n` (`--nmagic`) and `-N` (`--omagic`), and start a linker script at `SIZEOF_HEADERS`."
    [basis: Run "The OpenCL runtime aborts in ROCr's loader on an object that was linked with `--image-base`."]

    SegmentBounds "segment-bounds" ERROR blocks Trusting
    meaning: "A segment lies outside the file, overlaps another, or ends past the image, whose size the loader takes from the last segment."
    cause: "The file is damaged, or its segments are out of order."
    cure: "Link it again."
    [basis: Damage "The program headers describe bytes that the file or the image does not have."]

    AddressMismatch "address-mismatch" ERROR blocks Trusting
    meaning: "A section's file offset and its address disagree, so the loader puts other bytes at that address."
    cause: "The file is damaged, or a tool moved a section and not its segment."
    cure: "Link it again."
    [basis: Damage "The section headers and the program headers give different contents for one address."]

    HeadersDisagree "headers-disagree" ERROR blocks Trusting
    meaning: "Section headers and program headers disagree: a section is in no segment, or `PT_NOTE` does not match the note sections."
    cause: "A tool such as `objcopy --update-section` changed one kind of header and not the other."
    cure: "Link it again, and leave its loaded sections as the linker wrote them."
    [basis: Damage "The two kinds of header describe different files. ROCr reads the sections, and comgr the segments."]

    DataPastEnd "data-past-end" ERROR
    meaning: "Data lies past the size that the runtime computes for the file, which is the end of the section header table or of the last section after it."
    cause: "A tool appended to the file and left the section header table in the middle."
    cure: "Link it again, or rewrite it with `llvm-objcopy`, which puts the table last."
    [basis: Source "`ElfSize` in ROCr computes the file's size in this way, and the loader reads no further."]

    DynamicMismatch "dynamic-mismatch" WARNING
    meaning: "The dynamic tags describe other tables than the section headers do. AMD's loader does not read the tags, but other tools do."
    cause: "A tool moved or resized a table and left `.dynamic` as it was."
    cure: "Link it again."

    SymbolUndefined "symbol-undefined" ERROR
    meaning: "The loader needs a symbol that the object does not define. The load fails unless the program has defined it first."
    cause: "A library, such as the sanitizer runtime, was left out of the link."
    cure: "Link with `--no-undefined` to see what is missing. Allow the rule if the program defines the symbol before the load."
    [basis: Run "The OpenCL runtime fails to build a program from an object with an undefined variable."]

    SymbolInvalid "symbol-invalid" ERROR
    meaning: "A symbol that the loader reads has a name, section, address or alignment that is out of bounds."
    cause: "The file is damaged, or a variable is an absolute symbol."
    cure: "Link it again, with each exported variable in a section."
    [basis: Damage "The symbol lies outside the tables or the sections that it refers to."]

    SymbolDuplicate "symbol-duplicate" ERROR
    meaning: "Two symbols that the loader registers have the same name, which fails the load."
    cause: "Symbols were renamed after the link, or two version 2 kernels are local and have one name."
    cure: "Give them different names."
    [basis: Source "`ExecutableImpl::LoadDefinitionSymbol` in ROCr fails with `HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED`."]

    SymbolTablesDisagree "symbol-tables-disagree" ERROR blocks Trusting
    meaning: "`.symtab` and `.dynsym` give a symbol different addresses. The runtime uses the first and device code the second."
    cause: "The file is damaged, or a tool edited only one table."
    cure: "Link it again."
    [basis: Damage "The file gives two addresses for one symbol."]

    RelocationType "relocation-type" ERROR
    meaning: "A dynamic relocation has a type, a kind of symbol or a value that the loader rejects. It takes `ABS32_LO`, `ABS32_HI`, `ABS32`, `ABS64` and `RELATIVE64`."
    cause: "Code that is not position-independent was linked with `-z notext`, or a tool blanked a relocation."
    cure: "Compile with `-fPIC`, and link without `-z notext`."
    [basis: Source "`ExecutableImpl::ApplyDynamicRelocation` in ROCr fails for every other type or kind of symbol, and for an absolute value of 0."]

    RelocationTable "relocation-table" ERROR blocks Binding
    meaning: "Relocations are in a table that the loader silently ignores, so their targets keep wrong values. It applies only `SHT_RELA`."
    cause: "The link asked for REL, RELR or Android relocations."
    cure: "Link without `-z rel`, `-z pack-relative-relocs` and `--pack-dyn-relocs`."
    [basis: Source "`ExecutableImpl::ApplyRelocations` in ROCr goes through the `SHT_RELA` sections alone."]

    RelocationBounds "relocation-bounds" ERROR blocks Trusting
    meaning: "A relocation uses a symbol that does not exist, or writes outside the code and data or into a kernel descriptor."
    cause: "The file is damaged."
    cure: "Link it again."
    [basis: Damage "The relocation refers to a symbol or a place that the file does not have, or overwrites a structure that the runtime reads."]

    VersionNoteHidden "version-note-hidden" WARNING
    meaning: "In code object version 2, another note section follows the one with the version. From ROCm 5.5 the loader looks only in the last."
    cause: "The link used `--build-id`."
    cure: "Link with `--build-id=none`, or use a later code object version."

    GpuMissing "gpu-missing" ERROR
    meaning: "The ELF header names no GPU that runs HSA code, and the loader rejects the object."
    cause: "It was compiled without `-mcpu`, or an LTO link was not told the GPU."
    cure: "Compile with `-mcpu=GPU`, and for LTO also link with `-plugin-opt=mcpu=GPU`."
    [basis: Run "The OpenCL runtime fails to build a program from an object whose header names no GPU."]

    GpuUnknown "gpu-unknown" WARNING
    meaning: "kdbind does not know the GPU, so it cannot check the LDS size or read the code."
    cause: "The GPU is newer than kdbind."
    cure: "Update kdbind, or allow the rule."

    RocmRelease "rocm-release" ERROR
    meaning: "The ROCm release given to `--rocm` cannot run the code."
    cause: "The GPU, the code object version, the bundle's compression, an argument kind or a relocation is newer than that release, or was dropped."
    cure: "Build with that release's compiler, or require another release."
    [basis: Source "Each row of the manual's table of releases says whether that release was run or its source was read."]
}
"Metadata" {
    MetadataMissing "metadata-missing" ERROR
    meaning: "The object has no metadata note, so the OpenCL and HIP runtimes find no kernel in it."
    cause: "Assembly has no `.amdgpu_metadata` block, or the `.note` section was removed."
    cure: "Keep `.note`, and describe each assembly kernel in `.amdgpu_metadata`."
    [basis: Run "The OpenCL runtime fails to build a program from an object without the note."]

    NoteChainBroken "note-chain-broken" ERROR blocks Listing
    meaning: "The notes do not fill their segment or section exactly. comgr then reads no metadata at all."
    cause: "A build id has a length that is no multiple of 4, or a tool resized a note section and left `PT_NOTE` as it was."
    cure: "Link again, with `--build-id=sha1` or a build id of a multiple of 4 bytes, and leave `.note` as it is."
    [basis: Source "`getElfMetadataRoot` in comgr fails when the notes of a segment cannot be read to its end."]

    MetadataInvalid "metadata-invalid" ERROR blocks Listing
    meaning: "A metadata note is not a MessagePack or YAML map that comgr can read."
    cause: "The file is damaged, or a tool edited the note wrongly."
    cure: "Build it again."
    [basis: Source "`processNote` in comgr passes over a note that it cannot parse, so the kernels in it are lost."]

    NoteDropped "note-dropped" ERROR
    meaning: "comgr silently drops a later metadata note, and the runtime never sees its kernels."
    cause: "The linked objects have different metadata versions or `printf` lists, or several have version 2 metadata."
    cure: "Compile all inputs for one code object version, and link them as bitcode (`-flto` or `llvm-link`) so that there is one note."
    [basis: Source "`mergeNoteRecords` in comgr merges a note only if its version and its `printf` list agree with the earlier ones."]

    PrintfRepeated "printf-repeated" WARNING
    meaning: "Two metadata notes have the same `printf` list. Current comgr merges them; older ones, such as that of ROCm 5.2, drop the later note and its kernels."
    cause: "LTO partitions each repeat the module's list."
    cure: "Link with `--lto-partitions=1`."

    MetadataKey "metadata-key" ERROR
    meaning: "A key of the metadata that a load or a launch needs is missing, or has a value of the wrong type."
    cause: "The metadata was generated by something other than LLVM, or edited."
    cure: "Add or correct the key."
    [basis: Run "Without such a key, the OpenCL runtime fails to load the program, or a launch faults. A key that no runtime needs is `metadata-incomplete`."]

    KernelNotFound "kernel-not-found" ERROR
    meaning: "The metadata lists a kernel whose descriptor the loader cannot find, which fails the whole program."
    cause: "A version script made the descriptor local, or `--gc-sections` removed it."
    cure: "Export the kernel's `.kd` symbol. For an enqueued kernel whose descriptor is local, `kdbind patch --hide kernels` also mends it."
    [basis: Run "`clCreateKernelsInProgram` fails for an object whose descriptors a version script made local."]

    KernelUnlisted "kernel-unlisted" WARNING
    meaning: "A global kernel descriptor has no metadata entry, so the OpenCL and HIP runtimes cannot launch it. A plain HSA program can."
    cause: "An assembly file has no `.amdgpu_metadata` block, or a note was lost."
    cure: "Describe the kernel in `.amdgpu_metadata`, or make its symbols local."

    KernelDuplicate "kernel-duplicate" ERROR
    meaning: "Two different kernels have the same name in the metadata. The runtime keeps the last, so a launch may start the wrong one."
    cause: "A generator gave two kernels one `.name`, or an entry was copied."
    cure: "Give each kernel a `.name` of its own."
    [basis: Source "`Program::createKernelMetadataMap` in CLR keeps one entry for each name."]
    KernelSizes "kernel-sizes" ERROR
    meaning: "The metadata and the descriptor disagree on a kernel's private or group segment size."
    cause: "Assembly states each size twice, and the two differ."
    cure: "Make the metadata agree with the `.amdhsa_kernel` block."
    [basis: Source "`VirtualGPU::submitKernelInternal` in CLR launches with the metadata's sizes, and ROCr gives other programs the descriptor's. A host can make up for a group size with dynamic LDS, so that is a warning unless the kernel is enqueued."]

    WaveSize "wave-size" ERROR
    meaning: "A kernel has a wave size that its GPU lacks, or the metadata and the descriptor disagree on it."
    cause: "Assembly states it twice and the two differ, or the code was generated for another GPU."
    cure: "Make `.wavefront_size` agree with `.amdhsa_wavefront_size32`. Before gfx10 it must be 64, and on gfx125x 32."
    [basis: Damage "The descriptor sets a mode that the AMDGPU ABI does not have for this GPU. The hardware goes by the descriptor alone, so metadata that disagrees with it is a warning."]

    LdsTooLarge "lds-too-large" ERROR
    meaning: "A kernel needs more LDS than its GPU gives a work-group, so no launch of it succeeds."
    cause: "Assembly was written for a larger GPU."
    cure: "Use less local memory, or build for a GPU that has more."
    [basis: Source "`VirtualGPU::submitKernelInternal` in CLR fails a launch that needs more LDS than a compute unit has."]

    DescriptorInvalid "descriptor-invalid" ERROR
    meaning: "A kernel descriptor is misaligned, or is not wholly in loaded data."
    cause: "Assembly lacks `.p2align 6` before `.amdhsa_kernel`, or the file is damaged."
    cure: "Put the descriptor in `.rodata`, aligned to 64 bytes (in version 2: in `.text`, aligned to 256)."
    [basis: Damage "The descriptor is cut short, or lacks the alignment that the AMDGPU ABI requires."]

    EntryPointInvalid "entry-point-invalid" ERROR
    meaning: "A kernel's entry point is not aligned to 256 bytes, or is outside the code."
    cause: "Assembly lacks `.p2align 8` before the kernel, or the file is damaged."
    cure: "Put the kernel in `.text`, aligned to 256 bytes."
    [basis: Damage "The descriptor leads to no code, or to an address that the AMDGPU ABI does not allow."]

    ArgumentOverrun "argument-overrun" WARNING
    meaning: "An argument ends past the kernarg segment, so the runtime may write or the kernel read beyond it."
    cause: "Assembly gained an argument, and `.kernarg_segment_size` stayed."
    cure: "Raise `.kernarg_segment_size`."

    ArgumentKind "argument-kind" ERROR
    meaning: "An argument has a kind that no runtime knows. It is then taken for a plain value that the host must pass."
    cause: "`.value_kind` is misspelt, or the compiler is newer than kdbind."
    cure: "Correct `.value_kind`. Allow the rule if your runtime knows the kind."
    [basis: Run "The OpenCL runtime cannot launch a kernel when the kind of one of its hidden arguments is misspelt."]
    MetadataIncomplete "metadata-incomplete" OFF
    meaning: "A key that LLVM requires is missing or has the wrong type, but no runtime needs it."
    cause: "The metadata was generated by something other than LLVM."
    cure: "Add or correct the key."
    KernargSize "kernarg-size" OFF
    meaning: "The descriptor's kernarg size differs from the metadata's, which is the one that the OpenCL and HIP runtimes use."
    cause: "Assembly has no `.amdhsa_kernarg_size`, so the descriptor says 0."
    cure: "Set `.amdhsa_kernarg_size`."

    MetadataTarget "metadata-target" OFF
    meaning: "`amdhsa.target` is missing, or names another GPU than the ELF header. The runtime goes by the header."
    cause: "The metadata was written for code object version 3."
    cure: "Set `amdhsa.target`."

    MetadataVersion "metadata-version" OFF
    meaning: "`amdhsa.version` belongs to another code object version than the ELF header gives."
    cause: "The metadata was written for an older version and assembled for a newer one."
    cure: "Set `amdhsa.version` to 1.0 for version 3, 1.1 for version 4, and 1.2 after that."
}
"Launches" {
    RegisterCount "register-count" ERROR
    meaning: "A descriptor's register fields contradict each other or the GPU. System SGPRs past the allocation are no finding, since LLVM leaves them there when the code does not use them."
    cause: "A generator or an old compiler wrote the descriptor, or preloaded arguments were left out of the count of SGPRs."
    cure: "Correct the `.amdhsa_kernel` block, and assemble it with a recent LLVM."
    [basis: Damage "The descriptor asks for inputs that do not fit the SGPRs that it counts or that the GPU has, so the kernel starts without them. A field that is merely out of range is a warning."]
    RegisterMetadata "register-metadata" WARNING
    meaning: "The metadata counts more registers than the descriptor allocates. If the metadata is right, the kernel computes wrong results."
    cause: "Assembly states each count twice, and the two differ."
    cure: "Raise `.amdhsa_next_free_vgpr` or `.amdhsa_next_free_sgpr`, or correct the metadata."
    WorkgroupTooLarge "workgroup-too-large" WARNING
    meaning: "The largest work-group that the metadata allows cannot fit the registers. A launch of that size fails."
    cause: "The kernel uses more VGPRs and AGPRs than its launch bounds leave, or `.max_flat_workgroup_size` was never set."
    cure: "Lower `.max_flat_workgroup_size` or `__launch_bounds__`, or use fewer registers."
    ScratchTooLarge "scratch-too-large" ERROR
    meaning: "A wave needs more scratch memory than the runtime gives, so no launch succeeds."
    cause: "The kernel has a very large local array or stack."
    cure: "Move the data to global memory."
    [basis: Source "`GpuAgent::AcquireQueueMainScratch` in ROCr gives no scratch memory to a wave that needs more than `MAX_WAVE_SCRATCH`."]
    RegisterSpills "register-spills" OFF
    meaning: "A kernel spills registers, which is slow."
    cause: "It needs more registers than its launch bounds leave."
    cure: "Lower `__launch_bounds__`, unroll less, or split the kernel."
    UnboundedStack "unbounded-stack" OFF
    meaning: "The compiler could not bound a kernel's stack. The runtime gives it a fixed size, and an overflow corrupts memory."
    cause: "The kernel recurses, calls through a pointer or uses `alloca`."
    cure: "Remove those, or set a stack that is large enough with `hipDeviceSetLimit`."
    NeedsHostcall "needs-hostcall" OFF
    meaning: "A kernel needs hostcall, so its launch fails on a machine without PCIe atomics."
    cause: "It uses `printf`, `assert` or `malloc`, calls through a pointer, or was compiled at `-O0`."
    cure: "Compile with optimisation and `-DNDEBUG`, and with `-mprintf-kind=buffered` if it prints."
}
"Instructions" {
    RegisterOverrun "register-overrun" ERROR
    meaning: "A kernel, or a function that it calls, names a VGPR or AGPR that the kernel's descriptor does not allocate. The GPU then computes wrong results, without a fault. A VGPR that is only past `accum_offset` is a warning, since AMD ships such kernels."
    cause: "An assembly generator counted too few registers, or the function was compiled apart from the kernel."
    cure: "Raise `.amdhsa_next_free_vgpr` or `.amdhsa_accum_offset`, or compile the kernel and its functions together."
    [basis: Damage "The descriptor contradicts its own code, and the hardware allocates registers by the descriptor alone."]
    KernargOverrun "kernarg-overrun" ERROR
    meaning: "A scalar load lies mostly past the end of the kernarg segment, so the kernel reads what nobody has written. It is a warning where compiled code of a version before 5 loads what could be a hidden argument of version 5, since it may not use that."
    cause: "An argument is missing from the metadata, or the device library was built for another code object version."
    cure: "List every argument and raise `.kernarg_segment_size`, or build everything for one code object version."
    [basis: Source "`VirtualGPU::submitKernelInternal` in CLR allocates and copies only as many bytes of arguments as the kernel declares."]
    ScratchOverrun "scratch-overrun" ERROR
    meaning: "A kernel loads or stores at a constant offset past its private segment, which has a fixed size. It then reaches the scratch memory of another wave, or none."
    cause: "Assembly spills more than it declares, or the source has a constant index past the end of a private array."
    cure: "Raise `.amdhsa_private_segment_fixed_size` and the same key in the metadata, or correct the index."
    [basis: Source "`VirtualGPU::submitKernelInternal` in CLR puts the declared size into the dispatch packet, and ROCr sizes each wave's scratch memory by that."]
    RegisterUnset "register-unset" WARNING
    meaning: "An instruction reads a register that neither the hardware nor any instruction of the kernel sets, so it gets what an earlier wave has left there."
    cause: "The descriptor does not ask for an input that the code expects, such as the id of a work-item in y or z, or an operand names the wrong register."
    cure: "Ask for the input in the `.amdhsa_kernel` block, or set the register first."
}
"Containers" {
    CodeUnread "code-unread" ERROR
    meaning: "A package or container cannot be read, so any device code in it goes unchecked. This is only a warning for a package inside a package, which is often test data, and for a file in a folder whose format kdbind does not read or whose name is not that of a package."
    cause: "It is truncated, corrupt or encrypted, or has a format or version that kdbind does not read. A kernel cache of MIOpen or rocFFT is never read."
    cure: "Build, copy or download the file again. If it is test data, `verify --exclude` leaves it out."
    [basis: Damage "A truncated or corrupt package cannot be installed. A format that kdbind does not read is an error only in a named file, which kdbind does not pass unchecked."]

    KpackMissing "kpack-missing" WARNING
    meaning: "A library's device code was moved into kpack archives, and none that has any of it is where the library says."
    cause: "The archives ship in another package, or the library was copied without its `.kpack` folder. The Rust and C functions and standard input see only archives in the same package."
    cure: "Verify the installed tree, with the archives in it, or allow the rule."

    ContainerDamaged "container-damaged" ERROR blocks Trusting
    meaning: "A bundle, offload binary, AOTriton store, Tensile index, ELF host file or static archive is truncated or corrupt, or a container has bytes that belong to no bundle or are no code object."
    cause: "A copy or a build was interrupted, or the file was corrupted."
    cure: "Build or copy the file again."
    [basis: Damage "The container's headers do not describe its bytes."]

    EntryBounds "entry-bounds" ERROR blocks Trusting
    meaning: "An entry lies outside its container."
    cause: "The container is truncated, or its table is corrupt."
    cure: "Build or copy the file again."
    [basis: Damage "The container lacks bytes that its table describes."]

    EntryOverlap "entry-overlap" ERROR blocks Trusting
    meaning: "An entry overlaps another, or the container's header."
    cause: "A tool grew an entry without moving the next, or the table is corrupt."
    cure: "Bundle the code objects again."
    [basis: Damage "Two parts of the container claim the same bytes."]

    BundleHash "bundle-hash" ERROR blocks Trusting
    meaning: "A compressed bundle's hash is not that of its contents."
    cause: "The contents were changed and the header was not, or the file is corrupt."
    cure: "Bundle the code objects again."
    [basis: Damage "The contents are not the ones that the bundler compressed."]

    BundleSize "bundle-size" ERROR blocks Trusting
    meaning: "A compressed bundle's header gives a wrong size."
    cause: "The bundle is truncated, or its contents were changed and the header was not."
    cure: "Bundle the code objects again."
    [basis: Damage "The data does not have the size that the header gives."]

    EntryId "entry-id" ERROR
    meaning: "HIP can never match an entry's id, so it never takes that code object. This is only a warning if it can match another entry of the bundle, or if no release is named and an older one matches this id."
    cause: "The id has a wrong kind or triple or a misspelt feature, or the bundle has too many entries."
    cure: "Write the id as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`."
    [basis: Run "HIP finds no code in a bundle whose only id it cannot match."]
    HostSymbolMissing "host-symbol-missing" WARNING
    meaning: "The host registers a kernel or variable that the code for some GPU lacks. Its first use there fails. Where the host cannot be read, the GPUs of a bundle are compared with each other."
    cause: "The kernel is defined, or its template is instantiated, under an `#if` on `__HIP_DEVICE_COMPILE__` or on the GPU."
    cure: "Let every pass of the compiler see the same kernels and launches, and put the `#if` inside the body."
    EntryTarget "entry-target" ERROR
    meaning: "An entry's id names a target that its code object does not run on. The runtime picks by the id, and then fails to load."
    cause: "The bundler got its inputs and its targets in different orders."
    cure: "Bundle each code object under its own target id."
    [basis: Run "HIP picks the entry by its id, and then fails to load it, even if another entry would fit."]

    EntryTargetLoose "entry-target-loose" WARNING
    meaning: "An entry's id leaves `xnack` or `sramecc` open, but its code object needs one setting. It fails to load on a GPU with the other."
    cause: "The id was written without the feature."
    cure: "Put the feature into the id, as in `gfx90a:xnack+`."

    TargetMissing "target-missing" ERROR
    meaning: "The runtime would find no code for a GPU given to `--expect-target`."
    cause: "The GPU was left out of the build, or the code needs the other `xnack` or `sramecc` setting."
    cure: "Add the GPU to `--offload-arch` or `-mcpu`."
    [basis: Run "HIP fails at the first use of a kernel whose bundle has no code for the GPU."]
}
"Installations" {
    IndexDangling "index-dangling" ERROR
    meaning: "A Tensile index names a file or a kernel that is not there. A GEMM that picks one of those solutions fails. For a GPU's helper kernels and its mapping, which only some calls use, this is a warning."
    cause: "The package was pruned by a pattern, an installation was interrupted, or files of two builds were mixed."
    cure: "Ship all files of a GPU from one build, also the `fallback` ones, or remove that GPU whole."
    [basis: Source "`PlaceholderLibrary` uses the part that it loads without a check, and `SolutionAdapter` returns an error if no loaded module has the kernel."]

    IndexMissing "index-missing" ERROR
    meaning: "rocBLAS, hipBLASLt or hipSPARSELt finds no Tensile index for a GPU given to `--expect-target`. Its first GEMM on that GPU fails. This is only a warning if none of that GPU's Tensile files is there, since they may ship in another package."
    cause: "The index was lost or lies in a folder that the library does not open, the GPU was left out of the build, or the library was copied without its folder."
    cure: "Ship `TensileLibrary_lazy_<gpu>.dat` and the files that it names, or verify the installed tree."
    [basis: Source "rocBLAS's `TensileHost::initialize` aborts if it finds no index for the GPU in its folder."]

    HostUnloadable "host-unloadable" ERROR
    meaning: "The dynamic loader refuses a GPU library or one that it needs, or maps it wrongly. A segment, a section, `PT_PHDR` or the dynamic section is out of place, or the file that is found is no library. A segment that is only larger in the file than in memory is a warning."
    cause: "A tool has moved a part of the file without regard for its address, as GNU strip does in a library that kpack has split and old patchelf does with `PT_PHDR`, or the file is truncated."
    cure: "Take the library from the build again. Strip it before kpack or patchelf changes it, and use a current patchelf."
    [basis: Run "glibc's `dlopen` refuses a segment whose offset and address differ within the page, and a file that is no library. It crashes in code that is mapped from the wrong place. The rest is damage."]

    HostExecutableStack "host-executable-stack" WARNING
    meaning: "A GPU library, or one that it needs, asks for an executable stack. From glibc 2.41 on, `dlopen` refuses it."
    cause: "An object that was linked into it, mostly assembly that embeds a code object, has no `.note.GNU-stack` section."
    cure: "Link with `-Wl,-z,noexecstack`, or run `patchelf --clear-execstack` on the library."

    HostLibraryMissing "host-library-missing" WARNING
    meaning: "The PATH brings its own HIP, but not a library that a GPU library needs. It opens only on a system that happens to have that library."
    cause: "The build machine had the library installed, so nobody saw that the release lacks it."
    cure: "Ship the library, with all that it needs in turn, or tell users to install it."

    HostLibraryUnreachable "host-library-unreachable" WARNING
    meaning: "A needed library is in the PATH, but the dynamic loader does not look there. It is found only if something has loaded it before, or `LD_LIBRARY_PATH` names its folder."
    cause: "The search path still names a folder of the build machine, a link with the library's SONAME was dropped, or a `DT_RUNPATH` was expected to hold for other libraries too."
    cure: "Give the file a path from its own folder, as with `-Wl,-rpath,'$ORIGIN/../lib'` or `patchelf --set-rpath`, and ship the library under the name that is needed."

    HostSymbolUndefined "host-symbol-undefined" ERROR
    meaning: "The library that the loader finds lacks a needed symbol version, or a function of HIP or HSA. Or a file refers to a `__hip_fatbin` that nothing defines. It is a warning where the program may well get another copy of that library."
    cause: "The file was built with a newer library than the one that ships, or one of its source files was compiled for the host alone."
    cure: "Ship the library that the file was built with, or build it with the one that ships."
    [basis: Run "glibc's `dlopen` fails with `version ... not found` or `undefined symbol`."]

    HostTwoHips "host-two-hips" WARNING
    meaning: "One process gets two copies of HIP. Neither knows the kernels, memory or streams of the other, and two copies of LLVM may abort at the start."
    cause: "One library needs HIP under another name than the rest, as `libamdhip64.so` beside `libamdhip64.so.6`, or a wheel brings its own copy although it requires PyTorch."
    cure: "Link all libraries against one copy of HIP. Keep `auditwheel repair` from adding one with `--exclude`."

    HostGlibc "host-glibc" ERROR
    meaning: "A GPU library in a wheel, or one that it needs, needs a newer glibc than the wheel's tag promises. pip installs the wheel on systems on which it does not open. It is a warning if the tag is older than any system that ROCm runs on, which is glibc 2.28, and the library needs at most 2.31."
    cause: "The wheel was built on a newer system than its tag says, and `auditwheel` has not checked it."
    cure: "Build it in the manylinux image of that tag, or give it the tag that `auditwheel show` names."
    [basis: Run "glibc's `dlopen` fails with `version ... not found`."]

    HostRuntime "host-runtime" ERROR
    meaning: "A host file needs a library or a HIP symbol version of another release than that of `--rocm`. The PATH has neither a copy of that library nor a sibling of the file for this release."
    cause: "It was built with another ROCm."
    cure: "Build it with that release, or ship the libraries of ROCm that it needs."
    [basis: Source "The dynamic loader's `_dl_map_object` fails if no library has the name that a file needs, and `_dl_check_map_versions` if that library lacks a version. Each release has only its own."]

    DeviceLinkMissing "device-link-missing" ERROR
    meaning: "A linked host file lists kernels of HIP and has no device code for any of them, so each launch of one fails."
    cause: "Objects of `-fgpu-rdc` were linked by a plain linker, which drops their bitcode."
    cure: "Link with `clang --hip-link -fgpu-rdc --offload-new-driver`, or with `hipcc -fgpu-rdc`."
    [basis: Source "HIP's `hipLaunchKernel` fails for a function that no constructor has registered, and only the device link adds that constructor."]

    WheelWithoutCode "wheel-without-code" ERROR
    meaning: "Under `--expect-target`, a wheel has no device code, although another build of the same project in the PATH has some."
    cause: "The build for one Python or platform found no HIP compiler, and went on without it."
    cure: "Build that wheel again, or leave it out with `--exclude` if it is meant for CPUs."
    [basis: Run "HIP fails at the first use of a kernel that has no code for the GPU, and this wheel has none for any."]
}
"Configuration" {
    ExceptionUnused "exception-unused" WARNING
    meaning: "An exception in `kdbind.toml` matches no finding."
    cause: "The finding was mended, its file or kernel was renamed, or the pattern is wrong."
    cure: "Remove the exception, or correct its `path` or `kernel`."
}
}
