#include "embed/token_vectors.h"

#include <algorithm>
#include <deque>
#include <functional>

#include "base/error.h"

namespace clearhead {
namespace {

class Relay final : public Probe {
 public:
  Relay(HookPoint point, std::function<void(Tensor)> receive)
      : Probe(point), receive_(std::move(receive)) {}
  void visit(const Operations& /*operations*/, const Slice& slice) override {
    receive_(slice.values);
  }

 private:
  std::function<void(Tensor)> receive_;
};

}  // namespace

void read_token_vectors(const Transformer& model, Context& context, Batch texts,
                        std::span<const Place> places,
                        FunctionRef<void(size_t text, size_t place, Tensor rows)> receive) {
  std::vector<float> host;
  const auto deliver = [&](size_t text, size_t place, Tensor rows) {
    host.resize(static_cast<size_t>(rows.rows) * rows.cols);
    const Tensor copy = Tensor::dense(host.data(), rows.rows, rows.cols);
    model.backend().copy(rows, copy);
    for (int row = 0; row < copy.rows; ++row) require_finite(copy.row(row)[0]);
    receive(text, place, copy);
  };

  const auto top = static_cast<size_t>(std::ranges::find(places, Place()) - places.begin());
  std::deque<Relay> relays;
  std::deque<std::vector<Probe*>> probes;
  std::vector<Sequence> batch;
  std::vector<size_t> text_of;
  for (size_t text = 0; text < texts.size(); ++text) {
    if (texts[text].ids.empty()) continue;
    std::vector<Probe*>& own =
        probes.emplace_back(texts[text].probes.begin(), texts[text].probes.end());
    for (size_t place = 0; place < places.size(); ++place) {
      if (const Place& point = places[place]) {
        own.push_back(&relays.emplace_back(
            *point, [&deliver, text, place](Tensor rows) { deliver(text, place, rows); }));
      }
    }
    batch.push_back({.ids = texts[text].ids,
                     .outputs = top < places.size() ? texts[text].size() : 0,
                     .probes = own,
                     .types = texts[text].types});
    text_of.push_back(text);
  }
  model.run(model.spec().reader(), context, batch, [&](const Transformer::Outputs& outputs) {
    deliver(text_of[outputs.sequence], top, outputs.vectors);
  });
}

}  // namespace clearhead
