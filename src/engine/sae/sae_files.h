// The formats that autoencoders are published in. Each fills in a Sae::Impl.
#pragma once

#include <set>
#include <string>

#include "formats/safetensors.h"
#include "hub/repository.h"
#include "probes/autoencoder.h"

namespace clearhead {

/// A file's tensors. One that is never taken would change the numbers, so `finish` refuses it.
class SaeTensors {
 public:
  SaeTensors(TensorIndex tensors, std::string path)
      : tensors_(std::move(tensors)), path_(std::move(path)) {}
  explicit SaeTensors(const std::string& path) : SaeTensors(open_safetensors(path), path) {}

  [[nodiscard]] bool has(const std::string& name) const { return tensors_.contains(name); }
  /// `transposed` says that it is stored as [inputs, outputs]. A size of 0 is taken from the file.
  MatrixSource matrix(const std::string& name, bool transposed, int inputs = 0, int outputs = 0);
  std::vector<float> vector(const std::string& name, int size);
  /// The encoder, the decoder, which is [features, width], and its bias.
  void take_matrices(Sae::Impl& sae, const std::string& encoder, bool transposed,
                     const std::string& decoder);
  void finish() const;

 private:
  const StoredTensor& take(const std::string& name);

  TensorIndex tensors_;
  std::string path_;
  std::set<std::string> taken_;
};

/// A module's output in transformers' names, such as "layers.6.mlp", as a hook point. Empty if
/// there is none.
std::string hook_of_module(std::string_view module);
/// Makes it a transcoder for the MLP whose input or output is `config.output_hook`.
void read_mlp_input(Sae::Impl& sae, bool after_gain);

// `place` is the repository's name and the subfolder, which some leave the hook point to.
void read_sae_lens(Repository& files, const std::string& place, Sae::Impl& sae);
void read_sparsify(Repository& files, const std::string& place, Sae::Impl& sae);
void read_gemma_scope(Repository& files, const std::string& place, Sae::Impl& sae);
void read_gemma_scope_2(Repository& files, const std::string& place, Sae::Impl& sae);

}  // namespace clearhead
