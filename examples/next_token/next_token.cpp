// Predicts the next token, and shows where one head looked. Usage: next_token [MODEL]
#include <clearhead/clearhead.hpp>
#include <cstdio>

int main(int argc, char** argv) try {
  const clearhead::Model model = clearhead::load(argc > 1 ? argv[1] : "openai-community/gpt2");
  const char* text = "The bank of the river";

  const clearhead::Candidate next = model.predict(text).predictions[0].candidates[0];
  std::printf("Next comes \"%s\", with a chance of %.3f\n", next.token.c_str(), next.prob);

  const clearhead::Run run = model.run(text, {.keep = {"blocks.*.attn.hook_pattern"}});
  const clearhead::Array& pattern = run["blocks.0.attn.hook_pattern"];  // [head, query, key]
  const std::size_t last = run.tokens.size() - 1;
  for (std::size_t key = 0; key <= last; ++key) {
    std::printf("%.3f on \"%s\"\n", pattern.at({0, last, key}), run.tokens[key].c_str());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
