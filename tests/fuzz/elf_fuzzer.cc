// Names the code of an ELF file. The input is the whole file with any trailer, or the contents of
// its sections, or one of the other things that names come from.

#include <fcntl.h>

#include "base/io/file.h"
#include "runtimes/dart/image/snapshot.h"
#include "runtimes/dart/images.h"
#include "runtimes/runtime.h"
#include "symbolizer/elf/elf_writer.h"
#include "symbolizer/module.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/parts.h"
#include "tests/support/scratch.h"

namespace profd::testing {
namespace {

using std::string_literals::operator""s;

constexpr size_t kMaxAddresses = 32;
constexpr std::array kSections = {".debug_info",     ".debug_abbrev",      ".debug_line",
                                  ".debug_rnglists", ".debug_ranges",      ".debug_addr",
                                  ".debug_line_str", ".debug_str_offsets", ".debug_str",
                                  ".gopclntab",      ".gnu_debuglink",     ".gnu_debugaltlink"};

std::string Fixture(const std::string& name) {
  return ReadFile("symbolizer/elf/testdata/" + name).value();
}

// Where the fixtures' links lead.
struct Root {
  Root() {
    scratch.Write(scratch.PathOf("small_split.debug").substr(1), Fixture("small_split.debug"));
    scratch.Write("small.common", Fixture("small_dwz.common"));
  }

  const Scratch scratch;
  const std::shared_ptr<const ScopedFd> fd =
      std::make_shared<ScopedFd>(open(scratch.path().c_str(), O_PATH | O_CLOEXEC));
};

std::vector<uint64_t> AddressesIn(const ObjectFile& file) {
  std::vector<uint64_t> addresses;
  for (const Section& section : file.sections()) {
    if (!section.is_code()) continue;
    const uint64_t count = section.name == ".text" ? kMaxAddresses / 2 : 2;
    for (uint64_t i = 0; i < count && addresses.size() < kMaxAddresses; ++i) {
      addresses.push_back(section.header.sh_addr + section.header.sh_size / count * i);
    }
  }
  return addresses;
}

// Returns whether any address has a name.
bool NameCodeOf(Module& module) {
  bool has_names = false;
  for (const uint64_t address : AddressesIn(module.file())) {
    const FileNames names = module.NamesAt({address});
    Require(!names.region || names.region->range.Contains(address));
    for (const SourceFrame& frame : names.frames) Require(!frame.function.empty());
    has_names |= !names.frames.empty() || (names.region && names.region->has_symbol);
  }
  module.Problems();
  return has_names;
}

bool FuzzFile(std::string_view input) {
  static const Root kRoot;
  IoDeadline direct({}, IoDeadline::kEndless);
  const IoDeadline::Scope scope(direct);
  const auto file = ObjectFile::Open(MemoryFile(input), kRoot.scratch.PathOf("shop"), kRoot.fd);
  if (!file.ok()) return false;
  Module module(*file, nullptr, ProbeRuntimes);
  const bool has_names = NameCodeOf(module);
  Cfi tables(**file);
  for (const uint64_t address : AddressesIn(**file)) tables.RowAt({address});
  const auto* image = ImageOf<dart::VmImage>(module);
  if (image == nullptr) return has_names;
  Module* const snapshot = module.appended().get();
  image->vm().DiscoverLayout(snapshot != nullptr ? &snapshot->file() : nullptr).IgnoreError();
  return snapshot != nullptr && NameCodeOf(*snapshot);
}

// A file whose code is one exported function.
ElfWriter Exporting(std::string_view name, std::string_view code) {
  ElfWriter writer;
  writer.AddCode(0x1000, code);
  const uint32_t names =
      writer.Add(".dynstr", '\0' + std::string(name) + '\0', {.sh_type = SHT_STRTAB});
  const Elf64_Sym symbol{1, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, 0x1000, code.size()};
  writer.Add(".dynsym", Raw(symbol), {.sh_type = SHT_DYNSYM, .sh_link = names});
  return writer;
}

// As `dart compile exe` lays it out.
std::string DartProgram() {
  ElfWriter vm = Exporting(dart::kCurrentIsolate,
                           "\x64\x48\x8b\x04\x25\xf0\xff\xff\xff\x48\x8b\x40\x58\xc3"
                           "\x48\x8d\x05\xeb\x0f\0\0\x48\x89\x05\0\x20\0\0"
                           "\x48\x8d\x05\xdd\xff\xff\xff\x48\x89\x05\xfa\x1f\0\0"s);
  vm.Add(".interp", "ld.so");
  vm.Add(".rodata", "DRT_Throw\0"s, {.sh_type = SHT_PROGBITS, .sh_addr = 0x2000});
  vm.Add(".rela.dyn", Raw(std::array<Elf64_Rela, 2>{{{0x3000, 8, 0x2000}, {0x3008, 8, 0x1000}}}));
  const std::string start = vm.Finish();
  const std::string stubs = "\xff\xd3\x49\xc7\x86\x78\x06\0\0\x08\0\0\0"s;
  return start + Exporting(dart::kVmInstructions, stubs).Finish() +
         Raw(std::array<uint64_t, 2>{start.size(), 0xf6f6dcdc});
}

std::vector<std::string> FileSeeds() {
  std::string without_sections = Fixture("library.stripped");
  without_sections.replace(offsetof(Elf64_Ehdr, e_shoff), 8, 8, '\0');
  return {DartProgram(),           without_sections,
          Fixture("library_mini"), Fixture("calls_mold_lazy"),
          Fixture("small_split"),  Fixture("small_zstd")};
}

// The address and size of the code, and then kSections.
bool FuzzSections(std::string_view input) {
  const auto [address, size] =
      ByteReader(AsBytes(TakePiece(input))).Read<std::array<uint32_t, 2>>();
  ElfWriter writer;
  writer.Add(".text", "", {.sh_flags = SHF_EXECINSTR, .sh_addr = address, .sh_size = size});
  for (const char* name : kSections) writer.Add(name, TakePiece(input));
  return FuzzFile(writer.Finish());
}

std::vector<std::string> SectionSeeds() {
  std::vector<std::string> seeds;
  for (const char* name :
       {"library", "small_dwarf4", "small_dwarf5", "small_lto", "small_clang", "small_dwz"}) {
    const std::string bytes = Fixture(name);
    const auto file = OpenInMemory(bytes);
    const Elf64_Shdr& code = file->FindSection(".text")->header;
    std::string& seed = seeds.emplace_back(Pieces({Raw(code.sh_addr | code.sh_size << 32)}));
    for (const char* section_name : kSections) {
      const Section* section = file->FindSection(section_name);
      const Elf64_Shdr header = section != nullptr ? section->header : Elf64_Shdr{};
      seed += Pieces({bytes.substr(header.sh_offset, header.sh_size)});
    }
  }
  // A Go table: its header, an index of one function, its record and its name.
  const std::string go =
      Raw(std::array<uint64_t, 9>{0x0801'0000'ffff'fff0, 1, 0, 0x1000, 136, 0, 0, 0, 72}) +
      Raw(std::array<uint32_t, 16>{0, 16, 16}) + "main.f\0"s;
  seeds.push_back(
      Pieces({Raw(uint64_t{16} << 32 | 0x1000), "", "", "", "", "", "", "", "", "", go}));
  return seeds;
}

const std::array kParts = {Part{FileSeeds, FuzzFile}, Part{SectionSeeds, FuzzSections}, DartPart(),
                           NamesPart()};

}  // namespace

std::vector<std::string> Seeds() { return SeedsOf(kParts); }

bool Fuzz(std::string_view input) { return FuzzOneOf(kParts, input); }

}  // namespace profd::testing
