#include "formats/base64.h"

#include <openssl/evp.h>

#include <algorithm>

namespace clearhead {

std::string base64(std::string_view bytes) {
  constexpr size_t kChunk = size_t{3} << 20U;  // OpenSSL counts in ints.
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  for (size_t at = 0; at < bytes.size(); at += kChunk) {
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data() + at / 3 * 4),
                    reinterpret_cast<const unsigned char*>(bytes.data() + at),
                    static_cast<int>(std::min(kChunk, bytes.size() - at)));
  }
  text.pop_back();
  return text;
}

}  // namespace clearhead
