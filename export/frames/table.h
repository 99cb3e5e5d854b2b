#pragma once

#include <cstdint>
#include <string>

#include "export/options.h"
#include "export/page.h"
#include "proto/profile.pb.h"

namespace profd {

v1::Shape::TrieKind TrieKindFor(ExportOptions::Tree tree, ExportOptions::By by);

// A profile's functions or its regions, so that a view is written once for both.
class Table {
 public:
  Table(const v1::Profile& profile, ExportOptions::By by)
      : profile_(profile), by_code_(by == ExportOptions::By::kCode) {}

  const v1::Profile& profile() const { return profile_; }
  uint32_t size() const { return by_code_ ? profile_.codes_size() : profile_.functions_size(); }
  const v1::Trie& trie(ExportOptions::Tree tree) const;

  // As the target gave it, so not yet printable.
  const std::string& Name(uint32_t index) const;
  const v1::Ticks& Ticks(uint32_t index) const;
  uint32_t FunctionOf(uint32_t index) const {
    return by_code_ ? profile_.codes(index).function() : index;
  }
  bool IsTag(uint32_t index) const;
  bool IsManaged(uint32_t index) const;
  // What tells it from others of its name: "a.cc:12", "libc.so.6", "optimized, dead".
  std::string Where(uint32_t index) const;
  // A row with its name and where it is, and no figures.
  Row RowFor(uint32_t index) const;

 private:
  const v1::Profile& profile_;
  bool by_code_;
};

}  // namespace profd
