#pragma once

// The examples in advice for a program whose runtime is not known.
namespace profd::example {

inline constexpr const char* kWritesPerfMap =
    "as with `node --perf-basic-prof --interpreted-frames-native-stack` or `python -X perf`";
inline constexpr const char* kPublishesLess = "as node does with --perf-basic-prof-only-functions";
inline constexpr const char* kReportsObjects = "as Dart does, or a runtime through the SDK";

}  // namespace profd::example
