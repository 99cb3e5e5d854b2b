#include "examples/vm/code_space.h"

#include <sys/mman.h>

#include <cstring>

namespace profd::vm {
namespace {

constexpr size_t kBytes = 16 << 20;

}  // namespace

CodeSpace::CodeSpace(Truth& truth, const char* file) : truth_(truth), file_(file) {
  void* memory =
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) Fail(0, "cannot map executable memory");
  start_ = top_ = static_cast<uint8_t*>(memory);
}

CodeSpace::~CodeSpace() {
  for (const Block& block : blocks_) truth_.Retire(block.code);
  munmap(start_, kBytes);
}

CodeSpace::Block& CodeSpace::Append(const char* name, const MachineCode& code, uint32_t flags) {
  if (top_ - start_ + code.size() > kBytes) Fail(0, "the program is too large");
  std::memcpy(top_, code.data(), code.size());
  blocks_.push_back({.code = {{top_, code.size()}, name, flags}});
  top_ += code.size();
  return blocks_.back();
}

const uint8_t* CodeSpace::AddStub(const char* name, const MachineCode& code, uint32_t flags) {
  Block& block = Append(name, code, PROFD_CODE_STUB | flags);
  truth_.Publish(block.code, nullptr, 0);
  return block.code.bytes.data();
}

void CodeSpace::Install(Function& function, const MachineCode& code, uint32_t tier) {
  Block& block = Append(function.name, code, tier);
  block.owner = &function;
  truth_.Publish(block.code, file_, function.definition->line);
  function.entry = block.code.bytes.data();
}

void CodeSpace::Compact() {
  std::vector<Block> kept;
  top_ = start_;
  for (Block& block : blocks_) {
    const std::span<uint8_t> bytes = block.code.bytes;
    if (block.owner != nullptr && block.owner->entry != bytes.data()) {
      truth_.Retire(block.code);
      continue;
    }
    if (bytes.data() != top_) {
      std::memmove(top_, bytes.data(), bytes.size());
      truth_.Move(block.code, top_);
      block.owner->entry = top_;
    }
    top_ += bytes.size();
    kept.push_back(std::move(block));
  }
  blocks_ = std::move(kept);
}

}  // namespace profd::vm
