// For test_chat_templates.py. Each line of standard input is a JSON object that holds a `template`
// and the text of its `variables`; each line of output holds the `text`, or an `error` and its
// `kind`. With an argument, that many threads render copies of the template, and must agree.
#include <future>
#include <iostream>

#include "base/error.h"
#include "formats/json.h"
#include "jinja/chat_template.h"

namespace {

using namespace clearhead;

std::string_view kind_name(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_argument: return "invalid_argument";
    case ErrorKind::bad_file: return "bad_file";
    case ErrorKind::unsupported: return "unsupported";
    case ErrorKind::too_large: return "too_large";
    default: return "other";
  }
}

std::string render_on_threads(const ChatTemplate& chat, const std::string& variables, int threads) {
  std::vector<std::future<std::string>> others;
  for (int i = 1; i < threads; ++i) {
    others.push_back(
        std::async(std::launch::async, [chat, &variables] { return chat.render(variables); }));
  }
  std::string text = chat.render(variables);
  for (auto& other : others) {
    if (other.get() != text) throw std::runtime_error("the threads disagree");
  }
  return text;
}

}  // namespace

int main(int argc, char** argv) try {
  const int threads = argc > 1 ? std::stoi(argv[1]) : 1;
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);) {
    const Json request = Json::parse(line, "a line");
    try {
      const ChatTemplate chat(request["template"].as_string(), "test.jinja");
      const std::string text = render_on_threads(chat, request["variables"].as_string(), threads);
      std::cout << "{\"text\":" << json_string(text) << "}\n";
    } catch (const Error& error) {
      std::cout << "{\"kind\":" << json_string(kind_name(error.kind()))
                << ",\"error\":" << json_string(error.what()) << "}\n";
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
