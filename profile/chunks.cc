#include "profile/chunks.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

namespace profd {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;
using google::protobuf::UnknownField;

// The most that a field's number and a length take.
constexpr size_t kFraming = 10;

// The most that a value takes, whichever encoding its field has.
size_t SizeOf(const std::string& value) { return value.size() + kFraming; }
size_t SizeOf(double /*number*/) { return 2 * kFraming; }

size_t SizeOf(const UnknownField& field) {
  if (field.type() == UnknownField::TYPE_LENGTH_DELIMITED) return SizeOf(field.length_delimited());
  return 2 * kFraming + (field.type() == UnknownField::TYPE_GROUP
                             ? field.group().SpaceUsedExcludingSelfLong()
                             : 0);
}
// Copies a message into parts by reflection, so that a new field needs no change here. A merge
// appends lists and merges nested messages, so a part may end between any two values.
class Splitter {
 public:
  Splitter(size_t max_bytes, absl::FunctionRef<bool(v1::Profile&&)> emit)
      : max_bytes_(max_bytes), emit_(emit) {}

  bool Split(const v1::Profile& profile) {
    CopyFields(profile);
    Flush();
    return ok_;
  }

 private:
  void Flush() {
    ok_ = ok_ && emit_(std::exchange(part_, {}));
    bytes_ = 0;
    destination_ = nullptr;
  }

  // Makes room for a value of the current field, and returns the message that takes it.
  Message* Room(size_t bytes) {
    const size_t framing = kFraming * (nesting_.size() + 1);
    if (bytes_ > 0 && bytes_ + bytes + (destination_ == nullptr ? framing : 0) > max_bytes_)
      Flush();
    if (destination_ == nullptr) {
      bytes_ += framing;
      destination_ = &part_;
      for (const FieldDescriptor* field : nesting_) {
        destination_ = destination_->GetReflection()->MutableMessage(destination_, field);
      }
    }
    bytes_ += bytes;
    return destination_;
  }

  void CopyFields(const Message& source) {
    const Reflection& reflection = *source.GetReflection();
    // Even an empty message is present, and may hold fields of a later version.
    destination_ = nullptr;
    Room(0);
    const auto& unknown = reflection.GetUnknownFields(source);
    for (int i = 0; i < unknown.field_count() && ok_; ++i) {
      const UnknownField& field = unknown.field(i);
      reflection.MutableUnknownFields(Room(SizeOf(field)))->AddField(field);
    }

    std::vector<const FieldDescriptor*> fields;
    reflection.ListFields(source, &fields);
    for (const FieldDescriptor* field : fields) {
      destination_ = nullptr;
      if (ok_) CopyField(source, *field);
    }
  }

  void CopyField(const Message& source, const FieldDescriptor& field) {
    if (field.is_packed() && field.type() == FieldDescriptor::TYPE_UINT32) {
      return CopyColumn<uint32_t>(source, field);
    }
    if (field.is_packed() && field.type() == FieldDescriptor::TYPE_UINT64) {
      return CopyColumn<uint64_t>(source, field);
    }
#define PROFD_COPY(Type)                                                            \
  CopyValues(source, field, &Reflection::Get##Type, &Reflection::GetRepeated##Type, \
             &Reflection::Set##Type, &Reflection::Add##Type)
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32:
        return PROFD_COPY(Int32);
      case FieldDescriptor::CPPTYPE_INT64:
        return PROFD_COPY(Int64);
      case FieldDescriptor::CPPTYPE_UINT32:
        return PROFD_COPY(UInt32);
      case FieldDescriptor::CPPTYPE_UINT64:
        return PROFD_COPY(UInt64);
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return PROFD_COPY(Double);
      case FieldDescriptor::CPPTYPE_FLOAT:
        return PROFD_COPY(Float);
      case FieldDescriptor::CPPTYPE_BOOL:
        return PROFD_COPY(Bool);
      case FieldDescriptor::CPPTYPE_ENUM:
        return PROFD_COPY(EnumValue);
      case FieldDescriptor::CPPTYPE_STRING:
        return PROFD_COPY(String);
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return CopyMessages(source, field);
    }
#undef PROFD_COPY
  }

  // Columns are nearly all of a profile. This takes one pass, where a copy, its two measurements
  // and its serialization take five.
  template <typename Value>
  void CopyColumn(const Message& source, const FieldDescriptor& field) {
    // This accessor's successor reads one value at a time, which takes ten times as long.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    const auto& values = source.GetReflection()->GetRepeatedField<Value>(source, &field);
#pragma GCC diagnostic pop
    std::span<const Value> column(values.data(), values.size());
    while (!column.empty() && ok_) {
      Message* destination = Room(kFraming);
      bytes_ -= kFraming;
      const size_t room = std::max(max_bytes_, bytes_ + kFraming) - bytes_;
      std::string& packed = *destination->GetReflection()
                                 ->MutableUnknownFields(destination)
                                 ->AddLengthDelimited(field.number());
      encoded_.resize(std::max(encoded_.size(), std::min(room, kFraming * column.size())));
      uint8_t* end = encoded_.data();
      const uint8_t* const last = end + (std::min(room, encoded_.size()) - kFraming);
      auto next = column.begin();
      while (next != column.end() && end <= last) {
        end = google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(*next++, end);
      }
      packed.assign(reinterpret_cast<const char*>(encoded_.data()), end - encoded_.data());
      bytes_ += packed.size();
      column = {next, column.end()};
    }
  }

  template <typename Get, typename GetRepeated, typename Put>
  void CopyValues(const Message& source, const FieldDescriptor& field, Get get,
                  GetRepeated get_repeated, Put set, Put add) {
    const Reflection& reflection = *source.GetReflection();
    if (!field.is_repeated()) {
      const auto value = (reflection.*get)(source, &field);
      return (reflection.*set)(Room(SizeOf(value)), &field, value);
    }
    const int size = reflection.FieldSize(source, &field);
    for (int i = 0; i < size && ok_; ++i) {
      const auto value = (reflection.*get_repeated)(source, &field, i);
      (reflection.*add)(Room(SizeOf(value)), &field, value);
    }
  }

  void CopyMessages(const Message& source, const FieldDescriptor& field) {
    const Reflection& reflection = *source.GetReflection();
    if (!field.is_repeated()) {
      nesting_.push_back(&field);
      CopyFields(reflection.GetMessage(source, &field));
      nesting_.pop_back();
      return;
    }
    const int size = reflection.FieldSize(source, &field);
    for (int i = 0; i < size && ok_; ++i) {
      const Message& element = reflection.GetRepeatedMessage(source, &field, i);
      const size_t bytes = element.ByteSizeLong();
      Message* destination = Room(bytes + kFraming);
      std::string& encoded =
          *reflection.MutableUnknownFields(destination)->AddLengthDelimited(field.number());
      encoded.resize(bytes);
      element.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(encoded.data()));
    }
  }

  size_t max_bytes_;
  absl::FunctionRef<bool(v1::Profile&&)> emit_;
  bool ok_ = true;
  v1::Profile part_;
  // At least the size of part_.
  size_t bytes_ = 0;
  // The fields that lead from the profile to the message that is being copied.
  std::vector<const FieldDescriptor*> nesting_;
  // That message in part_, or null until the current field has a value there.
  Message* destination_ = nullptr;
  std::vector<uint8_t> encoded_;
};

}  // namespace

bool SplitProfile(const v1::Profile& profile, size_t max_bytes,
                  absl::FunctionRef<bool(v1::Profile&&)> emit) {
  return SplitProfileForWire(profile, max_bytes, [&](v1::Profile&& part) {
    return part.ParseFromString(part.SerializeAsString()) && emit(std::move(part));
  });
}

bool SplitProfileForWire(const v1::Profile& profile, size_t max_bytes,
                         absl::FunctionRef<bool(v1::Profile&&)> emit) {
  return Splitter(max_bytes, emit).Split(profile);
}

}  // namespace profd
