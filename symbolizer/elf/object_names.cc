#include "symbolizer/elf/object_names.h"

#include "symbolizer/elf/region_finder.h"

namespace profd {

struct ObjectNames::Sources {
  explicit Sources(std::shared_ptr<const ObjectFile> file)
      : regions(std::move(file), {}, problems) {}

  Problems problems;
  RegionFinder regions;
};

ObjectNames::ObjectNames(std::shared_ptr<const ObjectFile> file)
    : sources_(std::make_unique<Sources>(std::move(file))) {}

ObjectNames::~ObjectNames() = default;

std::optional<NativeRegion> ObjectNames::RegionAt(FileAddress address) {
  const NativeRegion* region = sources_->regions.Find(address.value);
  return region != nullptr ? std::optional(*region) : std::nullopt;
}

std::vector<SourceFrame> ObjectNames::FramesAt(FileAddress) { return {}; }

const std::vector<std::string>& ObjectNames::problems() const {
  return sources_->problems.sentences();
}

}  // namespace profd
