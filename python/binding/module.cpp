// clearhead._core: the C++ API, nearly as it is. The package around it gives the typed signatures.
#include "base/error.h"
#include "call.h"
#include "formats/model_folder.h"
#include "formats/output.h"
#include "from_python.h"
#include "to_python.h"
#include "view/page.h"

namespace clearhead::python {
namespace {

template <typename Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

/// Defines functions of a class or a module, each as a Call.
template <typename Scope>
class Guarded {
 public:
  explicit Guarded(Scope scope) : scope_(std::move(scope)) {}

  template <typename Body>
  Guarded& def(const char* name, Body body) {
    scope_.def(name, std::move(body), nb::call_guard<Call>());
    return *this;
  }

 private:
  Scope scope_;
};

/// Binds a method that takes one input and an options struct.
template <typename Result, typename Subject, typename Options>
auto method(Result (Model::*call)(const Subject&, const Options&) const) {
  return [call](const Model& model, nb::handle input, const nb::dict& keywords) {
    const auto subject = read_as<Subject>(input, "the input");
    const auto options = options_from<Options>(keywords);
    return convert(without_gil([&] { return (model.*call)(subject, options); }));
  };
}

void warn_in_python(const std::string& message) {
  const nb::gil_scoped_acquire gil;
  nb::module_::import_("clearhead._inputs")
      .attr("warn")(convert(spell_options(message, &as_keyword)));
}

template <typename Result>
auto opener(Result (*open)(const std::string&, const LoadOptions&)) {
  return [open](nb::handle name, const nb::dict& keywords) {
    const auto text = read_as<std::string>(name, "name");
    auto options = options_from<LoadOptions>(keywords);
    options.on_warning = warn_in_python;
    Result result = without_gil([&] { return open(text, options); });
    if constexpr (std::is_same_v<Result, Info>) {
      return convert(result);
    } else {
      return result;
    }
  };
}

/// A Chat is for one thread at a time, and Python code cannot be trusted with that.
struct GuardedChat {
  Chat chat;
  bool busy = false;  // Read and written only with the GIL.

  void require_idle() const {
    if (busy) throw Error(ErrorKind::invalid_argument, "this chat is still writing a reply");
  }

  nb::object send(nb::handle text, const nb::dict& keywords) {
    const auto message = read_as<std::string>(text, "text");
    const auto options = options_from<GenerateOptions>(keywords);
    require_idle();
    busy = true;
    const std::unique_ptr<bool, void (*)(bool*)> release(&busy, [](bool* flag) { *flag = false; });
    return convert(without_gil([&] { return chat.send(message, options); }));
  }
};

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const std::string message = spell_options(error.what(), &as_keyword);
    const nb::object made = nb::module_::import_("clearhead.errors")
                                .attr("make_error")(convert(error.kind()), convert(message));
    PyErr_SetObject(made.type().ptr(), made.ptr());
  }
}

void bind_tokenizer(nb::module_& module) {
  Guarded{nb::class_<Tokenizer>(module, "Tokenizer")}
      .def("origin", [](const Tokenizer& self) { return convert(self.origin()); })
      .def("tokenize",
           [](const Tokenizer& self, nb::handle input, bool special) {
             const auto text = read_as<std::string>(input, "text");
             return convert(without_gil([&] {
               return self.tokenize(text, {special, check_signals});
             }));
           })
      .def("tokens",
           [](const Tokenizer& self, nb::handle input, bool special) {
             const auto given = read_as<Input>(input, "the input");
             return convert(without_gil([&] {
               return given.text() != nullptr ? self.tokens(*given.text(), {special, check_signals})
                                              : self.tokens(*given.ids());
             }));
           })
      .def("detokenize", [](const Tokenizer& self, nb::handle ids) {
        return convert(self.detokenize(read_as<std::vector<int>>(ids, "ids")));
      });
}

nb::object search(const Model& model, nb::handle input, nb::handle vectors,
                  const nb::dict& keywords) {
  const auto query = read_as<Input>(input, "query");
  const auto options = options_from<SearchOptions>(keywords);
  const auto among = [&](const auto& rows) {
    return convert(without_gil([&] { return model.search(query, rows, options); }));
  };
  return nb::isinstance<nb::str>(vectors) ? among(read_as<std::string>(vectors, "vectors"))
                                          : among(read_as<Array>(vectors, "vectors"));
}

nb::object top_examples(const Model& model, nb::handle texts, const nb::dict& keywords) {
  const auto options = options_from<ExamplesOptions>(keywords);
  const TextSource corpus = [&](const std::function<void(const Input&)>& take) {
    const nb::gil_scoped_acquire gil;
    for (const nb::handle text : texts) {
      const auto input = read_as<Input>(text, "the corpus");
      without_gil([&] { take(input); });
    }
  };
  return convert(without_gil([&] { return model.top_examples(corpus, options); }));
}

void bind_circuits(Guarded<nb::class_<Model>>& model) {
  const auto of_head = [](Array (Model::*call)(int, int) const) {
    return [call](const Model& self, nb::handle layer, nb::handle head) {
      return convert((self.*call)(read_as<int>(layer, "layer"), read_as<int>(head, "head")));
    };
  };
  model.def("qk", of_head(&Model::qk))
      .def("ov", of_head(&Model::ov))
      .def("composition",
           [](const Model& self, nb::handle given) {
             const auto kind = read_as<Composition>(given, "kind");
             return convert(without_gil([&] { return self.composition(kind); }));
           })
      .def("top_examples", top_examples)
      .def("features",
           [](const Model& self, nb::handle text, nb::handle given, const nb::dict& keywords) {
             const auto input = read_as<Input>(text, "the input");
             const auto sae = read_as<Sae>(given, "sae");
             const auto options = options_from<FeaturesOptions>(keywords);
             return convert(without_gil([&] { return self.features(input, sae, options); }));
           });
}

void bind_sae(nb::module_& module) {
  Guarded{nb::class_<Sae>(module, "Sae")}
      .def("config", [](const Sae& self) { return convert(self.config()); })
      .def("features", [](const Sae& self) { return convert(self.features()); })
      .def("weight", [](const Sae& self, nb::handle name) {
        return convert(self.weight(read_as<std::string>(name, "name")));
      });
  Guarded{module}.def(
      "load_sae", [](nb::handle given_name, nb::handle given_subfolder, const nb::dict& keywords) {
        const auto name = read_as<std::string>(given_name, "name");
        const auto subfolder = read_as<std::string>(given_subfolder, "subfolder");
        auto options = options_from<SaeOptions>(keywords);
        options.load.on_warning = warn_in_python;
        options.load.heartbeat = check_signals;
        return without_gil([&] { return load_sae(name, subfolder, options); });
      });
}

void bind_model(nb::module_& module) {
  Guarded{nb::class_<GuardedChat>(module, "Chat")}
      .def("send", &GuardedChat::send)
      .def("messages", [](const GuardedChat& self) {
        self.require_idle();
        return convert(self.chat.messages());
      });

  Guarded model{nb::class_<Model>(module, "Model")};
  for_each_method([&](const char* name, auto call) { model.def(name, method(call)); });
  bind_circuits(model);
  model.def("origin", [](const Model& self) { return convert(self.origin()); })
      .def("config", [](const Model& self) { return convert(self.config()); })
      .def("runtime", [](const Model& self) { return convert(self.runtime()); })
      .def("hook_names", [](const Model& self) { return convert(self.hook_names()); })
      .def("weight_names", [](const Model& self) { return convert(self.weight_names()); })
      .def("has_tokenizer", &Model::has_tokenizer)
      .def("tokenizer", &Model::tokenizer)
      .def("search", search)
      .def("chat",
           [](const Model& self, const nb::dict& keywords) {
             return GuardedChat{self.chat(options_from<ChatOptions>(keywords))};
           })
      .def("chat_ids",
           [](const Model& self, const nb::dict& keywords) {
             const auto options = options_from<ChatOptions>(keywords);
             return convert(*without_gil([&] { return self.chat_input(options); }).ids());
           })
      .def("heads",
           [](const Model& self, const nb::dict& keywords) {
             const auto options = options_from<HeadsOptions>(keywords);
             return convert(without_gil([&] { return self.heads(options); }));
           })
      .def("blend",
           [](const Model& self, nb::handle given, const nb::dict& keywords) {
             const auto text = read_as<std::string>(given, "text");
             const auto options = options_from<BlendOptions>(keywords);
             return convert(without_gil([&] { return self.blend(text, options); }));
           })
      .def("weight",
           [](const Model& self, nb::handle given) {
             const auto name = read_as<std::string>(given, "name");
             return convert(without_gil([&] { return self.weight(name); }));
           })
      .def("unembed", [](const Model& self, nb::handle given) {
        const auto residual = read_as<Array>(given, "resid");
        return convert(without_gil([&] { return self.unembed(residual); }));
      });
}

/// `hooks` and `arrays` have an entry for each pattern that the run kept.
nb::object show_run(nb::handle given, nb::handle given_hooks, nb::handle given_arrays,
                    nb::handle given_max_mb) {
  const auto hooks = read_as<std::vector<Hook>>(given_hooks, "hooks");
  const auto arrays = read_as<std::vector<Array>>(given_arrays, "kept");
  const auto max_mb = read_as<double>(given_max_mb, "max_mb");
  Run run;
  const auto copy = [](nb::handle from, const char* name, auto& field) {
    read(Given{nb::getattr(from, name), name}, field);
  };
  copy(given, "tokens", run.tokens);
  copy(given, "source_tokens", run.source_tokens);
  copy(given, "dropped", run.dropped);
  copy(given, "dtype", run.dtype);
  copy(nb::getattr(given, "origin"), "model", run.origin.model);
  for (size_t i = 0; i < hooks.size(); ++i) {
    run.kept[hooks[i].name] = arrays.at(i);
    run.parts[hooks[i].name] = hooks[i].where;
  }
  return convert(without_gil([&] { return run.show(max_mb); }));
}

nb::object mean_patching(nb::handle given) {
  Patching all;
  const auto copy = [&](const char* name, auto& field) {
    read(Given{nb::getattr(given, name), name}, field);
  };
  copy("hook", all.hook);
  copy("by", all.by);
  copy("clean", all.clean);
  if (!given.attr("corrupt").is_none()) copy("corrupt", all.corrupt);
  copy("effects", all.effects);
  copy("tokens", all.tokens);
  copy("layers", all.layers);
  return convert(all.mean());
}

void bind_functions(nb::module_& module) {
  Guarded{module}
      .def("version", [] { return convert(version()); })
      .def("show_run", show_run)
      .def("mean_patching", mean_patching)
      .def("assemble_page",
           [](nb::handle json) {
             return convert(viewer::assemble_page(read_as<std::string>(json, "the data")));
           })
      .def("write_output",
           [](nb::handle path, nb::handle text, nb::handle model_folder) {
             const InputLog inputs;
             note_model_files(read_as<std::string>(model_folder, "the folder"));
             const auto output = read_as<std::string>(path, "path");
             const OutputClaim claim(output);
             write_file(output, read_as<std::string>(text, "the page"));
           })
      .def("load", opener(load))
      .def("info", opener(info))
      .def("pull", opener(pull))
      .def("list_models", [] { return convert(without_gil(list_models)); })
      .def("remove_model",
           [](nb::handle given) {
             const auto name = read_as<std::string>(given, "name");
             return convert(without_gil([&] { return remove_model(name); }));
           })
      .def("load_tokenizer", opener(load_tokenizer))
      .def("train",
           [](nb::handle given_file, nb::handle given_out, const nb::dict& keywords) {
             const auto file = read_as<std::string>(given_file, "file");
             const auto out = read_as<std::string>(given_out, "out");
             auto options = options_from<TrainOptions>(keywords);
             options.load.on_progress = options.on_progress;
             options.load.heartbeat = check_signals;
             options.load.on_warning = warn_in_python;
             return convert(without_gil([&] { return train(file, out, options); }));
           })
      .def("view_training",
           [](nb::handle given_folder, const nb::list& texts, const nb::dict& keywords) {
             const auto folder = read_as<std::string>(given_folder, "folder");
             std::optional<Input> text;
             if (!texts.empty()) text = read_as<Input>(texts[0], "text");
             auto options = options_from<LoadOptions>(keywords);
             options.heartbeat = check_signals;
             return convert(without_gil([&] { return view_training(folder, text, options); }));
           })
      .def("load_runs",
           [](nb::handle given) {
             const auto path = read_as<std::string>(given, "path");
             return convert(without_gil([&] { return load_runs(path); }));
           })
      .def("attention",
           [](const nb::list& qkv, const nb::dict& keywords) {
             const auto arrays = read_as<std::vector<Array>>(qkv, "q, k or v");
             const auto options = options_from<AttentionOptions>(keywords);
             return convert(without_gil(
                 [&] { return attention(arrays.at(0), arrays.at(1), arrays.at(2), options); }));
           })
      .def("blend_arrays",
           [](const nb::list& given) {
             auto arrays = read_as<std::vector<Array>>(given, "vectors or similarity");
             arrays.resize(2);
             return convert(without_gil([&] { return blend(arrays[0], arrays[1]); }));
           })
      .def("blend_text", [](nb::handle given, const nb::dict& keywords) {
        const auto text = read_as<std::string>(given, "text");
        const auto options = options_from<BlendOptions>(keywords);
        return convert(without_gil([&] { return blend(text, options); }));
      });
}

}  // namespace
}  // namespace clearhead::python

NB_MODULE(_core, module) {
  using namespace clearhead::python;
  nanobind::set_leak_warnings(false);  // A model that is alive at exit is no fault of the user's.
  nanobind::register_exception_translator(translate);
  bind_tokenizer(module);
  bind_sae(module);
  bind_model(module);
  bind_functions(module);
  nanobind::module_::import_("atexit").attr("register")(nanobind::cpp_function(end_calls));
}
