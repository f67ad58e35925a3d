#include "hub/conversion.h"

#include "base/error.h"
#include "hub/checksum.h"

namespace clearhead {
namespace {

constexpr int kMaxPages = 100;

bool is_conversion(HubClient& client, const Json& discussion) {
  if (discussion["title"].string_or("") != "Adding `safetensors` variant of this model" ||
      discussion["status"].string_or("") != "open" || !discussion["isPullRequest"].truthy()) {
    return false;
  }
  // Anyone may open a pull request on a public model, with any weights in it.
  return discussion["author"]["name"].string_or("") == "SFconvertbot" ||
         client.ask_api("")["private"].truthy();
}

}  // namespace

std::optional<std::string> find_conversion(HubClient& client, const std::string& commit) {
  for (int page = 0; page < kMaxPages; ++page) {
    const Json reply = client.ask_api(fmt::format("/discussions?p={}", page));
    const std::vector<Json> discussions = reply["discussions"].items();
    for (const Json& discussion : discussions) {
      if (!is_conversion(client, discussion)) continue;
      // The newest comes first. A conversion of an older commit would hold other weights.
      const std::vector<Json> commits =
          client.ask_api(fmt::format("/commits/refs%2Fpr%2F{}", discussion["num"].as_int()))
              .items();
      if (commits.size() < 2 || commits[1]["id"].as_string() != commit) continue;
      if (is_hex(commits[0]["id"].as_string(), 40)) return commits[0]["id"].as_string();
    }
    const uint64_t seen = reply["start"].int_or(0) + discussions.size();
    if (discussions.empty() || seen >= static_cast<uint64_t>(reply["count"].int_or(0))) break;
  }
  return std::nullopt;
}

}  // namespace clearhead
