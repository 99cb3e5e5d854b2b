#include "tests/harm/outside_view.h"

#include <absl/strings/str_cat.h>
#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <stdexcept>

#include "base/io/file.h"
#include "base/proc_text.h"
#include "collector/proc/maps.h"

namespace profd::testing {
namespace {

std::string PathIn(pid_t pid, const std::string& name) {
  return absl::StrCat("/proc/", pid, "/", name);
}

std::string ReadAt(const ScopedFd& file, uint64_t offset, size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(std::max<ssize_t>(0, pread(file.get(), bytes.data(), size, offset)));
  return bytes;
}

constexpr char kJump = '\xe9';
constexpr size_t kJumpSize = 5;

// By the bytes that long NOPs and INT3 are made of.
bool IsFiller(const std::string& bytes) {
  using std::string_literals::operator""s;
  return bytes.find_first_not_of("\x00\x0f\x1f\x2e\x40\x44\x66\x80\x84\x90\xcc"s) ==
         std::string::npos;
}

}  // namespace

std::string ProcText(pid_t pid, const std::string& name) {
  return ReadFile(PathIn(pid, name)).value_or("");
}

uint64_t StatusOf(pid_t pid, const std::string& key) {
  return StatusNumber(ProcText(pid, "status"), key);
}

std::vector<pid_t> ThreadsOf(pid_t pid) {
  std::vector<pid_t> threads;
  ListDirectory(AT_FDCWD, PathIn(pid, "task"), [&](const char* name, ino_t) {
    threads.push_back(std::stoi(name));
    return true;
  });
  return threads;
}

bool IsTraced(pid_t pid) {
  return std::ranges::any_of(ThreadsOf(pid), [](pid_t tid) { return StatusOf(tid, "TracerPid"); });
}

std::map<std::string, std::string> DescriptorsOf(pid_t pid) {
  std::map<std::string, std::string> descriptors;
  ListDirectory(AT_FDCWD, PathIn(pid, "fd"), [&](const char* name, ino_t) {
    std::error_code closed;
    descriptors[name] = std::filesystem::read_symlink(PathIn(pid, "fd/") + name, closed);
    return true;
  });
  return descriptors;
}

bool HasAgent(pid_t pid) { return ProcText(pid, "maps").find("profd-heap") != std::string::npos; }

LoadedImage::LoadedImage(pid_t pid)
    : memory_(open(PathIn(pid, "mem").c_str(), O_RDWR | O_CLOEXEC)) {
  if (!memory_) throw std::runtime_error("cannot open " + PathIn(pid, "mem"));
  for (const MapsEntry& mapping : ParseMaps(ProcText(pid, "maps"))) {
    const bool is_file = mapping.has_file() && !mapping.path.starts_with("/memfd:");
    if (mapping.file_offset != 0 || !(is_file || mapping.path == "[vdso]")) continue;
    const std::string page = Read(mapping.range.start, 4096);
    if (!page.starts_with(ELFMAG)) continue;
    Elf64_Ehdr header;
    std::memcpy(&header, page.data(), sizeof(header));
    const uint64_t bias = header.e_type == ET_DYN ? mapping.range.start : 0;
    for (size_t i = 0; i < header.e_phnum; ++i) {
      Elf64_Phdr entry;
      std::memcpy(&entry, &page.at(header.e_phoff + i * sizeof(entry)), sizeof(entry));
      if (entry.p_type != PT_LOAD) continue;
      const VirtualAddress start = bias + entry.p_vaddr;
      segments_.push_back({{start, start + entry.p_memsz},
                           mapping.path,
                           entry.p_offset,
                           (entry.p_flags & PF_X) != 0});
    }
  }
}

std::string LoadedImage::Read(VirtualAddress address, size_t size) const {
  return ReadAt(memory_, address, size);
}

void LoadedImage::Write(VirtualAddress address, const std::string& bytes) const {
  if (pwrite(memory_.get(), bytes.data(), bytes.size(), address) != std::ssize(bytes)) {
    throw std::runtime_error("cannot write to the target");
  }
}

std::vector<VirtualAddress> LoadedImage::ChangedCode() const {
  constexpr uint64_t kChunk = 1 << 16;
  std::vector<VirtualAddress> changed;
  for (const Segment& segment : segments_) {
    if (!segment.executable || segment.path == "[vdso]") continue;
    const ScopedFd file(open(segment.path.c_str(), O_RDONLY | O_CLOEXEC));
    for (uint64_t done = 0; done < segment.range.size(); done += kChunk) {
      const size_t size = std::min(kChunk, segment.range.size() - done);
      const std::string original = ReadAt(file, segment.file_offset + done, size);
      const std::string now = Read(segment.range.start + done, size);
      if (original.size() != size || now.size() != size) {
        throw std::runtime_error("cannot read the code of " + segment.path);
      }
      if (now == original) continue;
      for (size_t i = 0; i < size; ++i) {
        if (now[i] == original[i]) continue;
        if (now[i] == kJump && IsFiller(original.substr(i, kJumpSize))) {
          i += kJumpSize - 1;
        } else {
          changed.push_back(segment.range.start + done + i);
        }
      }
    }
  }
  return changed;
}

}  // namespace profd::testing
