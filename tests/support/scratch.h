#pragma once

#include <string>
#include <string_view>

namespace profd::testing {

// A new directory that every user may write to, removed with its contents at the end.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::string& path() const { return path_; }
  std::string PathOf(const std::string& name) const { return path_ + "/" + name; }

  // These create the directories in `name`, replace what was there, and return the file's path.
  std::string Write(const std::string& name, std::string_view contents) const;
  std::string Copy(const std::string& source, const std::string& name) const;

 private:
  std::string Prepare(const std::string& name) const;

  std::string path_;
};

}  // namespace profd::testing
