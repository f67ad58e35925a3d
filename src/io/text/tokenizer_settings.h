// The one place that decides how a tokenizer's files combine. The aim is AutoTokenizer's ids.
//
// transformers' classes rebuild most stages, whatever tokenizer.json says. Here a stage is rebuilt
// only if a setting asks for what the file does not do, or if there is no such file. A setting that
// the class ignores is ignored, and one that cannot be followed is refused by name.
#pragma once

#include <map>
#include <string>

#include "text/pipeline.h"
#include "text/special_tokens.h"

namespace clearhead {

class TokenizerSettings {
 public:
  TokenizerSettings(TokenizerSources sources, const TokenizerClass& kind,
                    std::string_view model_type);

  /// The subword model of the sources' SentencePiece file, and the stages that no setting chooses.
  [[nodiscard]] TextPipeline::Parts spm_parts() const;
  /// `parts` are tokenizer.json's or, without that file, `spm_parts` or just a subword model.
  [[nodiscard]] TextPipeline apply(TextPipeline::Parts parts) const;

  /// "mask_token" -> "[MASK]", for the tokens that `pipeline` has.
  [[nodiscard]] std::map<std::string, std::string> roles(const TextPipeline& pipeline) const;
  /// The token that has the role, which must be set.
  [[nodiscard]] std::string token(const std::string& role) const;
  /// Whether truncation keeps the end of a text.
  [[nodiscard]] bool truncates_left() const;

 private:
  using Recipe = TokenizerClass::Recipe;
  using Tokens = std::vector<SpecialTokens::Entry>;

  [[nodiscard]] Json setting(std::string_view key) const;
  [[nodiscard]] bool has_file() const { return sources_.tokenizer.size() > 0; }
  [[nodiscard]] bool changes_prefix_space() const;
  [[nodiscard]] const char* changed_bert_setting() const;

  void refuse_unsupported(std::string_view model_type) const;
  void set_word_piece_stages(TextPipeline::Parts& parts) const;
  void set_byte_level_stages(TextPipeline::Parts& parts) const;
  void set_metaspace_stages(TextPipeline::Parts& parts) const;
  void set_framing(const Tokens& tokens, PostProcessor& framing) const;
  void set_tokens(TextPipeline::Parts& parts) const;

  TokenizerSources sources_;
  Recipe recipe_;
  SpecialTokens special_;
};

}  // namespace clearhead
