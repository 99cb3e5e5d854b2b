#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "proto/profile.pb.h"

namespace profd {

// A function, a code region or a tag. Its strings are as the target gave them.
struct Label {
  // The page's palette has the same order.
  enum class Kind : uint8_t {
    kProgram,
    kLibrary,
    kKernel,
    kManaged,
    kOptimized,
    kUnoptimized,
    kStub,
    kUnknown,
    kTag,
    kTruncated,
  };

  bool is_tag() const { return kind == Kind::kTag || kind == Kind::kTruncated; }
  bool is_managed() const { return kind >= Kind::kManaged && kind <= Kind::kUnoptimized; }

  std::string name;
  // What tells it from others of its name: "a.cc:12", "libc.so.6", "optimized".
  std::string where;
  // Of its declaration, if known.
  std::string path;
  uint32_t line = 0;
  Kind kind = Kind::kTag;
};

struct Labelling {
  // The label of each entry in one profile's tables.
  struct OfProfile {
    std::vector<uint32_t> functions;
    std::vector<uint32_t> codes;
  };

  std::vector<Label> labels;
  std::vector<OfProfile> profiles;
};

// With one profile, every function and region keeps a label of its own. With two, functions share
// a label by name, since addresses, lines and directories change from build to build. A name that
// stands for several functions is told apart by the base name of its source or its module.
Labelling LabelProfiles(std::span<const v1::Profile* const> profiles);

}  // namespace profd
