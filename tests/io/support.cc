#include "tests/io/support.h"

#include <bit>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "src/io/ndw_archive.h"

namespace ndwire {
namespace {

void Append(std::string& out, std::string_view text) {
  out += std::to_string(text.size()) + ":";
  out += text;
}

void AppendElements(std::string& out, const Tensor& tensor, size_t axis,
                    const std::byte* data) {
  const auto width = static_cast<int64_t>(DTypeSize(tensor.dtype()));
  if (axis + 1 == tensor.rank() && tensor.strides()[axis] == 1 &&
      !IsText(tensor.dtype())) {
    out.append(reinterpret_cast<const char*>(data),
               tensor.shape()[axis] * width);
  } else if (axis < tensor.rank()) {
    for (int64_t i = 0; i < tensor.shape()[axis]; ++i) {
      AppendElements(out, tensor, axis + 1,
                     data + i * tensor.strides()[axis] * width);
    }
  } else if (IsText(tensor.dtype())) {
    Append(out, *reinterpret_cast<const std::string_view*>(data));
  } else {
    out.append(reinterpret_cast<const char*>(data), width);
  }
}

struct Printer {
  void operator()(const Tree& tree) {
    absl::StrAppend(&out, "(", tree.value().index(), " ");
    std::visit(*this, tree.value());
    out += ')';
  }
  void operator()(None /*none*/) {}
  void operator()(bool flag) { out += flag ? "1" : "0"; }
  void operator()(int64_t number) { absl::StrAppend(&out, number); }
  void operator()(double number) { (*this)(std::bit_cast<int64_t>(number)); }
  void operator()(const std::string& text) { Append(out, text); }
  void operator()(const BigInt& big) { Append(out, big.digits); }
  void operator()(const Bytes& bytes) { Append(out, bytes.value); }
  void operator()(const Scalar& scalar) { (*this)(scalar.tensor); }
  void operator()(const List& list) {
    for (const Tree& item : list.items) (*this)(item);
  }
  void operator()(const Tuple& tuple) { (*this)(List{tuple.items}); }
  void operator()(const Dict& dict) {
    for (const auto& [key, item] : dict.items) {
      std::visit(*this, key);
      (*this)(item);
    }
  }
  void operator()(const Record& record) {
    absl::StrAppend(&out, record.rank, " ", record.item_size, " ",
                    absl::StrJoin(record.offsets, ","));
    (*this)(record.fields);
  }
  void operator()(const Tensor& tensor) {
    const TypeParams& params = tensor.params();
    absl::StrAppend(&out, std::string(DTypeName(tensor.dtype())),
                    DimsToString(tensor.shape()),
                    static_cast<int>(params.time_unit), " ", params.time_count,
                    " ", static_cast<int>(params.text_form), " ",
                    params.text_width, " ");
    if (const auto& q = params.quantization) {
      absl::StrAppend(&out, absl::StrJoin(q->scales, ","), " ",
                      absl::StrJoin(q->zero_points, ","), " ",
                      q->axis.value_or(-1));
    }
    if (tensor.size() > 0) AppendElements(out, tensor, 0, tensor.data());
  }

  std::string& out;
};

Tensor RandomText(DType dtype, const Dims& shape, std::mt19937& random) {
  const std::string_view parts[] = {"a", "word ", {"\0", 1}, "é", "€", "😀"};
  std::vector<std::string> values(Must(CountElements(shape)));
  for (std::string& value : values) {
    for (auto n = random() % 6; n > 0; --n) value += parts[random() % 6];
    if (dtype == DType::kBytes && random() % 2 == 0) value += '\xFF';
  }
  return Must(Tensor::FromText(
      dtype, shape,
      std::vector<std::string_view>(values.begin(), values.end())));
}

}  // namespace

Tensor RandomTensor(DType dtype, const Dims& shape, uint32_t seed) {
  std::mt19937 random(seed);
  if (IsText(dtype)) return RandomText(dtype, shape, random);
  Tensor tensor = Must(Tensor::Allocate(dtype, shape));
  const size_t width = DTypeSize(Info(dtype).component);
  const size_t flip = std::endian::native == std::endian::big ? width - 1 : 0;
  const int bits =
      dtype == DType::kBool ? 1 : std::min<int>(Info(dtype).bits, 8);
  for (size_t i = 0; i < tensor.size_bytes(); ++i) {
    const bool top = width > 1 && i % width == width - 1;
    tensor.mutable_data()[i ^ flip] = static_cast<std::byte>(
        top ? 0x3C + random() % 3 : random() % (1U << bits));
  }
  return tensor;
}

std::string Contents(const Tree& tree) {
  std::string out;
  Printer{out}(tree);
  return out;
}

testing::AssertionResult Same(const absl::StatusOr<Tree>& found,
                              const Tree& expected) {
  if (!found.ok()) return testing::AssertionFailure() << found.status();
  const std::string a = Contents(*found);
  const std::string b = Contents(expected);
  if (a == b) return testing::AssertionSuccess();
  const size_t at = std::ranges::mismatch(a, b).in1 - a.begin();
  return testing::AssertionFailure()
         << "at " << at << " found " << Printable(a.substr(at, 40))
         << " but expected " << Printable(b.substr(at, 40));
}

testing::AssertionResult Same(const absl::StatusOr<Tensor>& found,
                              const Tensor& expected) {
  if (!found.ok()) return testing::AssertionFailure() << found.status();
  return Same(Tree(*found), Tree(expected));
}

std::span<const std::byte> AsBytes(std::string_view bytes) {
  return std::as_bytes(std::span(bytes));
}

Writer::Output AppendTo(std::string& bytes) {
  return [&bytes](std::span<const std::byte> piece) {
    bytes.append(reinterpret_cast<const char*>(piece.data()), piece.size());
    return absl::OkStatus();
  };
}

std::string Message(const Tree& tree, const WriteOptions& options) {
  const Buffer buffer = Must(Encode(tree, options));
  return {reinterpret_cast<const char*>(buffer.data()), buffer.size()};
}

std::string Streamed(const Tree& tree, const WriteOptions& options) {
  std::string bytes;
  EXPECT_TRUE(IsOk(Save(AppendTo(bytes), tree, options)));
  return bytes;
}

std::string File(const Tree& tree, WriteOptions options) {
  const TemporaryFolder folder;
  options.sync = false;
  EXPECT_TRUE(IsOk(Save(folder / "a.ndw", tree, options)));
  return ReadFile(folder / "a.ndw");
}

absl::StatusOr<std::string> Copied(std::string_view bytes,
                                   const WriteOptions& options,
                                   std::optional<DType> dtype) {
  const absl::StatusOr<Reader> reader = Reader::FromMemory(AsBytes(bytes));
  if (!reader.ok()) return reader.status();
  std::string copy;
  Writer writer = Must(Writer::ToStream(AppendTo(copy), options));
  absl::Status status = writer.AddAll(*reader, dtype);
  if (status.ok()) status = writer.Finish();
  if (!status.ok()) return status;
  return copy;
}

absl::StatusOr<Reader> OpenPath(const std::filesystem::path& path) {
  const auto source = Source::Open(path);
  if (!source.ok()) return source.status();
  const auto archive = OpenNdw(*source);
  if (!archive.ok()) return archive.status();
  return Reader(*archive);
}

std::string ReadFile(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

void WriteFile(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "ndwire-XXXXXX";
  path_ = mkdtemp(name.data());
}

size_t TemporaryFolder::CountEntries() const {
  return std::distance(std::filesystem::directory_iterator(path_), {});
}

Tree Checkpoint() {
  const Tensor weight = RandomTensor(DType::kBfloat16, {3, 5});
  const Tensor quantized = Must(
      RandomTensor(DType::kQint8, {2, 3})
          .WithParams({.quantization = Quantization{{0.5, 2}, {-1, 3}, 0}}));
  const Tensor times =
      Must(RandomTensor(DType::kDatetime64, {2})
               .WithParams({.time_unit = TimeUnit::kDays, .time_count = 7}));
  const Tensor words =
      Must(RandomTensor(DType::kString, {2, 2})
               .WithParams({.text_form = TextForm::kPadded, .text_width = 30}));
  const Record record = {
      {{{"when", times}, {"flag", RandomTensor(DType::kBool, {2})}}},
      1,
      16,
      {0, 8}};
  return Dict{{
      {"model", Dict{{{"w", weight}, {"tied", weight}, {"q", quantized}}}},
      {int64_t{-7}, Tuple{{None(), true, int64_t{-1}, -0.0, std::string("é")}}},
      {"a/b", List{{BigInt{"-18446744073709551616"}, Bytes{{"\0\xFF", 2}},
                    Dict(), List(), weight.Transpose()}}},
      {"", Scalar{RandomTensor(DType::kFloat64, {})}},
      {"words", words},
      {"record", record},
      {"empty", RandomTensor(DType::kInt32, {3, 0, 2})},
  }};
}

}  // namespace ndwire
