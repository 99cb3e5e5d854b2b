#pragma once

#include <memory>

#include "daemon/options.h"
#include "daemon/service/exporter.h"
#include "export/sinks/directory_sink.h"

namespace profd {

// The exporter that --profile-dir sets up. Without a path, it does nothing.
class ProfileDir : public Exporter {
 public:
  explicit ProfileDir(Engine& engine) : Exporter(engine, "profile-dir") {}

  static absl::Status Check(const ProfileDirOptions& options) {
    return options.path.empty() ? absl::OkStatus() : DirectorySink::Check(options.path);
  }
  static absl::Status Prepare(const ProfileDirOptions& options) {
    return options.path.empty() ? absl::OkStatus() : DirectorySink::Prepare(options.path);
  }
  void Configure(const ProfileDirOptions& options) {
    SetSink(options.path.empty() ? nullptr
                                 : std::make_unique<DirectorySink>(options.path, options.max_bytes),
            options.every);
  }
};

}  // namespace profd
