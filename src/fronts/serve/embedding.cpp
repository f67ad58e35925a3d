// /v1/embeddings
#include <bit>

#include "embed/embedder_texts.h"
#include "embed/finishers.h"
#include "formats/base64.h"
#include "serve/fault.h"
#include "serve/fields.h"
#include "serve/text_call.h"

namespace clearhead::serve {
namespace {

class Embedding final : public TextCall {
 public:
  Embedding(Engine& engine, const Json& body, Allowance& allowance)
      : TextCall(engine, body, allowance),
        width_(model().embedder.require().final_width(model().spec().width)),
        dimensions_(body["dimensions"].int_or(width_, 1, width_)),
        as_base64_(body["encoding_format"].string_or("float") == "base64") {
    require_neutral(body["encoding_format"], {R"("float")", R"("base64")"});
    const EmbedOptions options{.prompt_name = body["prompt_name"].string_or(""), .truncate = true};
    blame("prompt_name",
          [&] { limit_ = EmbedderTexts(model(), {}, options, engine.input_limit).limit; });
    // Another tokenizer's ids are named as such before any is found to be out of range.
    for (const NamedInput& named : read_inputs(body, "input", Json::kIntMax))
      check_framing(named, body["add_special_tokens"]);
    const std::vector<NamedInput> inputs = read_inputs(body, "input", model().spec().vocab);
    allowance.spend(static_cast<double>(sizeof(float) * inputs.size() * width_), "input");
    vectors_.resize(inputs.size() * width_);
    for (size_t i = 0; i < inputs.size(); ++i)
      blame(inputs[i].param, [&] { add_input(inputs[i], options, &vectors_[i * width_]); });
  }

  void finish(const Output& output) override {
    static_assert(std::endian::native == std::endian::little);
    JsonWriter json(output);
    json.field("object", "list");
    json.key("data").open('[');
    for (size_t i = 0; i < vectors_.size() / width_; ++i) {
      const std::span<const float> vector(&vectors_[i * width_], dimensions_);
      json.open('{');
      json.field("object", "embedding");
      json.field("index", i);
      json.key("embedding");
      if (as_base64_) {
        json.value(base64({reinterpret_cast<const char*>(vector.data()), vector.size_bytes()}));
      } else {
        json.list(vector, [&](float number) { json.value(number); });
      }
      write_kept(json, i);
      json.close('}');
    }
    json.close(']');
    close(json);
  }

 private:
  /// LangChain sends OpenAI's token ids by default, and read as this model's they give nonsense.
  /// They can be told apart by the special tokens that a sentence embedder has round each text.
  void check_framing(const NamedInput& named, const Json& add_special_tokens) const {
    const std::vector<int>* ids = named.input.ids();
    if (!add_special_tokens.bool_or(true)) {
      if (ids == nullptr)
        add_special_tokens.reject("a text always gets them; send token ids instead");
      return;
    }
    if (ids == nullptr || !model().embedder.require().recipe().max_tokens) return;
    const Encoding frame = model().require_tokenizer().pipeline().frame(Encoding(1));
    const auto has = [](const EncodedToken& wanted, int id) {
      return wanted.text >= 0 || wanted.id == id;
    };
    if (ids->empty() || (has(frame.front(), ids->front()) && has(frame.back(), ids->back())))
      return;
    throw Fault(
        400,
        fmt::format("{}: these ids lack this model's special tokens, so they may be "
                    "another tokenizer's; send text "
                    "(in LangChain, set check_embedding_ctx_length=False), or, if they are this "
                    "model's ids, add \"add_special_tokens\": false",
                    named.param),
        named.param);
  }

  void add_input(const NamedInput& named, const EmbedOptions& options, float* result) {
    const std::string* text = named.input.text();
    const Input input = text != nullptr ? readable(named.param, *text, limit_) : named.input;
    const EmbedderTexts texts(model(), std::vector<Input>(1, input), options, limit_);
    const Prompt& prompt = texts.prompts[0];
    require_fit(named.param, prompt.size() + prompt.dropped, limit_);
    add(named.param, {prompt.ids},
        finish_embedding(model(), texts.lead_tokens, std::span(result, dimensions_)));
  }

  const int width_;
  const int dimensions_;
  const bool as_base64_;
  int limit_ = 0;
  std::vector<float> vectors_;
};

}  // namespace

std::unique_ptr<Call> read_embedding(Engine& engine, const Json& body, Allowance& allowance) {
  blame("model", [&] { (void)engine.model.require_embedder(); });
  refuse_unknown(body,
                 "model input encoding_format dimensions user prompt_name add_special_tokens "
                 "truncate keep edits");
  return std::make_unique<Embedding>(engine, body, allowance);
}

}  // namespace clearhead::serve
