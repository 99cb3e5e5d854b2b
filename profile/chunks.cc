#include "profile/chunks.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/reflection.h>

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

namespace profd {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;
using google::protobuf::UnknownField;
using google::protobuf::UnknownFieldSet;
using google::protobuf::io::CodedOutputStream;

// The most that a field's number and a length take, and the most that a number takes.
constexpr size_t kFraming = 10;
constexpr size_t kLongestNumber = 10;

size_t SizeOf(const UnknownField& field) {
  if (field.type() == UnknownField::TYPE_LENGTH_DELIMITED)
    return kFraming + field.length_delimited().size();
  const bool is_group = field.type() == UnknownField::TYPE_GROUP;
  return kFraming + kLongestNumber + (is_group ? field.group().SpaceUsedExcludingSelfLong() : 0);
}

std::vector<const FieldDescriptor*> FieldsOf(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

// A profile is a header, tables, and messages of columns. This encodes them by reflection into the
// unknown fields of the parts. A merge appends lists and merges nested messages, so a part may end
// between any two values.
class Splitter {
 public:
  Splitter(size_t max_bytes, absl::FunctionRef<bool(v1::Profile&&)> emit)
      : max_bytes_(max_bytes), emit_(emit) {}

  bool Split(const v1::Profile& profile) {
    const Reflection& reflection = *v1::Profile::GetReflection();
    CopyEncoded(reflection.GetUnknownFields(profile));
    for (const FieldDescriptor* field : FieldsOf(profile)) {
      nested_ = field->is_repeated() ? nullptr : field;
      if (field->is_repeated()) {
        CopyTable(profile, *field);
      } else {
        CopyNested(reflection.GetMessage(profile, field));
      }
    }
    Flush();
    return ok_;
  }

 private:
  void Flush() {
    ok_ = ok_ && emit_(std::exchange(part_, {}));
    bytes_ = 0;
  }

  // Makes room for a value, and returns the fields that take it.
  UnknownFieldSet& Room(size_t bytes) {
    // A nested message that goes on from the last part is framed again.
    if (bytes_ > 0 && kFraming + bytes_ + bytes > max_bytes_) Flush();
    bytes_ += bytes;
    Message* owner = &part_;
    if (nested_ != nullptr) owner = v1::Profile::GetReflection()->MutableMessage(owner, nested_);
    return *owner->GetReflection()->MutableUnknownFields(owner);
  }

  void Add(const FieldDescriptor& field, std::string value) {
    UnknownFieldSet& fields = Room(kFraming + value.size());
    *fields.AddLengthDelimited(field.number()) = std::move(value);
  }

  void CopyEncoded(const UnknownFieldSet& fields) {
    for (int i = 0; i < fields.field_count() && ok_; ++i) {
      Room(SizeOf(fields.field(i))).AddField(fields.field(i));
    }
  }

  void CopyTable(const v1::Profile& profile, const FieldDescriptor& field) {
    const Reflection& reflection = *v1::Profile::GetReflection();
    const int size = reflection.FieldSize(profile, &field);
    for (int i = 0; i < size && ok_; ++i) {
      Add(field, field.type() == FieldDescriptor::TYPE_STRING
                     ? reflection.GetRepeatedString(profile, &field, i)
                     : reflection.GetRepeatedMessage(profile, &field, i).SerializeAsString());
    }
  }

  void CopyNested(const Message& source) {
    // Even an empty message is present, and may hold fields of a later version.
    Room(kFraming);
    if (nested_->number() == v1::Profile::kHeaderFieldNumber) {
      UnknownFieldSet fields;
      fields.ParseFromString(source.SerializeAsString());
      return CopyEncoded(fields);
    }
    CopyEncoded(source.GetReflection()->GetUnknownFields(source));
    for (const FieldDescriptor* field : FieldsOf(source)) CopyColumn(source, *field);
  }

  void CopyColumn(const Message& source, const FieldDescriptor& field) {
    const Reflection& reflection = *source.GetReflection();
    // GetRepeatedField's successor reads one value at a time, which takes ten times as long.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    switch (field.type()) {
      case FieldDescriptor::TYPE_UINT32:
        return Pack(field, reflection.GetRepeatedField<uint32_t>(source, &field));
      case FieldDescriptor::TYPE_UINT64:
        return Pack(field, reflection.GetRepeatedField<uint64_t>(source, &field));
      case FieldDescriptor::TYPE_DOUBLE:
        return Pack(field, reflection.GetRepeatedField<double>(source, &field));
      case FieldDescriptor::TYPE_BOOL:
        return Pack(field, reflection.GetRepeatedField<bool>(source, &field));
      default:
        return Pack(field, reflection.GetRepeatedFieldRef<int32_t>(source, &field));
    }
#pragma GCC diagnostic pop
  }

  // Columns are nearly all of a profile. This takes one pass, where a copy, its two measurements
  // and its serialization take five.
  template <typename Column>
  void Pack(const FieldDescriptor& field, const Column& column) {
    // Pieces of at most a quarter of a part leave little of it unused.
    const size_t rows = std::max<size_t>(max_bytes_ / 4 / kLongestNumber, 1);
    const size_t size = column.size();
    std::vector<uint8_t> piece(std::min(rows, size) * kLongestNumber);
    for (size_t row = 0; row < size && ok_;) {
      uint8_t* end = piece.data();
      for (const size_t last = std::min(row + rows, size); row < last; ++row) {
        const auto value = column.Get(row);
        if constexpr (std::is_floating_point_v<decltype(value)>) {
          end = CodedOutputStream::WriteLittleEndian64ToArray(std::bit_cast<uint64_t>(value), end);
        } else {
          end = CodedOutputStream::WriteVarint64ToArray(value, end);
        }
      }
      Add(field, std::string(reinterpret_cast<const char*>(piece.data()), end - piece.data()));
    }
  }

  size_t max_bytes_;
  absl::FunctionRef<bool(v1::Profile&&)> emit_;
  bool ok_ = true;
  v1::Profile part_;
  // With kFraming, at least the size of part_.
  size_t bytes_ = 0;
  // The field whose message is being copied, or null for the profile's own values.
  const FieldDescriptor* nested_ = nullptr;
};

}  // namespace

bool SplitProfileForWire(const v1::Profile& profile, size_t max_bytes,
                         absl::FunctionRef<bool(v1::Profile&&)> emit) {
  return Splitter(max_bytes, emit).Split(profile);
}

}  // namespace profd
