// Whatever message a saved file holds, it is refused or can be shown in every format. The input is
// the message, since a checksum would stop any change to the file itself.

#include "export/formats/format.h"
#include "export/formats/saved.h"
#include "profile/testing/profile_maker.h"
#include "profile/validate.h"
#include "profile/view/view.h"
#include "tests/fuzz/fuzzer.h"

namespace profd::testing {

std::vector<std::string> Seeds() {
  ProfileMaker heap(v1::KIND_NATIVE_ALLOC);
  heap.Add({.stack = {"malloc", "main"}, .count = 3, .bytes = 4096, .objects = 2});
  ProfileMaker faults(v1::KIND_EVENT);
  faults.Add({.stack = {"touch", "main"}, .count = 3, .events = 100});
  return {WorkedExample().base().SerializeAsString(), heap.base().SerializeAsString(),
          faults.base().SerializeAsString()};
}

bool Fuzz(std::string_view input) {
  ParseSaved(input, "").IgnoreError();
  v1::Profile message;
  if (!message.ParseFromArray(input.data(), static_cast<int>(input.size()))) return false;
  const absl::StatusOr<v1::Profile> base = ParseSaved(Export(message, Format::kSaved, {}), "");
  if (!base.ok()) return false;
  const absl::StatusOr<v1::Profile> view = BuildView(*base, {}, {});
  if (!view.ok()) return false;
  if (!ValidateView(*view).ok()) abort();
  for (const Format format :
       {Format::kText, Format::kFolded, Format::kJson, Format::kTimeline, Format::kPprof,
        Format::kHtml, Format::kSpeedscope, Format::kDevTools}) {
    Export(*view, format, {});
  }
  return true;
}

}  // namespace profd::testing
