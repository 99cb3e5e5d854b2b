#include "runtimes/jvm/vm/layout.h"

#include <absl/strings/str_cat.h>

#include "runtimes/jvm/vm/perf_data.h"

namespace profd::jvm {
namespace {

constexpr int kOldestVersion = 8;
constexpr int kNewestVersion = 25;
constexpr uint64_t kMaxHeaps = 8;
constexpr uint64_t kMaxFlags = 4096;

// Notes the first thing that the tables must have, and lack.
class Required {
 public:
  explicit Required(const VmStructs& structs) : structs_(structs) {}

  Field operator()(VmStructs::Names names) {
    const Field field = structs_.FieldOf(names);
    Note(field.exists(), names);
    return field;
  }
  uint64_t AddressOf(VmStructs::Names names) { return Note(structs_.AddressOf(names), names); }
  uint32_t SizeOf(VmStructs::Names names) { return Note(structs_.SizeOf(names), names); }

  const std::string& missing() const { return missing_; }

 private:
  uint64_t Note(uint64_t value, VmStructs::Names names) {
    if (value == 0 && missing_.empty()) missing_ = *names.begin();
    return value;
  }

  const VmStructs& structs_;
  std::string missing_;
};

// Up to JDK 8, HotSpot had numbers of its own, and no security version.
int VersionOf(const MemoryReader& memory, const VmStructs& structs) {
  constexpr int kHotSpotOfJdk8 = 25;
  const auto major =
      Peek<int32_t>(memory, structs.AddressOf({"Abstract_VM_Version::_vm_major_version"}));
  if (structs.AddressOf({"Abstract_VM_Version::_vm_security_version"}) != 0) return major;
  return major == kHotSpotOfJdk8 ? 8 : 0;
}

void FindCode(const VmStructs& structs, Required& need, Layout& layout) {
  layout.block = {need.SizeOf({"HeapBlock"}), need({"HeapBlock::Header::_used"})};
  layout.blob = {.name = need({"CodeBlob::_name"}),
                 .size = need({"CodeBlob::_size"}),
                 .code_begin = need({"CodeBlob::_code_begin", "CodeBlob::_code_offset"}),
                 .code_end = need({"CodeBlob::_code_end", "CodeBlob::_data_offset"}),
                 .frame_size = need({"CodeBlob::_frame_size"}),
                 .frame_complete = need({"CodeBlob::_frame_complete_offset"})};
  auto& nmethod = layout.nmethod;
  nmethod = {
      .method = need({"nmethod::_method", "CompiledMethod::_method"}),
      .compile_id = need({"nmethod::_compile_id"}),
      .level = need({"nmethod::_comp_level"}),
      .verified_entry = need({"nmethod::_verified_entry_point", "nmethod::_verified_entry_offset"}),
      .deopt_handler = need({"nmethod::_deopt_handler_offset", "nmethod::_deoptimize_offset",
                             "CompiledMethod::_deopt_handler_begin"}),
      .deopt_mh_handler =
          structs.FieldOf({"nmethod::_deopt_mh_handler_offset", "nmethod::_deoptimize_mh_offset",
                           "CompiledMethod::_deopt_mh_handler_begin"}),
      .orig_pc = need({"nmethod::_orig_pc_offset"}),
      .pcs = need({"nmethod::_scopes_pcs_offset"}),
      .scopes = need({"nmethod::_scopes_data_offset", "CompiledMethod::_scopes_data_begin"}),
      .immutable_data = structs.FieldOf({"nmethod::_immutable_data"}),
      .mutable_data = structs.FieldOf({"CodeBlob::_mutable_data"})};
  nmethod.pcs_end =
      nmethod.immutable_data.exists() ? nmethod.scopes : need({"nmethod::_dependencies_offset"});
  if (nmethod.mutable_data.exists()) {
    nmethod.relocation_size = need({"CodeBlob::_relocation_size"});
  } else {
    nmethod.metadata = need({"nmethod::_metadata_offset"});
  }
  layout.pc_desc = {need.SizeOf({"PcDesc"}), need({"PcDesc::_pc_offset"}),
                    need({"PcDesc::_scope_decode_offset"})};
  layout.interpreter = {.queue = need.AddressOf({"AbstractInterpreter::_code"}),
                        .buffer = need({"StubQueue::_stub_buffer"}),
                        .end = need({"StubQueue::_queue_end"}),
                        .size = need({"InterpreterCodelet::_size"}),
                        .description = need({"InterpreterCodelet::_description"}),
                        .codelet_bytes = need.SizeOf({"InterpreterCodelet"})};
}

void FindMethods(const VmStructs& structs, Required& need, Layout& layout) {
  layout.method = {.const_method = need({"Method::_constMethod"}),
                   .access_flags = need({"Method::_access_flags"}),
                   .constants = need({"ConstMethod::_constants"}),
                   .flags = need({"ConstMethod::_flags", "ConstMethod::_flags._flags"}),
                   .code_size = need({"ConstMethod::_code_size"}),
                   .name = need({"ConstMethod::_name_index"}),
                   .signature = need({"ConstMethod::_signature_index"}),
                   .const_method_bytes = need.SizeOf({"ConstMethod"})};
  layout.pool = {.bytes = need.SizeOf({"ConstantPool"}),
                 .holder = need({"ConstantPool::_pool_holder"}),
                 .cache = need({"ConstantPool::_cache"}),
                 .source_file = structs.FieldOf({"ConstantPool::_source_file_name_index"})};
  layout.klass = {.name = need({"Klass::_name"}),
                  .source_file = structs.FieldOf({"InstanceKlass::_source_file_name_index"}),
                  .constants = structs.FieldOf({"InstanceKlass::_constants"}),
                  .fields = structs.FieldOf({"InstanceKlass::_fields"}),
                  .field_stream = structs.FieldOf({"InstanceKlass::_fieldinfo_stream"})};
  layout.symbol = {need({"Symbol::_length"}), need({"Symbol::_body"})};
}

void FindThreads(const VmStructs& structs, Layout& layout) {
  layout.threads = {
      .first = structs.AddressOf({"Threads::_thread_list"}),
      .list = structs.AddressOf({"ThreadsSMRSupport::_java_thread_list"}),
      .next = structs.FieldOf({"JavaThread::_next"}),
      .length = structs.FieldOf({"ThreadsList::_length"}),
      .array = structs.FieldOf({"ThreadsList::_threads"}),
      .os_thread = structs.FieldOf({"JavaThread::_osthread", "Thread::_osthread"}),
      .id = structs.FieldOf({"OSThread::_thread_id"}),
      .object = structs.FieldOf({"JavaThread::_threadObj"}),
      .object_is_handle = structs.FieldOf({"OopHandle::_obj"}).exists(),
      .thread_class = structs.AddressOf(
          {"vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]",
           "SystemDictionary::_well_known_klasses[SystemDictionary::Thread_klass_knum]"}),
      .string_class = structs.AddressOf(
          {"vmClasses::_klasses[static_cast<int>(vmClassID::String_klass_knum)]",
           "SystemDictionary::_well_known_klasses[SystemDictionary::String_klass_knum]"}),
      .oop_base = structs.AddressOf({"CompressedOops::_base", "CompressedOops::_narrow_oop._base",
                                     "Universe::_narrow_oop._base"}),
      .oop_shift =
          structs.AddressOf({"CompressedOops::_shift", "CompressedOops::_narrow_oop._shift",
                             "Universe::_narrow_oop._shift"})};
}

void ReadFlags(const MemoryReader& memory, const VmStructs& structs, Layout& layout) {
  const absl::flat_hash_map<std::string, bool*> wanted = {
      {"DebugNonSafepoints", &layout.describes_all_code},
      {"UseCompressedOops", &layout.threads.compresses_oops},
      {"UseCompressedClassPointers", &layout.threads.compresses_classes},
      {"UseCompactObjectHeaders", &layout.threads.has_compact_headers},
      {"UseZGC", &layout.threads.uses_zgc}};
  const VirtualAddress flags = Peek(memory, structs.AddressOf({"JVMFlag::flags", "Flag::flags"}));
  const uint64_t count = Peek(memory, structs.AddressOf({"JVMFlag::numFlags", "Flag::numFlags"}));
  const Field name = structs.FieldOf({"JVMFlag::_name", "Flag::_name"});
  const Field value = structs.FieldOf({"JVMFlag::_addr", "Flag::_addr"});
  const uint64_t size = structs.SizeOf({"JVMFlag", "Flag"});
  for (uint64_t index = 0; index < std::min(count, kMaxFlags); ++index) {
    const VirtualAddress flag = flags + index * size;
    const auto found = wanted.find(PeekString(memory, Peek(memory, flag, name)));
    if (found == wanted.end()) continue;
    *found->second = Peek<uint8_t>(memory, Peek(memory, flag + value.offset)) != 0;
  }
}

std::vector<CodeHeap> ReadHeaps(const MemoryReader& memory, const VmStructs& structs,
                                Required& need) {
  VirtualAddress pointers = structs.AddressOf({"CodeCache::_heap"});
  uint64_t count = 1;
  if (pointers == 0) {
    const VirtualAddress array = Peek(memory, need.AddressOf({"CodeCache::_heaps"}));
    count = Peek(memory, array, need({"GrowableArrayBase::_len", "GenericGrowableArray::_len"}));
    pointers = Peek(memory, array, need({"GrowableArray<int>::_data"}));
  }
  const Field low = need({"VirtualSpace::_low_boundary"});
  const Field high = need({"VirtualSpace::_high_boundary"});
  std::vector<CodeHeap> heaps(std::min(count, kMaxHeaps));
  for (CodeHeap& heap : heaps) {
    const VirtualAddress address = Peek(memory, pointers);
    pointers += sizeof(VirtualAddress);
    const VirtualAddress space = address + need({"CodeHeap::_memory"}).offset;
    heap.range = {Peek(memory, space, low), Peek(memory, space, high)};
    heap.segment_map = Peek(memory, address + need({"CodeHeap::_segmap"}).offset, low);
    heap.segment_shift = Peek(memory, address, need({"CodeHeap::_log2_segment_size"}));
  }
  return heaps;
}

bool IsPlausible(const Layout& layout) {
  const auto is_sound = [](const CodeHeap& heap) {
    return !heap.range.empty() && heap.segment_shift >= 4 && heap.segment_shift <= 16;
  };
  const auto has_call_stub = [&](const CodeHeap& heap) {
    return heap.range.Contains(layout.call_stub_return);
  };
  return std::ranges::all_of(layout.heaps, is_sound) &&
         std::ranges::any_of(layout.heaps, has_call_stub);
}

}  // namespace

absl::StatusOr<Layout> ReadLayout(const MemoryReader& memory, const VmExports& exports) {
  const VmStructs structs(memory, exports);
  Required need(structs);
  Layout layout;
  layout.call_stub_return =
      Peek(memory, need.AddressOf({"StubRoutines::_call_stub_return_address"}));
  if (!need.missing().empty()) return absl::NotFoundError("its tables cannot be read");
  if (layout.call_stub_return == 0) return absl::UnavailableError("it is still starting");

  layout.version = VersionOf(memory, structs);
  if (layout.version < kOldestVersion || layout.version > kNewestVersion) {
    return absl::UnimplementedError(
        absl::StrCat("it is not from JDK ", kOldestVersion, " to ", kNewestVersion));
  }
  FindCode(structs, need, layout);
  FindMethods(structs, need, layout);
  layout.heaps = ReadHeaps(memory, structs, need);
  if (!need.missing().empty()) return absl::NotFoundError("its tables lack " + need.missing());
  if (!IsPlausible(layout)) return absl::DataLossError("its code is not where its tables say");
  FindThreads(structs, layout);
  ReadFlags(memory, structs, layout);
  layout.unload_counter = FindUnloadCounter(memory, structs);
  return layout;
}

}  // namespace profd::jvm
