#include "loaded/drafting.h"

#include <algorithm>

#include "base/error.h"
#include "loaded/load.h"
#include "loaded/loaded_model.h"

namespace clearhead {
namespace {

void require_decoder(const Info& info) {
  if (info.config.kind == "decoder" && info.config.output == "next-token") return;
  fail(ErrorKind::invalid_argument,
       "a draft model and its target must both be decoders that write text, but {} is not; use "
       "`draft=lookup`",
       info.origin.model);
}

/// What differs between the two, if anything. Tables are often padded, so their sizes may.
std::string compare_vocabularies(Checkpoint& target, Checkpoint& draft, int size, int draft_size) {
  constexpr int kPadding = 512;
  const auto own = target.tokenizer(target.settings("config.json"));
  const auto other = draft.tokenizer(draft.settings("config.json"));
  const bool has_both = own.index() == 0 && other.index() == 0;
  if (std::abs(size - draft_size) > (has_both ? kPadding : 0))
    return fmt::format("it has {} tokens, and not {}", draft_size, size);
  for (int id = 0; has_both && id < std::min(size, draft_size); ++id) {
    const TextPipeline& wanted = std::get<0>(own).pipeline;
    const TextPipeline& found = std::get<0>(other).pipeline;
    const auto is_text = [&](const TextPipeline& each) {
      return !each.is_special(id) && !each.piece(id).empty() && !each.piece(id).starts_with("[PAD");
    };
    if (is_text(wanted) && is_text(found) && wanted.bytes(id, false) != found.bytes(id, false))
      return fmt::format("its token {} is {}, and not {}", id, quote(found.label(id)),
                         quote(wanted.label(id)));
  }
  return "";
}

}  // namespace

Drafting load_drafting(Checkpoint& target, const LoadOptions& options,
                       const std::shared_ptr<const Backend>& backend) {
  if (options.draft == "lookup" || options.draft == "none") return {options.draft == "lookup"};
  const Info wanted = describe_model(target, options);
  require_decoder(wanted);
  LoadOptions own = options;
  own.adapter.clear();
  own.bos = false;
  own.dtype = kAutoDtype;
  const std::unique_ptr<Checkpoint> draft = open_checkpoint(options.draft, own);
  if (!draft->own_precision()) own.dtype = "int8";  // Its rounding can change no output.
  const Info found = describe_model(*draft, own);
  require_decoder(found);
  const std::string difference =
      compare_vocabularies(target, *draft, wanted.config.vocab, found.config.vocab);
  if (!difference.empty()) {
    fail(ErrorKind::invalid_argument,
         "the draft model {} has another vocabulary than {}: {}; choose a smaller model of the "
         "same series",
         found.origin.model, wanted.origin.model, difference);
  }
  return {.model = loaded(load_model(*draft, own, backend)).transformer};
}

}  // namespace clearhead
