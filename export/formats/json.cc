#include <absl/strings/str_format.h>

#include <vector>

#include "export/formats/json_header.h"
#include "export/formats/writers.h"
#include "export/json_writer.h"
#include "profile/weight.h"

namespace profd {
namespace {

// The profile's tables also hold what its shape hides, since its stacks refer to that. The JSON has
// no stacks, so it leaves those entries out and closes the gaps.
class Numbering {
 public:
  using Column = google::protobuf::RepeatedField<uint32_t>;

  Numbering(int size, const Column& used, const Column& also_used) : numbers_(size, kLeftOut) {
    for (const uint32_t index : used) numbers_[index] = 0;
    for (const uint32_t index : also_used) numbers_[index] = 0;
    uint32_t next = 0;
    for (uint32_t& number : numbers_) {
      if (number != kLeftOut) number = next++;
    }
  }

  bool Has(uint32_t index) const { return numbers_[index] != kLeftOut; }
  uint32_t operator[](uint32_t index) const { return numbers_[index]; }

 private:
  static constexpr uint32_t kLeftOut = UINT32_MAX;
  std::vector<uint32_t> numbers_;
};

class ProfileWriter {
 public:
  explicit ProfileWriter(const v1::Profile& profile)
      : profile_(profile),
        allocations_(IsAllocation(profile.header())),
        tick_(TickWeight(profile)),
        codes_(profile.codes_size(), profile.inclusive_function_trie().code_index(),
               profile.exclusive_function_trie().code_index()),
        functions_(profile.functions_size(), profile.inclusive_function_trie().index(),
                   profile.exclusive_function_trie().index()) {}

  std::string Write() && {
    json_.Object([&] {
      WriteJsonHeader(profile_, "_CpuProfile", json_);
      json_.Key("codes").Array([&] { WriteTable(profile_.codes(), codes_); });
      json_.Key("functions").Array([&] { WriteTable(profile_.functions(), functions_); });
      WriteCodeTrie("inclusiveCodeTrie", profile_.inclusive_code_trie());
      WriteCodeTrie("exclusiveCodeTrie", profile_.exclusive_code_trie());
      WriteFunctionTrie("inclusiveFunctionTrie", profile_.inclusive_function_trie());
      WriteFunctionTrie("exclusiveFunctionTrie", profile_.exclusive_function_trie());
    });
    return std::move(json_).Finish();
  }

 private:
  // Allocations have bytes beside their ticks, so there a tick is always a sample.
  void Ticks(uint64_t count, uint64_t weight) {
    json_.Number(allocations_ ? count : weight / tick_);
  }
  void Hex(uint64_t address) { json_.String(absl::StrFormat("%x", address)); }

  void ExclusiveAndInclusive(const v1::Ticks& ticks) {
    Ticks(ticks.exclusive(), ticks.exclusive_weight());
    Ticks(ticks.inclusive(), ticks.inclusive_weight());
  }

  void WriteTickMembers(const v1::Ticks& ticks) {
    json_.Key("inclusiveTicks");
    Ticks(ticks.inclusive(), ticks.inclusive_weight());
    json_.Key("exclusiveTicks");
    Ticks(ticks.exclusive(), ticks.exclusive_weight());
    if (!allocations_) return;
    json_.Key("inclusiveBytes").Number(ticks.inclusive_weight());
    json_.Key("exclusiveBytes").Number(ticks.exclusive_weight());
  }

  template <typename Table>
  void WriteTable(const Table& table, const Numbering& numbering) {
    for (int index = 0; index < table.size(); ++index) {
      if (!numbering.Has(index)) continue;
      const auto& entry = table[index];
      json_.Object([&] {
        json_.Key("kind").String(JsonKind(entry));
        WriteTickMembers(entry.ticks());
        json_.Key("callers").Array([&] { WriteEdges(entry.callers(), numbering); });
        json_.Key("callees").Array([&] { WriteEdges(entry.callees(), numbering); });
        WriteDetails(entry);
      });
    }
  }

  void WriteEdges(const google::protobuf::RepeatedPtrField<v1::Edge>& edges,
                  const Numbering& numbering) {
    for (const v1::Edge& edge : edges) {
      json_.Number(numbering[edge.index()]);
      Ticks(edge.count(), edge.weight());
    }
  }

  void WriteDetails(const v1::Code& code) {
    json_.Key("ticks").Array([&] {
      for (const v1::AddressTicks& address : code.addresses()) {
        Hex(address.address());
        ExclusiveAndInclusive(address.ticks());
      }
    });
    json_.Key("code").Object([&] {
      json_.Key("type").String("@Code");
      json_.Key("kind").String(JsonKind(code));
      json_.Key("name").String(code.name());
      json_.Key("_optimized").Bool(code.tier() == v1::Code::OPTIMIZED);
      json_.Key("start");
      Hex(code.start());
      json_.Key("end");
      Hex(code.end());
      json_.Key("dead").Bool(code.dead());
      if (code.has_process())
        json_.Key("pid").SignedNumber(profile_.processes(code.process()).pid());
    });
  }

  void WriteDetails(const v1::Function& function) {
    json_.Key("codes").Array([&] {
      for (const uint32_t code : function.codes()) {
        if (codes_.Has(code)) json_.Number(codes_[code]);
      }
    });
    json_.Key("lines").Array([&] {
      for (const v1::LineTicks& line : function.lines()) {
        if (line.line() != 0) json_.Object([&] { WriteLine(line); });
      }
    });
    json_.Key("function").Object([&] {
      json_.Key("type").String("@Function");
      json_.Key("name").String(function.name());
      json_.Key("_kind").String(JsonKind(function));
      if (function.file() != 0) json_.Key("file").String(profile_.files(function.file()));
      if (function.line() != 0) json_.Key("line").Number(function.line());
      if (!function.module().empty()) json_.Key("module").String(function.module());
    });
  }

  void WriteLine(const v1::LineTicks& line) {
    json_.Key("file").String(profile_.files(line.file()));
    json_.Key("line").Number(line.line());
    WriteTickMembers(line.ticks());
  }

  void InclusiveAndExclusiveBytes(const v1::Trie& trie, int node) {
    json_.Number(allocations_ ? trie.weight(node) : 0);
    json_.Number(allocations_ ? trie.exclusive_weight(node) : 0);
  }

  void WriteCodeTrie(const char* key, const v1::Trie& trie) {
    json_.Key(key).Array([&] {
      for (int node = 0; node < trie.index_size(); ++node) {
        json_.Number(codes_[trie.index(node)]);
        Ticks(trie.count(node), trie.weight(node));
        json_.Number(trie.child_count(node));
        InclusiveAndExclusiveBytes(trie, node);
      }
    });
  }

  void WriteFunctionTrie(const char* key, const v1::Trie& trie) {
    json_.Key(key).Array([&] {
      for (int node = 0, region = 0; node < trie.index_size(); ++node) {
        json_.Number(functions_[trie.index(node)]);
        Ticks(trie.count(node), trie.weight(node));
        InclusiveAndExclusiveBytes(trie, node);
        json_.Number(trie.code_count(node));
        for (uint32_t i = 0; i < trie.code_count(node); ++i, ++region) {
          json_.Number(codes_[trie.code_index(region)]);
          Ticks(trie.code_ticks(region), trie.code_weight(region));
        }
        json_.Number(trie.child_count(node));
      }
    });
  }

  const v1::Profile& profile_;
  bool allocations_;
  uint64_t tick_;
  Numbering codes_;
  Numbering functions_;
  JsonWriter json_;
};

}  // namespace

std::string ExportJson(const v1::Profile& profile) { return ProfileWriter(profile).Write(); }

}  // namespace profd
