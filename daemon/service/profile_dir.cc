#include "daemon/service/profile_dir.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>
#include <fnmatch.h>

#include <filesystem>
#include <map>

#include "base/file.h"
#include "daemon/log.h"
#include "daemon/trim_heap.h"
#include "export/export.h"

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

}  // namespace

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
  return {status.code(), absl::StrCat(status.message(), ". Name another --profile-dir")};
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
  SaveInterval();
}

void ProfileDir::Poll() {
  SaveEnded();
  if (Now() < next_due_) return;
  next_due_ = std::max(next_due_ + options_.every, Now());
  SaveInterval();
}

void ProfileDir::SaveEnded() {
  for (const auto& series :
       profiler_.ingest().Call([](Ingest& it) { return it.TakeEndedSeries(); })) {
    v1::FetchRequest request;
    request.mutable_targets()->add_series(series->pid);
    request.mutable_targets()->add_services(series->service);
    Save(request, absl::StrCat("-", FitForAFileName(series->service), "-", series->pid));
  }
}

void ProfileDir::SaveInterval() {
  const MonoTime now = Now();
  v1::FetchRequest request;
  request.mutable_filter()->set_from_ns(ToNanos(saved_until_));
  request.mutable_filter()->set_to_ns(ToNanos(now));
  if (Save(request, "")) saved_until_ = now;
}

bool ProfileDir::Save(v1::FetchRequest request, const std::string& suffix) {
  FitShape(Format::kSaved, request.kind(), {}, *request.mutable_shape());
  const std::string time = absl::FormatTime(kTimeFormat, absl::Now(), absl::UTCTimeZone());
  const absl::Status status = Write(request, absl::StrCat(time, "-cpu", suffix, ".profd"));
  // What is live is the same whatever the interval. This fails unless a heap is tracked.
  request.set_kind(v1::KIND_NATIVE_ALLOC);
  request.clear_filter();
  if (status.ok()) Write(request, absl::StrCat(time, "-heap", suffix, ".profd")).IgnoreError();

  TrimHeap();

  const bool was_failing = std::exchange(failing_, !status.ok());
  const std::string problem =
      absl::StrCat(status.message(), ". Samples wait in the buffer; make room for them");
  if (failing_ && !was_failing) Log(absl::Status(status.code(), problem));
  profiler_.Advise("profile-dir", failing_ ? "Profiles are not being saved: " + problem + "." : "");
  return status.ok();
}

absl::Status ProfileDir::Write(const v1::FetchRequest& request, const std::string& name) {
  const absl::StatusOr<v1::Profile> profile = profiler_.FetchStored(request);
  if (absl::IsNotFound(profile.status())) return absl::OkStatus();
  RETURN_IF_ERROR(profile.status());
  if (profile->header().sample_count() == 0) return absl::OkStatus();
  RETURN_IF_ERROR(Prepare(options_));
  RETURN_IF_ERROR(
      WriteFileAtomically(options_.path + "/" + name, Export(*profile, Format::kSaved, {})));
  DeleteOldest(name);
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
    if (name != newest && fs::remove(fs::path(options_.path) / name, error)) total -= size;
  }
}

}  // namespace profd
