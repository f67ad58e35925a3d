#include "grammar/constraint.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace clearhead::grammar {
namespace {

constexpr size_t kStepsPerToken = 8'000'000;
constexpr size_t kMostRemembered = 8'000'000;  // In bytes.

}  // namespace

Constraint::Constraint(const Grammar& grammar, const TokenTrie& tokens, std::vector<int> end_tokens)
    : grammar_(grammar), tokens_(tokens), end_tokens_(std::move(end_tokens)), matcher_(grammar) {}

Constraint::Mask Constraint::find_allowed(size_t vocab) {
  // A token's bit is at its id + 64, so that a node with no token needs no branch.
  Mask mask(2 + std::max(vocab, tokens_.bytes.size()) / 64);
  const auto word = [&](int id) -> uint64_t& { return mask[static_cast<unsigned>(id + 64) / 64]; };
  const auto bit = [](int id) { return uint64_t{1} << (static_cast<unsigned>(id) % 64); };

  std::vector<Matcher::State> path(tokens_.longest + 1, state_);
  for (size_t i = 0; i < tokens_.nodes.size();) {
    const TokenTrie::Node& node = tokens_.nodes[i++];
    const Matcher::State state = matcher_.next(path[node.depth], node.byte);
    if (state == Matcher::kDead) {
      i = node.after;
      continue;
    }
    path[node.depth + 1] = state;
    word(node.token) |= bit(node.token);
  }
  for (const auto& [id, twin] : tokens_.twins) word(id) |= (word(twin) & bit(twin)) ? bit(id) : 0;
  for (int marker = 0; marker < std::ssize(grammar_.markers); ++marker) {
    const int id = grammar_.markers[marker];
    if (matcher_.next_marker(state_, marker) != Matcher::kDead) word(id) |= bit(id);
  }
  const bool may_end = matcher_.accepts(state_);
  for (const int id : end_tokens_) word(id) = may_end ? word(id) | bit(id) : word(id) & ~bit(id);
  mask.erase(mask.begin());
  return mask;
}

void Constraint::mask(std::span<float> scores) {
  constexpr float kNever = -std::numeric_limits<float>::infinity();
  if (matcher_.bytes() + masks_.size() * scores.size() / 8 > kMostRemembered) {
    state_ = matcher_.keep_only(state_);
    masks_.clear();
  }
  matcher_.allow(kStepsPerToken);
  Mask& allowed = masks_[state_];
  if (allowed.empty()) allowed = find_allowed(scores.size());
  for (size_t first = 0; first < scores.size(); first += 64) {
    const std::span<float> part =
        scores.subspan(first, std::min<size_t>(64, scores.size() - first));
    if (allowed[first / 64] == 0) {
      std::ranges::fill(part, kNever);
      continue;
    }
    for (uint64_t banned = ~allowed[first / 64]; banned != 0; banned &= banned - 1) {
      if (const size_t i = std::countr_zero(banned); i < part.size()) part[i] = kNever;
    }
  }
}

void Constraint::advance(int id) {
  if (std::ranges::count(end_tokens_, id) > 0) return;
  const auto marker =
      static_cast<int>(std::ranges::find(grammar_.markers, id) - grammar_.markers.begin());
  if (marker < std::ssize(grammar_.markers)) {
    const Matcher::State after = matcher_.next_marker(state_, marker);
    if (after != Matcher::kDead) {
      state_ = after;
      return;
    }
  }
  for (const char byte : tokens_.bytes[id]) state_ = matcher_.next(state_, byte);
}

bool Constraint::is_finished() {
  if (!matcher_.accepts(state_)) return false;
  for (int byte = 0; byte < 256; ++byte) {
    if (matcher_.next(state_, byte) != Matcher::kDead) return false;
  }
  for (int marker = 0; marker < std::ssize(grammar_.markers); ++marker) {
    if (matcher_.next_marker(state_, marker) != Matcher::kDead) return false;
  }
  return true;
}

}  // namespace clearhead::grammar
