#include "cli/status/message_json.h"

#include "export/json_writer.h"

namespace profd {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

void WriteMessage(const Message& message, JsonWriter& json);

// `element` is ignored unless the field is a list.
void WriteValue(const Message& message, const FieldDescriptor* field, int element,
                JsonWriter& json) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
#define PROFD_VALUE(Type)                                                       \
  (field->is_repeated() ? reflection.GetRepeated##Type(message, field, element) \
                        : reflection.Get##Type(message, field))
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return json.SignedNumber(PROFD_VALUE(Int32));
    case FieldDescriptor::CPPTYPE_INT64:
      return json.SignedNumber(PROFD_VALUE(Int64));
    case FieldDescriptor::CPPTYPE_UINT32:
      return json.Number(PROFD_VALUE(UInt32));
    case FieldDescriptor::CPPTYPE_UINT64:
      return json.Number(PROFD_VALUE(UInt64));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return json.Real(PROFD_VALUE(Double));
    case FieldDescriptor::CPPTYPE_FLOAT:
      return json.Real(PROFD_VALUE(Float));
    case FieldDescriptor::CPPTYPE_BOOL:
      return json.Bool(PROFD_VALUE(Bool));
    case FieldDescriptor::CPPTYPE_ENUM:
      return json.String(PROFD_VALUE(Enum)->name());
    case FieldDescriptor::CPPTYPE_STRING:
      return json.String(PROFD_VALUE(String));
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return WriteMessage(PROFD_VALUE(Message), json);
  }
#undef PROFD_VALUE
}

void WriteMessage(const Message& message, JsonWriter& json) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  json.Object([&] {
    for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
      const FieldDescriptor* field = message.GetDescriptor()->field(i);
      if (field->is_repeated()) {
        json.Key(field->name()).Array([&] {
          const int size = reflection.FieldSize(message, field);
          for (int element = 0; element < size; ++element)
            WriteValue(message, field, element, json);
        });
      } else if (!field->has_presence() || reflection.HasField(message, field)) {
        WriteValue(message, field, 0, json.Key(field->name()));
      }
    }
  });
}

}  // namespace

std::string MessageToJson(const Message& message) {
  JsonWriter json;
  WriteMessage(message, json);
  return std::move(json).Finish();
}

}  // namespace profd
