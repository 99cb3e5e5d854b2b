#include "runtimes/jvm/walk/method_cache.h"

#include "base/io/io_deadline.h"

namespace profd::jvm {
namespace {

// Past this all are forgotten, and read again as they are needed.
constexpr size_t kMaxBytes = size_t{4} << 20;

}  // namespace

const MethodCache::Method* MethodCache::Find(const LateMemory& program, VirtualAddress address) {
  Method* method = Recall(program, address);
  if (method == nullptr) method = Read(program, address);
  if (method != nullptr) method->last_ran = std::max(method->last_ran, program.sample_time);
  return method;
}

MethodCache::Method* MethodCache::Recall(const LateMemory& program, VirtualAddress address) {
  const auto known = methods_.find(address);
  if (known == methods_.end()) return nullptr;
  Method& method = known->second;
  if (program.sample_time <= method.checked) return &method;
  const StallWatch watch;
  const std::optional<MethodHeader> header = ReadMethodHeader(program.memory, layout_, address);
  // Once the process has ended, nothing can take the method's place.
  const bool is_same =
      header ? *header == method.header : Peek(program.memory, layout_.call_stub_return) == 0;
  if (watch.stalled()) return nullptr;
  method.checked = program.read_after;
  if (is_same) return &method;
  reuse_.NoteGone(method.last_ran, program);
  methods_.erase(known);
  return nullptr;
}

MethodCache::Method* MethodCache::Read(const LateMemory& program, VirtualAddress address) {
  const StallWatch watch;
  std::optional<MethodHeader> header = ReadMethodHeader(program.memory, layout_, address);
  if (!header) return nullptr;
  std::optional<MethodSource> source = ReadMethodSource(program.memory, layout_, *header);
  if (!source) return nullptr;
  if (!reuse_.counts_unloading()) CheckWitnesses(program, address);
  const MonoTime first_read = reuse_.NoteRead(program);
  if (watch.stalled()) return nullptr;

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
            .first_read = first_read,
            .checked = program.read_after};
  return &method;
}

void MethodCache::CheckWitnesses(const LateMemory& program, VirtualAddress newest) {
  for (const VirtualAddress witness : latest_) {
    const auto known = methods_.find(witness);
    if (known != methods_.end() && ReuseLog::IsRecent(known->second.last_ran, program)) {
      Recall(program, witness);
    }
  }
  if (latest_.size() == ReuseLog::kWitnesses) latest_.pop_front();
  latest_.push_back(newest);
}

}  // namespace profd::jvm
