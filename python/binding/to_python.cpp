#include "to_python.h"

#include <cxxabi.h>
#include <nanobind/ndarray.h>

#include <cstdlib>
#include <memory>

namespace clearhead::python {

nb::object convert(const Array& array) {
  if (array.data() == nullptr) return nb::none();
  auto* shared = new Array(array);
  const nb::capsule owner(shared, [](void* held) noexcept { delete static_cast<Array*>(held); });
  return nb::cast(nb::ndarray<nb::numpy, float>(shared->data(), shared->shape().size(),
                                                shared->shape().data(), owner));
}

nb::object convert(const std::string& text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

std::string struct_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) throw std::bad_alloc();
  const std::string name = demangled.get();
  return name.substr(name.rfind(':') + 1);
}

nb::object make_result(const std::string& name, const nb::dict& fields) {
  const nb::module_ results = nb::module_::import_("clearhead.results");
  if (!nb::hasattr(results, name.c_str())) return fields;
  return results.attr(name.c_str())(**fields);
}

}  // namespace clearhead::python
