// Go's code is native, and so has no managed frames or tags. But its files have a table of their
// own, which gives the unwind rules and survives stripping.

#include <algorithm>
#include <array>

#include "runtimes/go/go_functions.h"
#include "runtimes/runtime.h"

namespace profd {
namespace {

// Each calls a function on a thread's system stack, and is the first frame of that stack.
constexpr std::array kStackSwitchers = {"runtime.systemstack", "runtime.mcall", "runtime.morestack",
                                        "runtime.asmcgocall", "runtime.clone"};

// Empty if the address is not Go code.
std::optional<Rule> GoRuleAt(const GoFunctions& functions, FileAddress address, FrameSite site) {
  const std::optional<GoFunction> function = functions.At(address);
  if (!function) return std::nullopt;
  const std::optional<int32_t> size = functions.FrameSizeAt(*function, address);
  // C code that Go's linker has taken in is listed without sizes.
  if (!size) return std::nullopt;
  if (function->is_top_frame) return Rule{.kind = Rule::Kind::kOutermost};
  const bool after_call = site == FrameSite::kAfterCall;
  if (function->moves_stack) {
    if (!after_call) return Rule{};
    const bool is_first = std::ranges::count(kStackSwitchers, function->name) > 0;
    return Rule{.kind = is_first ? Rule::Kind::kOutermost : Rule::Kind::kFramePointerInCopy};
  }
  Rule rule{.kind = Rule::Kind::kOffset, .offset = static_cast<int32_t>(*size + kStackWord)};
  if (after_call && *size > 0) rule.saved = kFramePointerStep.saved;
  return rule;
}

class GoImage final : public RuntimeImage {
 public:
  GoImage(std::optional<GoFunctions> functions, bool is_stripped)
      : functions_(std::move(functions)), is_stripped_(is_stripped) {}

  std::optional<Rule> RuleAt(FileAddress address, FrameSite site) const override {
    return functions_ ? GoRuleAt(*functions_, address, site) : std::nullopt;
  }

  // A stripped program is not worth decoding for the bounds that its own table has.
  std::optional<NativeRegion> RegionAt(FileAddress address) const override {
    return is_stripped_ ? FunctionAt(address) : std::nullopt;
  }

  void AmendNames(FileAddress address, FileNames& names) const override {
    if (names.region && names.region->has_symbol) return;
    if (std::optional<NativeRegion> region = FunctionAt(address)) names.region = std::move(region);
  }

  std::string_view heap_advice() const override {
    return " is a Go program, whose own heap does not come from malloc. Only what its C code "
           "allocates can be seen here. For the rest, use Go's heap profile, from net/http/pprof.";
  }

 private:
  std::optional<NativeRegion> FunctionAt(FileAddress address) const {
    std::optional<GoFunction> function = functions_ ? functions_->At(address) : std::nullopt;
    if (!function || function->name.empty()) return std::nullopt;
    return NativeRegion{.range = function->range, .name = std::move(function->name)};
  }

  // Empty before Go 1.18.
  const std::optional<GoFunctions> functions_;
  const bool is_stripped_;
};

class Go final : public RuntimeLoader {
 public:
  std::unique_ptr<RuntimeImage> Probe(
      const std::shared_ptr<const ObjectFile>& file) const override {
    std::optional<GoFunctions> functions = GoFunctions::Open(file);
    if (!functions && file->FindSection(".go.buildinfo") == nullptr) return nullptr;
    return std::make_unique<GoImage>(std::move(functions),
                                     file->FindSectionOfType(SHT_SYMTAB) == nullptr);
  }
};

PROFD_RUNTIME(Go);

}  // namespace
}  // namespace profd
