#pragma once

#include <elf.h>

#include <string>

#include "base/address.h"

namespace profd {

struct Section {
  std::string name;
  Elf64_Shdr header{};

  AddressRange addresses() const { return {header.sh_addr, header.sh_addr + header.sh_size}; }
  bool is_code() const { return (header.sh_flags & SHF_EXECINSTR) != 0; }
};

}  // namespace profd
