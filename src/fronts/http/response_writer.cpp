#include "http/response_writer.h"

#include <fmt/format.h>

#include "http/request_reader.h"

namespace clearhead::http {
namespace {

std::string head_text(const Response& response, ResponseWriter::Manner manner) {
  std::string head = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nConnection: {}\r\n"
      "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n",
      response.status, reason_phrase(response.status), response.type,
      manner.keep_alive ? "keep-alive" : "close");
  if (!response.stream) head += fmt::format("Content-Length: {}\r\n", response.body.size());
  if (response.stream && manner.chunks) head += "Transfer-Encoding: chunked\r\n";
  for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
  return head + "\r\n";
}

}  // namespace

void ResponseWriter::write(const Response& response, Manner manner) {
  send(head_text(response, manner));
  if (!manner.body) return;
  if (!response.stream) return send(response.body);
  response.stream([&](std::string_view piece) {
    if (piece.empty()) return;  // That chunk would end the body.
    manner.chunks ? send(fmt::format("{:x}\r\n{}\r\n", piece.size(), piece)) : send(piece);
  });
  if (manner.chunks) send("0\r\n\r\n");
}

void ResponseWriter::send(std::string_view bytes) {
  constexpr std::chrono::microseconds kTimePerByte{10};
  // What is earned is not saved up, or a client could stall for long after a large first part.
  const Clock::time_point deadline = Clock::now() + patience_ + kTimePerByte * bytes.size();
  if (!socket_.write(bytes, deadline)) throw ClientLeft();
  patience_ = std::min(patience_, deadline - Clock::now());
}

}  // namespace clearhead::http
