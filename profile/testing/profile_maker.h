#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "proto/profile.pb.h"

namespace profd::testing {

// Writes base profiles for tests. A stack is a list of keys; a key that was not defined is a
// managed function of that name.
class ProfileMaker {
 public:
  struct Place {
    std::string function;
    // Innermost first.
    std::vector<std::string> inlined;
    v1::Code::Kind kind = v1::Code::MANAGED;
    v1::Code::Tier tier = v1::Code::TIER_UNKNOWN;
    std::string file;
    uint32_t line = 0;
    // Places of one function, file and version share a region.
    int version = 0;
    bool invisible = false;
    bool dead = false;
  };

  struct Samples {
    // Leaf first.
    std::vector<std::string> stack;
    int count = 1;
    std::string vm_tag = "Managed";
    std::string vm_entry;
    std::string user_tag = "Default";
    std::string task = "mutator";
    int32_t pid = 100;
    int32_t tid = 100;
    std::string thread = "main";
    uint64_t period_ns = 1'000'000;
    v1::WalkEnd end = v1::WALK_END_COMPLETE;
    // Of each allocation sample.
    uint64_t bytes = 0;
    double objects = 1;
    std::string class_name;
    // Of each sample of an event.
    uint64_t events = 1;
  };

  // The first sample's time. Each later one is a period after the one before.
  static constexpr uint64_t kStartNs = 5'000'000'000;

  // `event` is for a kind that takes one.
  explicit ProfileMaker(v1::Kind kind = v1::KIND_CPU, const std::string& event = "page-faults");

  ProfileMaker& Define(const std::string& key, const Place& place);
  ProfileMaker& Add(const Samples& samples);

  v1::Profile& base() { return profile_; }
  // Aborts if the profile is rejected.
  v1::Profile View(const v1::Shape& shape = {}, const v1::Filter& filter = {}) const;

 private:
  uint32_t FileIndex(const std::string& path);
  uint32_t FunctionIndex(const std::string& name, const Place& place);
  uint32_t CodeIndex(const Place& place);
  uint32_t ContextIndex(const Samples& samples);

  v1::Profile profile_;
  std::map<std::string, uint32_t> locations_;
  std::map<std::string, uint32_t> codes_;
  std::map<std::string, uint32_t> functions_;
};

// The example of docs/profile-model.md.
ProfileMaker WorkedExample();

v1::Shape ShapeWith(v1::Shape::TagOrder tags);

}  // namespace profd::testing
