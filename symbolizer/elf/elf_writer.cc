#include "symbolizer/elf/elf_writer.h"

#include <sys/mman.h>

#include <system_error>

#include "base/io/file.h"

namespace profd::testing {

uint32_t ElfWriter::Add(const std::string& name, std::string_view contents, Elf64_Shdr header) {
  header.sh_name = names_.size();
  header.sh_offset = sizeof(Elf64_Ehdr) + contents_.size();
  if (header.sh_size == 0) header.sh_size = contents.size();
  names_.append(name).push_back('\0');
  contents_.append(contents);
  sections_.push_back(header);
  return sections_.size() - 1;
}

void ElfWriter::AddCode(uint64_t address, std::string_view code) {
  Add(".text", code,
      {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR, .sh_addr = address});
}

void ElfWriter::AddFunctions(const std::vector<std::pair<AddressRange, std::string>>& functions) {
  std::string names(1, '\0');
  std::string symbols = Raw(Elf64_Sym{});
  for (const auto& [range, name] : functions) {
    symbols += Raw(Elf64_Sym{.st_name = static_cast<uint32_t>(names.size()),
                             .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                             .st_shndx = 1,
                             .st_value = range.start,
                             .st_size = range.size()});
    names.append(name).push_back('\0');
  }
  const uint32_t strings = Add(".strtab", names, {.sh_type = SHT_STRTAB});
  Add(".symtab", symbols, {.sh_type = SHT_SYMTAB, .sh_link = strings});
}

std::string ElfWriter::Finish() const {
  ElfWriter whole = *this;
  const uint16_t names = whole.Add("", names_, {.sh_type = SHT_STRTAB});
  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_shoff = sizeof(Elf64_Ehdr) + whole.contents_.size(),
      .e_shnum = static_cast<uint16_t>(whole.sections_.size()),
      .e_shstrndx = names};
  std::string bytes = Raw(header) + whole.contents_;
  for (const Elf64_Shdr& section : whole.sections_) bytes += Raw(section);
  return bytes;
}

ScopedFd MemoryFile(std::string_view bytes, uint64_t size) {
  ScopedFd file(memfd_create("test", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!WriteAll(file.get(), bytes).ok() ||
      (size > bytes.size() && ftruncate(file.get(), size) != 0)) {
    throw std::system_error(errno, std::generic_category());
  }
  return file;
}

std::shared_ptr<const ObjectFile> OpenInMemory(std::string_view bytes, uint64_t size) {
  return ObjectFile::Open(MemoryFile(bytes, size), "/memfd:shop", nullptr).value();
}

}  // namespace profd::testing
