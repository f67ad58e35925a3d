// /v1/rerank, which OpenAI lacks. Its shape is the one that Cohere and Jina share.
#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "embed/classify.h"
#include "embed/finishers.h"
#include "serve/fault.h"
#include "serve/fields.h"
#include "serve/text_call.h"

namespace clearhead::serve {
namespace {

class Rerank final : public TextCall {
 public:
  Rerank(Engine& engine, const Json& body, Allowance& allowance)
      : TextCall(engine, body, allowance),
        top_(body["top_n"].int_or(kMaxSequences, 1)),
        with_documents_(body["return_documents"].bool_or(true)) {
    const int limit =
        std::min(model().classifier_limit.value_or(Json::kIntMax), engine.input_limit);
    std::string query;
    blame("query", [&] {
      query = readable("query", body["query"].as_string(), limit);
      require_fit("query", model().require_tokenizer().pipeline().encode(query).size(), limit);
    });

    const std::vector<Json> documents = items_up_to(body["documents"], "documents", kMaxSequences);
    if (documents.empty()) body["documents"].reject("a list of one text or more is expected");
    labels_.resize(documents.size());
    for (size_t i = 0; i < documents.size(); ++i) {
      const std::string param = fmt::format("documents[{}]", i);
      const std::string& text =
          (documents[i].is_object() ? documents[i]["text"] : documents[i]).as_string();
      allowance.spend(static_cast<double>(text.size()), param);
      documents_.push_back(text);
      blame(param, [&] {
        Prompt pair = prepare_two_texts(model(), query, readable(param, text, limit),
                                        {Fit::Keep::start, limit});
        require_fit(param, pair.size() + pair.dropped, limit);
        EncodeTask::Finish finish = finish_relevance(model(), pair.ids, labels_[i]);
        add(param, {std::move(pair.ids), std::move(pair.types)}, std::move(finish));
      });
    }
  }

  void finish(const Output& output) override {
    std::vector<size_t> order(labels_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return labels_[i].score; });
    order.resize(std::min(order.size(), top_));

    JsonWriter json(output);
    json.field("id", fresh_id("rerank"));
    json.key("results").objects(order, [&](size_t i) {
      json.field("index", i);
      json.field("relevance_score", labels_[i].score);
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
  const size_t top_;
  const bool with_documents_;
  std::vector<std::string> documents_;
  std::vector<Label> labels_;
};

}  // namespace

std::unique_ptr<Call> read_rerank(Engine& engine, const Json& body, Allowance& allowance) {
  if (engine.model.spec().head.kind != HeadKind::labels)
    refuse_route(engine.settings.name,
                 "is not a reranker like cross-encoder/ms-marco-MiniLM-L6-v2");
  if (engine.model.spec().encoder)
    refuse_route(engine.settings.name,
                 "is an encoder-decoder, which only `clearhead classify` can rerank with");
  refuse_unknown(body, "model query documents top_n return_documents user truncate keep edits");
  return std::make_unique<Rerank>(engine, body, allowance);
}

}  // namespace clearhead::serve
