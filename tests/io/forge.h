// Writes files and messages by docs/format.md, with none of the library's code,
// so that tests can make what the library would not.

#ifndef NDWIRE_TESTS_IO_FORGE_H_
#define NDWIRE_TESTS_IO_FORGE_H_

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "schema/index_generated.h"

namespace ndwire {

template <typename Table>
std::string Finished(flatbuffers::FlatBufferBuilder& builder,
                     flatbuffers::Offset<Table> root) {
  builder.Finish(root);
  std::string bytes(reinterpret_cast<const char*>(builder.GetBufferPointer()),
                    builder.GetSize());
  bytes.resize((bytes.size() + 7) / 8 * 8);
  return bytes;
}

class Forge {
 public:
  explicit Forge(bool file) : file_(file) {
    bytes_ = std::string("\x89NDW\1") + static_cast<char>(file) + '\xFE' +
             static_cast<char>(file ? 0xFE : 0xFF);
    if (file) bytes_.resize(24);
  }

  const std::string& bytes() const { return bytes_; }

  void AddFrame(uint8_t tag, const std::string& body) {
    const uint64_t seed = tag == 6 && !file_ ? digest_ : bytes_.size();
    const size_t start = bytes_.size();
    bytes_ += Little(body.size() << 8 | tag) + body;
    Pad();
    AddChecksum(Hash(bytes_.substr(start), seed));
  }

  // With `raw`, the first chunk holds raw elements that are aligned to 8.
  void AddArray(const std::string& name, const std::string& descriptor,
                bool raw, const std::vector<std::string>& chunks) {
    AddFrame(1, descriptor);
    Array& array = arrays_[name] = {descriptor, bytes_.size()};
    for (size_t i = 0; i < chunks.size(); ++i) {
      if (i > 0 || !raw) bytes_ += Little(chunks[i].size()).substr(0, 4);
      bytes_ += chunks[i];
      array.sizes.push_back(chunks[i].size());
      array.checksums.push_back(Hash(chunks[i], i));
      AddChecksum(array.checksums.back());
    }
    Pad();
  }

  // These two change only what the next index lists.
  void Remove(const std::string& name) { arrays_.erase(name); }
  void Rename(const std::string& from, const std::string& to,
              const std::string& descriptor) {
    (arrays_[to] = arrays_.extract(from).mapped()).descriptor = descriptor;
  }

  // A file can be added to afterwards, and finished again.
  const std::string& Finish(uint64_t index_features = 0) {
    if (!file_) {
      AddFrame(6, "");
      return bytes_;
    }
    const size_t offset = bytes_.size();
    AddFrame(5, IndexBody(index_features));
    AddFrame(6, Little(offset));
    bytes_.replace(8, 8, Little(bytes_.size()));
    return bytes_.replace(16, 8, Little(Hash(bytes_.substr(0, 16), 0)));
  }

  static std::string Little(uint64_t value) {
    std::string bytes;
    for (int i = 0; i < 64; i += 8) bytes += static_cast<char>(value >> i);
    return bytes;
  }

 private:
  struct Array {
    std::string descriptor;
    uint64_t payload;
    std::vector<uint32_t> sizes;
    std::vector<uint64_t> checksums;
  };

  static uint64_t Hash(const std::string& bytes, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
  }

  void Pad() { bytes_.resize((bytes_.size() + 7) / 8 * 8); }

  void AddChecksum(uint64_t checksum) {
    bytes_ += Little(checksum);
    digest_ = Hash(Little(checksum), digest_);
  }

  // Lists the arrays by name, so a new file must add them in that order.
  std::string IndexBody(uint64_t features) const {
    std::vector<fb::Entry> entries;
    std::vector<uint8_t> descriptors;
    std::vector<uint32_t> by_name;
    std::vector<uint32_t> sizes;
    std::vector<uint64_t> checksums;
    for (const auto& [name, array] : arrays_) {
      descriptors.insert(descriptors.end(), array.descriptor.begin(),
                         array.descriptor.end());
      sizes.insert(sizes.end(), array.sizes.begin(), array.sizes.end());
      checksums.insert(checksums.end(), array.checksums.begin(),
                       array.checksums.end());
      by_name.push_back(entries.size());
      entries.emplace_back(array.payload, descriptors.size(), sizes.size());
    }
    flatbuffers::FlatBufferBuilder builder;
    return Finished(builder, fb::CreateIndexDirect(
                                 builder, &entries, &descriptors, &by_name,
                                 &sizes, &checksums, nullptr, nullptr, nullptr,
                                 static_cast<fb::IndexFeature>(features)));
  }

  bool file_;
  std::string bytes_;
  uint64_t digest_ = 0;
  std::map<std::string, Array> arrays_;
};

}  // namespace ndwire

#endif  // NDWIRE_TESTS_IO_FORGE_H_
