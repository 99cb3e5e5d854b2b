#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>

#include "runtimes/python/chain_reader.h"
#include "runtimes/python/interleaver.h"

namespace profd::python {

// What the interpreter's file tells, in its own addresses.
struct Exports {
  absl::StatusOr<Build> build;
  // _PyEval_EvalFrameDefault, _PyRuntime and PyCode_Type.
  AddressRange loop;
  FileAddress state;
  FileAddress code_type;
};

// Ends the description of the frames that are read without BPF.
inline constexpr std::string_view kOnlyBlocked = " of blocked threads only";

// CPython inside one process.
class Interpreter final : public RuntimeInstance, private ChainReader::Late {
 public:
  // `image` only tells which mapping is the interpreter's.
  Interpreter(ProgramAccess& program, const FileExtension& image, Exports exports)
      : program_(program), image_(&image), exports_(std::move(exports)) {}

  void OnMapping(const Mapping& mapping) override;
  std::unique_ptr<RuntimeInstance> Fork(ProgramAccess& child) const override;
  void OnEnd() override;

  void AmendStack(const WalkedStack& stack) override;
  bool needs_stack_pointers() const override { return reader_.has_value(); }
  std::vector<uint8_t> ProbeBlocked(pid_t tid) override;
  std::string_view TagOfFutex(VirtualAddress futex) override;
  std::shared_ptr<const ManagedFrames> managed_frames() const override { return functions_; }

  std::string DescribeFrames() const override;
  std::vector<std::string> Advice() const override;

 private:
  // Where the interpreter's code is, and what to add to the file's addresses.
  struct Place {
    AddressRange code;
    uint64_t bias = 0;
  };

  struct BlockedThread {
    pid_t inner_id = 0;
    VirtualAddress state = 0;
  };

  void Start(const Place& place);
  void SetProbe();
  void NoteMismatch();
  VirtualAddress WordAt(VirtualAddress address);
  std::vector<uint8_t> DescribeCode(VirtualAddress code, uint32_t identity) override;
  size_t ReadLate(VirtualAddress address, std::span<uint8_t> out) override;

  ProgramAccess& program_;
  const FileExtension* const image_;
  Exports exports_;
  std::shared_ptr<Functions> functions_ = std::make_shared<Functions>();
  // These two are set once the file is mapped, and `reader_` too while the layout is believed.
  std::optional<Place> place_;
  std::optional<Interleaver> interleaver_;
  std::optional<ChainReader> reader_;
  PythonProbe probe_{};
  // Whether BPF reads the running threads.
  bool has_probe_ = false;
  int mismatches_ = 0;
  Chain chain_;
  absl::flat_hash_map<pid_t, BlockedThread> blocked_;
  VirtualAddress gil_ = 0;
};

}  // namespace profd::python
