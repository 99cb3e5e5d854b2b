#pragma once

#include <string>

#include "export/formats/format.h"
#include "proto/service.pb.h"

namespace profd {

// Where the profile goes that profd itself makes: to a file, in the format of its extension, or
// else as text to a stream.
class FinalProfile {
 public:
  // As `path`, "-" stands for stdout, and "" for `stream`.
  FinalProfile(const std::string& path, int stream);

  // The request, with the shape that Write needs.
  absl::StatusOr<v1::FetchRequest> Shaped(v1::FetchRequest request) const;
  absl::Status Write(const v1::Profile& profile) const;

 private:
  const std::string path_;
  const int stream_;
};

// For a profd that is about to exit: says what advice that names profctl takes first.
void NoteThatNoDaemonStays(v1::Header& header);

}  // namespace profd
