#include "text/subword_model.h"

#include "base/error.h"

namespace clearhead {

bool SubwordModel::spell_in_bytes(std::string_view word, ByteRange part,
                                  std::vector<Subword>& out) const {
  const size_t before = out.size();
  for (uint32_t at = part.begin; at < part.end; ++at) {
    const auto id = vocabulary_.find(fmt::format("<0x{:02X}>", static_cast<uint8_t>(word[at])));
    if (!id) {
      out.resize(before);
      return false;
    }
    out.push_back({*id, {at, at + 1}});
  }
  return true;
}

std::unique_ptr<SubwordModel> read_subword_model(const Json& json) {
  // Old files leave the type out.
  if (json["type"].string_or(json["merges"].present() ? "BPE" : "") == "BPE") return read_bpe(json);
  json["type"].unsupported("BPE");
}

}  // namespace clearhead
