#include "runtimes/jvm/walk/method_cache.h"

#include "base/io/io_deadline.h"

namespace profd::jvm {
namespace {

// Past this all are forgotten, and read again as they are needed.
constexpr size_t kMaxBytes = size_t{4} << 20;

}  // namespace

const MethodCache::Method* MethodCache::Find(const LateMemory& program, VirtualAddress address) {
  const auto known = methods_.find(address);
  const auto use = [&](Method& method) {
    method.checked = std::max(method.checked, program.read_after);
    method.last_ran = std::max(method.last_ran, program.sample_time);
    return &method;
  };
  if (known != methods_.end() && program.sample_time <= known->second.checked) {
    known->second.last_ran = std::max(known->second.last_ran, program.sample_time);
    return &known->second;
  }

  const StallWatch watch;
  std::optional<MethodHeader> header = ReadMethodHeader(program.memory, layout_, address);
  const AddressRange range{address, address + 1};
  if (known != methods_.end()) {
    // Once the process has ended, nothing can take the method's place.
    const bool is_same = header ? *header == known->second.header
                                : Peek(program.memory, layout_.call_stub_return) == 0;
    if (watch.stalled()) return nullptr;
    if (is_same) return use(known->second);
    reuse_.NoteGone(range, known->second.last_ran, program);
    methods_.erase(known);
  }
  if (!header) return nullptr;
  std::optional<MethodSource> source = ReadMethodSource(program.memory, layout_, *header);
  if (!source || watch.stalled()) return nullptr;

  if (bytes_ > kMaxBytes) {
    methods_.clear();
    bytes_ = 0;
  }
  bytes_ += sizeof(Method) + header->class_name.size() + source->lines.bytes();
  Method& method = methods_[address];
  method = {.header = *std::move(header),
            .function = table_.AddFunction(std::move(source->name), std::move(source->file),
                                           source->lines.first_line()),
            .lines = std::move(source->lines),
            .doubted_until = reuse_.DoubtedUntil(range)};
  return use(method);
}

}  // namespace profd::jvm
