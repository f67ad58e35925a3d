// The simplest model: a word is in the vocabulary, or it is unknown.
#include "text/subword_model.h"

namespace clearhead {
namespace {

class WordLevel final : public SubwordModel {
 public:
  explicit WordLevel(const Json& json)
      : SubwordModel(Vocabulary::read(json["vocab"])),
        unknown_(vocabulary().find(json["unk_token"].as_string())) {}

  [[nodiscard]] std::vector<Subword> encode(std::string_view word) const override {
    const std::optional<int> id = vocabulary().find(word);
    return {{id ? *id : require_unknown(unknown_, word), ByteRange::of(0, word.size())}};
  }

 private:
  std::optional<int> unknown_;
};

}  // namespace

std::unique_ptr<SubwordModel> read_word_level(const Json& json) {
  return std::make_unique<WordLevel>(json);
}

}  // namespace clearhead
