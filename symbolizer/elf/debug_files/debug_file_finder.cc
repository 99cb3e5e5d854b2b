#include "symbolizer/elf/debug_files/debug_file_finder.h"

#include <fcntl.h>

#include <filesystem>

#include "base/io/file.h"
#include "symbolizer/elf/debug_files/compression.h"
#include "symbolizer/elf/debug_files/linked_file.h"

namespace profd {
namespace {

constexpr char kDebugDirectory[] = "/usr/lib/debug";
constexpr size_t kMaxCachedCrcs = 8;

bool HasDwarf(const ObjectFile& file) { return FindDebugSection(file, "info") != nullptr; }

std::string DirectoryOf(const ObjectFile& file) {
  return file.path().substr(0, file.path().rfind('/') + 1);
}

std::string PathByBuildId(const std::string& id) {
  return std::string(kDebugDirectory) + "/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) +
         ".debug";
}

absl::Status Mismatch(const ObjectFile& candidate, const ObjectFile& file,
                      const std::string& what) {
  return absl::FailedPreconditionError("ignored " + candidate.path() + ": its " + what +
                                       " does not match " + file.path() +
                                       ". Install the debug file from the same build");
}

}  // namespace

DebugFiles DebugFileFinder::Search(Problems& problems, const DebugFiles& known, Scope scope) {
  DebugFiles files;
  if (HasDwarf(*file_)) {
    files.dwarf = file_;
  } else {
    files.split = FindSplitFile(scope, problems);
    if (files.split && HasDwarf(*files.split)) files.dwarf = files.split;
  }
  if (files.dwarf) files.supplement = FindSupplement(*files.dwarf, known, scope, problems);
  return files;
}

std::shared_ptr<const ObjectFile> DebugFileFinder::FindSplitFile(Scope scope, Problems& problems) {
  const auto read_link = ReadDebugLink(*file_);
  const std::optional<DebugLink> link =
      problems.Check(read_link.status()) ? *read_link : std::nullopt;
  std::vector<std::string> paths;
  if (!file_->build_id().empty()) paths.push_back(PathByBuildId(file_->build_id()));
  if (link) {
    const std::string directory = DirectoryOf(*file_);
    paths.push_back(directory + link->name);
    paths.push_back(directory + ".debug/" + link->name);
    paths.push_back(kDebugDirectory + directory + link->name);
  }
  std::vector<Place> places;
  if (const std::shared_ptr<const ScopedFd> root = file_->root()) {
    for (const std::string& path : paths) places.push_back({root, path});
  }
  for (const std::string& path : paths) places.push_back({nullptr, path});

  const Verifier verify = [&](const ObjectFile& found) { return VerifySplitFile(found, link); };
  std::shared_ptr<const ObjectFile> found = FirstVerified(places, verify, problems);
  return found || scope == Scope::kThisHost ? found : Download(file_->build_id(), verify, problems);
}

std::shared_ptr<const ObjectFile> DebugFileFinder::FindSupplement(const ObjectFile& dwarf,
                                                                  const DebugFiles& known,
                                                                  Scope scope, Problems& problems) {
  const auto read_link = ReadSupplementLink(dwarf);
  if (!problems.Check(read_link.status()) || !*read_link) return nullptr;
  const SupplementLink& link = **read_link;
  const std::string path =
      (std::filesystem::path(DirectoryOf(dwarf)) / link.path).lexically_normal();
  std::vector<Place> places;
  if (const std::shared_ptr<const ScopedFd> root = file_->root()) {
    places = {{root, path}, {root, PathByBuildId(link.id)}};
  }
  // A file from the target's root does not get to name just any file of the host.
  if (!dwarf.is_from_target() || path.starts_with(std::string(kDebugDirectory) + "/")) {
    places.push_back({nullptr, path});
  }
  places.push_back({nullptr, PathByBuildId(link.id)});

  const Verifier verify = [&](const ObjectFile& found) {
    return SupplementIdOf(found) == link.id ? absl::OkStatus() : Mismatch(found, dwarf, "id");
  };
  std::shared_ptr<const ObjectFile> found = FirstVerified(places, verify, problems);
  if (!found && known.supplement && verify(*known.supplement).ok()) found = known.supplement;
  if (!found && scope == Scope::kThisHost) return nullptr;
  if (!found) found = Download(link.id, verify, problems);
  if (!found) {
    problems.Add("cannot find " + path + ", so some inlined functions of " + file_->path() +
                 " are not shown. Install the rest of its debug files");
  }
  return found;
}

absl::StatusOr<TargetFile> DebugFileFinder::Open(const Place& place) const {
  if (place.is_download) return OpenRegularFileByLink(AT_FDCWD, place.path, place.path);
  if (place.root) return OpenLinkedFile(*file_, place.root->get(), place.path);
  const ScopedFd host(open(place.path.starts_with('/') ? "/" : ".", O_PATH | O_CLOEXEC));
  return OpenLinkedFile(*file_, host.get(), place.path);
}

std::shared_ptr<const ObjectFile> DebugFileFinder::FirstVerified(const std::vector<Place>& places,
                                                                 const Verifier& verify,
                                                                 Problems& problems) const {
  // The target's root is often the host's, and a link may have the name of the file that holds it.
  std::vector<FileStamp> seen = {file_->stamp()};
  for (const Place& place : places) {
    absl::StatusOr<TargetFile> fd = Open(place);
    if (absl::IsNotFound(fd.status()) || !problems.Check(fd.status())) continue;
    const FileStamp stamp = FileStamp::Of(*fd);
    if (std::ranges::count(seen, stamp) > 0) continue;
    seen.push_back(stamp);
    auto candidate = ObjectFile::Open(*std::move(fd), place.path, place.root);
    if (problems.Check(candidate.status()) && problems.Check(verify(**candidate)))
      return *candidate;
  }
  return nullptr;
}

std::shared_ptr<const ObjectFile> DebugFileFinder::Download(const std::string& id,
                                                            const Verifier& verify,
                                                            Problems& problems) {
  if (!debuginfod_ || id.empty()) return nullptr;
  const absl::StatusOr<std::string> path = debuginfod_->Find(id);
  if (path.ok()) {
    downloads_.insert(*path);
    return FirstVerified({{.path = *path, .is_download = true}}, verify, problems);
  }
  if (absl::IsDeadlineExceeded(path.status())) {
    problems.Add("debug information for " + file_->path() +
                 " is still being downloaded. Fetch again later");
  } else if (!absl::IsNotFound(path.status())) {
    problems.Add("cannot download debug information for " + file_->path() + ": " +
                 std::string(path.status().message()));
  }
  return nullptr;
}

absl::Status DebugFileFinder::VerifySplitFile(const ObjectFile& candidate,
                                              const std::optional<DebugLink>& link) {
  if (!HasDwarf(candidate) && candidate.FindSectionOfType(SHT_SYMTAB) == nullptr) {
    return absl::DataLossError("ignored " + candidate.path() +
                               ": it is truncated or stripped. Install the debug file again");
  }
  if (!link || (!file_->build_id().empty() && !candidate.build_id().empty())) {
    return candidate.build_id() == file_->build_id() ? absl::OkStatus()
                                                     : Mismatch(candidate, *file_, "build id");
  }
  ASSIGN_OR_RETURN(const uint32_t crc, CachedCrcOf(candidate));
  return crc == link->crc ? absl::OkStatus() : Mismatch(candidate, *file_, "checksum");
}

absl::StatusOr<uint32_t> DebugFileFinder::CachedCrcOf(const ObjectFile& candidate) {
  for (const auto& [stamp, crc] : crcs_) {
    if (stamp == candidate.stamp()) return crc;
  }
  ASSIGN_OR_RETURN(const uint32_t crc, CrcOf(candidate));
  if (crcs_.size() == kMaxCachedCrcs) crcs_.pop_front();
  crcs_.emplace_back(candidate.stamp(), crc);
  return crc;
}

}  // namespace profd
