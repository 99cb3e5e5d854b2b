#pragma once

#include <optional>

#include "base/byte_reader.h"
#include "runtimes/python/probe.h"

namespace profd::python {

// One item of a walk's record. PythonItemKind says what its fields mean.
struct Item {
  // Empty at the end of the record.
  static std::optional<Item> Next(ByteReader& record) {
    const auto raw = record.Read<PythonItem>();
    Item item{.kind = raw.kind_and_value % (1 << kPythonKindBits),
              .address = raw.address,
              .detail = raw.detail,
              .value = static_cast<int32_t>(raw.kind_and_value) >> kPythonKindBits};
    if (item.kind > kPythonCode) {
      const size_t size = raw.kind_and_value >> kPythonKindBits;
      item.bytes = record.Take(size);
      record.Take(-size % 8);
    }
    return record.ok() ? std::optional(item) : std::nullopt;
  }

  uint32_t kind = 0;
  uint64_t address = 0;
  uint32_t detail = 0;
  int32_t value = 0;
  Bytes bytes;
};

}  // namespace profd::python
