#include "examples/vm/heap.h"

namespace profd::vm {
namespace {

constexpr size_t kBytesBetweenCollections = 256 << 10;
constexpr Tag kCollecting = {PROFD_VM_GC_OLD_SPACE, "GCOldSpace"};

}  // namespace

Heap::Heap(Truth& truth, const void* stack_base)
    : truth_(truth), stack_base_(static_cast<const Value*>(stack_base)) {}

Heap::~Heap() {
  for (const ClassInfo& type : classes_) truth_.LogClassTotal(type.name, type.objects, type.bytes);
}

Value Heap::Allocate(Class type, std::vector<Value> fields) {
  if (bytes_since_collection_ > kBytesBetweenCollections) {
    Mark(fields);
    Sweep();
    bytes_since_collection_ = 0;
  }
  // A word of header, and the fields.
  const size_t bytes = (1 + fields.size()) * sizeof(Value);
  ClassInfo& info = classes_[static_cast<size_t>(type)];
  profd_record_allocation(info.id, bytes);
  ++info.objects;
  info.bytes += bytes;
  bytes_since_collection_ += bytes;

  auto object = std::make_unique<Object>(Object{std::move(fields)});
  const auto address = reinterpret_cast<Value>(object.get());
  objects_[address] = std::move(object);
  return address;
}

Value Heap::Field(Value object, Value index) const {
  const auto found = objects_.find(object);
  if (found == objects_.end()) return 0;
  const std::vector<Value>& fields = found->second->fields;
  return static_cast<size_t>(index) < fields.size() ? fields[index] : 0;
}

[[gnu::noinline]] void Heap::Mark(std::vector<Value> pending) {
  const Doing marking(truth_, kCollecting, PROFD_TASK_MARKER);
  pending.insert(pending.end(), static_cast<const Value*>(__builtin_frame_address(0)), stack_base_);
  while (!pending.empty()) {
    const auto found = objects_.find(pending.back());
    pending.pop_back();
    if (found == objects_.end() || found->second->marked) continue;
    Object& object = *found->second;
    object.marked = true;
    pending.insert(pending.end(), object.fields.begin(), object.fields.end());
  }
}

[[gnu::noinline]] void Heap::Sweep() {
  const Doing sweeping(truth_, kCollecting, PROFD_TASK_SWEEPER);
  std::erase_if(objects_, [](const auto& entry) { return !entry.second->marked; });
  for (auto& [address, object] : objects_) object->marked = false;
}

}  // namespace profd::vm
