#include "export/sinks/directory_sink.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/io/file.h"
#include "export/formats/format.h"
#include "profile/sample_type.h"

namespace profd {
namespace {

namespace fs = std::filesystem;

// Names start with the time in UTC, so they sort by age.
constexpr const char* kTimeFormat = "%Y%m%dT%H%M%E3SZ";
constexpr const char* kOwnName = "2???????T??????.???Z-*.profd";
constexpr const char* kOwnLeftover = "2???????T??????.???Z-*.profd.tmp*";
constexpr size_t kLongestServiceName = 64;

std::string FitForAFileName(std::string name) {
  name.resize(std::min(name.size(), kLongestServiceName));
  for (char& c : name) c = absl::ascii_isalnum(c) || c == '-' ? c : '_';
  return name;
}

absl::Status WithRemedy(const absl::Status& error) {
  return {error.code(), absl::StrCat(error.message(), ". Name another --profile-dir")};
}

}  // namespace

absl::Status DirectorySink::Check(const std::string& path) {
  std::error_code error;
  // The directory itself, or the one that it would be created in.
  fs::path nearest = fs::absolute(path, error);
  while (faccessat(AT_FDCWD, (nearest / "").c_str(), W_OK | X_OK, AT_EACCESS) != 0) {
    if (errno != ENOENT || !nearest.has_relative_path()) {
      return WithRemedy(ErrnoError("cannot write in " + path));
    }
    nearest = nearest.parent_path();
  }
  return absl::OkStatus();
}

absl::Status DirectorySink::Prepare(const std::string& path) {
  std::error_code error;
  if (fs::create_directories(path, error)) {
    fs::permissions(path, fs::perms::others_all, fs::perm_options::remove, error);
  }
  const absl::Status status =
      error ? ErrnoError("cannot create " + path, error.value()) : CheckWritable(path + "/profile");
  // A disk that is full now may have room later.
  if (status.ok() || absl::IsResourceExhausted(status)) return absl::OkStatus();
  return WithRemedy(status);
}

absl::Status DirectorySink::Write(const v1::Profile& profile, const Batch& batch) {
  const std::string time = absl::FormatTime(kTimeFormat, batch.time, absl::UTCTimeZone());
  const KindTraits& kind = TraitsOf(profile.header().kind());
  std::string name = absl::StrCat(time, "-", kind.tracks_heap() ? "heap" : kind.flag);
  if (batch.ended) {
    absl::StrAppend(&name, "-", FitForAFileName(batch.ended->service), "-", batch.ended->pid);
  }
  RETURN_IF_ERROR(Prepare(path_));
  RETURN_IF_ERROR(
      WriteFileAtomically(path_ + "/" + name + ".profd", Export(profile, Format::kSaved, {})));
  DeleteOldest(time);
  return absl::OkStatus();
}

void DirectorySink::DeleteOldest(const std::string& newest) const {
  std::map<std::string, uint64_t> sizes;
  uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator it(path_, error); it != fs::directory_iterator();
       it.increment(error)) {
    const std::string name = it->path().filename();
    if (fnmatch(kOwnLeftover, name.c_str(), 0) == 0) fs::remove(it->path(), error);
    if (fnmatch(kOwnName, name.c_str(), 0) != 0) continue;
    const uint64_t size = it->file_size(error);
    if (!error) total += sizes[name] = size;
  }
  for (const auto& [name, size] : sizes) {
    if (total <= max_bytes_) break;
    if (!name.starts_with(newest) && fs::remove(fs::path(path_) / name, error)) total -= size;
  }
}

}  // namespace profd
