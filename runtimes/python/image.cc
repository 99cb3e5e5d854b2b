#include "runtimes/python/image.h"

#include <absl/container/flat_hash_map.h>

#include "base/text.h"

namespace profd::python {
namespace {

constexpr uint64_t kLargestSymbolTable = uint64_t{16} << 20;

using Symbols = absl::flat_hash_map<std::string, AddressRange>;

// Those of the wanted symbols that the file exports. The others are left empty.
Symbols FindExports(const ObjectFile& file, std::initializer_list<const char*> wanted) {
  Symbols symbols;
  for (const char* name : wanted) symbols[name] = {};
  const Section* table = file.FindSectionOfType(SHT_DYNSYM);
  const std::vector<uint8_t> names =
      file.ReadIfSmall(file.FindSection(".dynstr"), kLargestSymbolTable);
  if (table == nullptr || table->header.sh_size > kLargestSymbolTable) return symbols;
  const auto note = [&](const Elf64_Sym& symbol) {
    constexpr size_t kLongestName = 32;
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= names.size()) return;
    const Bytes rest = Bytes(names).subspan(symbol.st_name);
    const auto found = symbols.find(
        ToAbsl(ByteReader(rest.first(std::min(rest.size(), kLongestName))).ReadString()));
    if (found != symbols.end()) found->second = {symbol.st_value, symbol.st_value + symbol.st_size};
  };
  file.ForEach<Elf64_Sym>(*table, note).IgnoreError();
  return symbols;
}

// Py_Version came with 3.11. Each of the two before added one of the others.
int MinorVersion(const ObjectFile& file, const Symbols& symbols) {
  if (const AddressRange version = symbols.at("Py_Version"); !version.empty()) {
    return ByteReader(file.BytesAt({version.start}, 4)).Read<uint32_t>() >> 16 & 0xff;
  }
  if (!symbols.at("PyModule_AddObjectRef").empty()) return 10;
  return !symbols.at("PyCMethod_New").empty() ? 9 : 0;
}

}  // namespace

bool IsInterpreterAlone(std::string_view file_name) {
  return file_name.starts_with("python") || file_name.starts_with("libpython");
}

std::unique_ptr<Image> Image::Probe(const Runtime& runtime,
                                    const std::shared_ptr<const ObjectFile>& file) {
  // 3.9 has no such section.
  if (file->FindSection(".PyRuntime") == nullptr && !IsInterpreterAlone(BaseName(file->path()))) {
    return nullptr;
  }
  const Symbols symbols =
      FindExports(*file, {"_PyEval_EvalFrameDefault", "_PyRuntime", "PyCode_Type", "Py_Version",
                          "PyModule_AddObjectRef", "PyCMethod_New"});
  const AddressRange loop = symbols.at("_PyEval_EvalFrameDefault");
  if (loop.empty()) return nullptr;
  const FileAddress state{symbols.at("_PyRuntime").start};
  return std::make_unique<Image>(runtime, file,
                                 Exports{.build = BuildOf(MinorVersion(*file, symbols),
                                                          file->BytesAt(state, kDebugOffsetsBytes)),
                                         .loop = loop,
                                         .state = state,
                                         .code_type = {symbols.at("PyCode_Type").start}});
}

std::unique_ptr<RuntimeInstance> Image::Attach(ProgramAccess& program) const {
  return std::make_unique<Interpreter>(program, *this, exports_);
}

bool Image::IsShown(FileAddress function, std::string_view name) const {
  if (!builtins().NameAt(function).empty()) return true;
  // An application that has the interpreter linked in keeps its own frames.
  return !IsInterpreterAlone(BaseName(file_->path())) && !name.starts_with("Py") &&
         !name.starts_with("_Py");
}

void Image::AmendNames(FileAddress /*address*/, FileNames& names) const {
  if (!names.region || names.region->has_symbol) return;
  const std::string name = builtins().NameAt({names.region->range.start});
  if (!name.empty()) names.region->name = std::string(kBuiltinPrefix) + name + ">";
}

const Builtins& Image::builtins() const {
  std::call_once(builtins_read_, [&] { builtins_.emplace(*file_); });
  return *builtins_;
}

}  // namespace profd::python
