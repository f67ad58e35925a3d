// The small files of a Hugging Face folder: its config, and its tokenizer's.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "clearhead/training.hpp"
#include "hub/repository.h"
#include "text/tokenizer_files.h"

namespace clearhead {

enum class TrainingObjective { next_token, masked_token, pairs };

/// By name, each with its content.
using ModelFiles = std::map<std::string, std::string>;

/// Adds to `files` those that the tokenizer was read from.
TokenizerFiles borrow_tokenizer(Repository& repository, ModelFiles& files);
/// The tokens that an objective needs, which come before the characters in their vocabulary.
std::vector<std::string> special_pieces(TrainingObjective objective);
/// Makes a tokenizer of these characters, and its files.
TokenizerFiles character_tokenizer(TrainingObjective objective,
                                   const std::vector<char32_t>& characters, ModelFiles& files);

/// The id of the first of these roles, such as "eos_token", that the tokenizer has.
std::optional<int> special_id(const TokenizerFiles& tokenizer,
                              std::initializer_list<const char*> roles);

/// Adds the configs of a model that is trained from scratch.
void describe_new_model(const TrainOptions& settings, const TokenizerFiles& tokenizer,
                        ModelFiles& files);
/// Adds those of a checkpoint that is fine-tuned.
void describe_tuned_model(const Json& original, Repository& repository, ModelFiles& files);
/// Then makes them a classifier's.
void describe_classifier(const std::vector<std::string>& labels, ModelFiles& files);

}  // namespace clearhead
