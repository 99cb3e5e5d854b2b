#pragma once

#include <mutex>

#include "runtimes/python/builtins.h"
#include "runtimes/python/interpreter.h"
#include "runtimes/runtime.h"

namespace profd::python {

// How a function of the interpreter that has no symbol is shown, before its Python name.
inline constexpr std::string_view kBuiltinPrefix = "<built-in ";

// By its name: whether the file holds the interpreter and nothing else.
bool IsInterpreterAlone(std::string_view file_name);

// An executable or a library that holds CPython.
class Image final : public RuntimeImage {
 public:
  // Null for any other file.
  static std::unique_ptr<Image> Probe(const Runtime& runtime,
                                      const std::shared_ptr<const ObjectFile>& file);

  Image(const Runtime& runtime, std::shared_ptr<const ObjectFile> file, Exports exports)
      : RuntimeImage(&runtime), file_(std::move(file)), exports_(std::move(exports)) {}

  std::unique_ptr<RuntimeInstance> Attach(ProgramAccess& program) const override;
  bool IsShown(FileAddress function, std::string_view name) const override;
  void AmendNames(FileAddress address, FileNames& names) const override;

 private:
  const Builtins& builtins() const;

  const std::shared_ptr<const ObjectFile> file_;
  const Exports exports_;
  // Read at the first fetch.
  mutable std::once_flag builtins_read_;
  mutable std::optional<Builtins> builtins_;
};

}  // namespace profd::python
