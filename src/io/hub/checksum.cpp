#include "hub/checksum.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "base/error.h"

namespace clearhead {

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool matches_etag(const File& file, const std::string& etag) {
  const bool git_blob = etag.size() == 40;
  const uint64_t size = file.size();
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!hash || EVP_DigestInit_ex(hash.get(), git_blob ? EVP_sha1() : EVP_sha256(), nullptr) != 1) {
    fail(ErrorKind::io, "OpenSSL cannot compute the checksum of {}", file.path());
  }
  if (git_blob) {
    const std::string prefix = fmt::format("blob {}", size);
    EVP_DigestUpdate(hash.get(), prefix.c_str(), prefix.size() + 1);
  }
  std::vector<char> buffer(size_t{1} << 18U);
  for (uint64_t at = 0; at < size; at += buffer.size()) {
    const size_t count = std::min<uint64_t>(buffer.size(), size - at);
    file.read_at(at, buffer.data(), count);
    EVP_DigestUpdate(hash.get(), buffer.data(), count);
  }
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned digest_size = 0;
  EVP_DigestFinal_ex(hash.get(), digest.data(), &digest_size);
  std::string hex;
  for (unsigned i = 0; i < digest_size; ++i) hex += fmt::format("{:02x}", digest[i]);
  return hex == etag;
}

}  // namespace clearhead
