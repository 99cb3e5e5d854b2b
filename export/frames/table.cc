#include "export/frames/table.h"

#include "base/text.h"

namespace profd {
namespace {

std::string WhereIs(const v1::Profile& profile, const v1::Function& function) {
  if (function.file() == 0) return function.module();
  const std::string file(BaseName(profile.files(function.file())));
  return function.line() == 0 ? file : file + ":" + std::to_string(function.line());
}

std::string WhereIs(const v1::Profile& profile, const v1::Code& code) {
  const v1::Function& function = profile.functions(code.function());
  std::string where = function.module();
  if (code.tier() == v1::Code::OPTIMIZED) where = "optimized";
  if (code.tier() == v1::Code::UNOPTIMIZED) where = "unoptimized";
  if (code.tier() == v1::Code::STUB) where = "stub";
  if (where.empty()) where = WhereIs(profile, function);
  // All of an ended process's code is dead, which says nothing about any one region.
  if (code.dead() && code.has_process() && !profile.processes(code.process()).ended()) {
    where += where.empty() ? "dead" : ", dead";
  }
  return where;
}

}  // namespace

v1::Shape::TrieKind TrieKindFor(ExportOptions::Tree tree, ExportOptions::By by) {
  const bool inclusive = tree == ExportOptions::Tree::kInclusive;
  if (by == ExportOptions::By::kCode) {
    return inclusive ? v1::Shape::INCLUSIVE_CODE : v1::Shape::EXCLUSIVE_CODE;
  }
  return inclusive ? v1::Shape::INCLUSIVE_FUNCTION : v1::Shape::EXCLUSIVE_FUNCTION;
}

const v1::Trie& Table::trie(ExportOptions::Tree tree) const {
  const bool inclusive = tree == ExportOptions::Tree::kInclusive;
  if (by_code_) return inclusive ? profile_.inclusive_code_trie() : profile_.exclusive_code_trie();
  return inclusive ? profile_.inclusive_function_trie() : profile_.exclusive_function_trie();
}

const std::string& Table::Name(uint32_t index) const {
  return by_code_ ? profile_.codes(index).name() : profile_.functions(index).name();
}

const v1::Ticks& Table::Ticks(uint32_t index) const {
  return by_code_ ? profile_.codes(index).ticks() : profile_.functions(index).ticks();
}

bool Table::IsTag(uint32_t index) const {
  return by_code_ ? profile_.codes(index).kind() == v1::Code::TAG
                  : profile_.functions(index).kind() == v1::Function::TAG;
}

bool Table::IsManaged(uint32_t index) const {
  return profile_.functions(FunctionOf(index)).kind() == v1::Function::MANAGED;
}

std::string Table::Where(uint32_t index) const {
  if (IsTag(index)) return "";
  return by_code_ ? WhereIs(profile_, profile_.codes(index))
                  : WhereIs(profile_, profile_.functions(index));
}

Row Table::RowFor(uint32_t index) const {
  if (IsTag(index)) return {.name = {Name(index), Style::kTag}, .is_function = false};
  Row row{.name = {Name(index), IsManaged(index) ? Style::kManaged : Style::kPlain},
          .remark = Where(index)};
  // "libx.so+0x1234" says where it is.
  if (row.name.text.starts_with(row.remark + "+")) row.remark.clear();
  return row;
}

}  // namespace profd
