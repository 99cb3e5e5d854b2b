#include "tests/support/scratch.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <system_error>

namespace profd::testing {

namespace fs = std::filesystem;

// Not under TEST_TMPDIR: that is too long for a socket's path, and closed to other users.
Scratch::Scratch() : path_("/tmp/profd-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::system_error(errno, std::generic_category());
  fs::permissions(path_, fs::perms::all);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string Scratch::Write(const std::string& name, std::string_view contents) const {
  std::string path = Prepare(name);
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

std::string Scratch::Copy(const std::string& source, const std::string& name) const {
  std::string path = Prepare(name);
  fs::copy_file(source, path);
  fs::permissions(path, fs::perms::owner_write, fs::perm_options::add);
  return path;
}

std::string Scratch::Prepare(const std::string& name) const {
  const fs::path path = PathOf(name);
  fs::create_directories(path.parent_path());
  fs::remove(path);
  return path;
}

}  // namespace profd::testing
