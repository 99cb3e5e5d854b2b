#pragma once

#include <string>
#include <utility>
#include <vector>

#include "symbolizer/jit/jitdump/jitdump_format.h"

namespace profd::testing {

// Makes the bytes of a jitdump, as the process `pid` would write them.
struct JitDumpWriter {
  template <typename T>
  static std::string Raw(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof(value)};
  }

  static std::string Record(jitdump::RecordType type, uint64_t stamp, const std::string& body) {
    const auto size = static_cast<uint32_t>(sizeof(jitdump::RecordHeader) + body.size());
    return Raw(jitdump::RecordHeader{type, size, stamp}) + body;
  }

  std::string Header(bool claims_cycle_counter = false) const {
    return Raw(jitdump::FileHeader{.magic = jitdump::kMagic,
                                   .version = 1,
                                   .size = sizeof(jitdump::FileHeader),
                                   .pid = pid,
                                   .flags = claims_cycle_counter});
  }

  std::string Load(uint64_t stamp, AddressRange code, const std::string& name) {
    const jitdump::Load load = {pid, pid, code.start, code.start, code.size(), ++last_index};
    return Record(jitdump::RecordType::kLoad, stamp,
                  Raw(load) + name + '\0' + std::string(code.size(), '\x90'));
  }

  std::string Move(uint64_t stamp, AddressRange code, uint64_t to) const {
    const jitdump::Move move = {pid, pid, to, code.start, to, code.size(), last_index};
    return Record(jitdump::RecordType::kMove, stamp, Raw(move));
  }

  // `lines` holds offsets and their line numbers.
  static std::string Lines(uint64_t code, const std::string& file,
                           const std::vector<std::pair<uint64_t, uint32_t>>& lines) {
    std::string body = Raw(jitdump::DebugInfo{code, lines.size()});
    for (const auto& [offset, line] : lines) {
      body += Raw(jitdump::DebugEntry{code + offset, line}) + file + '\0';
    }
    return Record(jitdump::RecordType::kDebugInfo, 0, body);
  }

  static std::string Unwinding(const std::string& eh_frame) {
    const std::string header = "\x01\x1b\x03\x3b" + std::string(16, '\0');
    const jitdump::UnwindInfo info = {eh_frame.size() + header.size(), header.size()};
    return Record(jitdump::RecordType::kUnwindInfo, 0, Raw(info) + eh_frame + header);
  }

  // An .eh_frame for 13 bytes of code, which from the fifth on have the CFA at rsp + 48.
  static std::string TableOfFixedFrame() {
    constexpr char kBytes[] =
        "\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0"
        "\x10\0\0\0\x1c\0\0\0\xd0\xff\xff\xff\x0d\0\0\0\0\x44\x0e\x30\0\0\0\0";
    return {kBytes, sizeof(kBytes) - 1};
  }

  uint32_t pid = 7;
  uint64_t last_index = 0;
};

}  // namespace profd::testing
