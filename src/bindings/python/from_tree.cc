// Trees as Python containers.

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "src/bindings/python/numpy_api.h"
#include "src/bindings/python/trees.h"

namespace ndwire::python {
namespace {

// The tensor itself, or the first field of a record. Null if there is none.
const Tensor* FirstTensor(const Tree& array) {
  const Record* record = array.As<Record>();
  if (record == nullptr) return array.As<Tensor>();
  const auto& fields = record->fields.items;
  return fields.empty() ? nullptr : FirstTensor(fields.front().second);
}

// Whether two tensors or records view the same elements in the same way.
bool Tied(const Tree& a, const Tree& b) {
  if (const Tensor *x = a.As<Tensor>(), *y = b.As<Tensor>(); x && y) {
    return x->data() == y->data() && x->dtype() == y->dtype() &&
           x->shape() == y->shape() && x->strides() == y->strides() &&
           x->params() == y->params();
  }
  const Record* x = a.As<Record>();
  const Record* y = b.As<Record>();
  return x && y && x->rank == y->rank && x->item_size == y->item_size &&
         x->offsets == y->offsets &&
         std::ranges::equal(x->fields.items, y->fields.items,
                            [](const auto& left, const auto& right) {
                              return left.first == right.first &&
                                     Tied(left.second, right.second);
                            });
}

// The state of a NumPy generator, which takes back no other framework's arrays.
bool IsGeneratorState(const Dict& dict) {
  const auto has_key = [&](size_t i, std::string_view name) {
    const auto* key = std::get_if<std::string>(&dict.items[i].first);
    return key != nullptr && *key == name;
  };
  return dict.items.size() >= 2 && has_key(0, "bit_generator") &&
         has_key(1, "state") &&
         dict.items[0].second.As<std::string>() != nullptr;
}

nb::object ToTuple(std::span<const npy_intp> numbers) {
  return Own(PyArray_IntTupleFromIntp(static_cast<int>(numbers.size()),
                                      numbers.data()));
}

std::span<const npy_intp> Extents(nb::handle array) {
  return {PyArray_DIMS(AsArray(array)),
          static_cast<size_t>(PyArray_NDIM(AsArray(array)))};
}

class ObjectBuilder {
 public:
  ObjectBuilder(Framework framework, const ReadOptions& options)
      : framework_(framework), options_(options) {}

  nb::object Build(const Tree& tree) {
    try {
      return Convert(tree);
    } catch (nb::python_error& error) {
      RaiseAtPath(failed_at_, error);
    }
  }

 private:
  // An array's memory, and its hint.
  using Place = std::pair<const void*, std::string_view>;

  nb::object Convert(const Tree& tree) {
    nb::object plain =
        std::visit([&](const auto& value) -> nb::object { return Make(value); },
                   tree.value());
    if (tree.hint().empty()) return plain;
    return Hints().attr("restore")(plain, ToStr(tree.hint()));
  }

  nb::object Child(const Key& key, const Tree& tree) {
    try {
      const Tensor* first = FirstTensor(tree);
      if (first == nullptr || first->size() == 0) return Convert(tree);
      // Memory with one owner is not tied, which spares most arrays the table.
      if (first->owner().use_count() == 1) return Convert(tree);
      const Place place = {first->data(), tree.hint()};
      const auto seen = arrays_.find(place);
      if (seen != arrays_.end() && Tied(*seen->second.first, tree)) {
        return seen->second.second;
      }
      nb::object array = Convert(tree);
      arrays_.insert_or_assign(place, std::pair(&tree, array));
      return array;
    } catch (const nb::python_error&) {
      failed_at_.push_back(key);
      throw;
    }
  }

  static nb::object Make(None /*none*/) { return nb::none(); }
  static nb::object Make(bool value) { return nb::bool_(value); }
  static nb::object Make(int64_t value) { return nb::int_(value); }
  static nb::object Make(double value) { return nb::float_(value); }
  static nb::object Make(const std::string& text) { return ToStr(text); }
  static nb::object Make(const Bytes& bytes) {
    return nb::bytes(bytes.value.data(), bytes.value.size());
  }
  static nb::object Make(const BigInt& integer) {
    return nb::module_::import_("ndwire._integers")
        .attr("from_digits")(ToStr(integer.digits));
  }

  nb::object Make(const Tensor& tensor) {
    Reserve(tensor.size(), FixedTextSize(tensor));
    return FromTensor(tensor, framework_);
  }

  // torch has no typed scalars, so these are NumPy's in every framework.
  nb::object Make(const Scalar& scalar) {
    Reserve(1, FixedTextSize(scalar.tensor));
    nb::object array = FromTensor(scalar.tensor, Framework::kNumpy);
    if (!PyArray_Check(array.ptr())) return array;
    nb::object value = Own(PyArray_Return(AsArray(array.release())));
    // Text of variable length comes out of an array as plain str or bytes.
    if (PyUnicode_CheckExact(value.ptr())) {
      return nb::handle(&PyUnicodeArrType_Type)(value);
    }
    if (PyBytes_CheckExact(value.ptr())) {
      return nb::handle(&PyStringArrType_Type)(value);
    }
    return value;
  }

  nb::object Make(const List& list) { return Items(list.items); }
  nb::object Make(const Tuple& tuple) { return nb::tuple(Items(tuple.items)); }

  nb::list Items(const std::vector<Tree>& items) {
    nb::list list;
    for (int64_t i = 0; i < std::ssize(items); ++i) {
      list.append(Child(i, items[i]));
    }
    return list;
  }

  nb::dict Make(const Dict& dict) {
    const Framework outer = framework_;
    if (IsGeneratorState(dict)) framework_ = Framework::kNumpy;
    nb::dict result;
    for (const auto& [key, value] : dict.items) {
      result[std::visit([](const auto& name) { return Make(name); }, key)] =
          Child(key, value);
    }
    framework_ = outer;
    return result;
  }

  nb::object Make(const Record& record) {
    if (framework_ != Framework::kNumpy &&
        (framework_ != Framework::kDlpack || options_.device.gpu())) {
      Raise(absl::UnimplementedError(
          "only NumPy has structured arrays; load with framework=\"numpy\""));
    }
    const nb::dict fields = Make(record.fields);
    const auto rank = static_cast<size_t>(record.rank);
    nb::list formats;
    std::span<const npy_intp> shape;
    for (const auto [name, field] : fields) {
      if (!PyArray_Check(field.ptr()) || Extents(field).size() < rank) {
        Raise(absl::UnimplementedError("a field has no NumPy form"));
      }
      shape = Extents(field).first(rank);
      const std::span own = Extents(field).subspan(rank);
      const nb::object type = nb::borrow(DescrOf(field));
      formats.append(
          own.empty() ? type : nb::object(nb::make_tuple(type, ToTuple(own))));
    }
    nb::dict spec;
    spec["names"] = fields.keys();
    spec["formats"] = formats;
    // Fields that were cast may not fit their old places, and are packed.
    if (!options_.dtype && !record.offsets.empty()) {
      nb::list offsets;
      for (const uint64_t offset : record.offsets) offsets.append(offset);
      spec["offsets"] = offsets;
      spec["itemsize"] = record.item_size;
    }
    const nb::module_ numpy = nb::module_::import_("numpy");
    const nb::object descr = numpy.attr("dtype")(spec);
    Reserve(PyArray_MultiplyList(shape.data(), static_cast<int>(shape.size())),
            PyDataType_ELSIZE(AsDescr(descr)));
    nb::object array = numpy.attr("zeros")(ToTuple(shape), descr);
    for (const auto [name, field] : fields) array[name] = field;
    return array;
  }

  // Padded text and structs take memory that the library has not counted, in
  // amounts that the input chooses.
  void Reserve(uint64_t count, uint64_t size) {
    if (!options_.max_decoded_bytes || size == 0) return;
    if (count > (*options_.max_decoded_bytes - reserved_) / size) {
      Raise(absl::ResourceExhaustedError(absl::StrFormat(
          "%d elements of %d bytes would pass the limit of %d bytes", count,
          size, *options_.max_decoded_bytes)));
    }
    reserved_ += count * size;
  }

  Framework framework_;
  const ReadOptions& options_;
  uint64_t reserved_ = 0;
  absl::flat_hash_map<Place, std::pair<const Tree*, nb::object>> arrays_;
  std::vector<Key> failed_at_;
};

}  // namespace

nb::object FromTree(const Tree& tree, Framework framework,
                    const ReadOptions& options) {
  return ObjectBuilder(framework, options).Build(tree);
}

}  // namespace ndwire::python
