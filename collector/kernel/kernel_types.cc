#include "collector/kernel/kernel_types.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/io/scoped_fd.h"

namespace profd {
namespace {

// The size of what follows a type's own three words. Empty for a kind that is unknown.
std::optional<size_t> TrailingBytes(const btf_type& type) {
  const size_t count = BTF_INFO_VLEN(type.info);
  switch (BTF_INFO_KIND(type.info)) {
    case BTF_KIND_INT:
    case BTF_KIND_VAR:
    case BTF_KIND_DECL_TAG:
      return sizeof(uint32_t);
    case BTF_KIND_ARRAY:
      return sizeof(btf_array);
    case BTF_KIND_ENUM:
    case BTF_KIND_FUNC_PROTO:
      return count * 2 * sizeof(uint32_t);
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
    case BTF_KIND_DATASEC:
    case BTF_KIND_ENUM64:
      return count * 3 * sizeof(uint32_t);
    default:
      return BTF_INFO_KIND(type.info) <= BTF_KIND_ENUM64 ? std::optional<size_t>(0) : std::nullopt;
  }
}

// The file itself can be mapped only since Linux 6.16.
ScopedMmap Load(const ScopedFd& file, size_t size) {
  if (ScopedMmap mapped(size, PROT_READ, MAP_PRIVATE, file.get()); mapped) return mapped;
  ScopedMmap copy(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1);
  for (size_t done = 0; done < copy.size();) {
    const ssize_t part = read(file.get(), copy.data() + done, size - done);
    if (part <= 0) return {};
    done += part;
  }
  return copy;
}

}  // namespace

absl::StatusOr<KernelTypes> KernelTypes::Read() {
  const ScopedFd file(open("/sys/kernel/btf/vmlinux", O_RDONLY | O_CLOEXEC));
  struct stat info{};
  if (!file || fstat(file.get(), &info) != 0) {
    return absl::FailedPreconditionError("this kernel was built without CONFIG_DEBUG_INFO_BTF");
  }
  KernelTypes types;
  types.memory_ = Load(file, info.st_size);
  if (!types.Index({types.memory_.data(), types.memory_.size()})) {
    return absl::UnimplementedError("profd cannot read this kernel's BTF");
  }
  return types;
}

// It stops at a kind that it does not know, and makes do with the types before that.
bool KernelTypes::Index(Bytes btf) {
  const auto header = ByteReader(btf).Read<btf_header>();
  const auto section = [&](uint32_t offset, uint32_t size) {
    ByteReader reader(btf);
    reader.Take(uint64_t{header.hdr_len} + offset);
    return reader.Take(size);
  };
  const Bytes names = section(header.str_off, header.str_len);
  if (header.magic != BTF_MAGIC || names.empty() || names.back() != 0) return false;
  names_ = {reinterpret_cast<const char*>(names.data()), names.size()};

  Bytes rest = section(header.type_off, header.type_len);
  for (uint32_t id = 1; rest.size() >= sizeof(btf_type); ++id) {
    const auto* type = reinterpret_cast<const btf_type*>(rest.data());
    const std::optional<size_t> trailing = TrailingBytes(*type);
    if (!trailing || *trailing > rest.size() - sizeof(btf_type)) break;
    const uint32_t kind = BTF_INFO_KIND(type->info);
    if (kind == BTF_KIND_STRUCT || kind == BTF_KIND_UNION) aggregates_.push_back({id, type});
    rest = rest.subspan(sizeof(btf_type) + *trailing);
  }
  return !aggregates_.empty();
}

bool KernelTypes::IsNamed(uint32_t name_offset, std::string_view name) const {
  return name_offset + name.size() < names_.size() && names_[name_offset + name.size()] == 0 &&
         names_.substr(name_offset, name.size()) == name;
}

std::optional<uint32_t> KernelTypes::OffsetIn(const btf_type& type, std::string_view member) const {
  for (const btf_member& each :
       std::span(reinterpret_cast<const btf_member*>(&type + 1), BTF_INFO_VLEN(type.info))) {
    const uint32_t offset =
        (BTF_INFO_KFLAG(type.info) ? BTF_MEMBER_BIT_OFFSET(each.offset) : each.offset) / 8;
    if (IsNamed(each.name_off, member)) return offset;
    if (each.name_off != 0) continue;
    const auto inner = std::ranges::lower_bound(aggregates_, each.type, {}, &Aggregate::id);
    if (inner == aggregates_.end() || inner->id != each.type) continue;
    if (const std::optional<uint32_t> within = OffsetIn(*inner->type, member))
      return offset + *within;
  }
  return std::nullopt;
}

// A driver may have a struct of the same name.
std::optional<uint32_t> KernelTypes::OffsetOf(std::string_view name,
                                              std::string_view member) const {
  for (const Aggregate& aggregate : aggregates_) {
    if (!IsNamed(aggregate.type->name_off, name)) continue;
    if (const std::optional<uint32_t> offset = OffsetIn(*aggregate.type, member)) return offset;
  }
  return std::nullopt;
}

std::optional<uint32_t> KernelTypes::SizeOf(std::string_view name) const {
  for (const Aggregate& aggregate : aggregates_) {
    if (IsNamed(aggregate.type->name_off, name)) return aggregate.type->size;
  }
  return std::nullopt;
}

}  // namespace profd
