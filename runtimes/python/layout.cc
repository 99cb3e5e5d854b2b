#include "runtimes/python/layout.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <limits>

namespace profd::python {
namespace {

constexpr int kOldest = 9;
constexpr int kFirstWithDebugOffsets = 13;
constexpr int kNewest = 15;

// A release never changes these.
PythonLayout FixedLayout(int minor) {
  PythonLayout layout{.thread_next = 8, .object_size = 16, .string_kind_bit = 2};
  layout.ascii_text = minor < 12 ? 48 : 40;
  layout.other_text = minor < 12 ? 72 : 56;
  if (minor <= 10) {
    layout.runtime_interpreters = 32;
    layout.runtime_gil = 352;
    layout.interpreter_threads = 8;
    layout.thread_id = 176;
    layout.thread_frame = 24;
    layout.frame_previous = 24;
    layout.frame_code = 32;
    layout.frame_position = minor == 9 ? 104 : 96;
    layout.position_unit = minor == 9 ? 1 : 2;
    layout.code_first_line = 40;
    layout.code_file = 104;
    layout.code_name = 112;
    layout.code_lines = 120;
    return layout;
  }
  layout.runtime_interpreters = 40;
  layout.thread_frame = 56;
  layout.has_cframes = 1;
  layout.frame_position = 56;
  layout.code_file = 112;
  layout.code_name = 128;
  layout.code_lines = 136;
  if (minor == 11) {
    layout.runtime_gil = 360;
    layout.interpreter_threads = 16;
    layout.thread_id = 152;
    layout.cframe_frame = 8;
    layout.frame_previous = 48;
    layout.frame_code = 32;
    layout.frame_entry = 68;
    layout.entry_value = 1;
    layout.code_first_line = 72;
    layout.code_bytecode = 184;
    return layout;
  }
  layout.interpreter_gil_pointer = 384;
  layout.interpreter_threads = 72;
  layout.thread_id = 136;
  layout.frame_previous = 8;
  layout.frame_entry = 70;
  layout.entry_value = 3;
  layout.code_first_line = 68;
  layout.code_version = 92;
  layout.code_bytecode = 192;
  return layout;
}

// Which word of _Py_DebugOffsets holds an offset, in 3.13, 3.14 and 3.15. 0 where none does.
using Places = std::array<uint8_t, kNewest - kFirstWithDebugOffsets + 1>;

class DebugOffsets {
 public:
  DebugOffsets(int minor, Bytes words) : version_(minor - kFirstWithDebugOffsets), words_(words) {}

  uint64_t Word(size_t index) {
    ByteReader reader(words_);
    reader.Take(8 * index);
    const auto word = reader.Read<uint64_t>();
    ok_ &= reader.ok();
    return word;
  }

  template <typename Field>
  void Take(Field& field, Places places, int addend = 0) {
    const uint64_t offset = places[version_] != 0 ? Word(places[version_]) + addend : 0;
    // The word at that offset must be in reach too.
    ok_ &= offset <= std::numeric_limits<Field>::max() - sizeof(uint64_t);
    field = offset;
  }

  bool ok() const { return ok_; }

 private:
  const size_t version_;
  const Bytes words_;
  bool ok_ = true;
};

bool ReadDebugOffsets(Bytes runtime_start, Build& build) {
  constexpr uint64_t kCookie = 0x7970677562656478;  // "xdebugpy"
  DebugOffsets offsets(build.minor, runtime_start);
  if (offsets.Word(0) != kCookie || static_cast<uint8_t>(offsets.Word(1) >> 16) != build.minor) {
    return false;
  }
  build.is_free_threaded = offsets.Word(2) != 0;
  PythonLayout& layout = build.layout;
  layout.has_cframes = 0;
  offsets.Take(layout.runtime_interpreters, {5, 5, 5});
  offsets.Take(layout.interpreter_next, {8, 8, 8});
  offsets.Take(layout.interpreter_threads, {9, 9, 9});
  offsets.Take(layout.interpreter_gil_pointer, {14, 15, 15});
  offsets.Take(layout.thread_next, {21, 24, 24});
  offsets.Take(layout.thread_frame, {23, 26, 26});
  offsets.Take(layout.thread_id, {24, 27, 30});
  offsets.Take(layout.frame_previous, {29, 32, 40});
  offsets.Take(layout.frame_code, {30, 33, 41});
  offsets.Take(layout.frame_position, {31, 34, 42});
  offsets.Take(layout.frame_entry, {33, 36, 44});
  offsets.Take(layout.frame_copy, {0, 38, 46});
  offsets.Take(layout.code_file, {35, 40, 48});
  offsets.Take(layout.code_name, {37, 42, 50});
  offsets.Take(layout.code_lines, {38, 43, 51});
  offsets.Take(layout.code_first_line, {39, 44, 52});
  // It is not published, but keeps its distance from the first line.
  offsets.Take(layout.code_version, {39, 44, 52}, 24);
  offsets.Take(layout.code_bytecode, {43, 48, 56});
  offsets.Take(layout.code_copies, {0, 49, 57});
  offsets.Take(layout.object_size, {45, 51, 59}, 8);
  offsets.Take(layout.ascii_text, {70, 80, 92});
  offsets.Take(layout.other_text, {70, 80, 92}, 16);
  // There, whether a string is interned takes a whole byte.
  if (build.is_free_threaded && build.minor >= 14) layout.string_kind_bit = 8;
  return offsets.ok() && layout.object_size <= layout.code_file;
}

// So that no read goes past the last field, and perhaps into a page that is not there.
void SetSizes(PythonLayout& layout) {
  layout.thread_size = std::max({layout.thread_next, layout.thread_id, layout.thread_frame}) + 8;
  layout.frame_size =
      std::max({layout.frame_previous + 8, layout.frame_code + 8, layout.frame_position + 8,
                layout.frame_copy + 4, layout.frame_entry + 1});
  layout.code_size = std::max({layout.code_name, layout.code_file, layout.code_lines,
                               layout.code_version, layout.code_copies}) +
                     8;
}

}  // namespace

std::string Build::Name() const {
  return absl::StrCat("Python 3.", minor, is_free_threaded ? "t" : "");
}

absl::StatusOr<Build> BuildOf(int minor, Bytes runtime_start) {
  if (minor < kOldest) return absl::UnimplementedError("it is older than 3.9");
  if (minor > kNewest) {
    return absl::UnimplementedError(absl::StrCat("3.", minor, " is newer than this profd"));
  }
  Build build{.minor = minor, .layout = FixedLayout(minor)};
  if (minor >= kFirstWithDebugOffsets && !ReadDebugOffsets(runtime_start, build)) {
    return absl::UnimplementedError(
        absl::StrCat("this build of 3.", minor, " describes its layout in an unknown way"));
  }
  SetSizes(build.layout);
  return build;
}

}  // namespace profd::python
