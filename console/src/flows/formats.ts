// The formats that a draft offers for a topic's values.

export const WITH_SCHEMAS = ["AVRO", "PROTOBUF", "JSON_SR"];
export const FORMATS = ["JSON", "DELIMITED", ...WITH_SCHEMAS];
