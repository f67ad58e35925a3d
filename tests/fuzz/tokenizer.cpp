// The input is a tokenizer.json, then optionally a zero byte and a text to run through it.
#include <cstdlib>

#include "text/pipeline.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace clearhead;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const size_t zero = input.find('\0');
  const std::string_view text =
      zero == std::string_view::npos ? " Ab  é\u0301 12,語🎉<s>\n" : input.substr(zero + 1);
  try {
    const TextPipeline pipeline(Json::parse(input.substr(0, zero), "tokenizer.json"));
    const Encoding tokens = pipeline.encode(text);
    for (const EncodedToken& token : pipeline.frame(tokens, &tokens)) {
      if (token.bytes.begin > token.bytes.end || token.bytes.end > text.size()) std::abort();
      (void)pipeline.label(token.id);
    }
    (void)pipeline.decode(ids_of(tokens));
  } catch (const Error&) {
  }
  return 0;
}
