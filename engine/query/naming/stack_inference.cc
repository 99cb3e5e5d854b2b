#include "engine/query/naming/stack_inference.h"

#include <ranges>

namespace profd {

Inference StackInference::Infer(const Runtime& runtime, const SampleContext& context,
                                bool is_first_thread, uint32_t stack) {
  Inference result = context.vm_tag.empty() ? TagOf(runtime, stack) : Inference();
  if (!context.task.empty()) return result;
  result.task = runtime.TaskOfThread(context.thread_name);
  if (result.task.empty()) {
    result.task = is_first_thread ? task::kMutator : TaskOf(runtime, stack);
  }
  return result;
}

std::vector<StackFrame> StackInference::FramesAt(uint32_t location) const {
  if (unnamed_code_.contains(location)) return {{.kind = StackFrame::Kind::kUnnamed}};
  std::vector<StackFrame> frames;
  const v1::Location& entry = profile_.locations(location);
  for (const v1::SourceFrame& source : entry.frames()) {
    const v1::Function& function = profile_.functions(source.function());
    StackFrame& frame = frames.emplace_back(StackFrame::Kind::kNative, function.name());
    frame.module = function.module();
    // A linkage stub is native code.
    if (profile_.codes(entry.code()).kind() != v1::Code::MANAGED) continue;
    const bool is_stub = function.kind() == v1::Function::STUB;
    frame.kind = is_stub ? StackFrame::Kind::kStub : StackFrame::Kind::kManaged;
  }
  if (frames.empty()) frames.emplace_back();
  return frames;
}

Inference StackInference::TagOf(const Runtime& runtime, uint32_t stack) {
  const v1::Stacks& stacks = profile_.stacks();
  callers_are_silent_.resize(stacks.callers_size() + 1);
  std::optional<uint32_t> callee;
  for (uint32_t at = stack; at != 0; at = stacks.callers(at - 1)) {
    const uint32_t location = stacks.location(at - 1);
    const auto [known, is_new] = tags_.try_emplace({location, callee});
    if (is_new) known->second = TagAt(runtime, location, callee);
    if (!known->second.vm_tag.empty()) return known->second;
    if (callers_are_silent_[at]) break;
    callee = location;
  }
  for (; stack != 0 && !callers_are_silent_[stack]; stack = stacks.callers(stack - 1)) {
    callers_are_silent_[stack] = true;
  }
  return {.vm_tag = runtime.default_tag()};
}

Inference StackInference::TagAt(const Runtime& runtime, uint32_t location,
                                std::optional<uint32_t> callee) {
  std::optional<StackFrame> before;
  if (callee) before = FramesAt(*callee).back();
  for (const StackFrame& frame : FramesAt(location)) {
    if (const std::optional<VmTag> tag = runtime.TagOf(frame, before ? &*before : nullptr)) {
      return {tag->name, *entries_.insert(tag->entry).first};
    }
    before = frame;
  }
  return {};
}

std::string_view StackInference::TaskOf(const Runtime& runtime, uint32_t stack) {
  const v1::Stacks& stacks = profile_.stacks();
  stack_tasks_.resize(stacks.callers_size() + 1);
  std::vector<uint32_t> unknown;
  for (; stack != 0 && stack_tasks_[stack] == nullptr; stack = stacks.callers(stack - 1)) {
    unknown.push_back(stack);
  }
  const std::string_view* outermost = stack_tasks_[stack];
  for (const uint32_t inner : unknown | std::views::reverse) {
    if (outermost == nullptr || outermost->empty()) {
      const auto [known, is_new] = tasks_.try_emplace(stacks.location(inner - 1));
      if (is_new) known->second = TaskAt(runtime, known->first);
      outermost = &known->second;
    }
    stack_tasks_[inner] = outermost;
  }
  return outermost != nullptr ? *outermost : "";
}

std::string_view StackInference::TaskAt(const Runtime& runtime, uint32_t location) {
  std::string_view outermost;
  for (const StackFrame& frame : FramesAt(location)) {
    const bool is_native = frame.kind == StackFrame::Kind::kNative;
    const std::string_view task = is_native ? runtime.TaskOfFrame(frame) : task::kMutator;
    if (!task.empty()) outermost = task;
  }
  return outermost;
}

}  // namespace profd
