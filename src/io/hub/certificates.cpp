#include "hub/certificates.h"

#include <openssl/crypto.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/system.h"

namespace clearhead {
namespace {

// A libcurl and an OpenSSL that ship with the program look for their certificates and settings in
// folders of the machine that built them. Elsewhere those are missing, or belong to someone else.
#ifdef CLEARHEAD_BUNDLED
constexpr bool kBundled = true;
[[maybe_unused]] const int kStarted = OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
#else
constexpr bool kBundled = false;
#endif

/// The file of authorities that this distribution keeps, or null.
const char* system_certificates() {
  static constexpr std::array kFiles = {
      "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch, NixOS
      "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, RHEL
      "/etc/pki/tls/certs/ca-bundle.crt",                   // Amazon Linux, older RHEL
      "/etc/ssl/ca-bundle.pem",                             // SUSE
      "/etc/ssl/cert.pem"};
  const auto found =
      std::ranges::find_if(kFiles, [](const char* file) { return access(file, R_OK) == 0; });
  return found == kFiles.end() ? nullptr : *found;
}

}  // namespace

void trust_certificates(CURL* curl) {
  if (kBundled) {
    const char* file = system_certificates();
    curl_easy_setopt(curl, CURLOPT_CAINFO, file);
    curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, file);
  }
  if (const auto file = environment("SSL_CERT_FILE")) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, file->c_str());
  }
  if (const auto folder = environment("SSL_CERT_DIR")) {
    curl_easy_setopt(curl, CURLOPT_CAPATH, folder->c_str());
  }
}

}  // namespace clearhead
