#pragma once

#include <memory>

#include "runtimes/dart/image/vm.h"
#include "runtimes/runtime.h"

namespace profd::dart {

// The executable of a Dart VM.
class VmImage final : public RuntimeImage {
 public:
  VmImage(const Runtime& dart, const std::shared_ptr<const ObjectFile>& file)
      : RuntimeImage(&dart), file_(file), vm_(file) {}

  const Vm& vm() const { return vm_; }

  std::unique_ptr<RuntimeInstance> Attach(ProgramAccess& program) const override;
  void AmendNames(FileAddress address, FileNames& names) const override {
    vm_.Name(address, names.region);
  }
  std::shared_ptr<const ObjectFile> OpenEmbedded() const override;
  void LoadSymbols() const override { vm_.LoadSymbols(); }
  std::string Problem() const override { return vm_.problem(); }

 private:
  const std::shared_ptr<const ObjectFile> file_;
  const Vm vm_;
};

// Dart code that was compiled ahead of time.
class SnapshotImage final : public RuntimeImage {
 public:
  explicit SnapshotImage(std::shared_ptr<const ObjectFile> file) : file_(std::move(file)) {}

  // Its own unwind table is one frame-pointer rule for all its code.
  UnwindTable::Source unwind_source() const override { return UnwindTable::Source::kInstructions; }
  void AmendNames(FileAddress address, FileNames& names) const override;
  std::string Problem() const override;

 private:
  const std::shared_ptr<const ObjectFile> file_;
};

}  // namespace profd::dart
