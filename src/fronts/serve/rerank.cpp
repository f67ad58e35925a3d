// Reranking, which OpenAI lacks: in the shape that Cohere and Jina share, or in that of
// text-embeddings-inference (TEI), which has `texts` in place of `documents`.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "embed/classify.h"
#include "serve/fault.h"
#include "serve/fields.h"
#include "serve/text_call.h"

namespace clearhead::serve {
namespace {

class Rerank final : public TextCall {
 public:
  /// Cohere's second version always cuts long documents.
  Rerank(Engine& engine, const Json& body, Allowance& allowance, bool is_v2)
      : TextCall(engine, body, allowance, is_v2),
        is_tei_(body["texts"].present()),
        top_(body["top_n"].int_or(kMaxSequences, 1)),
        with_documents_(is_tei_ ? body["return_text"].bool_or(false)
                                : body["return_documents"].bool_or(!is_v2)),
        scores_(body["raw_scores"].bool_or(false) ? Scores::logits
                : is_v2 || is_tei_                ? Scores::probabilities
                                                  : Scores::as_checkpoint) {
    const int limit = classifier_limit();
    std::string query;
    blame("query", [&] {
      query = readable("query", body["query"].as_string(), limit);
      require_fit("query", model().require_tokenizer().pipeline().encode(query).size(), limit);
    });

    const std::string name = is_tei_ ? "texts" : "documents";
    const std::vector<Json> documents = items_up_to(body[name], name, kMaxSequences);
    if (documents.empty()) body[name].reject("a list of one text or more is expected");
    const std::optional<int> most = whole_within(body["max_tokens_per_doc"], 1);
    logits_.resize(documents.size());
    for (size_t i = 0; i < documents.size(); ++i) {
      const std::string param = fmt::format("{}[{}]", name, i);
      const std::string& text =
          (documents[i].is_object() ? documents[i]["text"] : documents[i]).as_string();
      allowance.spend(static_cast<double>(text.size()), param);
      documents_.push_back(text);
      blame(param, [&] {
        const std::string read = readable(param, most ? first_tokens(text, *most) : text, limit);
        add_classified(param, Input::pair(query, read), limit, logits_[i]);
      });
    }
  }

  void finish(const Output& output) override {
    std::vector<float> scores(logits_.size());
    std::ranges::transform(logits_, scores.begin(), [&](const auto& own) { return score(own); });
    std::vector<size_t> order(scores.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return scores[i]; });
    order.resize(std::min(order.size(), top_));
    if (is_tei_) return write_for_tei(output, order, scores);

    JsonWriter json(output);
    json.field("id", fresh_id("rerank"));
    json.key("results").objects(order, [&](size_t i) {
      json.field("index", i);
      json.field("relevance_score", scores[i]);
      if (with_documents_) {
        json.key("document").open('{');
        json.field("text", documents_[i]);
        json.close('}');
      }
      write_kept(json, i);
    });
    close(json);
  }

 private:
  enum class Scores { as_checkpoint, probabilities, logits };

  [[nodiscard]] std::string first_tokens(const std::string& text, int count) const {
    const TextPipeline& pipeline = model().require_tokenizer().pipeline();
    const std::string start =
        model().excerpt(pipeline, text, {Fit::Keep::start, count, false}).text;
    const Encoding tokens = pipeline.encode(start);
    return std::ssize(tokens) <= count ? start : start.substr(0, tokens[count - 1].bytes.end);
  }

  /// Of two labels, the last stands for "relevant".
  [[nodiscard]] float score(const Distribution& logits) const {
    const HeadSpec& head = model().spec().head;
    const float logit = logits.logits.back();
    if (scores_ == Scores::logits) return logit;
    if (scores_ == Scores::probabilities && head.labels.size() == 1)
      return 1 / (1 + std::exp(-logit));
    const std::vector<Label> labels = rank_labels(head, logits);
    return std::ranges::find(labels, head.labels.back(), &Label::label)->score;
  }

  void write_for_tei(const Output& output, const std::vector<size_t>& order,
                     const std::vector<float>& scores) const {
    for (const size_t i : order) {
      output(i == order[0] ? "[" : ",");
      JsonWriter json(output);
      json.field("index", i);
      json.field("score", scores[i]);
      if (with_documents_) json.field("text", documents_[i]);
      write_kept(json, i);
      json.finish();
    }
    output("]\n");
    count_tokens();
  }

  const bool is_tei_;
  const size_t top_;
  const bool with_documents_;
  const Scores scores_;
  std::vector<std::string> documents_;
  std::vector<Distribution> logits_;
};

std::unique_ptr<Call> make_rerank(Engine& engine, const Json& body, Allowance& allowance,
                                  bool is_v2) {
  if (engine.model.spec().head.kind != HeadKind::labels)
    refuse_route(engine.name, "is not a reranker like cross-encoder/ms-marco-MiniLM-L6-v2");
  refuse_unknown(
      body, fmt::format("model query top_n raw_scores user truncate keep edits {}",
                        body["texts"].present() ? "texts return_text truncation_direction"
                                                : "documents return_documents max_tokens_per_doc "
                                                  "rank_fields priority"));
  require_neutral(body["rank_fields"], {R"(["text"])"});
  require_neutral(body["truncation_direction"], {R"("right")", R"("Right")"});
  return std::make_unique<Rerank>(engine, body, allowance, is_v2);
}

}  // namespace

std::unique_ptr<Call> read_rerank(Engine& engine, const Json& body, Allowance& allowance) {
  return make_rerank(engine, body, allowance, false);
}

std::unique_ptr<Call> read_rerank_v2(Engine& engine, const Json& body, Allowance& allowance) {
  return make_rerank(engine, body, allowance, true);
}

}  // namespace clearhead::serve
