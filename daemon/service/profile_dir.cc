#include "daemon/service/profile_dir.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>
#include <fcntl.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/file.h"
#include "daemon/log.h"
#include "daemon/trim_heap.h"
#include "export/export.h"
#include "profile/kind_names.h"

namespace profd {
namespace {

namespace fs = std::filesystem;

constexpr auto kPause = std::chrono::seconds(1);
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

absl::Status ProfileDir::Check(const ProfileDirOptions& options) {
  if (options.path.empty()) return absl::OkStatus();
  std::error_code error;
  // The directory itself, or the one that it would be created in.
  fs::path nearest = fs::absolute(options.path, error);
  while (faccessat(AT_FDCWD, (nearest / "").c_str(), W_OK | X_OK, AT_EACCESS) != 0) {
    if (errno != ENOENT || !nearest.has_relative_path()) {
      return WithRemedy(ErrnoError("cannot write in " + options.path));
    }
    nearest = nearest.parent_path();
  }
  return absl::OkStatus();
}

absl::Status ProfileDir::Prepare(const ProfileDirOptions& options) {
  if (options.path.empty()) return absl::OkStatus();
  std::error_code error;
  if (fs::create_directories(options.path, error)) {
    fs::permissions(options.path, fs::perms::others_all, fs::perm_options::remove, error);
  }
  const absl::Status status = error ? ErrnoError("cannot create " + options.path, error.value())
                                    : CheckWritable(options.path + "/profile");
  // A disk that is full now may have room later.
  if (status.ok() || absl::IsResourceExhausted(status)) return absl::OkStatus();
  return WithRemedy(status);
}

void ProfileDir::Configure(const ProfileDirOptions& options) {
  writer_.reset();
  if (options_.path.empty()) {
    profiler_.ingest().Call([](Ingest& ingest) { ingest.TakeEndedSeries(); });
  }
  if (options_.path.empty() || options.every != options_.every) next_due_ = Now() + options.every;
  options_ = options;
  if (!options_.path.empty()) writer_.emplace("profd-save", kPause, [this] { Poll(); });
}

void ProfileDir::Finish() {
  writer_.reset();
  if (options_.path.empty()) return;
  SaveEnded();
  Save(nullptr);
}

void ProfileDir::Poll() {
  SaveEnded();
  if (Now() < next_due_) return;
  next_due_ = std::max(next_due_ + options_.every, Now());
  Save(nullptr);
}

void ProfileDir::SaveEnded() {
  for (const auto& series :
       profiler_.ingest().Call([](Ingest& it) { return it.TakeEndedSeries(); })) {
    Save(series.get());
  }
}

std::vector<v1::Kind> ProfileDir::WatchedKinds() const {
  const v1::Settings settings = profiler_.Settings();
  std::vector<v1::Kind> kinds = {v1::KIND_CPU};
  if (settings.off_cpu()) kinds.push_back(v1::KIND_WALL);
  if (settings.class_alloc()) kinds.push_back(v1::KIND_CLASS_ALLOC);
  return kinds;
}

void ProfileDir::Save(const Series* ended) {
  const MonoTime now = Now();
  const std::string time = absl::FormatTime(kTimeFormat, absl::Now(), absl::UTCTimeZone());
  v1::FetchRequest request;
  std::string suffix = ".profd";
  if (ended != nullptr) {
    request.mutable_targets()->add_series(ended->pid);
    request.mutable_targets()->add_services(ended->service);
    suffix = absl::StrCat("-", FitForAFileName(ended->service), "-", ended->pid, suffix);
  }
  // A kind that has been turned off stays, and gives no more files once its last samples are saved.
  for (const v1::Kind kind : WatchedKinds()) saved_until_.try_emplace(kind);
  absl::Status status;
  for (auto& [kind, saved_until] : saved_until_) {
    request.set_kind(kind);
    if (ended == nullptr) {
      request.mutable_filter()->set_from_ns(ToNanos(saved_until));
      request.mutable_filter()->set_to_ns(ToNanos(now));
    }
    const absl::Status written = Write(request, absl::StrCat(time, "-", kKindNames[kind], suffix));
    if (written.ok() && ended == nullptr) saved_until = now;
    status.Update(written);
  }
  // What is live is the same whatever the interval. This fails unless a heap is tracked.
  request.set_kind(v1::KIND_NATIVE_ALLOC);
  request.clear_filter();
  if (status.ok()) Write(request, absl::StrCat(time, "-heap", suffix)).IgnoreError();

  TrimHeap();

  const bool was_failing = std::exchange(failing_, !status.ok());
  const std::string problem =
      absl::StrCat(status.message(), ". Samples wait in the buffer until that is mended");
  if (failing_ && !was_failing) Log(absl::Status(status.code(), problem));
  profiler_.Advise("profile-dir", failing_ ? "Profiles are not being saved: " + problem + "." : "");
}

absl::Status ProfileDir::Write(v1::FetchRequest request, const std::string& name) {
  FitShape(Format::kSaved, request.kind(), {}, *request.mutable_shape());
  const absl::StatusOr<v1::Profile> profile = profiler_.FetchStored(request);
  if (absl::IsNotFound(profile.status())) return absl::OkStatus();
  RETURN_IF_ERROR(profile.status());
  if (profile->header().sample_count() == 0) return absl::OkStatus();
  RETURN_IF_ERROR(Prepare(options_));
  RETURN_IF_ERROR(
      WriteFileAtomically(options_.path + "/" + name, Export(*profile, Format::kSaved, {})));
  DeleteOldest(name.substr(0, name.find('-')));
  return absl::OkStatus();
}

void ProfileDir::DeleteOldest(const std::string& newest) const {
  std::map<std::string, uint64_t> sizes;
  uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator it(options_.path, error); it != fs::directory_iterator();
       it.increment(error)) {
    const std::string name = it->path().filename();
    if (fnmatch(kOwnLeftover, name.c_str(), 0) == 0) fs::remove(it->path(), error);
    if (fnmatch(kOwnName, name.c_str(), 0) != 0) continue;
    const uint64_t size = it->file_size(error);
    if (!error) total += sizes[name] = size;
  }
  for (const auto& [name, size] : sizes) {
    if (total <= options_.most_bytes) break;
    if (!name.starts_with(newest) && fs::remove(fs::path(options_.path) / name, error))
      total -= size;
  }
}

}  // namespace profd
