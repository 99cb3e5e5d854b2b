// Runs the input as a DWARF expression, or walks a stack of its making through its code and tables.

#include "symbolizer/elf/elf_writer.h"
#include "symbolizer/unwind/unwinder.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/parts.h"

namespace profd::testing {
namespace {

using std::string_literals::operator""s;

// The code is mapped twice: from a file, and as generated code.
constexpr AddressRange kFileCode = {0x1000, 0x1100};
constexpr AddressRange kGeneratedCode = {0x2000, 0x2100};
constexpr VirtualAddress kStack = 0x7000;
constexpr size_t kDepth = 32;

ThreadState StateOf(std::string_view registers, std::string_view stack) {
  ThreadState state{.stack = AsBytes(stack), .stack_cut = stack.size() % 2 != 0};
  ByteReader reader(AsBytes(registers));
  for (const Register name : {kRip, kRbp, kRbx, kRdi, kR12}) {
    state.registers[name] = reader.Read<uint64_t>();
  }
  state.registers[kStackPointer] = kStack;
  return state;
}

std::string Words(const std::vector<uint64_t>& words) {
  std::string bytes;
  for (const uint64_t word : words) bytes += Raw(word);
  return bytes;
}

std::vector<std::string> ExpressionSeeds() {
  // That of a PLT entry, and one with a load, a loop and a rotation.
  return {
      Pieces({"\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22"s, Words({0x100c})}),
      Pieces({"\x77\x00\x06\x31\x1c\x12\x28\xfa\xff\x9c\x0a\x10\x00\x17\x1e"s, "", Words({3})})};
}

bool FuzzExpression(std::string_view input) {
  const Bytes expression = AsBytes(TakePiece(input));
  const std::string_view registers = TakePiece(input);
  const Frame frame(StateOf(registers, TakePiece(input)));
  const Evaluation result = Evaluate(expression, frame, kStack + 16);
  Require(!result.value || !result.left_the_copy);
  return result.value.has_value();
}

class Program final : public CodeLayout, public MemoryReader {
 public:
  Program(std::string_view code, UnwindTable& table) : code_(code), table_(table) {}

  std::optional<CodeSpan> SpanAt(VirtualAddress address) override {
    if (kGeneratedCode.Contains(address)) return CodeSpan{.range = kGeneratedCode};
    if (!kFileCode.Contains(address)) return std::nullopt;
    return CodeSpan{
        .range = kFileCode, .table = &table_, .offset_bias = kFileCode.start - sizeof(Elf64_Ehdr)};
  }

  size_t Read(VirtualAddress address, std::span<uint8_t> out) const override {
    const uint64_t offset = address - kGeneratedCode.start;
    return offset < code_.size()
               ? code_.copy(reinterpret_cast<char*>(out.data()), out.size(), offset)
               : 0;
  }

 private:
  std::string_view code_;
  UnwindTable& table_;
};

std::string Entry(uint32_t id, const std::string& body) {
  return Raw(static_cast<uint32_t>(sizeof(id) + body.size())) + Raw(id) + body;
}

std::vector<std::string> WalkSeeds() {
  // push rbp; mov rbp, rsp; sub rsp, 16; call; leave; ret
  const std::string function = "\x55\x48\x89\xe5\x48\x83\xec\x10\xe8\0\0\0\0\xc9\xc3\x90"s;
  const std::string rows = "\x41\x0e\x10\x86\x02\x43\x0d\x06\x0a\x4a\x0c\x07\x08\x41\x0b"s;
  // As a signal frame has them.
  const std::string expressions = "\x0f\x03\x77\x00\x06\x10\x06\x02\x77\x10\x10\x10\x02\x77\x18"s;
  const std::string initial = "\x0c\x07\x08\x90\x01";
  const auto eh_frame = [&](const std::string& augmentation, const std::string& program) {
    const std::string common =
        Entry(0, "\x01" + augmentation + "\0\x01\x78\x10\x01\x03"s + initial);
    return common +
           Entry(common.size() + 4, Raw(std::array<uint32_t, 2>{0x1000, 16}) + '\0' + program);
  };
  const std::string common = Entry(UINT32_MAX, "\x04\0\x08\0\x01\x78\x10"s + initial);
  const std::string debug_frame = common + Entry(0, Words({0x1000, 16}) + rows);
  // A header, an index of one function, its record, its frame sizes and its name.
  const std::string go = Words({0x0801'0000'ffff'fff1, 1, 0, 0x1000, 144, 0, 0, 135, 72}) +
                         Raw(std::array<uint32_t, 16>{0, 16, 16, 0, 0, 0, 0, 0, 1}) +
                         "\x02\x01\x30\x0f\0\0\0\0main.f\0"s;
  const std::string stack =
      Words({kStack + 32, 0, kStack + 48, 0x100d, 0, 0, kStack + 64, 0x200d, 0, 0});
  const std::string registers = Words({0x1008, kStack + 16});
  return {Pieces({"\0"s, registers, stack, function, eh_frame("zR", rows)}),
          Pieces({"\0"s, registers, stack, function, eh_frame("zRS", expressions)}),
          Pieces({"\x01", Words({0x1008}), stack, function, "", debug_frame}),
          Pieces({"\0"s, registers, stack, function, "", "", go}),
          Pieces({"\x06", registers, stack, function})};
}

bool FuzzWalk(std::string_view input) {
  const auto options = ByteReader(AsBytes(TakePiece(input))).Read<uint8_t>();
  const std::string_view registers = TakePiece(input);
  const ThreadState state = StateOf(registers, TakePiece(input));
  const std::string_view code = TakePiece(input);
  ElfWriter writer;
  writer.AddCode(kFileCode.start, code);
  for (const char* name : {".eh_frame", ".debug_frame", ".gopclntab"})
    writer.Add(name, TakePiece(input));
  UnwindTable table(OpenInMemory(writer.Finish()), (options & 2) != 0
                                                       ? UnwindTable::Source::kInstructions
                                                       : UnwindTable::Source::kTables);
  Program program(code, table);
  const uint32_t unknown = (options & 1) != 0 ? Frame::Bit(kFramePointer) : 0;
  std::vector<VirtualAddress> frames;
  Unwinder().Unwind(state, program, {.memory = program, .keeps_frame_pointers = (options & 4) == 0},
                    kDepth, frames, {.known_registers = Frame::kAllRegisters & ~unknown});
  Require(!frames.empty() && frames.size() <= kDepth);
  // A frame that no call precedes is moved up by a byte.
  for (const VirtualAddress frame : std::span(frames).subspan(1)) {
    Require(program.SpanAt(frame) || program.SpanAt(frame - 1));
  }
  return frames.size() > 1;
}

const std::array kParts = {Part{ExpressionSeeds, FuzzExpression}, Part{WalkSeeds, FuzzWalk},
                           JvmPart()};

}  // namespace

std::vector<std::string> Seeds() { return SeedsOf(kParts); }

bool Fuzz(std::string_view input) { return FuzzOneOf(kParts, input); }

}  // namespace profd::testing
