// OpenAI's API over one model: JSON in and JSON out, with no word of HTTP but its status codes.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "clearhead/model.hpp"

namespace clearhead::serve {

struct Settings {
  std::string name;  ///< What requests call the model.
  int batch = 32;
  int requests = 128;         ///< Running or waiting.
  int encoder_tokens = 2048;  ///< An encoder reads a text in one pass, which others must wait out.
  int cache_mb = 2048;
  int request_mb = 64;  ///< For one request's tokens and results.
};

enum class Route { completions, chat, embeddings, rerank };

/// It may throw to abandon the request.
using Output = std::function<void(std::string_view)>;

struct Reply {
  bool is_stream = false;  ///< Of server-sent events. Otherwise the work is done already.
  /// Call it once. Until it is destroyed, the request counts against the limits.
  std::function<void(const Output&)> write;
};

struct Engine;

/// Safe to call on many threads. What goes wrong with a request is thrown as a Fault.
class Api {
 public:
  Api(const Model& model, Settings settings);
  ~Api();

  /// `heartbeat` is called while the request waits, and may throw to abandon it.
  [[nodiscard]] Reply accept(Route route, std::string_view body,
                             std::function<void()> heartbeat) const;
  [[nodiscard]] std::string list_models() const;
  [[nodiscard]] std::string describe_model(std::string_view name) const;

  /// Records an answer or a refusal, for `metrics`.
  void count(std::string_view route, int status, double seconds) const;
  /// In Prometheus's text format.
  [[nodiscard]] std::string metrics() const;

 private:
  Model model_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace clearhead::serve
