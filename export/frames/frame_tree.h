#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "export/frames/labels.h"
#include "export/frames/measure.h"
#include "export/options.h"
#include "proto/profile.pb.h"

namespace profd {

// The shown stacks of one profile, or of two in one numbering, with inlined functions as frames of
// their own. Tags are kept beside the stacks, so that any order of them can follow. There are no
// transitions.
struct FrameTree {
  struct Frame {
    // Both index `labels`. They are the same for a tag. With one profile, `function` and `file`
    // also index its own tables.
    uint32_t function = 0;
    uint32_t code = 0;
    // Index in `files`, and the line that was running or 0.
    uint32_t file = 0;
    uint32_t line = 0;
    bool inlined = false;

    uint32_t LabelBy(ExportOptions::By by) const {
      return by == ExportOptions::By::kCode ? code : function;
    }
  };

  struct Context {
    size_t side = kBefore;
    // In a comparison these are names alone, because ids differ from run to run.
    std::string process;
    std::string thread;
    std::string class_name;
    // Indexes in `frames`.
    uint32_t vm_tag = 0;
    std::optional<uint32_t> vm_entry;
    uint32_t user_tag = 0;
  };

  // The samples of one stack and context.
  struct Group {
    uint32_t leaf = 0;
    // In an allocation profile, the node that asked for the memory: the one nearest the leaf that
    // is not an allocator's, and for a runtime's objects the nearest managed one if there is any.
    // A stack that was cut short of such a node has the site [Truncated]. Otherwise, the leaf.
    uint32_t site = 0;
    uint32_t context = 0;
    Measure measure;
  };

  // Node 0 is the root, which has no frame and no parent.
  uint32_t node_count() const { return nodes.callers_size() + 1; }
  uint32_t ParentOf(uint32_t node) const { return nodes.callers(node - 1); }
  const Frame& FrameAt(uint32_t node) const { return frames[nodes.location(node - 1)]; }

  std::vector<Label> labels;
  std::vector<std::string> files;
  std::vector<Frame> frames;
  // Its locations are indexes in `frames`.
  v1::Stacks nodes;
  std::vector<Context> contexts;
  std::vector<Group> groups;
  // The samples of the second profile follow those of the first.
  std::vector<uint32_t> group_of_sample;
};

// The profiles come from BuildView, with their stacks.
FrameTree BuildFrameTree(const v1::Profile& profile);
FrameTree BuildFrameTree(const v1::Profile& before, const v1::Profile& after);

}  // namespace profd
