#include "daemon/log.h"

#include <absl/strings/str_cat.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "base/io/file.h"
#include "base/text.h"
#include "base/units.h"

namespace profd {
namespace {

// systemd names the stream by its device and inode, since the variable outlives a redirection.
bool StderrIsJournal() {
  const char* stream = getenv("JOURNAL_STREAM");
  struct stat info{};
  return stream != nullptr && fstat(STDERR_FILENO, &info) == 0 &&
         stream == std::to_string(info.st_dev) + ":" + std::to_string(info.st_ino);
}

void Write(int priority, std::string_view message) {
  const std::string prefix = StderrIsJournal() ? "<" + std::to_string(priority) + ">" : "profd: ";
  WriteAll(STDERR_FILENO, prefix + Printable(message) + "\n").IgnoreError();
}

}  // namespace

void Log(std::string_view message) { Write(LOG_INFO, message); }
void Warn(std::string_view message) { Write(LOG_WARNING, message); }
void Log(const absl::Status& error) { Write(LOG_ERR, ToStd(error.message())); }

std::string DescribeAttached(const v1::AttachResponse& attached) {
  const uint32_t descendants = attached.descendants();
  return absl::StrCat("process ", attached.target().pid(), " (", attached.target().name(), ")",
                      descendants == 0 ? "" : " with " + CountOf(descendants, "descendant"));
}

}  // namespace profd
