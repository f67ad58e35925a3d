// Which certificate authorities a download trusts.
#pragma once

#include <curl/curl.h>

namespace clearhead {

/// Those in SSL_CERT_FILE and SSL_CERT_DIR, which libcurl does not read by itself, or else the
/// system's own.
void trust_certificates(CURL* curl);

}  // namespace clearhead
