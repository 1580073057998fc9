// Writing a FlatArray: into a file, or into a caller's FlatBuffer.

#include <algorithm>
#include <array>
#include <bit>
#include <iterator>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/interop/contents.h"
#include "src/interop/nd4j/flat_array.h"
#include "src/interop/nd4j/nd4j.h"
#include "src/interop/nd4j/shape_info.h"
#include "src/interop/payloads.h"
#include "src/interop/scattered_text.h"
#include "src/io/atomic_file.h"
#include "src/scalar/little_endian.h"
#include "src/simd/copy.h"

namespace ndwire {
namespace nd4j {
namespace {

using internal::FlatArrayHead;

// A FlatBuffer's limit, less room for the tables and the shape info.
constexpr uint64_t kMaxBufferBytes = (uint64_t{1} << 31) - 4096;
// String offsets are little-endian in either byte order: ND4J reads them in its
// host's.
constexpr size_t kWord = sizeof(uint64_t);

const auto* FindType(DType dtype) {
  return std::ranges::find(kFlatTypes, dtype,
                           &std::pair<FlatType, DType>::second);
}

constexpr Target kTarget = {
    .name = "an ND4J FlatArray",
    .holds =
        [](DType dtype) {
          return IsText(dtype) || FindType(dtype) != std::end(kFlatTypes);
        },
    .one_array = true,
    .names = false,
    .big_endian = true,
};

// ND4J's readers take these types to be in C order, whatever they are told.
Order OrderOf(DType dtype, Order wanted) {
  return IsText(dtype) || dtype == DType::kUint8 || dtype == DType::kUint16 ||
                 dtype == DType::kBfloat16
             ? Order::kC
             : wanted;
}

absl::StatusOr<FlatArrayHead> Describe(DType dtype, const Dims& shape,
                                       Order order, uint64_t text_bytes,
                                       std::endian byte_order, uint64_t used) {
  FlatArrayHead head;
  NDWIRE_ASSIGN_OR_RETURN(head.shape_info,
                          DenseShapeInfo(dtype, shape, OrderOf(dtype, order)));
  head.dtype = static_cast<int8_t>(FindType(dtype)->first);
  head.byte_order = static_cast<int8_t>(
      byte_order == std::endian::big ? FlatOrder::kBig : FlatOrder::kLittle);
  const uint64_t count = Box{{}, shape}.elements();
  const uint64_t bytes = IsText(dtype) && count > 0
                             ? (count + 1) * kWord + text_bytes
                             : count * DTypeSize(dtype);
  NDWIRE_RETURN_IF_ERROR(
      CheckLimit("the size of the FlatBuffer", used + bytes, kMaxBufferBytes));
  head.buffer_bytes = bytes;
  return head;
}

// All of a file but the elements. A FlatBuffer is built from its end, so that
// an empty vector made first is its last four bytes: the vector's length.
std::string FileHead(const FlatArrayHead& head) {
  flatbuffers::FlatBufferBuilder builder;
  const auto buffer = builder.CreateVector(std::vector<int8_t>());
  const auto shape = builder.CreateVector(head.shape_info);
  builder.Finish(CreateFlatArray(builder, shape, buffer,
                                 static_cast<FlatType>(head.dtype),
                                 static_cast<FlatOrder>(head.byte_order)));
  std::string bytes(reinterpret_cast<const char*>(builder.GetBufferPointer()),
                    builder.GetSize());
  StoreLittle<uint32_t>(head.buffer_bytes,
                        &bytes[bytes.size() - sizeof(uint32_t)]);
  return bytes;
}

absl::Status WriteStrings(const Archive& archive, const StoredArray& array,
                          std::string head, Sink& sink, ProgressMeter& meter) {
  // The first offset is 0.
  if (!array.text_ends().empty()) head.append(kWord, '\0');
  NDWIRE_RETURN_IF_ERROR(sink.Write(0, std::as_bytes(std::span(head))));
  uint64_t position = head.size();
  uint64_t end = 0;
  const auto append_end = [&](std::string_view text, std::string& out) {
    std::array<char, kWord> word;
    StoreLittle(end += text.size(), word.data());
    out.append(word.data(), word.size());
    return absl::OkStatus();
  };
  const auto append_text = [](std::string_view text, std::string& out) {
    out += text;
    return absl::OkStatus();
  };
  meter.Expect(TextBytes(array));
  NDWIRE_RETURN_IF_ERROR(WriteText(archive, array, /*utf8=*/true, append_end,
                                   sink, position, meter));
  return WriteText(archive, array, /*utf8=*/false, append_text, sink, position,
                   meter);
}

// In C order.
std::vector<std::string_view> StringsOf(const Tensor& tensor) {
  std::vector<std::string_view> strings(tensor.size());
  simd::CopyStrided(tensor.shape(), sizeof(std::string_view), tensor.data(),
                    tensor.strides(),
                    reinterpret_cast<std::byte*>(strings.data()),
                    DenseStrides(tensor.shape()));
  return strings;
}

}  // namespace

absl::Status WriteFlat(const Reader& in, const std::filesystem::path& out,
                       const ConvertOptions& options) {
  const Archive& archive = in.archive();
  const WriteOptions& write = options.write;
  NDWIRE_ASSIGN_OR_RETURN(const Contents contents,
                          FitContents(archive, kTarget, options));
  const Contents::Array& array = contents.arrays[0];
  if (array.dtype == DType::kBytes) {
    NDWIRE_RETURN_IF_ERROR(
        ReportLoss(kTarget, "the type bytes; written as string", options));
  }
  const auto stored = archive.Array(array.index);
  NDWIRE_RETURN_IF_ERROR(Annotate(stored.status(), archive.name()));
  const bool text = IsText(array.dtype);
  const absl::StatusOr<FlatArrayHead> head =
      Describe(text ? DType::kString : array.dtype, array.shape, array.order,
               TextBytes(**stored), write.byte_order, 0);
  NDWIRE_RETURN_IF_ERROR(Annotate(head.status(), Printable(out.native())));

  NDWIRE_ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(out, write.sync));
  file->Reserve(head->buffer_bytes);
  ProgressMeter meter(write.progress,
                      text ? TextBytes(**stored) : array.bytes());
  const Payload payload = {.index = array.index,
                           .dtype = array.dtype,
                           .prefix = FileHead(*head),
                           .order = OrderOf(array.dtype, array.order),
                           .byte_order = write.byte_order};
  NDWIRE_RETURN_IF_ERROR(
      text
          ? WriteStrings(archive, **stored, payload.prefix, *file, meter)
          : WritePayloads(archive, {&payload, 1}, *file, write.threads, meter));
  return FinishFile(archive, *file, meter);
}

}  // namespace nd4j

absl::StatusOr<internal::FlatArrayHead> internal::DescribeFlatArray(
    const Tensor& tensor, std::endian byte_order, size_t builder_bytes) {
  if (tensor.device().gpu()) {
    return absl::InvalidArgumentError(
        "the tensor is on a GPU, but a FlatArray is made from host memory");
  }
  const auto describe = [&](uint64_t text_bytes) {
    return nd4j::Describe(tensor.dtype(), tensor.shape(), tensor.order(),
                          text_bytes, byte_order, builder_bytes);
  };
  // First without the text, in case there are too many strings to list.
  absl::StatusOr<FlatArrayHead> head = describe(0);
  if (!head.ok() || !IsText(tensor.dtype())) return head;
  uint64_t text_bytes = 0;
  for (const std::string_view text : nd4j::StringsOf(tensor)) {
    if (FindInvalidUtf8(text) != text.npos) {
      return absl::InvalidArgumentError(
          absl::StrFormat("the string %s is not valid UTF-8", Quoted(text)));
    }
    text_bytes += text.size();
  }
  return describe(text_bytes);
}

void internal::FillFlatArray(const Tensor& tensor, std::endian byte_order,
                             void* buffer) {
  if (tensor.size() == 0) return;
  auto* out = static_cast<std::byte*>(buffer);
  const DType dtype = tensor.dtype();
  if (!IsText(dtype)) {
    simd::CopyStrided(
        tensor.shape(), DTypeSize(dtype), tensor.data(), tensor.strides(), out,
        DenseStrides(tensor.shape(), nd4j::OrderOf(dtype, tensor.order())));
    SwapUnlessHost(byte_order, dtype, {out, tensor.size_bytes()});
    return;
  }
  auto* const start =
      static_cast<char*>(buffer) + (tensor.size() + 1) * nd4j::kWord;
  char* end = start;
  StoreLittle<uint64_t>(0, out);
  for (const std::string_view text : nd4j::StringsOf(tensor)) {
    end = std::ranges::copy(text, end).out;
    StoreLittle<uint64_t>(end - start, out += nd4j::kWord);
  }
}

}  // namespace ndwire
