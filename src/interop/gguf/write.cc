#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/interop/contents.h"
#include "src/interop/gguf/blocks.h"
#include "src/interop/gguf/gguf.h"
#include "src/interop/gguf/values.h"
#include "src/interop/payloads.h"
#include "src/io/atomic_file.h"
#include "src/io/coded_array.h"
#include "src/io/plan.h"

namespace ndwire::gguf {
namespace {

// The format has no such limits, but ggml's loader does.
constexpr size_t kMostGgmlRank = 4;
constexpr size_t kMostGgmlNameBytes = 63;

const auto* FindPlain(DType dtype) {
  return std::ranges::find(kPlainTypes, dtype,
                           &std::pair<uint32_t, DType>::second);
}

constexpr Target kTarget = {
    .name = "GGUF",
    .holds =
        [](DType dtype) { return FindPlain(dtype) != std::end(kPlainTypes); },
    .metadata = true,
    .metadata_types = true,
    .big_endian = true,
    .codecs = true,
    .blocks = true};

bool IsGgml(const Codec& codec) {
  return codec.kind == Codec::Kind::kBlocks && Info(codec.format).ggml();
}

bool HasWholeBlocks(const Codec& codec, const Dims& shape) {
  return !shape.empty() && shape.back() % Info(codec.format).values == 0;
}

// Chooses the ggml type of each array.
class Typer {
 public:
  Typer(const Archive& archive, const ConvertOptions& options, Planner planner)
      : archive_(archive), options_(options), planner_(std::move(planner)) {}

  // `carry` tells whether the array has its blocks already.
  absl::StatusOr<uint32_t> Choose(const Contents::Array& array, bool& carry) {
    NDWIRE_ASSIGN_OR_RETURN(const auto stored, archive_.Array(array.index));
    const uint32_t plain = FindPlain(array.dtype)->first;
    const CodedArray* coded = AsLossy(*stored);
    const bool kept =
        coded && planner_.KeepsQuantized(
                     stored->info(), coded->codec(),
                     options_.dtype && options_.dtype != stored->info().dtype);
    carry = kept && IsGgml(coded->codec()) &&
            HasWholeBlocks(coded->codec(), array.shape);
    if (carry) return static_cast<uint32_t>(coded->codec().format);
    NDWIRE_RETURN_IF_ERROR(InArray(stored->info().readable, array.name));
    if (kept) {
      const std::string& codec = stored->info().codec;
      Lose(IsGgml(coded->codec())
               ? codec + " in rows that end within a block; written decoded"
               : absl::StrFormat("the codec %s; written decoded", codec),
           array.name);
      return plain;
    }
    Descriptor descriptor;
    descriptor.info = {.name = array.name,
                       .dtype = array.dtype,
                       .shape = array.shape,
                       .strides = DenseStrides(array.shape)};
    NDWIRE_RETURN_IF_ERROR(planner_.Describe(0, descriptor));
    const Codec& codec = descriptor.codec;
    if (!codec.lossy()) return plain;
    if (HasWholeBlocks(codec, array.shape))
      return static_cast<uint32_t>(codec.format);
    Lose(CodecSpec(codec) + " in rows that end within a block; kept exact",
         array.name);
    return plain;
  }

  absl::Status Report() const {
    NDWIRE_RETURN_IF_ERROR(planner_.CheckRulesUsed());
    for (const auto& [what, names] : losses_) {
      NDWIRE_RETURN_IF_ERROR(
          ReportLoss(kTarget, what + ": " + names.text(), options_));
    }
    return absl::OkStatus();
  }

 private:
  void Lose(const std::string& what, const std::string& name) {
    losses_[what].Add(name);
  }

  const Archive& archive_;
  const ConvertOptions& options_;
  Planner planner_;
  std::map<std::string, NameList> losses_;
};

absl::Status CheckCodec(const std::string& spec) {
  NDWIRE_ASSIGN_OR_RETURN(const Codec codec, ParseCodec(spec));
  if (codec == Codec() || codec.kind == Codec::Kind::kRaw || IsGgml(codec)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "GGUF takes the codecs raw, q8_0, q4_0 and mxfp4, but not %s",
      Quoted(spec)));
}

struct Plan {
  Header header;
  // By the order of the entries.
  std::vector<bool> carried;
};

absl::StatusOr<Plan> ChooseTypes(const Archive& archive,
                                 const Contents& contents,
                                 const ConvertOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(Planner planner,
                          Planner::Create(options.write, true));
  if (archive.size() == 1) planner.ExpectOneArray();
  Typer typer(archive, options, std::move(planner));
  Plan plan;
  for (const Contents::Array& array : contents.arrays) {
    bool carry = false;
    const absl::StatusOr<uint32_t> type = typer.Choose(array, carry);
    NDWIRE_RETURN_IF_ERROR(Annotate(type.status(), archive.name()));
    plan.header.entries.push_back({array.name, array.shape, *type});
    plan.carried.push_back(carry);
  }
  NDWIRE_RETURN_IF_ERROR(typer.Report());
  return plan;
}

// Gives `header` the layout of the original, if that still describes it.
bool Restore(const Original& original, const Metadata& metadata,
             const WriteOptions& options, Header& header) {
  const Header& before = original.header;
  const auto same = [](const Entry& old, const Entry& now) {
    return old.name == now.name && old.shape == now.shape &&
           (old.type == now.type ||
            (old.bytes() == 0 && FindGgmlType(old.type)));
  };
  const absl::StatusOr<Metadata> old_metadata = ToMetadata(before.values);
  const auto data = DataInOrder(before);
  if (original.header_bytes.empty() || !original.gaps || !data ||
      !old_metadata.ok() || *old_metadata != metadata ||
      !std::ranges::equal(before.entries, header.entries, same) ||
      (options.byte_order == std::endian::big &&
       before.byte_order != std::endian::big)) {
    return false;
  }
  uint64_t gaps = data->empty() ? 0 : data->back().second.end() - before.size;
  for (const auto& [entry, range] : *data) gaps -= range.size;
  if (gaps > original.gaps->size()) return false;
  header = before;
  return true;
}

// Lays `header` out as ggml does.
absl::Status MakeCanonical(Original& file, const Metadata& metadata,
                           const ConvertOptions& options, Header& header) {
  NDWIRE_ASSIGN_OR_RETURN(header.values,
                          ToValues(metadata, file.header.values));
  const absl::StatusOr<uint64_t> alignment = AlignmentOf(header.values);
  if (!alignment.ok())
    return absl::InvalidArgumentError(alignment.status().message());
  NDWIRE_RETURN_IF_ERROR(CheckLimit(kAlignmentKey, *alignment, kMaxAlignment));
  header.alignment = *alignment;
  header.byte_order = options.write.byte_order;
  uint64_t offset = 0;
  uint64_t padding = 0;
  NameList unloadable;
  for (Entry& entry : header.entries) {
    const uint64_t bytes = entry.bytes().value_or(0);
    entry.offset = std::exchange(offset, offset + header.Align(bytes));
    padding += header.Align(bytes) - bytes;
    if (entry.shape.size() > kMostGgmlRank ||
        entry.name.size() > kMostGgmlNameBytes) {
      unloadable.Add(entry.name);
    }
  }
  NDWIRE_RETURN_IF_ERROR(
      CheckLimit("the size of the padding", padding, kMaxFrameBytes));
  file.header_bytes = FormatHeader(header);
  header.size = file.header_bytes.size();
  file.gaps = std::string(header.data_start() - header.size + padding, '\0');
  if (unloadable.empty() || !options.on_loss) return absl::OkStatus();
  return options.on_loss(
      "GGUF holds names above 63 bytes and ranks above 4, but ggml does not "
      "load them: " +
      unloadable.text());
}

absl::Status WriteFile(const Archive& archive, const Contents& contents,
                       const Plan& plan, const Original& file,
                       const std::filesystem::path& out,
                       const WriteOptions& options) {
  const Header& header = plan.header;
  ListArchive data(archive.name(), kFormat, 0);
  std::vector<Payload> payloads;
  ProgressMeter meter(options.progress, 0);
  std::string_view gaps;
  if (file.gaps) gaps = *file.gaps;
  uint64_t end = header.size;
  for (const auto& [entry, range] : DataInOrder(header).value_or(
           std::vector<std::pair<const Entry*, ByteRange>>())) {
    const size_t index = entry - header.entries.data();
    const DType dtype = contents.arrays[index].dtype;
    const BlockFormatInfo* blocks = FindGgmlType(entry->type);
    payloads.push_back(
        {.index = data.size(),
         .dtype = blocks ? DType::kUint8 : dtype,
         .offset = end,
         .prefix = std::string(gaps.substr(0, range.offset - end)),
         .byte_order = header.byte_order});
    NDWIRE_RETURN_IF_ERROR(data.Add(
        entry->name,
        blocks ? BlockBytes(archive, index, blocks->format, plan.carried[index],
                            dtype, header.byte_order)
               : ListArchive::Borrow(archive, index)));
    gaps.remove_prefix(range.offset - end);
    end = range.end();
    meter.Expect(range.size);
  }
  NDWIRE_ASSIGN_OR_RETURN(const auto sink,
                          AtomicFile::Create(out, options.sync));
  sink->Reserve(end);
  NDWIRE_RETURN_IF_ERROR(
      sink->Write(0, std::as_bytes(std::span(file.header_bytes))));
  NDWIRE_RETURN_IF_ERROR(
      WritePayloads(data, payloads, *sink, options.threads, meter));
  NDWIRE_RETURN_IF_ERROR(sink->Write(end, std::as_bytes(std::span(gaps))));
  return FinishFile(archive, *sink, meter);
}

}  // namespace

absl::Status Write(const Reader& in, const std::filesystem::path& out,
                   const ConvertOptions& options) {
  NDWIRE_RETURN_IF_ERROR(CheckCodec(options.write.codec));
  for (const CodecRule& rule : options.write.rules) {
    NDWIRE_RETURN_IF_ERROR(CheckCodec(rule.codec));
  }
  const Archive& archive = in.archive();
  NDWIRE_ASSIGN_OR_RETURN(const Contents contents,
                          FitContents(archive, kTarget, options));
  NDWIRE_ASSIGN_OR_RETURN(Plan plan, ChooseTypes(archive, contents, options));
  NDWIRE_ASSIGN_OR_RETURN(Original file, Recall(archive));
  if (!Restore(file, contents.metadata, options.write, plan.header)) {
    NDWIRE_RETURN_IF_ERROR(
        MakeCanonical(file, contents.metadata, options, plan.header));
  }
  return WriteFile(archive, contents, plan, file, out, options.write);
}

}  // namespace ndwire::gguf
