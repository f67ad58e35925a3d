#pragma once

#include <deque>
#include <string>
#include <vector>

#include "generate/encode_task.h"
#include "serve/call.h"
#include "serve/inspection.h"

namespace clearhead::serve {

/// A request whose texts are each read once, with nothing written: embeddings, reranking and
/// classifying.
class TextCall : public Call {
 public:
  [[nodiscard]] std::vector<Task*> tasks() final;

 protected:
  struct Tokens {
    std::vector<int> ids;
    std::vector<int> types = {};
    std::vector<int> source = {};  ///< For an encoder-decoder's labels.
  };

  /// `truncates` holds if neither the request nor the server asks for that.
  TextCall(Engine& engine, const Json& body, Allowance& allowance, bool truncates = false);

  /// An excerpt of a text that is far too long, if it may be cut.
  [[nodiscard]] std::string readable(const std::string& param, const std::string& text,
                                     int limit) const;
  /// Refuses a text that had more tokens than `limit` before it was cut, unless that was asked for.
  void require_fit(const std::string& param, size_t tokens, int limit) const;
  void add(const std::string& param, Tokens tokens, EncodeTask::Finish finish);
  /// Adds a classifier's reading of `input`, which is cut to `limit` if that was asked for.
  void add_classified(const std::string& param, const Input& input, int limit, Distribution& out);
  /// Adds to a text's result what was kept of it.
  void write_kept(JsonWriter& json, size_t text) const;
  /// Writes the fields that end the answer.
  void close(JsonWriter& json) const;
  /// Counts the tokens in the metrics, and returns their number.
  size_t count_tokens() const;

  [[nodiscard]] const LoadedModel& model() const { return engine_.model; }
  [[nodiscard]] int classifier_limit() const {
    return std::min(model().classifier_limit.value_or(Json::kIntMax), engine_.input_limit);
  }

 private:
  struct Text {
    Text(TextCall& call, Tokens given, EncodeTask::Finish finish);

    Tokens tokens;
    Inspection inspection;
    EncodeTask task;
  };

  Engine& engine_;
  Allowance& allowance_;
  InspectionRequest wanted_;
  bool truncate_;
  std::deque<Text> texts_;
};

}  // namespace clearhead::serve
