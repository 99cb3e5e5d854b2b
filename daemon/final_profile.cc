#include "daemon/final_profile.h"

#include "base/file.h"
#include "base/units.h"
#include "daemon/log.h"
#include "export/export.h"

namespace profd {

absl::Status WriteFinalProfile(Profiler& profiler, v1::Kind kind, const std::string& path) {
  ASSIGN_OR_RETURN(const Format format, FormatForPath(path));
  const ExportOptions options = path.empty() ? OptionsForTerminal(STDERR_FILENO) : ExportOptions{};
  v1::FetchRequest request;
  request.set_kind(kind);
  request.mutable_shape()->set_detail(DetailFor(format, kind));
  for (const v1::Shape::TrieKind trie : TriesFor(format, options)) {
    request.mutable_shape()->add_tries(trie);
  }
  ASSIGN_OR_RETURN(const v1::Profile profile, profiler.FetchStored(request));
  const std::string text = Export(profile, format, options);
  if (path.empty()) return WriteAll(STDERR_FILENO, "\n" + text);
  RETURN_IF_ERROR(WriteFileAtomically(path, text));
  Log("wrote " + CountOf(profile.header().sample_count(), "sample") + " to " + path);
  for (const std::string& note : profile.header().notes()) Log(note);
  return absl::OkStatus();
}

}  // namespace profd
