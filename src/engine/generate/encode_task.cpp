#include "generate/encode_task.h"

#include "base/error.h"

namespace clearhead {

EncodeTask::EncodeTask(const LoadedModel& model, const Sequence& text, Finish finish,
                       std::span<const int> source)
    : model_(model.transformer),
      text_(text),
      source_(source),
      finish_(std::move(finish)),
      cuts_(text.types.empty() ? allowed_cuts(model.spec().reader(), text.probes) : Cuts::nowhere) {
  text_.outputs = text_.size();
}

Task::Needs EncodeTask::needs() const {
  return {.stack = source_.empty() ? &model_.spec().reader() : &model_.spec().stack,
          .positions = cuts_ == Cuts::nowhere ? 0 : text_.size(),
          .source_positions = static_cast<int>(source_.size()),
          .cuts = cuts_};
}

void EncodeTask::next_sequences(Context& context, KvCache& cache, std::vector<Sequence>& batch) {
  if (!source_.empty()) {
    text_.source =
        &cross_kv_.emplace(model_.read_source(context, {.ids = source_, .probes = text_.probes}));
  }
  Sequence rest = text_.part(read_, text_.size() - read_);
  if (cuts_ != Cuts::nowhere) rest.cache = &cache;
  batch.push_back(rest);
}

void EncodeTask::receive(Context& context, Tensor rows) {
  vectors_.resize(static_cast<size_t>(text_.size()) * rows.cols);
  const Tensor all = Tensor::dense(vectors_.data(), text_.size(), rows.cols);
  model_.backend().copy(rows, all.slice_rows(read_, rows.rows));
  read_ += rows.rows;
  if (read_ < all.rows) return;
  for (int row = 0; row < all.rows; ++row) require_finite(all.row(row)[0]);
  finish_(context, all);
  vectors_ = std::vector<float>();
}

std::optional<Report> EncodeTask::report() {
  if (read_ < text_.size()) return std::nullopt;
  cross_kv_.reset();
  return Report{.last = true};
}

}  // namespace clearhead
