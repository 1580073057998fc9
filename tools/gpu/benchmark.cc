// Measures ndwire on a GPU, and checks each result against the CPU's.

#include "tools/gpu/benchmark.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"

namespace ndwire::gpu_benchmark {
namespace {

constexpr int kSkipped = 77;
constexpr int64_t kColumns = 1024;
constexpr int64_t kSampleValues = 12 << 20;

// The values of a model's first matrices, as one.
Tensor SampleOf(const std::filesystem::path& path) {
  const Reader reader = Take(Reader::Open(path));
  std::vector<uint16_t> values;
  for (size_t i = 0; i < reader.size() && std::ssize(values) < kSampleValues;
       ++i) {
    const ArrayInfo info = Take(reader.Info(i));
    if (info.shape.size() != 2 || !IsFloat(info.dtype.value_or(DType())))
      continue;
    // No more than a part of an embedding, which is not like the rest.
    Dims shape = info.shape;
    if (reader.size() > 1) shape[0] = std::min<int64_t>(shape[0], 2048);
    const Tensor part = Take(
        reader.Read(info.name, {0, 0}, shape, {.dtype = DType::kBfloat16}));
    const auto* const first = reinterpret_cast<const uint16_t*>(part.data());
    values.insert(values.end(), first, first + part.size());
  }
  const int64_t rows = std::min(std::ssize(values), kSampleValues) / kColumns;
  if (rows == 0) Require(absl::InvalidArgumentError("the model has no matrix"));
  return Take(ops::Copy(Take(
      Tensor::Wrap(DType::kBfloat16, {rows, kColumns}, {}, values.data()))));
}

Tensor RandomWeights(int64_t rows) {
  std::mt19937 random;
  std::normal_distribution<float> normal(0, 0.05F);
  std::vector<float> values(rows * kColumns);
  for (float& value : values) value = normal(random);
  return Take(ops::Cast(Take(Tensor::Borrow(values, {rows, kColumns})),
                        DType::kBfloat16));
}

int Main(const std::vector<std::string>& arguments) {
  const size_t count = arguments.size();
  const std::string verb = count > 0 ? arguments[0] : "";
  if (verb == "sample" && count == 3) {
    Require(Save(arguments[2], Dict{{{"weights", SampleOf(arguments[1])}}}));
    return 0;
  }
  if ((verb != "run" && verb != "check") || count < 2 || count > 3) {
    std::fputs(
        "Usage: gpu_benchmark run FOLDER [MODEL]    measure, with files in "
        "FOLDER\n"
        "       gpu_benchmark check FOLDER [MODEL]  the same on tiny arrays\n"
        "       gpu_benchmark sample MODEL OUT      keep 24 MiB of its "
        "weights\n",
        stderr);
    return 2;
  }
  if (const absl::Status usable = CheckDevice(kGpu); !usable.ok()) {
    absl::FPrintF(stderr, "skipped: %s\n", usable.message());
    return kSkipped;
  }
  Setup setup = verb == "run" ? Setup{16384, uint64_t{2} << 30, 5}
                              : Setup{96, 100'000, 1};
  setup.folder = arguments[1];
  setup.weights = count == 3 ? SampleOf(arguments[2])
                             : RandomWeights(verb == "run" ? 4096 : 32);
  absl::PrintF("data\t%s\t%d\n", count == 3 ? "trained" : "random", setup.side);
  MeasureOps(setup);
  MeasureCodecs(setup);
  MeasureFiles(setup);
  return 0;
}

}  // namespace

void Require(const absl::Status& status) {
  if (status.ok()) return;
  absl::FPrintF(stderr, "gpu_benchmark: %s\n", status.message());
  std::exit(1);
}

void RequireEqual(const Tensor& found, const Tensor& expected,
                  std::string_view what) {
  if (Take(ops::Equal(found, expected, {.equal_nan = true}))) return;
  Require(absl::InternalError(
      absl::StrFormat("%s differs from the CPU's result", std::string(what))));
}

double Seconds(const Setup& setup, int batch,
               const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  if (setup.runs == 1) batch = 1;
  std::chrono::duration<double> best(1e9);
  for (int run = 0; run < setup.runs; ++run) {
    Require(Synchronize(kGpu));
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < batch; ++i) work();
    Require(Synchronize(kGpu));
    best = std::min<decltype(best)>(best, Clock::now() - start);
  }
  return best.count() / batch;
}

void Record(std::string_view section, std::string_view name, double bytes,
            double seconds) {
  absl::PrintF("%s\t%s\t%.4g\n", std::string(section), std::string(name),
               bytes / seconds / 1e9);
  std::fflush(stdout);
}

}  // namespace ndwire::gpu_benchmark

int main(int argc, char** argv) {
  return ndwire::gpu_benchmark::Main({argv + 1, argv + argc});
}
