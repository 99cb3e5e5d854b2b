#include "runtimes/dart/images.h"

#include "runtimes/dart/image/names.h"
#include "runtimes/dart/image/snapshot.h"
#include "runtimes/dart/object_sampler.h"
#include "runtimes/dart/tag_reader.h"

namespace profd::dart {
namespace {

class Instance final : public RuntimeInstance {
 public:
  Instance(ProgramAccess& program, const VmImage& image)
      : image_(image), tags_(program, image.vm()), objects_(program, snapshot_) {}

  void OnMapping(const Mapping& mapping) override {
    if (mapping.module == nullptr) return;
    if (vm_.module == nullptr && ImageOf<VmImage>(*mapping.module) == &image_) {
      vm_ = mapping;
    } else if (snapshot_.module == nullptr && ImageOf<SnapshotImage>(*mapping.module) != nullptr) {
      snapshot_ = mapping;
    } else {
      return;
    }
    if (vm_.module != nullptr) tags_.TryStart(vm_.address_bias, snapshot_.module.get());
  }

  void OnEnd() override { tags_.Stop(); }
  bool Tag(const SampleEvent& sample, SampleContext& context) override {
    return tags_.Tag(sample, context);
  }
  bool has_exact_tags() const override { return tags_.is_reading(); }
  ObjectSampler* objects() override { return &objects_; }
  std::vector<std::string> Advice() const override { return tags_.Advice(); }

 private:
  // `vm_` keeps it alive.
  const VmImage& image_;
  Mapping vm_;
  // The compiled program that it runs. Its module is null for JIT code.
  Mapping snapshot_;
  VmTagReader tags_;
  StubSampler objects_;
};

}  // namespace

std::unique_ptr<RuntimeInstance> VmImage::Attach(ProgramAccess& program) const {
  return std::make_unique<Instance>(program, *this);
}

std::shared_ptr<const ObjectFile> VmImage::OpenEmbedded() const {
  return OpenAppendedSnapshot(*file_);
}

void SnapshotImage::AmendNames(FileAddress /*address*/, FileNames& names) const {
  for (SourceFrame& frame : names.frames) {
    frame.file = PathOfUri(frame.file);
    frame.function_file = PathOfUri(frame.function_file);
  }
}

std::string SnapshotImage::Problem() const {
  if (file_->FindSectionOfType(SHT_SYMTAB) != nullptr) return "";
  return "the Dart code in " + file_->path() +
         " has no names. Compile it without --strip and --save-debugging-info";
}

}  // namespace profd::dart
