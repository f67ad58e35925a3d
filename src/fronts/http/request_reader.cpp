#include "http/request_reader.h"

#include <array>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead::http {
namespace {

namespace http = boost::beast::http;
using Parser = http::request_parser<http::string_body>;

Request head_of(const Parser::value_type& message) {
  const std::string target(message.target());
  Request request{std::string(message.method_string()), target.substr(0, target.find('?'))};
  for (const auto& field : message) {
    const auto [entry, is_new] =
        request.headers.try_emplace(ascii_lower(std::string(field.name_string())));
    entry->second += (is_new ? "" : ", ") + std::string(field.value());
  }
  return request;
}

Refusal refusal_for(boost::beast::error_code error, const Limits& limits) {
  if (error == http::error::body_limit)
    return {413, fmt::format("the body is larger than {} bytes", limits.body_bytes)};
  if (error == http::error::header_limit)
    return {431, fmt::format("the headers are larger than {} bytes", limits.header_bytes)};
  return {400, "this is not valid HTTP: " + error.message()};
}

}  // namespace

std::string reason_phrase(int status) {
  return std::string(http::obsolete_reason(http::int_to_status(status)));
}

std::variant<RequestReader::Closed, RequestReader::Refused, RequestReader::Accepted>
RequestReader::next() {
  const Clock::time_point deadline = Clock::now() + limits_.patience;
  Parser parser;
  parser.header_limit(limits_.header_bytes);
  parser.body_limit(limits_.body_bytes);
  std::optional<Request> request;
  const auto refuse = [&](Refusal refusal) {
    return Refused{head_of(parser.get()), std::move(refusal)};
  };

  while (!parser.is_done()) {
    boost::beast::error_code error = http::error::need_more;
    if (!pending_.empty()) pending_.erase(0, parser.put(boost::asio::buffer(pending_), error));
    if (error == http::error::need_more) {
      // The parser sets no limit on a chunk's own header, or on trailers.
      if (pending_.size() > limits_.header_bytes)
        return refuse(refusal_for(http::error::header_limit, limits_));
      if (Clock::now() > deadline || !socket_.readable_by(deadline))
        return refuse({408, "the request came too slowly"});
      std::array<char, 16384> bytes{};
      const size_t count = socket_.read(bytes);
      if (count == 0) return Closed{};
      pending_.append(bytes.data(), count);
    } else if (error) {
      return refuse(refusal_for(error, limits_));
    }
    if (request || !parser.is_header_done()) continue;
    request = head_of(parser.get());
    if (std::optional<Refusal> refusal = service_.screen(*request)) return refuse(*refusal);
    if (ascii_lower(request->header("expect")) == "100-continue" &&
        !socket_.write("HTTP/1.1 100 Continue\r\n\r\n", deadline)) {
      return Closed{};
    }
  }
  if (!request) return Closed{};
  request->body = std::move(parser.get().body());
  const bool modern = parser.get().version() >= 11;
  return Accepted{std::move(*request), modern && parser.keep_alive(), modern};
}

}  // namespace clearhead::http
