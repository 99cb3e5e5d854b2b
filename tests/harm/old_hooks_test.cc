// A process in which profd 0.1.0 has left its hooks, or what remained of them, is tracked.

#include <Zydis/Zydis.h>
#include <dlfcn.h>

#include <cstring>

#include "tests/harm/harm_fixture.h"

namespace profd::testing {
namespace {

using std::string_literals::operator""s;

std::string BytesOf(int32_t value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

std::string Jump(VirtualAddress from, VirtualAddress to) { return "\xe9" + BytesOf(to - from - 5); }

// Writes that version's layout into a target's glibc. One instruction of a function is a jump to a
// trampoline in the unused end of the last code page, or a short jump to such a jump in the padding
// before the function. The trampoline undoes the prologue so far, and goes by way of the agent to a
// copy of it. The last data page ends in a signature.
class OldHooks {
 public:
  explicit OldHooks(pid_t pid) : image_(pid) {
    VirtualAddress data_end = 0;
    for (const LoadedImage::Segment& segment : image_.segments()) {
      if (!segment.path.ends_with("/libc.so.6")) continue;
      if (libc_ == 0) libc_ = segment.range.start;
      if (segment.executable) free_ = (segment.range.end + 15) & -16;
      data_end = segment.range.end;
    }
    image_.Write((data_end | 4095) - 7, "older id");
    // With tracking off, the agent only does `jmp *%r11`.
    agent_ = Append("\x41\xff\xe3" + std::string(253, '\xcc'));
  }

  void PlaceLongJump(const char* name) {
    const Site site = AddTrampoline(AddressOf(name), 5);
    Patch(site.address, Jump(site.address, site.trampoline));
  }

  // False if there is no padding for it.
  bool PlaceShortJump(const char* name) {
    const VirtualAddress padding = AddressOf(name) - 5;
    const std::string filler = image_.Read(padding, 5);
    if (filler != "\x0f\x1f\x44\0\0"s && !filler.ends_with("\0\0\0\0"s)) return false;
    const Site site = AddTrampoline(padding + 5, 2);
    image_.Write(padding, Jump(padding, site.trampoline));
    Patch(site.address, "\xeb" + BytesOf(padding - site.address - 2).substr(0, 1));
    return true;
  }

  // A clean stop put back only the instructions.
  void Stop() const {
    for (const auto& [address, original] : replaced_) image_.Write(address, original);
  }

 private:
  struct Site {
    VirtualAddress address;
    VirtualAddress trampoline;
  };

  // This process has the same libc.
  VirtualAddress AddressOf(const char* name) const {
    const void* function = dlsym(dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD), name);
    Dl_info info{};
    dladdr(function, &info);
    return libc_ + (static_cast<const char*>(function) - static_cast<const char*>(info.dli_fbase));
  }

  VirtualAddress Append(const std::string& code) {
    if (free_ % 4096 == 0 || free_ % 4096 + code.size() > 4096) {
      throw std::runtime_error("this libc has no room for the old hooks");
    }
    image_.Write(free_, code);
    return std::exchange(free_, free_ + code.size());
  }

  void Patch(VirtualAddress address, const std::string& bytes) {
    replaced_[address] = image_.Read(address, bytes.size());
    image_.Write(address, bytes);
  }

  ZydisDecodedInstruction Decode(VirtualAddress address) const {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    const std::string code = image_.Read(address, ZYDIS_MAX_INSTRUCTION_LENGTH);
    ZydisDecodedInstruction instruction{};
    ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(), code.size(), &instruction);
    return instruction;
  }

  // For the first instruction that has at least `size` bytes.
  Site AddTrampoline(VirtualAddress entry, size_t size) {
    std::string undo;
    VirtualAddress site = entry;
    ZydisDecodedInstruction instruction{};
    for (; (instruction = Decode(site)).length < size; site += instruction.length) {
      std::string bytes = image_.Read(site, instruction.length);
      if (instruction.mnemonic == ZYDIS_MNEMONIC_PUSH) {
        bytes.back() += 8;  // pop
        undo.insert(0, bytes);
      } else if (bytes.starts_with("\x48\x83\xec")) {
        undo.insert(0, "\x48\x83\xc4" + bytes.substr(3));  // add to %rsp
      }
    }
    // mov $0x80, %r10d; lea 5(%rip), %r11
    const VirtualAddress trampoline = Append(undo + "\x41\xba\x80\0\0\0\x4c\x8d\x1d\x05\0\0\0"s);
    Append(Jump(free_, agent_));
    const VirtualAddress resume = site + instruction.length;
    std::string copy = image_.Read(entry, resume - entry);
    if ((instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0) {
      const auto& raw = instruction.raw;
      const bool is_branch = raw.imm[0].is_relative;
      copy.replace(site - entry + (is_branch ? raw.imm[0].offset : raw.disp.offset), 4,
                   BytesOf((is_branch ? raw.imm[0].value.s : raw.disp.value) + entry - free_));
    }
    Append(copy);
    Append(Jump(free_, resume));
    return {site, trampoline};
  }

  const LoadedImage image_;
  VirtualAddress libc_ = 0;
  VirtualAddress free_ = 0;
  VirtualAddress agent_ = 0;
  std::map<VirtualAddress, std::string> replaced_;
};

using OldHooksTest = HarmFixtureWith<std::string>;

TEST_P(OldHooksTest, DoNotStandInTheWay) {
  HeapTarget& target = StartAwkward();
  OldHooks hooks(target.pid());
  for (const char* name : {"malloc", "calloc", "realloc", "posix_memalign"}) {
    hooks.PlaceLongJump(name);
  }
  SKIP_UNLESS(hooks.PlaceShortJump("free"), "this libc has no padding before free");
  if (GetParam() == "StoppedCleanly") hooks.Stop();
  target.Run("check");
  target.Run("thread work");

  AttachTo(target);
  for (int round = 0; round < 2; ++round) {
    TurnOn(target);
    ExpectExactCount(target);
    TurnOff();
    target.Run("check");
  }
}

INSTANTIATE_TEST_SUITE_P(, OldHooksTest, ::testing::Values("Killed", "StoppedCleanly"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace profd::testing
