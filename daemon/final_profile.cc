#include "daemon/final_profile.h"

#include "base/file.h"
#include "base/units.h"
#include "daemon/log.h"
#include "export/digest.h"
#include "export/export.h"
#include "export/terminal.h"

namespace profd {

absl::Status WriteFinalProfile(Profiler& profiler, v1::Kind kind, const std::string& path) {
  ASSIGN_OR_RETURN(const Format format, FormatForPath(path));
  const ExportOptions options = path.empty() ? OptionsForTerminal(STDERR_FILENO) : ExportOptions{};
  v1::FetchRequest request;
  request.set_kind(kind);
  FitShape(format, kind, options, *request.mutable_shape());
  ASSIGN_OR_RETURN(const v1::Profile profile, profiler.FetchStored(request));
  const std::string text = Export(profile, format, options);
  if (path.empty()) return WriteAll(STDERR_FILENO, "\n" + text);
  RETURN_IF_ERROR(WriteFileAtomically(path, text));
  // A page is for a person, who may not need to open it. The other formats are for scripts.
  const bool with_digest = format == Format::kHtml;
  if (with_digest) {
    const std::string digest = ExportDigest(profile, OptionsForTerminal(STDERR_FILENO));
    WriteAll(STDERR_FILENO, "\n" + digest + "\n").IgnoreError();
  }
  Log("wrote " + CountOf(profile.header().sample_count(), "sample") + " to " + path);
  if (with_digest) return absl::OkStatus();
  for (const std::string& note : profile.header().notes()) Log(note);
  return absl::OkStatus();
}

}  // namespace profd
