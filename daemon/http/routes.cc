#include "daemon/http/routes.h"

#include <absl/strings/numbers.h>

#include <algorithm>

#include "base/units.h"
#include "daemon/http/prometheus.h"
#include "export/export.h"
#include "export/html/index_page.h"
#include "export/pprof.h"
#include "profile/kind_names.h"
#include "profile/near_matches.h"

namespace profd {
namespace {

// As in Go's net/http/pprof.
constexpr auto kDefaultWindow = std::chrono::seconds(30);
constexpr auto kLongestWindow = std::chrono::hours(1);

absl::Status BadParameter(const std::string& name, const std::string& problem) {
  return absl::InvalidArgumentError("the parameter " + name + ": " + problem);
}

absl::StatusOr<uint64_t> Nanos(const std::string& name, const std::string& text) {
  const absl::StatusOr<Duration> time = ParseDuration(name == "seconds" ? text + "s" : text);
  if (time.ok() && *time > Duration() && (name == "last" || *time <= kLongestWindow)) {
    return time->count();
  }
  return BadParameter(name, name == "seconds" ? "give a number above 0 and up to 3600"
                                              : "give a time such as 30s, of at most 1h ahead");
}

absl::Status Read(const std::string& name, const std::string& value, v1::FetchRequest& request) {
  if (name == "seconds" || name == "duration" || name == "last") {
    ASSIGN_OR_RETURN(const uint64_t nanos, Nanos(name, value));
    name == "last" ? request.set_last_ns(nanos) : request.set_duration_ns(nanos);
  } else if (name == "pid" || name == "target") {
    int32_t pid = 0;
    if (!absl::SimpleAtoi(value, &pid)) return BadParameter(name, "give a process id");
    name == "pid" ? request.mutable_filter()->add_pids(pid)
                  : request.mutable_targets()->add_series(pid);
  } else if (name == "service") {
    request.mutable_targets()->add_services(ValidUtf8(value));
  } else if (name == "unit") {
    request.mutable_targets()->add_units(ValidUtf8(value));
  } else if (name == "container") {
    request.mutable_targets()->add_containers(ValidUtf8(value));
  }
  // Go's clients send others, such as gc and debug.
  return absl::OkStatus();
}

int HttpStatusOf(const absl::Status& error) {
  if (absl::IsInvalidArgument(error)) return 400;
  if (absl::IsPermissionDenied(error)) return 403;
  if (absl::IsNotFound(error)) return 404;
  if (absl::IsResourceExhausted(error)) return 429;
  return absl::IsFailedPrecondition(error) ? 409 : 500;
}

HttpResponse Download(std::string body, const std::string& name) {
  return {.body = std::move(body),
          .content_type = "application/octet-stream",
          .headers = {{"Content-Disposition", "attachment; filename=\"" + name + "\""}}};
}

HttpResponse Page(std::string markup) {
  return {.body = std::move(markup), .content_type = "text/html; charset=utf-8"};
}

absl::StatusOr<v1::Kind> KindNamed(const std::string& name) {
  const auto* found = std::ranges::find(kKindNames, name);
  if (found != kKindNames.end()) return static_cast<v1::Kind>(found - kKindNames.begin());
  return BadParameter("kind", "give cpu, wall, off-cpu, native-alloc or class-alloc");
}

class Router {
 public:
  Router(Profiler& profiler, const HttpRequest& request, const Caller& caller,
         FetchObserver& client)
      : profiler_(profiler), request_(request), caller_(caller), client_(client) {}

  absl::StatusOr<HttpResponse> Answer() {
    const std::string& path = request_.path;
    if (path == "/") return Page(RenderIndexPage(profiler_.Status(caller_)));
    if (path == "/view" || path.starts_with("/debug/pprof/")) {
      ASSIGN_OR_RETURN(place_, profiler_.fetches().Take(ClientId::Of(caller_)));
    }
    if (path == "/view") return View();
    if (path == "/debug/pprof/profile") return Cpu();
    if (path == "/debug/pprof/heap") return Heap(v1::Allocations::LIVE);
    if (path == "/debug/pprof/allocs") return Heap(v1::Allocations::TOTAL);
    if (path == "/metrics") {
      return HttpResponse{.body = Metrics(profiler_.Status(caller_)),
                          .content_type = "text/plain; version=0.0.4; charset=utf-8"};
    }
    if (path == "/targets") {
      return HttpResponse{.body = DiscoveryJson(profiler_.Status(caller_), request_.host),
                          .content_type = "application/json"};
    }
    return absl::NotFoundError("there is no page " + Quoted(path) +
                               ". Try /, /debug/pprof/profile, /debug/pprof/heap, "
                               "/debug/pprof/allocs, /metrics or /targets");
  }

  const ClientQuota::Place& place() const { return place_; }

 private:
  absl::StatusOr<v1::FetchRequest> RequestFor(v1::Kind kind, Format format) const {
    v1::FetchRequest request;
    request.set_kind(kind);
    FitShape(format, kind, {}, *request.mutable_shape());
    for (const auto& [name, value] : request_.parameters) {
      if (!value.empty()) RETURN_IF_ERROR(Read(name, value, request));
    }
    return request;
  }

  absl::StatusOr<HttpResponse> View() {
    const auto named = request_.parameters.find("kind");
    ASSIGN_OR_RETURN(const v1::Kind kind,
                     KindNamed(named != request_.parameters.end() ? named->second : kKindNames[0]));
    ASSIGN_OR_RETURN(const v1::FetchRequest request, RequestFor(kind, Format::kHtml));
    // The other kinds turn off again when the fetch ends, and write no code into a target.
    ASSIGN_OR_RETURN(const v1::Profile profile,
                     kind == v1::KIND_NATIVE_ALLOC
                         ? profiler_.FetchStored(request, caller_, client_)
                         : profiler_.Fetch(request, caller_, client_));
    return Page(Export(profile, Format::kHtml, {}));
  }

  absl::StatusOr<HttpResponse> Cpu() {
    ASSIGN_OR_RETURN(v1::FetchRequest request, RequestFor(v1::KIND_CPU, Format::kPprof));
    if (request.window_case() == v1::FetchRequest::WINDOW_NOT_SET) {
      request.set_duration_ns(Duration(kDefaultWindow).count());
    }
    ASSIGN_OR_RETURN(const v1::Profile profile, profiler_.FetchStored(request, caller_, client_));
    return Download(ExportPprof(profile), "profile");
  }

  absl::StatusOr<HttpResponse> Heap(v1::Allocations::View shown_first) {
    ASSIGN_OR_RETURN(v1::FetchRequest request, RequestFor(v1::KIND_NATIVE_ALLOC, Format::kPprof));
    ASSIGN_OR_RETURN(const v1::Profile live, profiler_.FetchStored(request, caller_, client_));
    request.set_alloc(v1::Allocations::TOTAL);
    request.clear_window();
    request.mutable_filter()->set_from_ns(live.header().start_ns());
    request.mutable_filter()->set_to_ns(live.header().end_ns());
    ASSIGN_OR_RETURN(const v1::Profile total, profiler_.FetchStored(request, caller_, client_));
    return Download(ExportPprofHeap(total, live, shown_first), "heap");
  }

  Profiler& profiler_;
  const HttpRequest& request_;
  const Caller& caller_;
  FetchObserver& client_;
  ClientQuota::Place place_;
};

}  // namespace

HttpResponse Route(Profiler& profiler, const HttpRequest& request, const Caller& caller,
                   FetchObserver& client) {
  Router router(profiler, request, caller, client);
  absl::StatusOr<HttpResponse> response = router.Answer();
  if (!response.ok()) {
    return HttpResponse::Error(HttpStatusOf(response.status()),
                               std::string(response.status().message()));
  }
  response->hold = router.place();
  return *std::move(response);
}

}  // namespace profd
