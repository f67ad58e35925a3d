// Stand-ins for what the engine takes from libcurl and OpenSSL. In a browser JavaScript downloads
// the files, and the engine sees every model as a folder.
#include <boost/beast/core/detail/base64.hpp>

#include "base/error.h"
#include "formats/base64.h"
#include "hub/checksum.h"
#include "hub/client.h"

namespace clearhead {
namespace {

[[noreturn]] void no_network() { fail(ErrorKind::network, "the engine cannot download files"); }

}  // namespace

std::string base64(std::string_view bytes) {
  namespace beast = boost::beast::detail::base64;
  std::string text(beast::encoded_size(bytes.size()), '\0');
  beast::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

// NOLINTBEGIN(readability-named-parameter,readability-convert-member-functions-to-static)
HubClient::HubClient(std::string repository) : repository_(std::move(repository)) {}
RemoteFile HubClient::describe(const std::string&, const std::string&, bool) { no_network(); }
void HubClient::download(const RemoteFile&, File&, const ProgressCallback&) { no_network(); }
Json HubClient::ask_api(const std::string&) { no_network(); }
bool is_hex(std::string_view, size_t) { no_network(); }
bool matches_etag(const File&, const std::string&) { no_network(); }
// NOLINTEND(readability-named-parameter,readability-convert-member-functions-to-static)

}  // namespace clearhead
