// Writes FOLDER/sample.safetensors: the layers of a small transformer, with
// random bfloat16 weights that are distributed like trained ones.

#include <bit>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ndwire/ndwire.h"

namespace ndwire {
namespace {

// Trained rows are close to normal, each with a spread of its own.
std::vector<uint16_t> Weights(const Dims& shape, std::mt19937_64& random) {
  std::lognormal_distribution<float> spread(-3.5F, 0.25F);
  std::vector<uint16_t> values;
  values.reserve(shape[0] * shape[1]);
  for (int64_t row = 0; row < shape[0]; ++row) {
    std::normal_distribution<float> weight(0, spread(random));
    for (int64_t column = 0; column < shape[1]; ++column) {
      values.push_back(std::bit_cast<uint32_t>(weight(random)) >> 16);
    }
  }
  return values;
}

absl::Status WriteSample(const std::filesystem::path& folder) {
  constexpr int kLayers = 4;
  const std::pair<const char*, Dims> matrices[] = {
      {"attention.qkv", {3072, 1024}},
      {"attention.out", {1024, 1024}},
      {"mlp.up", {4096, 1024}},
      {"mlp.down", {1024, 4096}},
  };
  const std::filesystem::path raw = folder / "sample.ndw";
  absl::StatusOr<Writer> writer =
      Writer::Create(raw, {.codec = "raw", .sync = false});
  if (!writer.ok()) return writer.status();
  std::mt19937_64 random(1);
  absl::Status status;
  for (int layer = 0; layer < kLayers; ++layer) {
    for (const auto& [name, shape] : matrices) {
      std::vector<uint16_t> values = Weights(shape, random);
      const absl::StatusOr<Tensor> tensor =
          Tensor::Wrap(DType::kBfloat16, shape, {}, values.data());
      if (!tensor.ok()) return tensor.status();
      status.Update(writer->Add(
          absl::StrCat("layers.", layer, ".", name, ".weight"), *tensor));
    }
  }
  status.Update(writer->Finish());
  return status.ok() ? Convert(raw, folder / "sample.safetensors") : status;
}

}  // namespace
}  // namespace ndwire

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? ndwire::WriteSample(argv[1])
                : absl::InvalidArgumentError("usage: ndwire_sample FOLDER");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 2;
}
