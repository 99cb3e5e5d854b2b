#include "examples/vm/truth.h"

#include <unistd.h>

#include <chrono>

namespace profd::vm {
namespace {

constexpr const char* kTasks[] = {"-", "mutator", "compiler", "marker", "sweeper"};

long Nanos() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

uintptr_t Start(const Truth::Code& code) { return reinterpret_cast<uintptr_t>(code.bytes.data()); }

}  // namespace

void Truth::SetTags(const Tags& tags) {
  const long from = log_ != nullptr ? Nanos() : 0;
  tags_ = tags;
  profd_set_task(tags.task);
  profd_set_user_tag(tags.user.id);
  profd_set_vm_tag(tags.vm.id);
  if (log_ == nullptr) return;
  const long until = Nanos();
  thread_local const pid_t tid = gettid();
  std::fprintf(log_, "tags %ld %ld %d %s %s %s %s\n", from, until, tid, tags.vm.name, tags.vm.entry,
               tags.user.name, kTasks[tags.task]);
}

void Truth::Publish(Code& code, const char* file, int line) {
  code.handle = profd_publish_code(code.bytes.data(), code.bytes.size(), code.name.c_str(),
                                   code.flags, file, line);
  LogLoad(code);
}

void Truth::Move(Code& code, uint8_t* start) {
  LogRetire(code);
  code.bytes = {start, code.bytes.size()};
  profd_move_code(&code.handle, start);
  LogLoad(code);
}

void Truth::Retire(const Code& code) {
  LogRetire(code);
  profd_retire_code(code.handle);
}

void Truth::LogLoad(const Code& code) {
  if (log_ == nullptr) return;
  std::fprintf(log_, "load %ld %lu %zu %u %s\n", Nanos(), Start(code), code.bytes.size(),
               code.flags, code.name.c_str());
}

void Truth::LogRetire(const Code& code) {
  if (log_ != nullptr) std::fprintf(log_, "retire %ld %lu\n", Nanos(), Start(code));
}

void Truth::LogClassTotal(const char* name, uint64_t objects, uint64_t bytes) {
  if (log_ != nullptr) std::fprintf(log_, "class %s %lu %lu\n", name, objects, bytes);
}

}  // namespace profd::vm
