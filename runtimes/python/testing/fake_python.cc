#include "runtimes/python/testing/fake_python.h"

#include <array>
#include <cstring>

#include "arch/machine.h"
#include "runtimes/python/late_walk.h"

namespace profd::python {

FakePython::FakePython(int minor) : build(BuildOf(minor, {}).value()) {
  Add(8);
  Write(kStart, Add(80));
}

VirtualAddress FakePython::Add(size_t size) {
  const VirtualAddress address = kStart + memory.size();
  memory.resize(memory.size() + size);
  return address;
}

void FakePython::Write(VirtualAddress address, uint64_t value, size_t size) {
  std::memcpy(&memory.at(address - kStart), &value, size);
}

uint64_t FakePython::WordAt(VirtualAddress address) const {
  std::array<uint8_t, 8> bytes{};
  Read(address, bytes);
  return ByteReader(bytes).Read<uint64_t>();
}

VirtualAddress FakePython::AddString(const std::string& text) {
  constexpr uint64_t kCompactAscii = 0x64;
  const VirtualAddress string = Add(layout.ascii_text + 32);
  Write(string + 16, text.size());
  Write(string + 32, kCompactAscii);
  text.copy(&memory[string + layout.ascii_text - kStart], text.size());
  return string;
}

VirtualAddress FakePython::AddCode(const std::string& name, uint32_t first_line) {
  const VirtualAddress lines = Add(40);
  Write(lines + 16, 6);
  Write(lines + 32, build.minor == 9    ? 0x0102'0102'0102
                    : build.minor == 10 ? 0x0102'0102'0002
                                        : 0x02e8'02e8'00e8);
  const VirtualAddress code = Add(200);
  Write(code + 8, kCodeType);
  Write(code + layout.code_first_line, first_line, 4);
  Write(code + layout.code_lines, lines);
  Write(code + layout.code_name, AddString(name));
  Write(code + layout.code_file, AddString("a.py"));
  return code;
}

void FakePython::Rename(VirtualAddress code, const std::string& name) {
  name.copy(&memory[WordAt(code + layout.code_name) + layout.ascii_text - kStart], name.size());
  if (layout.code_version != 0) ++memory[code + layout.code_version - kStart];
}

VirtualAddress FakePython::AddFrame(VirtualAddress code, VirtualAddress caller, bool is_entry,
                                    int instruction) {
  if (is_entry && build.minor == 12) {
    const VirtualAddress entry = Add(112);
    Write(entry + layout.frame_previous, std::exchange(caller, entry));
    Write(entry + layout.frame_entry, layout.entry_value, 1);
  }
  const VirtualAddress frame = Add(112);
  Write(frame + layout.frame_code, code);
  Write(frame + layout.frame_previous, caller);
  Write(frame + layout.frame_position, layout.position_unit != 0
                                           ? 2 * instruction / layout.position_unit
                                           : code + layout.code_bytecode + 2 * instruction);
  if (build.minor == 11) Write(frame + layout.frame_entry, is_entry, 1);
  return frame;
}

VirtualAddress FakePython::AddCframe(VirtualAddress frame, VirtualAddress outer) {
  const VirtualAddress cframe = Add(24);
  Write(cframe + layout.cframe_frame, frame);
  Write(cframe + layout.cframe_frame + 8, outer);
  return cframe;
}

VirtualAddress FakePython::AddThread(pid_t tid, VirtualAddress innermost) {
  const VirtualAddress thread = Add(200);
  const VirtualAddress list = WordAt(kStart) + layout.interpreter_threads;
  Write(thread + layout.thread_next, WordAt(list));
  Write(list, thread);
  Write(thread + layout.thread_frame, innermost);
  const VirtualAddress id = Add(8);
  Write(id, tid);
  Write(thread + layout.thread_id, id - kMuslThreadIdOffset);
  return thread;
}

std::vector<uint8_t> FakePython::Walk() const {
  VirtualAddress state = 0;
  return WalkThread(*this, probe, kTid, state);
}

size_t FakePython::Read(VirtualAddress address, std::span<uint8_t> out) const {
  if (address - kStart >= memory.size() || out.empty()) return 0;
  return memory.copy(reinterpret_cast<char*>(out.data()), out.size(), address - kStart);
}

std::vector<uint8_t> FakePython::DescribeCode(VirtualAddress code, uint32_t identity) {
  return python::DescribeCode(*this, probe, code, identity);
}

}  // namespace profd::python
