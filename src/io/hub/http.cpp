#include "hub/http.h"

#include <curl/curl.h>

#include <array>
#include <cctype>
#include <exception>

#include "base/error.h"
#include "base/string_util.h"
#include "base/system.h"
#include "hub/certificates.h"

namespace clearhead {
namespace {

struct Exchange {
  CURL* curl;
  const HttpRequest& request;
  HttpResponse response;
  std::exception_ptr error;  // An exception must not pass through libcurl's C frames.
};

size_t receive_header(char* data, size_t /*one*/, size_t size, void* context) {
  HttpResponse& response = static_cast<Exchange*>(context)->response;
  const std::string_view line(data, size);
  if (line.starts_with("HTTP/")) response.headers.clear();  // A proxy's reply may come first.
  if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    response.headers[ascii_lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  return size;
}

size_t receive_data(char* data, size_t /*one*/, size_t size, void* context) {
  Exchange& exchange = *static_cast<Exchange*>(context);
  curl_easy_getinfo(exchange.curl, CURLINFO_RESPONSE_CODE, &exchange.response.status);
  if (exchange.response.status / 100 != 2) return size;
  try {
    exchange.request.on_data(exchange.response, {data, size});
    return size;
  } catch (...) {
    exchange.error = std::current_exception();
    return 0;
  }
}

/// The variables that Python's client honours and libcurl does not read by itself.
void apply_environment(CURL* curl, std::string_view url) {
  trust_certificates(curl);
  const auto proxy = environment("HTTP_PROXY");
  if (proxy && url.starts_with("http:") && !environment("http_proxy")) {
    curl_easy_setopt(curl, CURLOPT_PROXY, proxy->c_str());
  }
}

std::string origin_of(std::string_view url) {
  const size_t scheme = url.find("://");
  return ascii_lower(url.substr(0, url.find_first_of("/?#", scheme + 3)));
}

}  // namespace

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpResponse HttpClient::send(const HttpRequest& request) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (!handle_ && started == CURLE_OK) handle_.reset(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = handle_.get();
  if (curl == nullptr) fail(ErrorKind::network, "libcurl did not start");
  if (!request.url.starts_with("http://") && !request.url.starts_with("https://")) {
    fail(ErrorKind::network, "{} is not an http or https address", quote(request.url));
  }

  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Accept-Encoding: identity"), curl_slist_free_all);
  if (!request.token.empty()) {
    curl_slist_append(headers.get(), ("Authorization: Bearer " + request.token).c_str());
  }
  if (request.first_byte > 0) {
    curl_slist_append(headers.get(), fmt::format("Range: bytes={}-", request.first_byte).c_str());
  }

  Exchange exchange{curl, request};
  std::array<char, CURL_ERROR_SIZE> reason{};
  const long patience = request.patience_seconds;
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "clearhead/" CLEARHEAD_VERSION);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, patience);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, patience);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L * 1024);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason.data());
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, receive_header);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive_data);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
  if (!request.on_data) {
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, patience);
  }
  apply_environment(curl, request.url);

  const CURLcode code = curl_easy_perform(curl);
  HttpResponse& response = exchange.response;
  const char* redirect = nullptr;
  long sent = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &redirect);
  curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent);
  if (redirect != nullptr) response.redirect = redirect;
  curl_easy_reset(curl);

  if (exchange.error) std::rethrow_exception(exchange.error);
  if (code != CURLE_OK) {
    response.failure = reason[0] != '\0' ? reason.data() : curl_easy_strerror(code);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
      response.failure += " (install ca-certificates, or set SSL_CERT_FILE)";
    }
    response.unreachable = sent == 0;
  }
  return std::move(response);
}

bool same_origin(std::string_view a, std::string_view b) { return origin_of(a) == origin_of(b); }

std::string percent_encode(std::string_view text, bool keep_slashes) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = (byte < 128 && std::isalnum(byte) != 0) || c == '-' || c == '_' ||
                       c == '.' || (c == '/' && keep_slashes);
    encoded += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

}  // namespace clearhead
