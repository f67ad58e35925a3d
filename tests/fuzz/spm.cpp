// The input is a SentencePiece model, as in Marian's source.spm.
#include <cstdlib>

#include "text/marian.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace clearhead;
  const std::string_view text = ">>fr<< A bank,  ﬁne é e\u0301\t12 語🎉 ▁ ";
  try {
    const SpmFile file = SpmFile::parse({reinterpret_cast<const char*>(data), size}, "source.spm");
    std::vector<std::string> pieces = file.pieces;
    pieces.emplace_back("<unk>");
    const TextPipeline pipeline(marian_parts(file, Vocabulary(std::move(pieces)), "<unk>"));
    const Encoding tokens = pipeline.encode(text);
    for (const EncodedToken& token : tokens) {
      if (token.bytes.begin > token.bytes.end || token.bytes.end > text.size()) std::abort();
    }
    (void)pipeline.decode(ids_of(tokens));
  } catch (const Error&) {
  }
  return 0;
}
