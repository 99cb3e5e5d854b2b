#include "runtimes/jvm/vm/method.h"

#include <algorithm>

#include "runtimes/jvm/vm/compressed_stream.h"

namespace profd::jvm {
namespace {

constexpr size_t kLongestSymbol = 4096;
constexpr size_t kLongestLineTable = size_t{64} << 10;
constexpr uint64_t kIsNative = 0x100;
constexpr uint64_t kHasLineTable = 1;

std::string ReadSymbol(const MemoryReader& memory, const Layout& layout, VirtualAddress symbol) {
  if (symbol == 0) return "";
  const size_t length = Peek(memory, symbol, layout.symbol.length);
  if (length > kLongestSymbol) return "";
  const std::vector<uint8_t> text = PeekBytes(memory, symbol + layout.symbol.body.offset, length);
  // The JVM's form of UTF-8 has no zero byte.
  if (text.size() != length || std::ranges::count(text, 0) > 0) return "";
  return {text.begin(), text.end()};
}

std::string ClassName(std::string_view internal) {
  std::string name(internal);
  std::ranges::replace(name, '/', '.');
  // A hidden class, such as a lambda's, ends in its address.
  if (const size_t suffix = name.rfind("+0x"); suffix != std::string::npos) name[suffix] = '/';
  return name;
}

// Takes one type off a signature. Empty if none is there.
std::string TakeType(std::string_view& signature) {
  constexpr std::string_view kLetters = "BCDFIJSZ";
  constexpr std::array kPrimitives = {"byte", "char", "double", "float",
                                      "int",  "long", "short",  "boolean"};
  const size_t dimensions = signature.find_first_not_of('[');
  if (dimensions == std::string_view::npos) return "";
  signature.remove_prefix(dimensions);
  const size_t primitive = kLetters.find(signature.front());
  const size_t last = signature.front() == 'L' ? signature.find(';') : 0;
  if (last == std::string_view::npos || (last == 0 && primitive == std::string_view::npos)) {
    return "";
  }
  std::string type = last == 0 ? kPrimitives[primitive] : ClassName(signature.substr(1, last - 1));
  signature.remove_prefix(last + 1);
  for (size_t i = 0; i < dimensions; ++i) type += "[]";
  return type;
}

// The table follows the bytecode. Nothing gives its length, which is seldom more than the code's.
LineTable ReadLines(const MemoryReader& memory, const Layout& layout, const MethodHeader& header) {
  if ((Peek(memory, header.const_method, layout.method.flags) & kHasLineTable) == 0) return {};
  const size_t size = std::min(4 * header.bytecode.size() + 16, kLongestLineTable);
  return {PeekBytes(memory, header.bytecode.end, size), layout.version};
}

}  // namespace

LineTable::LineTable(Bytes compressed, int version) {
  constexpr uint8_t kLongForm = 0xff;
  CompressedStream stream(compressed, version);
  Row row;
  for (uint8_t next = stream.ReadByte(); next != 0; next = stream.ReadByte()) {
    row.bytecode_index += next == kLongForm ? stream.ReadSigned() : next >> 3;
    row.line += next == kLongForm ? stream.ReadSigned() : next & 7;
    rows_.push_back(row);
  }
  if (!stream.ok()) rows_.clear();
  rows_.shrink_to_fit();
  std::ranges::stable_sort(rows_, {}, &Row::bytecode_index);
}

uint32_t LineTable::LineAt(uint32_t bytecode_index) const {
  const auto after = std::ranges::upper_bound(
      rows_, bytecode_index, {}, [](Row row) -> uint32_t { return row.bytecode_index; });
  return after == rows_.begin() ? 0 : std::prev(after)->line;
}

uint32_t LineTable::first_line() const { return LineAt(0); }

std::string MethodName(std::string_view class_name, std::string_view name,
                       std::string_view signature) {
  if (!signature.starts_with('(')) return "";
  signature.remove_prefix(1);
  std::string result = ClassName(class_name).append(".").append(name).append("(");
  for (const char* separator = ""; !signature.starts_with(')'); separator = ", ") {
    const std::string type = TakeType(signature);
    if (type.empty()) return "";
    result.append(separator).append(type);
  }
  return result + ')';
}

std::string ReadPoolText(const MemoryReader& memory, const Layout& layout, VirtualAddress pool,
                         uint16_t index) {
  if (index == 0) return "";
  const VirtualAddress entry = pool + layout.pool.bytes + sizeof(VirtualAddress) * index;
  return ReadSymbol(memory, layout, Peek(memory, entry));
}

std::optional<MethodHeader> ReadMethodHeader(const MemoryReader& memory, const Layout& layout,
                                             VirtualAddress method) {
  const auto follow = [&](VirtualAddress object, Field field) -> VirtualAddress {
    return object != 0 && object % sizeof(VirtualAddress) == 0 ? Peek(memory, object, field) : 0;
  };
  MethodHeader header;
  header.const_method = follow(method, layout.method.const_method);
  header.pool = follow(header.const_method, layout.method.constants);
  const VirtualAddress holder = follow(header.pool, layout.pool.holder);
  header.class_name = ReadSymbol(memory, layout, follow(holder, layout.klass.name));
  if (header.class_name.empty()) return std::nullopt;
  header.pool_cache = Peek(memory, header.pool, layout.pool.cache);
  const VirtualAddress code = header.const_method + layout.method.const_method_bytes;
  const uint16_t code_size = Peek(memory, header.const_method, layout.method.code_size);
  header.bytecode = {code, code + code_size};
  header.name_index = Peek(memory, header.const_method, layout.method.name);
  header.signature_index = Peek(memory, header.const_method, layout.method.signature);
  header.is_native = (Peek(memory, method, layout.method.access_flags) & kIsNative) != 0;
  return header;
}

std::optional<MethodSource> ReadMethodSource(const MemoryReader& memory, const Layout& layout,
                                             const MethodHeader& header) {
  const auto text = [&](uint16_t index) {
    return ReadPoolText(memory, layout, header.pool, index);
  };
  const std::string name = text(header.name_index);
  MethodSource source{.name = MethodName(header.class_name, name, text(header.signature_index))};
  if (name.empty() || source.name.empty()) return std::nullopt;
  const VirtualAddress holder = Peek(memory, header.pool, layout.pool.holder);
  source.file =
      text(layout.pool.source_file.exists() ? Peek(memory, header.pool, layout.pool.source_file)
                                            : Peek(memory, holder, layout.klass.source_file));
  if (!source.file.empty()) {
    source.file.insert(0, header.class_name, 0, header.class_name.rfind('/') + 1);
  }
  source.lines = ReadLines(memory, layout, header);
  return source;
}

}  // namespace profd::jvm
