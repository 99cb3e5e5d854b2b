#include "daemon/final_profile.h"

#include <absl/strings/match.h>
#include <unistd.h>

#include <algorithm>

#include "base/io/file.h"
#include "base/units.h"
#include "daemon/log.h"
#include "export/formats/format.h"
#include "export/report/summary.h"
#include "export/report/text.h"
#include "export/terminal.h"

namespace profd {

absl::Status WriteFinalProfile(const v1::Profile& profile, const std::string& path, int stream) {
  ASSIGN_OR_RETURN(const Format format, FormatForPath(path));
  if (path == "-") stream = STDOUT_FILENO;
  if (path == "-" || path.empty()) {
    // On stderr it follows the log.
    return WriteAll(stream, (stream == STDERR_FILENO ? "\n" : "") +
                                Export(profile, format, OptionsForTerminal(stream)));
  }
  RETURN_IF_ERROR(WriteFileAtomically(path, Export(profile, format, {})));
  // A page is for a person, who may not need to open it. The other formats are for scripts.
  const bool with_digest = format == Format::kHtml;
  if (with_digest) {
    const std::string digest = ExportDigest(profile, OptionsForTerminal(STDERR_FILENO));
    WriteAll(STDERR_FILENO, "\n" + digest + "\n").IgnoreError();
  }
  Log("wrote " + CountOf(profile.header().sample_count(), "sample") + " to " + path);
  if (with_digest) return absl::OkStatus();
  const std::string losses =
      DescribeLosses(profile.header().losses(), profile.header().allocations());
  if (!losses.empty()) Log("lost: " + losses);
  for (const std::string& note : profile.header().notes()) Log(note);
  return absl::OkStatus();
}

void NoteThatNoDaemonStays(v1::Header& header) {
  const auto names_profctl = [](const std::string& it) {
    return absl::StrContains(it, "`profctl");
  };
  if (std::ranges::none_of(header.notes(), names_profctl)) return;
  header.add_notes(
      "profctl needs a daemon, and this one has ended. `profd --pid PID &` starts one that stays.");
}

}  // namespace profd
