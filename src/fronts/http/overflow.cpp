#include "http/overflow.h"

#include <array>

#include "base/string_util.h"
#include "http/response_writer.h"

namespace clearhead::http {
namespace {

constexpr size_t kMostOverflowing = 256;
constexpr std::chrono::seconds kOverflowTime{1};

}  // namespace

void Overflow::add(Socket socket) {
  if (clients_.size() == kMostOverflowing) clients_.front().deadline = Clock::now();
  clients_.push_back({std::move(socket), Clock::now() + kOverflowTime});
}

void Overflow::attend() {
  clients_.remove_if([this](Client& client) { return attend(client); });
}

// It reads on after the answer, for the reason that Socket::linger does.
bool Overflow::attend(Client& client) const {
  constexpr int kReadsAtOnce = 16;
  const bool is_late = Clock::now() >= client.deadline;
  std::array<char, 65536> bytes;
  for (int i = 0; i < kReadsAtOnce && client.socket.readable_by(Clock::now()); ++i) {
    const size_t count = client.socket.read(bytes);
    if (count == 0) return true;
    if (!std::exchange(client.answered, true)) answer(client.socket, {bytes.data(), count});
  }
  if (is_late && !client.answered) answer(client.socket, "");
  return is_late;
}

void Overflow::answer(const Socket& socket, std::string_view start) const {
  const std::vector<std::string_view> words = split(start.substr(0, start.find('\r')), ' ');
  Request request;
  if (words.size() == 3 && (words[0] == "GET" || words[0] == "HEAD"))
    request = {std::string(words[0]), std::string(words[1].substr(0, words[1].find('?')))};
  const Response response = service_.is_health_check(request)
                                ? service_.respond(request)
                                : service_.refuse({}, {429, "there are too many connections"});
  service_.record(request, response.status, 0);
  try {
    ResponseWriter(socket, {}).write(response, {.body = request.method != "HEAD"});
    socket.linger({});
  } catch (const ClientLeft&) {
    return;
  }
}

}  // namespace clearhead::http
