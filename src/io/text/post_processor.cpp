#include <algorithm>

#include "text/stages.h"

namespace clearhead {
namespace {

using Slot = PostProcessor::Slot;

/// From ["[SEP]", 102].
int read_token_id(const Json& json) {
  if (!json.is_array() || json.size() != 2) json.reject("[token, id] is expected");
  return json.items()[1].as_int();
}

std::vector<Slot> read_template(const Json& json, const Json& special_tokens, int texts) {
  constexpr size_t kMaxSlots = 64;
  std::vector<Slot> slots;
  for (const Json& item : json.items()) {
    if (const Json text = item["Sequence"]; text.present()) {
      slots.push_back(
          {.text = text["id"].as_string() == "A" ? 0 : 1, .type = text["type_id"].int_or(0)});
    } else {
      const Json token = item["SpecialToken"];
      const Json ids = special_tokens[token["id"].as_string()]["ids"];
      if (!ids.present()) ids.reject("the template uses that token");
      for (const int id : ids.as_ints()) {
        slots.push_back({.id = id, .type = token["type_id"].int_or(0)});
      }
    }
    if (slots.size() > kMaxSlots) json.reject("a template has at most 64 parts");
  }
  if (std::ranges::count(slots, 0, &Slot::text) != 1 ||
      std::ranges::count(slots, 1, &Slot::text) != texts - 1) {
    json.reject("a template must hold each text once");
  }
  return slots;
}

}  // namespace

PostProcessor bert_framing(int cls_id, int sep_id) {
  const Slot cls{.id = cls_id};
  const Slot sep{.id = sep_id};
  return {.single = {cls, {.text = 0}, sep},
          .pair = {cls, {.text = 0}, sep, {.text = 1, .type = 1}, {.id = sep_id, .type = 1}}};
}

PostProcessor roberta_framing(int cls_id, int sep_id) {
  const Slot cls{.id = cls_id};
  const Slot sep{.id = sep_id};
  return {.single = {cls, {.text = 0}, sep},
          .pair = {cls, {.text = 0}, sep, sep, {.text = 1}, sep}};
}

PostProcessor bracket_each_text(std::optional<int> bos, std::optional<int> eos) {
  PostProcessor framing{.single = {}, .pair = {}};
  for (const int text : {0, 1}) {
    if (bos) framing.pair.push_back({.id = *bos, .type = text});
    framing.pair.push_back({.text = text, .type = text});
    if (eos) framing.pair.push_back({.id = *eos, .type = text});
    if (text == 0) framing.single = framing.pair;
  }
  return framing;
}

PostProcessor read_post_processor(const Json& json) {
  PostProcessor result;
  for (const Json& stage : flatten_stages(json, "processors")) {
    const std::string& type = stage["type"].as_string();
    if (type == "ByteLevel" || type == "RobertaProcessing") {
      result.trim_offsets = stage["trim_offsets"].bool_or(true);
      result.keep_first_space = stage["add_prefix_space"].bool_or(true);
      if (type == "ByteLevel") continue;
    }
    if (result.single.size() > 1) stage["type"].unsupported("one stage that adds special tokens");
    if (type == "TemplateProcessing") {
      result.single = read_template(stage["single"], stage["special_tokens"], 1);
      result.pair = read_template(stage["pair"], stage["special_tokens"], 2);
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      const auto make = type == "BertProcessing" ? bert_framing : roberta_framing;
      const PostProcessor framing = make(read_token_id(stage["cls"]), read_token_id(stage["sep"]));
      result.single = framing.single;
      result.pair = framing.pair;
    } else {
      stage["type"].unsupported();
    }
  }
  return result;
}

}  // namespace clearhead
