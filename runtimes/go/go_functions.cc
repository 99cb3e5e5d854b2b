#include "runtimes/go/go_functions.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "symbolizer/elf/parsing/leb128.h"

namespace profd {
namespace {

// The index has one of these for each function, by address, and one for the end of the last.
struct IndexEntry {
  uint32_t start;
  uint32_t record;
};

// The start of a function's record.
struct FunctionRecord {
  uint32_t start;
  uint32_t name;
  uint32_t argument_bytes;
  uint32_t defer_return;
  uint32_t frame_sizes;
};

// Where in the record its flags are. Go 1.20 put the function's first line before them.
constexpr uint64_t kFlagsSince118 = 37;
constexpr uint64_t kFlagsSince120 = 41;
constexpr uint8_t kTopFrame = 1;
constexpr uint8_t kWritesStackPointer = 2;

constexpr uint64_t kLongestValueTable = 4096;

}  // namespace

std::optional<GoFunctions> GoFunctions::Open(std::shared_ptr<const ObjectFile> file) {
  std::optional<GoTable> table = FindGoTable(*file);
  if (!table) return std::nullopt;
  return GoFunctions(std::move(file), *std::move(table));
}

std::optional<GoFunction> GoFunctions::At(FileAddress address) const {
  const uint64_t offset = address.value - header_.text_start;
  const auto entry = [&](uint64_t index) {
    return file_->ReadValue<IndexEntry>(section_, header_.functions + index * sizeof(IndexEntry));
  };
  uint64_t first = 0;
  for (uint64_t end = header_.function_count; end - first > 1;) {
    const uint64_t middle = (first + end) / 2;
    (entry(middle).start <= offset ? first : end) = middle;
  }
  const IndexEntry found = entry(first);
  const AddressRange range{header_.text_start + found.start,
                           header_.text_start + entry(first + 1).start};
  const uint64_t at = header_.functions + found.record;
  const auto record = file_->ReadValue<FunctionRecord>(section_, at);
  if (!range.Contains(address.value) || record.start != found.start) return std::nullopt;
  const auto flags = file_->ReadValue<uint8_t>(
      section_,
      at + (header_.magic == GoTableHeader::kMagicSince118 ? kFlagsSince118 : kFlagsSince120));
  return GoFunction{.range = range,
                    .name = file_->ReadString(section_, header_.names + record.name).value_or(""),
                    .is_top_frame = (flags & kTopFrame) != 0,
                    .moves_stack = (flags & kWritesStackPointer) != 0,
                    .frame_sizes = record.frame_sizes};
}

// The table is a list of pairs: a change in the value, zigzag-coded, and how far that value holds.
std::optional<int32_t> GoFunctions::FrameSizeAt(const GoFunction& function,
                                                FileAddress address) const {
  const uint64_t start = header_.value_tables + function.frame_sizes;
  if (function.frame_sizes == 0 || start >= section_.header.sh_size) return std::nullopt;
  std::vector<uint8_t> table(std::min(section_.header.sh_size - start, kLongestValueTable));
  if (!file_->Read(section_, start, table).ok()) return std::nullopt;
  ByteReader reader(table);
  int64_t size = -1;
  for (uint64_t pc = function.range.start; pc <= address.value;) {
    const int64_t change = ReadLeb128<uint32_t>(reader);
    if (!reader.ok() || (change == 0 && pc != function.range.start)) return std::nullopt;
    size += change % 2 == 0 ? change / 2 : -(change + 1) / 2;
    pc += uint64_t{ReadLeb128<uint32_t>(reader)} * header_.instruction_unit;
  }
  if (size < 0 || size > INT32_MAX / 2) return std::nullopt;
  return static_cast<int32_t>(size);
}

}  // namespace profd
