#include "runtimes/jvm/testing/scripted_vm.h"

#include <algorithm>

namespace profd::testing {
namespace {

using std::string_view_literals::operator""sv;

// The code heap comes first, and has blocks of one size.
constexpr uint64_t kSegmentShift = 6;
constexpr uint64_t kBlockBytes = 256;
constexpr uint64_t kHeapBytes = 8 * kBlockBytes;
constexpr uint64_t kBlockHeaderBytes = 8;
// In a blob.
constexpr uint64_t kCodeAt = 120, kMetadataAt = 160, kScopesAt = 192, kPcDescsAt = 216;
constexpr uint64_t kConstMethodBytes = 16, kPoolBytes = 24, kCodeletBytes = 16;

struct Member {
  std::string_view name;
  std::string_view type;
  uint64_t offset = 0;

  size_t size() const { return type == "bool" ? 1 : type == "u2" ? 2 : type == "int" ? 4 : 8; }
};

constexpr auto kMembers = std::to_array<Member>({
    {"HeapBlock::Header::_used", "bool", 4},
    {"CodeHeap::_memory", "VirtualSpace", 0},
    {"CodeHeap::_segmap", "VirtualSpace", 16},
    {"CodeHeap::_log2_segment_size", "int", 32},
    {"VirtualSpace::_low_boundary", "char*", 0},
    {"VirtualSpace::_high_boundary", "char*", 8},
    {"CodeBlob::_name", "const char*", 0},
    {"CodeBlob::_size", "int", 8},
    {"CodeBlob::_code_offset", "int", 12},
    {"CodeBlob::_data_offset", "int", 16},
    {"CodeBlob::_frame_size", "int", 20},
    {"CodeBlob::_frame_complete_offset", "int", 24},
    {"nmethod::_compile_id", "int", 28},
    {"nmethod::_method", "Method*", 32},
    {"nmethod::_verified_entry_point", "address", 40},
    {"nmethod::_comp_level", "int", 48},
    {"nmethod::_deoptimize_offset", "int", 52},
    {"nmethod::_orig_pc_offset", "int", 56},
    {"nmethod::_scopes_pcs_offset", "int", 60},
    {"nmethod::_dependencies_offset", "int", 64},
    {"nmethod::_scopes_data_offset", "int", 68},
    {"nmethod::_metadata_offset", "int", 72},
    {"PcDesc::_pc_offset", "int", 0},
    {"PcDesc::_scope_decode_offset", "int", 4},
    {"StubQueue::_stub_buffer", "address", 0},
    {"StubQueue::_queue_end", "int", 8},
    {"InterpreterCodelet::_description", "const char*", 0},
    {"InterpreterCodelet::_size", "int", 8},
    {"Method::_constMethod", "ConstMethod*", 0},
    {"Method::_access_flags", "int", 8},
    {"ConstMethod::_constants", "ConstantPool*", 0},
    {"ConstMethod::_flags", "u2", 8},
    {"ConstMethod::_code_size", "u2", 10},
    {"ConstMethod::_name_index", "u2", 12},
    {"ConstMethod::_signature_index", "u2", 14},
    {"ConstantPool::_pool_holder", "InstanceKlass*", 0},
    {"ConstantPool::_cache", "ConstantPoolCache*", 8},
    {"ConstantPool::_source_file_name_index", "u2", 16},
    {"Klass::_name", "Symbol*", 0},
    {"Symbol::_length", "u2", 0},
    {"Symbol::_body", "", 2},
});

const Member& MemberNamed(std::string_view name) {
  return *std::ranges::find(kMembers, name, &Member::name);
}

}  // namespace

ScriptedVm::ScriptedVm(int version, std::string_view omitted) : version_(version) {
  Allocate(kHeapBytes);
  segment_map_ = AddText(std::string(kHeapBytes >> kSegmentShift, '\xff'));
  const VirtualAddress heap = Allocate(40);
  Put(heap, kStart);
  Put(heap + 8, kStart + kHeapBytes);
  Put(heap + 16, segment_map_);
  Set(heap, "CodeHeap::_log2_segment_size", kSegmentShift);

  // call rsi; leave; ret
  call_stub_return_ = AddBlob("StubRoutines (1)", "\xff\xd6\xc9\xc3") + kCodeAt + 2;
  const VirtualAddress codelet = AddBlob("Interpreter", std::string(40, '\x90')) + kCodeAt;
  Set(codelet, "InterpreterCodelet::_description", AddText("iadd"));
  Set(codelet, "InterpreterCodelet::_size", 40);
  interpreter_ = codelet + 34;
  const VirtualAddress queue = Allocate(16);
  Set(queue, "StubQueue::_stub_buffer", codelet);
  Set(queue, "StubQueue::_queue_end", 40);
  AddCounters();
  AddTables({{"CodeCache::_heap", heap},
             {"AbstractInterpreter::_code", queue},
             {"PerfMemory::_prologue", counters_},
             {"StubRoutines::_call_stub_return_address", call_stub_return_},
             {"Abstract_VM_Version::_vm_major_version", version},
             {"Abstract_VM_Version::_vm_security_version", 0}},
            omitted);
}

void ScriptedVm::AddCounters() {
  constexpr uint64_t kPrologueBytes = 32, kNameAt = 20, kValueAt = 56, kEntryBytes = 64;
  counters_ = Allocate(kPrologueBytes);
  Write(counters_, "\xca\xfe\xc0\xc0");
  Put(counters_ + 24, kPrologueBytes, 4);
  Put(counters_ + 28, 2, 4);
  for (const char* name : {"java.cls.loadedClasses", "java.cls.unloadedClasses"}) {
    const VirtualAddress entry = Allocate(kEntryBytes);
    Put(entry, kEntryBytes, 4);
    Put(entry + 4, kNameAt, 4);
    Put(entry + 16, kValueAt, 4);
    Write(entry + kNameAt, name);
    unload_counter_ = entry + kValueAt;
  }
}

void ScriptedVm::AddTables(const std::map<std::string, uint64_t>& statics,
                           std::string_view omitted) {
  const auto add_table = [&](const std::vector<uint64_t>& words) {
    const VirtualAddress table = Allocate(8 * (words.size() + 1));
    for (size_t i = 0; i < words.size(); ++i) Put(table + 8 * i, words[i]);
    return table;
  };
  std::vector<uint64_t> structs;
  const auto add = [&](std::string_view name, std::string_view type, bool is_static, uint64_t at) {
    const size_t colons = name.rfind("::");
    if (name == omitted) return;
    structs.insert(structs.end(), {AddText(name.substr(0, colons)),
                                   AddText(name.substr(colons + 2)), AddText(type), is_static, at});
  };
  for (const Member& member : kMembers) add(member.name, member.type, false, member.offset);
  for (const auto& [name, value] : statics) add(name, "", true, AddWord(value));
  const std::vector<uint64_t> types = {
      AddText("HeapBlock"),          kBlockHeaderBytes, AddText("PcDesc"),       8,
      AddText("ConstMethod"),        kConstMethodBytes, AddText("ConstantPool"), kPoolBytes,
      AddText("InterpreterCodelet"), kCodeletBytes};
  const std::map<std::string, uint64_t> values = {
      {"Structs", add_table(structs)},     {"StructEntryArrayStride", 40},
      {"StructEntryTypeNameOffset", 0},    {"StructEntryFieldNameOffset", 8},
      {"StructEntryTypeStringOffset", 16}, {"StructEntryIsStaticOffset", 24},
      {"StructEntryOffsetOffset", 32},     {"StructEntryAddressOffset", 32},
      {"Types", add_table(types)},         {"TypeEntryArrayStride", 16},
      {"TypeEntryTypeNameOffset", 0},      {"TypeEntrySizeOffset", 8}};
  for (const auto& [name, value] : values) exports_[name] = AddWord(value);
}

size_t ScriptedVm::Read(VirtualAddress address, std::span<uint8_t> out) const {
  ++reads_;
  if (address - kStart >= bytes_.size()) return 0;
  return bytes_.copy(reinterpret_cast<char*>(out.data()), out.size(), address - kStart);
}

VirtualAddress ScriptedVm::AddMethod(std::string_view name, uint8_t line, bool is_native) {
  constexpr size_t kCodeBytes = 8;
  const VirtualAddress pool = Allocate(kPoolBytes + 32);
  Set(pool, "ConstantPool::_pool_holder", AddWord(AddSymbol("p/A")));
  Set(pool, "ConstantPool::_cache", AddWord(0));
  Put(pool + kPoolBytes + 8, AddSymbol(name));
  Put(pool + kPoolBytes + 16, AddSymbol("(I)V"));
  Put(pool + kPoolBytes + 24, AddSymbol("A.java"));
  Set(pool, "ConstantPool::_source_file_name_index", 3);

  const VirtualAddress constant = Allocate(kConstMethodBytes + kCodeBytes + 8);
  Set(constant, "ConstMethod::_constants", pool);
  Set(constant, "ConstMethod::_flags", is_native ? 0 : 1);
  Set(constant, "ConstMethod::_code_size", is_native ? 0 : kCodeBytes);
  Set(constant, "ConstMethod::_name_index", 1);
  Set(constant, "ConstMethod::_signature_index", 2);
  const char bias = version_ >= 20 ? 1 : 0;
  Write(constant + kConstMethodBytes + kCodeBytes,
        std::string{'\xff', bias, static_cast<char>(2 * line + bias), 4 << 3 | 1});

  const VirtualAddress method = Allocate(16);
  Set(method, "Method::_constMethod", constant);
  Set(method, "Method::_access_flags", is_native ? 0x100 : 0);
  return method;
}

void ScriptedVm::Rename(VirtualAddress method, std::string_view class_name) {
  const VirtualAddress pool = Get(Get(method, "Method::_constMethod"), "ConstMethod::_constants");
  Set(Get(pool, "ConstantPool::_pool_holder"), "Klass::_name", AddSymbol(class_name));
}

void ScriptedVm::UnloadClass() { Put(unload_counter_, jvm::Peek(*this, unload_counter_) + 1); }

VirtualAddress ScriptedVm::Compile(const std::vector<Call>& scopes, int level) {
  // nop; push rbp; sub rsp, 16; call; add rsp, 16; pop rbp; ret; hlt; hlt
  const VirtualAddress blob =
      AddBlob("nmethod", "\x90\x55\x48\x83\xec\x10\xe8\0\0\0\0\x48\x83\xc4\x10\x5d\xc3\xf4\xf4"sv);
  Set(blob, "CodeBlob::_frame_size", kFrameBytes / 8);
  Set(blob, "CodeBlob::_frame_complete_offset", kBodyOffset);
  Set(blob, "nmethod::_compile_id", ++compilations_);
  Set(blob, "nmethod::_method", scopes.front().method);
  Set(blob, "nmethod::_verified_entry_point", blob + kCodeAt);
  Set(blob, "nmethod::_comp_level", level);
  Set(blob, "nmethod::_deoptimize_offset", kCodeAt + kDeoptOffset);
  Set(blob, "nmethod::_orig_pc_offset", 8);
  Set(blob, "nmethod::_metadata_offset", kMetadataAt);
  Set(blob, "nmethod::_scopes_data_offset", kScopesAt);
  Set(blob, "nmethod::_scopes_pcs_offset", kPcDescsAt);
  Set(blob, "nmethod::_dependencies_offset", kPcDescsAt + 8);
  const uint64_t bias = version_ >= 20 ? 1 : 0;
  uint64_t caller = 0;
  for (size_t i = 0; i < scopes.size(); ++i) {
    Put(blob + kMetadataAt + 8 * i, scopes[i].method);
    const uint64_t offset = 1 + 3 * i;
    Put(blob + kScopesAt + offset, caller + bias, 1);
    Put(blob + kScopesAt + offset + 1, i + 1 + bias, 1);
    Put(blob + kScopesAt + offset + 2, scopes[i].bytecode_index + 1 + bias, 1);
    caller = offset;
  }
  Set(blob + kPcDescsAt, "PcDesc::_pc_offset", kAfterCallOffset);
  Set(blob + kPcDescsAt, "PcDesc::_scope_decode_offset", caller);
  return blob + kCodeAt;
}

void ScriptedVm::FreeCompiled() {
  Set(kStart + --blobs_ * kBlockBytes, "HeapBlock::Header::_used", 0);
}

std::vector<uint64_t> ScriptedVm::InterpretedFrame(Call call, VirtualAddress caller_sp,
                                                   VirtualAddress caller_fp,
                                                   VirtualAddress caller) const {
  const VirtualAddress constant = Get(call.method, "Method::_constMethod");
  const VirtualAddress cache =
      Get(Get(constant, "ConstMethod::_constants"), "ConstantPool::_cache");
  const VirtualAddress bytecode = constant + kConstMethodBytes + call.bytecode_index;
  return {0, bytecode, 0, cache, 0, 0, call.method, 0, caller_sp, caller_fp, caller};
}

VirtualAddress ScriptedVm::AddBlob(std::string_view name, std::string_view code) {
  const uint64_t offset = blobs_++ * kBlockBytes;
  Write(segment_map_ + (offset >> kSegmentShift), "\0\1\2\3"sv);
  Set(kStart + offset, "HeapBlock::Header::_used", 1);
  const VirtualAddress blob = kStart + offset + kBlockHeaderBytes;
  Set(blob, "CodeBlob::_name", AddText(name));
  Set(blob, "CodeBlob::_size", kBlockBytes - kBlockHeaderBytes);
  Set(blob, "CodeBlob::_code_offset", kCodeAt);
  Set(blob, "CodeBlob::_data_offset", kCodeAt + code.size());
  Write(blob + kCodeAt, code);
  return blob;
}

VirtualAddress ScriptedVm::Allocate(size_t size) {
  const VirtualAddress address = kStart + bytes_.size();
  bytes_.append((size + 7) / 8 * 8, '\0');
  return address;
}

VirtualAddress ScriptedVm::AddText(std::string_view text) {
  const VirtualAddress address = Allocate(text.size() + 1);
  Write(address, text);
  return address;
}

VirtualAddress ScriptedVm::AddSymbol(std::string_view text) {
  return AddText(std::string{static_cast<char>(text.size()), '\0'}.append(text));
}

VirtualAddress ScriptedVm::AddWord(uint64_t value) {
  const VirtualAddress address = Allocate(sizeof(value));
  Put(address, value);
  return address;
}

void ScriptedVm::Write(VirtualAddress address, std::string_view data) {
  std::ranges::copy(data, &bytes_[address - kStart]);
}

void ScriptedVm::Put(VirtualAddress address, uint64_t value, size_t size) {
  Write(address, {reinterpret_cast<const char*>(&value), size});
}

void ScriptedVm::Set(VirtualAddress object, std::string_view member, uint64_t value) {
  Put(object + MemberNamed(member).offset, value, MemberNamed(member).size());
}

uint64_t ScriptedVm::Get(VirtualAddress object, std::string_view member) const {
  return jvm::Peek(*this, object + MemberNamed(member).offset);
}

}  // namespace profd::testing
