#include "runtimes/python/chain_reader.h"

#include <algorithm>
#include <array>

#include "runtimes/python/line_table.h"
#include "runtimes/utf8.h"

namespace profd::python {
namespace {

constexpr size_t kMaxBytes = size_t{4} << 20;
constexpr size_t kLargestLineTable = size_t{1} << 20;

// Latin-1, UCS-2 or UCS-4, by its width.
std::string TextOf(const Item& string) {
  const size_t width = string.detail;
  std::string text;
  if (width != 1 && width != 2 && width != 4) return text;
  for (size_t at = 0; at + width <= string.bytes.size(); at += width) {
    char32_t code = 0;
    std::memcpy(&code, &string.bytes[at], width);
    AppendUtf8(code, text);
  }
  return text;
}

// The rest of a long table counts only if its start is still the same.
std::vector<uint8_t> WholeTable(const Item& lines, size_t room, ChainReader::Late& late) {
  std::vector<uint8_t> table;
  if (lines.detail > lines.bytes.size() && lines.detail <= std::min(room, kLargestLineTable)) {
    table.resize(lines.detail);
    if (late.ReadLate(lines.address, table) == table.size() &&
        std::equal(lines.bytes.begin(), lines.bytes.end(), table.begin())) {
      return table;
    }
  }
  return {lines.bytes.begin(), lines.bytes.end()};
}

}  // namespace

bool ChainReader::Read(Bytes record, Late& late, Chain& chain) {
  chain.frames.clear();
  chain.activations.clear();
  chain.end = kPythonBroken;
  bool is_sound = true;
  bool has_open_activation = false;
  const auto close_activation = [&](VirtualAddress anchor, bool is_whole) {
    chain.activations.push_back({chain.frames.size(), anchor, is_sound && is_whole});
    is_sound = true;
    has_open_activation = false;
  };
  ByteReader reader(record);
  Bytes description;
  for (Bytes rest = record; const std::optional<Item> item = Item::Next(reader);
       rest = record.last(reader.remaining())) {
    if (item->kind == kPythonCode) {
      description = rest;
    } else if (item->kind == kPythonFrame) {
      is_sound &= AddFrame(*item, std::exchange(description, {}), late, chain);
      has_open_activation = true;
      if (build_.layout.frame_entry == 0) close_activation(0, true);
    } else if (item->kind == kPythonEntry) {
      close_activation(item->address, item->value != 0);
    } else if (item->kind == kPythonEnd && item->address == interpreters_) {
      if (item->value == kPythonAtRoot) chain.end = kPythonAtRoot;
      if (item->value == kPythonAtLimit) chain.end = kPythonAtLimit;
      if (has_open_activation) close_activation(0, chain.end == kPythonAtLimit);
      return true;
    }
  }
  chain.frames.clear();
  chain.activations.clear();
  return false;
}

bool ChainReader::AddFrame(const Item& frame, Bytes description, Late& late, Chain& chain) {
  if (frame.detail == 0) return false;
  const Key key(frame.address, frame.detail);
  if (const auto known = frames_.find({key, frame.value}); known != frames_.end()) {
    chain.frames.push_back(known->second);
    return true;
  }
  const auto [entry, is_new] = codes_.try_emplace(key);
  Code& code = entry->second;
  if (code.kind == Code::Kind::kGone && (is_new || !description.empty())) {
    code = description.empty() ? Parse(late.DescribeCode(frame.address, frame.detail), late)
                               : Parse(description, late);
    bytes_ += 2 * sizeof(*entry) + code.lines.size();
  }
  if (code.kind == Code::Kind::kFunction) {
    // One that has yet to run an instruction is at its first line.
    const uint32_t line = frame.value < 0 ? code.first_line
                                          : LineAt(build_.minor, code.lines, code.first_line,
                                                   frame.value, code.are_lines_cut);
    const auto added =
        frames_.try_emplace({key, frame.value}, StoredFrame::Managed(code.function, line));
    chain.frames.push_back(added.first->second);
    bytes_ += 2 * sizeof(*added.first);
  } else if (code.kind == Code::Kind::kGone) {
    chain.frames.push_back(StoredFrame::Managed(Functions::kUnknown, 0));
    lacks_code_ = true;
  }
  return code.kind == Code::Kind::kGone ? has_read_code_ : code.kind != Code::Kind::kNoCodeObject;
}

ChainReader::Code ChainReader::Parse(Bytes description, Late& late) {
  ByteReader reader(description);
  std::array<Item, 4> items;
  for (Item& item : items) item = Item::Next(reader).value_or(Item());
  const auto& [head, name, file, lines] = items;
  if (lines.kind != kPythonLines) return {};
  if (!IsCodeType(head.address, late)) return {.kind = Code::Kind::kNoCodeObject};
  has_read_code_ = true;
  std::string function = TextOf(name);
  std::string path = TextOf(file);
  // From 3.13, the interpreter puts a frame of its own below each constructor that it has inlined.
  if (function == "__init__" && path == function) return {.kind = Code::Kind::kInternal};
  std::vector<uint8_t> table = WholeTable(lines, kMaxBytes - std::min(bytes_, kMaxBytes), late);
  const bool is_cut = table.size() < lines.detail;
  return {.kind = Code::Kind::kFunction,
          .function = function.empty()
                          ? Functions::kUnknown
                          : functions_->Intern(std::move(function), std::move(path), head.detail),
          .first_line = head.detail,
          .lines = std::move(table),
          .are_lines_cut = is_cut};
}

// A program that links the interpreter may have had the type copied into its own memory.
bool ChainReader::IsCodeType(VirtualAddress type, Late& late) {
  if (type == code_type_ || has_read_code_) return type == code_type_;
  std::array<uint8_t, sizeof(VirtualAddress)> bytes{};
  late.ReadLate(type + build_.layout.object_size + sizeof(uint64_t), bytes);
  late.ReadLate(ByteReader(bytes).Read<VirtualAddress>(), bytes);
  if (ByteReader(bytes).ReadString() == "code") code_type_ = type;
  return type == code_type_;
}

bool ChainReader::Forget(MonoTime now) {
  if (bytes_ >= kMaxBytes) {
    codes_.clear();
    frames_.clear();
    bytes_ = 0;
  } else if (lacks_code_ && now - forgot_at_ >= std::chrono::seconds(1)) {
    absl::erase_if(codes_, [](const auto& it) { return it.second.kind == Code::Kind::kGone; });
  } else {
    return false;
  }
  lacks_code_ = false;
  forgot_at_ = now;
  return true;
}

}  // namespace profd::python
