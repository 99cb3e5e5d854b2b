#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <memory>
#include <vector>

#include "runtimes/jvm/vm/code_blob.h"
#include "runtimes/jvm/walk/frame_shape.h"
#include "runtimes/jvm/walk/method_cache.h"

namespace profd::jvm {

// What a frame at one address of the code cache is, and how to leave it.
struct Site {
  enum class Role : uint8_t {
    // No call returns here. It may be a leaf.
    kNone,
    // Only a stub or native code returns here.
    kAfterOtherCall,
    kAfterJavaCall,
    // A deoptimized frame returns here. Its true address is `shape.size` above its stack pointer.
    kDeoptimized,
    // A virtual thread's outer frames are still in the Java heap.
    kBarrier,
  };

  // For an interpreted frame, the stack names the method, and this is for when it does not.
  StoredFrame frame;
  // When the last of its methods was met. Code outlasts its class, and then points to any method
  // that comes to the same address.
  MonoTime methods_read = MonoTime::min();
  FrameShape shape;
  Role role = Role::kNone;
  // Whether it is a method's, and so can only return to a call of a method.
  bool is_java = false;
  // Other code may have been at the address when the sample was taken.
  bool is_in_doubt = false;
};

// The addresses that samples have met. The JVM frees code and reuses its space, so the blob of
// each is checked again once in a batch of samples. For one thread at a time.
class SiteCache {
 public:
  // All must outlive it.
  SiteCache(const Layout& layout, FrameTable& table, MethodCache& methods, ReuseLog& reuse)
      : layout_(layout), table_(table), methods_(methods), reuse_(reuse) {}

  // `pc` is a program counter or a return address. Empty if no code is there.
  std::optional<Site> Find(const LateMemory& program, VirtualAddress pc, FrameSite where);

 private:
  struct NamedFrame {
    StoredFrame frame;
    // The latest of its methods'.
    MonoTime first_read;
  };
  struct KnownBlob : CodeBlob {
    MonoTime first_read;
    // It was still there at this time.
    MonoTime checked;
    MonoTime last_ran;
    bool is_gone = false;
    // The frame of its own method, with no line. Filled in when it is first needed.
    std::optional<NamedFrame> holder;
  };
  struct KnownSite {
    Site site;
    KnownBlob* blob = nullptr;
  };

  bool IsStillThere(const LateMemory& program, KnownBlob& blob);
  void NoteGone(const LateMemory& program, KnownBlob& blob);
  // Null if there is none.
  KnownBlob* BlobAt(const LateMemory& program, VirtualAddress address);

  std::optional<Site> InMethod(const LateMemory& program, KnownBlob& blob, VirtualAddress pc,
                               FrameSite where);
  Site InInterpreter(const MemoryReader& memory, const CodeBlob& blob, VirtualAddress pc,
                     FrameSite where);
  Site InStub(const MemoryReader& memory, const CodeBlob& blob, VirtualAddress pc, FrameSite where);
  // With no scopes, it is the holder's. Empty if a method cannot be read.
  std::optional<NamedFrame> FrameOf(const LateMemory& program, KnownBlob& blob,
                                    std::span<const Scope> scopes);

  const Layout& layout_;
  FrameTable& table_;
  MethodCache& methods_;
  ReuseLog& reuse_;
  absl::flat_hash_map<std::pair<VirtualAddress, FrameSite>, KnownSite> sites_;
  // Those that have gone too, since sites point to them.
  std::vector<std::unique_ptr<KnownBlob>> blobs_;
  // The others, by the ends of their ranges.
  absl::btree_map<VirtualAddress, KnownBlob*> live_;
  std::vector<Codelet> codelets_;
};

}  // namespace profd::jvm
