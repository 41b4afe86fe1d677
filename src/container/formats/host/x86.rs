//! Follows x86-64 code, to see which constants it passes to imported functions.

use hashbrown::HashSet;
use iced_x86::{
    Decoder, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};

use super::image::Image;

/// The constant in each general register, by its number.
type Registers = [Option<u64>; 16];

const RCX: usize = 1;
const RDI: usize = 7;
const CALLER_SAVED: [usize; 9] = [0, 1, 2, 6, 7, 8, 9, 10, 11];

pub(super) struct Call<'a> {
    pub import: &'a [u8],
    /// The first argument and the fourth, if they are constants.
    pub first: Option<u64>,
    pub fourth: Option<u64>,
}

pub(super) struct Tracer<'i, 'a> {
    image: &'i Image<'a>,
    /// The bytes of code that may still be read, which keeps the work linear.
    bytes_left: usize,
    info: InstructionInfoFactory,
}

/// A way through the code that has yet to be followed.
#[derive(Clone, Copy)]
struct Path {
    address: u64,
    registers: Registers,
    has_called_import: bool,
    /// Without optimisation, a constructor leaves the work to a second function.
    is_in_callee: bool,
}

impl<'i, 'a> Tracer<'i, 'a> {
    pub fn new(image: &'i Image<'a>) -> Self {
        Self { image, bytes_left: image.bytes.len(), info: InstructionInfoFactory::new() }
    }

    /// The calls that a function makes to the image's imports. A path ends where it calls anything
    /// else first, so other constructors cost little. `None` if the code cannot be followed.
    pub fn calls(&mut self, address: u64) -> Option<Vec<Call<'a>>> {
        let start =
            Path { address, registers: [None; 16], has_called_import: false, is_in_callee: false };
        let mut calls = Vec::new();
        let mut paths = vec![start];
        let mut seen = HashSet::new();
        while let Some(path) = paths.pop() {
            if seen.insert((path.address, path.has_called_import)) {
                self.follow(path, &mut calls, &mut paths)?;
            }
        }
        Some(calls)
    }

    /// Goes to the end of a basic block.
    fn follow(
        &mut self,
        mut path: Path,
        calls: &mut Vec<Call<'a>>,
        paths: &mut Vec<Path>,
    ) -> Option<()> {
        for instruction in self.decoder(path.address)? {
            self.bytes_left = self.bytes_left.checked_sub(instruction.len())?;
            let flow = instruction.flow_control();
            let branch = Path { address: instruction.near_branch_target(), ..path };
            if flow == FlowControl::Next {
                self.step(&instruction, &mut path.registers);
                continue;
            } else if instruction.is_invalid() {
                return None;
            } else if let Some(import) = self.import(&instruction) {
                calls.push(Call {
                    import,
                    first: path.registers[RDI],
                    fourth: path.registers[RCX],
                });
                path.has_called_import = true;
            } else if flow == FlowControl::Call && path.has_called_import && !path.is_in_callee {
                paths.push(Path { is_in_callee: true, ..branch });
            } else if matches!(
                flow,
                FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch
            ) {
                paths.push(branch);
            }
            match flow {
                FlowControl::Call | FlowControl::IndirectCall if path.has_called_import => {
                    for number in CALLER_SAVED {
                        path.registers[number] = None;
                    }
                }
                FlowControl::ConditionalBranch => {
                    paths.push(Path { address: instruction.next_ip(), ..path });
                    break;
                }
                _ => break,
            }
        }
        Some(())
    }

    fn decoder(&self, address: u64) -> Option<Decoder<'a>> {
        Decoder::try_with_ip(64, self.image.segments.at(address)?, address, 0).ok()
    }

    /// The function that a call or jump reaches through its slot, or through a stub that jumps there.
    fn import(&self, instruction: &Instruction) -> Option<&'a [u8]> {
        let jump = match instruction.op0_kind() {
            OpKind::NearBranch64 => {
                // mold's stubs first load the slot's number.
                let mut stub = self.decoder(instruction.near_branch_target())?.into_iter().take(3);
                let is_lead = |it: &Instruction| {
                    it.mnemonic() == Mnemonic::Endbr64 || it.op0_register() == Register::R11D
                };
                stub.find(|it| !is_lead(it)).filter(|it| it.is_jmp_near_indirect())?
            }
            _ => *instruction,
        };
        let slot = jump.is_ip_rel_memory_operand().then(|| jump.ip_rel_memory_address())?;
        self.image.imports.get(&slot).copied()
    }

    fn step(&mut self, instruction: &Instruction, registers: &mut Registers) {
        let to = instruction.op0_register();
        let from = instruction.op1_register();
        let value = match instruction.mnemonic() {
            Mnemonic::Lea => {
                instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address())
            }
            Mnemonic::Mov if from.is_gpr() => registers[from.full_register().number()],
            Mnemonic::Mov => instruction.try_immediate(1).ok(),
            _ => None,
        };
        for used in self.info.info(instruction).used_registers() {
            if used.register().is_gpr()
                && !matches!(used.access(), OpAccess::Read | OpAccess::CondRead)
            {
                registers[used.register().full_register().number()] = None;
            }
        }
        if to.is_gpr64() {
            registers[to.number()] = value.or(registers[to.number()]);
        } else if to.is_gpr32() && value.is_some() {
            registers[to.number()] = value.map(|value| value & 0xffff_ffff);
        }
    }
}
