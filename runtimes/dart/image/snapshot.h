#pragma once

#include <memory>
#include <string_view>

#include "symbolizer/elf/object_file.h"

// Dart's own ELF files: the VM, and the snapshots that hold code compiled ahead of time.
namespace profd::dart {

// The exported function that every Dart VM has.
inline constexpr std::string_view kCurrentIsolate = "Dart_CurrentIsolate";
// The symbol of the stubs that every snapshot has.
inline constexpr std::string_view kVmInstructions = "_kDartVmSnapshotInstructions";

// dartvm, dartaotruntime, or a program from `dart compile exe`.
bool IsVm(const ObjectFile& file);

bool IsSnapshot(const ObjectFile& file);

// The snapshot that `dart compile exe` appends to the runtime. Null if there is none.
std::shared_ptr<const ObjectFile> OpenAppendedSnapshot(const ObjectFile& file);

}  // namespace profd::dart
