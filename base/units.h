#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/status.h"

namespace profd {

// "10s", "1.5ms", "2MIN", "1m30s". A unit is required: a bare number would be a guess.
absl::StatusOr<Duration> ParseDuration(std::string_view text);

// "4096", "32K", "1.5MiB", "2gb". Every unit is a power of 1024.
absl::StatusOr<uint64_t> ParseSize(std::string_view text);

// To about three digits: "50 us", "1.25 s", "3 min 20 s".
std::string FormatDuration(Duration duration);

// To about three digits: "512 B", "1.5 MiB".
std::string FormatSize(uint64_t bytes);

// "1,234,567".
std::string FormatCount(uint64_t count);

// "1 sample", "1,024 samples". The plural adds an "s" unless it is given.
std::string CountOf(uint64_t count, const std::string& singular, const std::string& plural = "");

}  // namespace profd
