#include "examples/vm/compiler.h"

#include <cstddef>
#include <cstring>
#include <initializer_list>

namespace profd::vm {
namespace {

static_assert(offsetof(Function, built_in) == 8 && offsetof(Function, calls_until_optimized) == 16);

enum Register : uint8_t { kRax = 0, kRcx = 1, kRdi = 7 };

// Every expression leaves its value in rax.
class Compiler {
 public:
  Compiler(const Function& function, const Functions& all, bool optimize)
      : parameters_(function.definition->items[2].items), all_(all), optimize_(optimize) {}

  MachineCode Run(const Node& body) {
    Emit({0x55, 0x48, 0x89, 0xe5, 0x56, 0x52});  // push rbp; mov rbp, rsp; push rsi; push rdx
    if (!optimize_) {
      const size_t not_yet = Jump({0x48, 0xff, 0x4f, 0x10, 0x0f, 0x85});  // dec [rdi + 16]; jnz
      Emit({0x48, 0x89, 0xfe});                                           // mov rsi, rdi
      Call(all_.at("%optimize"));
      Aim(not_yet, code_.size());
    }
    Expression(body);
    Emit({0xc9, 0xc3});  // leave; ret
    return std::move(code_);
  }

 private:
  void Expression(const Node& node) {
    if (!node.word.empty()) return Word(node, kRax);
    if (node.items.empty()) Fail(node.line, "() is not an expression");
    const std::string& head = node.items[0].word;
    if (head == "if") return If(node);
    if (head == "repeat") return Repeat(node);
    if (head == "+") return Operator(node, {0x48, 0x01, 0xc8});        // add rax, rcx
    if (head == "-") return Operator(node, {0x48, 0x29, 0xc8});        // sub rax, rcx
    if (head == "*") return Operator(node, {0x48, 0x0f, 0xaf, 0xc1});  // imul rax, rcx
    // cmp rax, rcx; setl al; movzx eax, al
    if (head == "<") return Operator(node, {0x48, 0x39, 0xc8, 0x0f, 0x9c, 0xc0, 0x0f, 0xb6, 0xc0});

    const auto callee = all_.find(head);
    if (callee == all_.end() || head[0] == '%') Fail(node.line, "no function is named " + head);
    Expect(node, callee->second.arity);
    if (callee->second.arity == 1) Expression(node.items[1]);
    if (callee->second.arity == 2) Operands(node);
    Emit({0x48, 0x89, 0xc6, 0x48, 0x89, 0xca});  // mov rsi, rax; mov rdx, rcx
    Call(callee->second);
  }

  void Word(const Node& node, Register to) {
    if (const std::optional<int64_t> number = node.AsNumber()) return Load(to, *number);
    for (size_t i = 0; i < parameters_.size(); ++i) {
      if (parameters_[i].word != node.word) continue;
      // mov to, [rbp - 8 * (i + 1)]
      return Emit({0x48, 0x8b, static_cast<uint8_t>(0x45 | to << 3), static_cast<uint8_t>(~i * 8)});
    }
    Fail(node.line, "no parameter is named " + node.word);
  }

  // Into rax and rcx.
  void Operands(const Node& node) {
    Expression(node.items[1]);
    if (optimize_ && !node.items[2].word.empty()) return Word(node.items[2], kRcx);
    Emit({0x50});  // push rax
    Expression(node.items[2]);
    Emit({0x48, 0x89, 0xc1, 0x58});  // mov rcx, rax; pop rax
  }

  void Operator(const Node& node, std::initializer_list<uint8_t> instructions) {
    Expect(node, 2);
    Operands(node);
    Emit(instructions);
  }

  void If(const Node& node) {
    Expect(node, 3);
    Expression(node.items[1]);
    const size_t to_else = Jump({0x48, 0x85, 0xc0, 0x0f, 0x84});  // test rax, rax; jz
    Expression(node.items[2]);
    const size_t to_end = Jump({0xe9});
    Aim(to_else, code_.size());
    Expression(node.items[3]);
    Aim(to_end, code_.size());
  }

  void Repeat(const Node& node) {
    Expect(node, 2);
    Expression(node.items[1]);
    Emit({0x50});  // push rax
    const size_t top = code_.size();
    const size_t to_end = Jump({0x48, 0xff, 0x0c, 0x24, 0x0f, 0x88});  // dec [rsp]; js
    Expression(node.items[2]);
    Aim(Jump({0xe9}), top);
    Aim(to_end, code_.size());
    Emit({0x59});  // pop rcx
  }

  static void Expect(const Node& node, size_t operands) {
    if (node.items.size() == operands + 1) return;
    Fail(node.line, node.items[0].word + " takes " + std::to_string(operands) + " operands");
  }

  void Call(const Function& callee) {
    Load(kRdi, reinterpret_cast<int64_t>(&callee));
    Emit({0xff, 0x17});  // call [rdi]
  }

  void Load(Register to, int64_t value) {
    Emit({0x48, static_cast<uint8_t>(0xb8 + to)});  // mov to, value
    for (int shift = 0; shift < 64; shift += 8) code_.push_back(value >> shift);
  }

  // Leaves room for the distance, and returns where it counts from.
  size_t Jump(std::initializer_list<uint8_t> instructions) {
    Emit(instructions);
    Emit({0, 0, 0, 0});
    return code_.size();
  }

  void Aim(size_t jump, size_t target) {
    const auto distance = static_cast<int32_t>(target - jump);
    std::memcpy(&code_[jump - sizeof distance], &distance, sizeof distance);
  }

  void Emit(std::initializer_list<uint8_t> bytes) {
    for (const uint8_t byte : bytes) code_.push_back(byte);
  }

  const std::vector<Node>& parameters_;
  const Functions& all_;
  const bool optimize_;
  MachineCode code_;
};

}  // namespace

MachineCode Compile(const Function& function, const Functions& all, bool optimize) {
  return Compiler(function, all, optimize).Run(function.definition->items[3]);
}

MachineCode EnterStub() {
  return {
      0x55, 0x48, 0x89, 0xe5,  // push rbp; mov rbp, rsp
      0xff, 0x17,              // call [rdi]
      0x5d, 0xc3,              // pop rbp; ret
  };
}

MachineCode CallBuiltInStub() {
  return {
      0x55, 0x48, 0x89, 0xe5,  // push rbp; mov rbp, rsp
      0x56, 0x52,              // push rsi; push rdx, where the collector will see them
      0x48, 0x83, 0xe4, 0xf0,  // and rsp, -16
      0xff, 0x57, 0x08,        // call [rdi + 8]
      0xc9, 0xc3,              // leave; ret
  };
}

MachineCode CompileLazilyStub() {
  return {
      0x55, 0x48, 0x89, 0xe5,  // push rbp; mov rbp, rsp
      0x57, 0x56, 0x52,        // push rdi; push rsi; push rdx
      0x48, 0x83, 0xe4, 0xf0,  // and rsp, -16
      0xff, 0x57, 0x08,        // call [rdi + 8]
      0x48, 0x8d, 0x65, 0xe8,  // lea rsp, [rbp - 24]
      0x5a, 0x5e, 0x5f,        // pop rdx; pop rsi; pop rdi
      0xff, 0x17,              // call [rdi]
      0xc9, 0xc3,              // leave; ret
  };
}

}  // namespace profd::vm
