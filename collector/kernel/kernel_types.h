#pragma once

#include <linux/btf.h>

#include <optional>
#include <string_view>
#include <vector>

#include "base/byte_reader.h"
#include "base/io/scoped_mmap.h"
#include "base/status.h"

namespace profd {

// The layout of the kernel's structs, from its BTF. This reads and searches it in 3 ms.
// libbpf's btf__* functions take 27 ms, which would be half of profd's start.
class KernelTypes {
 public:
  static absl::StatusOr<KernelTypes> Read();

  // In bytes. Empty if there is no such struct or member.
  std::optional<uint32_t> OffsetOf(std::string_view name, std::string_view member) const;
  std::optional<uint32_t> SizeOf(std::string_view name) const;

 private:
  // A struct or a union.
  struct Aggregate {
    uint32_t id;
    const btf_type* type;
  };

  bool Index(Bytes btf);
  bool IsNamed(uint32_t name_offset, std::string_view name) const;
  std::optional<uint32_t> OffsetIn(const btf_type& type, std::string_view member) const;

  ScopedMmap memory_;
  std::string_view names_;
  // By ascending id.
  std::vector<Aggregate> aggregates_;
};

}  // namespace profd
