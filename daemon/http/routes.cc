#include "daemon/http/routes.h"

#include <algorithm>

#include "daemon/http/parameters.h"
#include "daemon/http/prometheus.h"
#include "export/formats/format.h"
#include "export/formats/pprof.h"
#include "export/html/index_page.h"
#include "profile/near_matches.h"

namespace profd {
namespace {

// As in Go's net/http/pprof.
constexpr auto kDefaultWindow = std::chrono::seconds(30);

int HttpStatusOf(const absl::Status& error) {
  if (absl::IsInvalidArgument(error) || absl::IsOutOfRange(error)) return 400;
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

class Router {
 public:
  Router(Api& api, const HttpRequest& request, const Caller& caller, FetchObserver& client)
      : api_(api), request_(request), caller_(caller), client_(client) {}

  absl::StatusOr<HttpResponse> Answer() {
    const std::string& path = request_.path;
    if (path == "/" || path == "/targets") RETURN_IF_ERROR(CheckParameters(request_, {}));
    if (path == "/") return Page(RenderIndexPage(api_.engine.Status(caller_)));
    if (path == "/view" || path.starts_with("/debug/pprof/")) {
      ASSIGN_OR_RETURN(place_, api_.fetches.Take(ClientId::Of(caller_)));
    }
    if (path == "/view") return View();
    if (path == "/debug/pprof/profile") return Profile();
    if (path == "/debug/pprof/heap") return Heap(v1::Allocations::LIVE);
    if (path == "/debug/pprof/allocs") return Heap(v1::Allocations::TOTAL);
    if (path == "/metrics") return MetricsOfTargets();
    if (path == "/targets") {
      return HttpResponse{.body = DiscoveryJson(api_.engine.Status(caller_), request_.host),
                          .content_type = "application/json"};
    }
    return absl::NotFoundError("there is no page " + Quoted(path) +
                               ". Try /, /debug/pprof/profile, /debug/pprof/heap, "
                               "/debug/pprof/allocs, /metrics or /targets");
  }

  const ClientQuota::Place& place() const { return place_; }

 private:
  // Prometheus sends `target` if it found this host through /targets.
  absl::StatusOr<HttpResponse> MetricsOfTargets() {
    RETURN_IF_ERROR(CheckParameters(request_, {"target"}));
    ASSIGN_OR_RETURN(const std::vector<pid_t> wanted, ReadTargets(request_));
    v1::GetStatusResponse status = api_.engine.Status(caller_);
    const auto series_of = [](const v1::Target& target) { return target.series().pid(); };
    auto& targets = *status.mutable_targets();
    for (const pid_t series : wanted) {
      if (std::ranges::count(targets, series, series_of) > 0) continue;
      return absl::NotFoundError("there is no target " + std::to_string(series) +
                                 ". /targets lists them");
    }
    const auto unwanted = std::ranges::remove_if(targets, [&](const v1::Target& target) {
      return !wanted.empty() && std::ranges::count(wanted, series_of(target)) == 0;
    });
    targets.erase(unwanted.begin(), unwanted.end());
    return HttpResponse{.body = Metrics(status),
                        .content_type = "text/plain; version=0.0.4; charset=utf-8"};
  }

  absl::StatusOr<v1::Profile> Fetch(v1::FetchRequest request, Format format) {
    FitShape(format, request.kind(), {}, *request.mutable_shape());
    // The other kinds turn off again when the fetch ends, and write no code into a target.
    return request.kind() == v1::KIND_NATIVE_ALLOC
               ? api_.engine.FetchStored(request, caller_, client_)
               : api_.engine.Fetch(request, caller_, client_);
  }

  absl::StatusOr<HttpResponse> View() {
    ASSIGN_OR_RETURN(const v1::FetchRequest request,
                     ReadFetch(request_, v1::KIND_CPU, {"kind", "alloc", "event", "class"}));
    ASSIGN_OR_RETURN(const v1::Profile profile, Fetch(request, Format::kHtml));
    return Page(Export(profile, Format::kHtml, {}));
  }

  absl::StatusOr<HttpResponse> Profile() {
    ASSIGN_OR_RETURN(v1::FetchRequest request,
                     ReadFetch(request_, v1::KIND_CPU, {"kind", "event", "class"}));
    if (request.kind() == v1::KIND_NATIVE_ALLOC) {
      return absl::InvalidArgumentError("for kind=native-alloc, use /debug/pprof/heap");
    }
    if (request.window_case() == v1::FetchRequest::WINDOW_NOT_SET &&
        !request.filter().has_from_ns() && !request.filter().has_to_ns()) {
      request.set_duration_ns(Duration(kDefaultWindow).count());
    }
    ASSIGN_OR_RETURN(const v1::Profile profile, Fetch(request, Format::kPprof));
    return Download(ExportPprof(profile), "profile");
  }

  // Go's `gc` asks that no dead block counts as live, which always holds here.
  absl::StatusOr<HttpResponse> Heap(v1::Allocations::View shown_first) {
    ASSIGN_OR_RETURN(v1::FetchRequest request, ReadFetch(request_, v1::KIND_NATIVE_ALLOC, {"gc"}));
    ASSIGN_OR_RETURN(const v1::Profile live, Fetch(request, Format::kPprof));
    request.set_alloc(v1::Allocations::TOTAL);
    request.clear_window();
    request.mutable_filter()->set_from_ns(live.header().start_ns());
    request.mutable_filter()->set_to_ns(live.header().end_ns());
    ASSIGN_OR_RETURN(const v1::Profile total, Fetch(request, Format::kPprof));
    return Download(ExportPprofHeap(total, live, shown_first), "heap");
  }

  Api& api_;
  const HttpRequest& request_;
  const Caller& caller_;
  FetchObserver& client_;
  ClientQuota::Place place_;
};

}  // namespace

HttpResponse Route(Api& api, const HttpRequest& request, const Caller& caller,
                   FetchObserver& client) {
  Router router(api, request, caller, client);
  absl::StatusOr<HttpResponse> response = router.Answer();
  if (!response.ok()) {
    return HttpResponse::Error(HttpStatusOf(response.status()),
                               std::string(response.status().message()));
  }
  response->hold = router.place();
  return *std::move(response);
}

}  // namespace profd
