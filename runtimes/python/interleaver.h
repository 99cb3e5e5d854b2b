#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include "runtimes/instance.h"
#include "runtimes/python/chain.h"

namespace profd::python {

// Puts a thread's Python frames among its C frames, and marks the interpreter's own as plumbing.
//
// From 3.11, each activation of the interpreter's loop has an anchor on the C stack, and its Python
// frames go where that lies. Before, each has one frame, and they are paired off. Where the two
// stacks disagree, the stack is cut, so that no frame gets a wrong caller.
class Interleaver {
 public:
  using IsGenerated = absl::FunctionRef<bool(VirtualAddress)>;

  // `loop` is _PyEval_EvalFrameDefault, without the cold part that a compiler may have split off.
  Interleaver(AddressRange interpreter, AddressRange loop, bool has_anchors)
      : interpreter_(interpreter), loop_(loop), has_anchors_(has_anchors) {}

  // Returns false if the C stack runs Python code of which the chain gives no frame.
  bool Merge(const Chain& chain, const WalkedStack& stack, IsGenerated is_generated);
  // For a stack without a chain, whose Python frames may be the trampolines of `-X perf`.
  void FoldAroundTrampolines(const WalkedStack& stack, IsGenerated is_generated) const;

 private:
  bool IsActivation(std::span<const VirtualAddress> frames, size_t at) const;
  bool Holds(const WalkedStack& stack, size_t at, VirtualAddress anchor) const;
  void LearnCallSites(std::span<const VirtualAddress> frames);
  bool LeafHasNoFrameYet(const Chain& chain, const WalkedStack& stack) const;
  void AddNative(std::span<const VirtualAddress> frames, size_t end, IsGenerated is_generated);

  AddressRange interpreter_;
  AddressRange loop_;
  bool has_anchors_;
  // Without anchors: the places that call the loop, which give away its cold part.
  absl::flat_hash_set<VirtualAddress> call_sites_;
  // The stack that is being built, and the first C frame that is not in it.
  std::vector<VirtualAddress> merged_;
  size_t next_ = 0;
};

}  // namespace profd::python
