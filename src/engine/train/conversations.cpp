#include "train/conversations.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/records.h"
#include "train/assistant_mask.h"
#include "train/row_examples.h"

namespace clearhead {
namespace {

Example to_example(const Encoding& tokens, const std::vector<bool>& mask, int context) {
  Example example;
  for (int i = 1; i < std::ssize(tokens); ++i) {
    if (!mask[i]) continue;
    example.rows.push_back(i - 1);
    example.targets.push_back(tokens[i].id);
  }
  if (example.rows.empty())
    fail(ErrorKind::bad_file, "the chat template marks none of its tokens as the assistant's");
  // What follows the last target changes no loss.
  example.ids = ids_of(tokens);
  example.ids.resize(example.rows.back() + 1);
  if (std::ssize(example.ids) > context) {
    fail(ErrorKind::too_large,
         "the conversation has {} tokens, but the context is {}; shorten it, or raise `context`",
         example.ids.size(), context);
  }
  return example;
}

}  // namespace

std::optional<std::string> find_messages_column(const std::string& path,
                                                const TrainOptions& settings) {
  // With a `column`, a CSV file's cells are plain text, whatever they look like.
  const bool is_json = has_extension(path, {".jsonl", ".ndjson", ".json"});
  const bool is_table = is_json || (!settings.column && has_extension(path, {".csv", ".tsv"}));
  if (!is_table || !is_file(path) || settings.label_column || settings.target_column)
    return std::nullopt;
  const std::string name = settings.column.value_or("messages");
  try {
    const auto records = open_records(path, settings.text, {{name, false, true}});
    Record record;
    while (records->read(record) && is_blank(record.fields) && records->names().empty()) {
    }
    if (record.fields.empty()) return std::nullopt;
    const bool holds_list = record.fields[0].starts_with(R"([{")");
    if (settings.column ? holds_list : has_column(records->names(), name)) return name;
    if (is_json && !settings.column && settings.model &&
        has_column(records->names(), "conversations"))
      return "conversations";
  } catch (const Error&) {
    if (is_json) throw;  // Other tables may be pairs with no header, whose reader will judge them.
  }
  return std::nullopt;
}

std::vector<Example> read_conversations(const std::string& path, const TrainOptions& settings,
                                        const ChatRenderer& chat,
                                        const std::vector<int>& end_tokens) {
  const std::string& column = *settings.messages_column;
  const auto records =
      open_records(path, settings.text, {{column, true, true}, {"tools", false, true}});
  std::vector<Example> examples;
  for (Record record; records->read(record);) {
    if (is_blank(record.fields)) continue;
    try {
      const Json messages = Json::parse_in_order(record.fields[0], column);
      const Json tools =
          Json::parse_in_order(trim(record.fields[1]).empty() ? "[]" : record.fields[1], "tools");
      const auto [tokens, mask] = mask_conversation(chat, messages, tools, end_tokens);
      examples.push_back(to_example(tokens, mask, *settings.context));
    } catch (const Error& error) {
      fail(error.kind(), "{} line {}: {}", path, record.line, error.what());
    }
    note_row_read(path, settings, examples.size());
  }
  return examples;
}

}  // namespace clearhead
