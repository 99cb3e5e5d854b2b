#include "runtimes/jvm/vm/thread_list.h"

#include <bit>

#include "runtimes/jvm/vm/compressed_stream.h"
#include "runtimes/jvm/vm/method.h"

namespace profd::jvm {
namespace {

constexpr uint32_t kMaxThreads = 65536;
constexpr uint32_t kLongestName = 200;
// Of the description of a class's fields.
constexpr uint32_t kMaxFieldBytes = 4096;

struct JavaField {
  uint16_t name_index = 0;
  uint32_t offset = 0;
};

// Up to JDK 20, each field has six numbers. The last two hold its offset, above a tag of two bits.
std::vector<JavaField> FieldsInArray(Bytes bytes) {
  std::vector<JavaField> fields;
  using Numbers = std::array<uint16_t, 6>;
  for (ByteReader reader(bytes); reader.remaining() >= sizeof(Numbers);) {
    const auto numbers = reader.Read<Numbers>();
    fields.push_back({numbers[1], (uint32_t{numbers[5]} << 16 | numbers[4]) >> 2});
  }
  return fields;
}

std::vector<JavaField> FieldsInStream(Bytes bytes, int version) {
  // Each of these flags adds a number: an initial value, a generic signature, a contention group.
  constexpr uint32_t kOptionalNumbers = 0b10101;
  CompressedStream stream(bytes, version);
  uint32_t count = stream.ReadUnsigned();
  // The JVM's own fields come after these.
  stream.ReadUnsigned();
  std::vector<JavaField> fields;
  for (; count > 0 && stream.ok(); --count) {
    // Name, signature, offset, access flags and the JVM's flags.
    std::array<uint32_t, 5> numbers{};
    for (uint32_t& number : numbers) number = stream.ReadUnsigned();
    for (int left = std::popcount(numbers[4] & kOptionalNumbers); left > 0; --left) {
      stream.ReadUnsigned();
    }
    fields.push_back({static_cast<uint16_t>(numbers[0]), numbers[2]});
  }
  return fields;
}

// `variable` points to the class. 0 if it has no such field.
uint32_t OffsetOf(const MemoryReader& memory, const Layout& layout, VirtualAddress variable,
                  std::string_view name) {
  const VirtualAddress klass = Peek(memory, variable);
  const bool is_stream = layout.klass.field_stream.exists();
  const VirtualAddress array =
      Peek(memory, klass, is_stream ? layout.klass.field_stream : layout.klass.fields);
  const uint32_t size = Peek<uint32_t>(memory, array) * (is_stream ? 1 : 2);
  const std::vector<uint8_t> bytes =
      PeekBytes(memory, array + sizeof(uint32_t), std::min(size, kMaxFieldBytes));
  const VirtualAddress pool = Peek(memory, klass, layout.klass.constants);
  for (const JavaField field :
       is_stream ? FieldsInStream(bytes, layout.version) : FieldsInArray(bytes)) {
    if (ReadPoolText(memory, layout, pool, field.name_index) == name) return field.offset;
  }
  return 0;
}

// A character beyond the first 65,536 comes as two halves, and is shown as two question marks.
void AppendUtf8(uint16_t letter, std::string& text) {
  if (letter >= 0xd800 && letter < 0xe000) letter = '?';
  if (letter < 0x80) return text.push_back(static_cast<char>(letter));
  if (letter < 0x800) {
    text.push_back(static_cast<char>(0xc0 | letter >> 6));
  } else {
    text.push_back(static_cast<char>(0xe0 | letter >> 12));
    text.push_back(static_cast<char>(0x80 | (letter >> 6 & 0x3f)));
  }
  text.push_back(static_cast<char>(0x80 | (letter & 0x3f)));
}

}  // namespace

ThreadList::ThreadList(const MemoryReader& memory, const Layout& layout)
    : layout_(layout),
      oop_base_(Peek(memory, layout.threads.oop_base)),
      oop_shift_(Peek<uint32_t>(memory, layout.threads.oop_shift) % 32),
      name_offset_(OffsetOf(memory, layout, layout.threads.thread_class, "name")),
      value_offset_(OffsetOf(memory, layout, layout.threads.string_class, "value")),
      coder_offset_(OffsetOf(memory, layout, layout.threads.string_class, "coder")) {}

void ThreadList::ForEach(const MemoryReader& memory,
                         absl::FunctionRef<bool(VirtualAddress)> visit) const {
  const auto& fields = layout_.threads;
  if (fields.list == 0) {
    VirtualAddress thread = Peek(memory, fields.first);
    for (uint32_t count = 0; count < kMaxThreads && thread != 0 && visit(thread); ++count) {
      thread = Peek(memory, thread, fields.next);
    }
    return;
  }
  const VirtualAddress list = Peek(memory, fields.list);
  const VirtualAddress array = Peek(memory, list, fields.array);
  uint64_t left = std::min<uint64_t>(Peek(memory, list, fields.length), kMaxThreads);
  while (left > 0 && visit(Peek(memory, array + sizeof(VirtualAddress) * (left - 1)))) --left;
}

pid_t ThreadList::IdOf(const MemoryReader& memory, VirtualAddress thread) const {
  const VirtualAddress os_thread = Peek(memory, thread, layout_.threads.os_thread);
  return static_cast<pid_t>(Peek(memory, os_thread, layout_.threads.id));
}

VirtualAddress ThreadList::Follow(const MemoryReader& memory, VirtualAddress slot,
                                  bool is_compressed) const {
  if (is_compressed) return oop_base_ + (uint64_t{Peek<uint32_t>(memory, slot)} << oop_shift_);
  const uint64_t pointer = Peek(memory, slot);
  // Generational ZGC keeps 16 bits of colour below an address, and the lowest bit that is set among
  // the last four of them says how far the address is shifted. Its addresses are large, so the top
  // bits tell such a pointer from that of the earlier ZGC.
  constexpr int kFirstShiftBit = 12;
  if (!layout_.threads.uses_zgc || pointer >> 48 == 0) return pointer;
  return pointer >> (std::countr_zero(pointer >> kFirstShiftBit | 8) + kFirstShiftBit + 1);
}

std::string ThreadList::NameOf(const MemoryReader& memory, VirtualAddress thread) const {
  const auto& fields = layout_.threads;
  VirtualAddress slot = thread + fields.object.offset;
  if (fields.object_is_handle) slot = Peek(memory, slot);
  const VirtualAddress object = Follow(memory, slot, /*is_compressed=*/false);
  const VirtualAddress name = Follow(memory, object + name_offset_, fields.compresses_oops);
  const VirtualAddress array = Follow(memory, name + value_offset_, fields.compresses_oops);

  // The length follows the header. Before JDK 23, the elements start at a whole word.
  const uint64_t length_at = fields.has_compact_headers ? 8 : fields.compresses_classes ? 12 : 16;
  const uint64_t elements_at = length_at + (length_at == 16 && layout_.version < 23 ? 8 : 4);
  // JDK 8 has an array of chars. Later, it is of bytes, and `coder` says if they are in pairs.
  const bool is_wide = coder_offset_ == 0 || Peek<uint8_t>(memory, name + coder_offset_) != 0;
  const auto length = Peek<uint32_t>(memory, array + length_at);
  const uint32_t letters = is_wide && coder_offset_ != 0 ? length / 2 : length;
  const std::vector<uint8_t> bytes =
      PeekBytes(memory, array + elements_at, std::min(letters, kLongestName) << is_wide);
  std::string text;
  for (ByteReader reader(bytes); reader.remaining() > 0;) {
    const uint16_t letter = is_wide ? reader.Read<uint16_t>() : reader.Read<uint8_t>();
    if (letter < ' ') return "";
    AppendUtf8(letter, text);
  }
  return text;
}

}  // namespace profd::jvm
