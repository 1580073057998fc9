// Input with sound checksums that this writer would not make: from a newer
// ndwire, from an editor, or malformed.

#include <vector>

#include "ndwire/delta.h"
#include "schema/array_generated.h"
#include "schema/strings_generated.h"
#include "schema/tree_generated.h"
#include "src/simd/checksum.h"
#include "tests/io/forge.h"
#include "tests/io/support.h"

namespace ndwire {
namespace {

struct Fields {
  std::string name = "x";
  std::vector<int64_t> shape = {3};
  int dtype = static_cast<int>(DType::kUint8);
  int codec = 0;
  std::vector<int64_t> chunk_shape;
  int order = 0;
  std::vector<int64_t> strides;
  const char* tied_to = nullptr;
  uint64_t extra_chunks = 0;
  std::vector<uint64_t> text_ends;
  uint32_t item_size = 0;
  uint64_t features = 0;
  fb::RowDictionary dictionary;
};

std::string Body(const Fields& f) {
  flatbuffers::FlatBufferBuilder builder;
  return Finished(builder,
                  fb::CreateArrayDirect(
                      builder, &f.shape, static_cast<fb::DType>(f.dtype),
                      f.name.c_str(), static_cast<fb::Codec>(f.codec), 0,
                      f.chunk_shape.empty() ? nullptr : &f.chunk_shape, 3,
                      fb::ByteOrder::Little, static_cast<fb::Order>(f.order),
                      &f.strides, f.tied_to, 0, f.extra_chunks, &f.text_ends,
                      f.item_size, static_cast<fb::Feature>(f.features), 0,
                      f.dictionary.count() > 0 ? &f.dictionary : nullptr));
}

void Add(Forge& forge, const Fields& fields,
         const std::vector<std::string>& chunks) {
  forge.AddArray(fields.name, Body(fields), fields.codec == 0, chunks);
}

// Of a string literal.
Tensor Uint8s(std::string_view values) {
  return Must(Tensor::Wrap(DType::kUint8, {std::ssize(values)}, {},
                           static_cast<const void*>(values.data())));
}

// A zstd frame of one stored block, of fewer than 32 bytes.
std::string Zstd(const std::string& bytes) {
  return "\x28\xB5\x2F\xFD\x20" +
         std::string(1, static_cast<char>(bytes.size())) +
         Forge::Little(bytes.size() << 3 | 1).substr(0, 3) + bytes;
}

std::string RowNumbers(std::initializer_list<uint32_t> numbers) {
  std::string bytes;
  for (const uint32_t n : numbers) bytes += Forge::Little(n).substr(0, 4);
  return Zstd(bytes);
}

TEST(ForgedTest, RowsComeFromTheDictionary) {
  Forge forge(false);
  Add(forge,
      {.name = "",
       .shape = {12},
       .codec = 1,
       .chunk_shape = {8},
       .extra_chunks = 1,
       .dictionary = {4, 2}},
      {RowNumbers({1, 0}), RowNumbers({1}), Zstd("abcdefgh")});
  EXPECT_TRUE(Same(Decode(AsBytes(forge.Finish())), Uint8s("efghabcdefgh")));
}

TEST(ForgedTest, AMalformedDeltaChangesNothing) {
  std::string memory = "abcabc";
  const Tree tree = Must(
      Tensor::Wrap(DType::kUint8, {6}, {}, static_cast<void*>(memory.data())));
  const std::string hash = Forge::Little(simd::Checksum(AsBytes("abc"), 0));
  const std::string all_x = hash + "\x01\x01x";
  const auto apply = [&](int codec, const std::string& last) {
    Forge forge(false);
    Add(forge,
        {.name = "",
         .shape = {6},
         .codec = codec,
         .chunk_shape = {3},
         .features = 1},
        {all_x, last});
    const auto reader = Reader::FromMemory(AsBytes(forge.Finish()));
    return reader.ok() ? ApplyDelta(*reader, tree).status() : reader.status();
  };
  EXPECT_TRUE(HasStatus(apply(1, all_x), Code::kDataLoss, "auto or fast"));
  EXPECT_TRUE(HasStatus(apply(2, "short"), Code::kDataLoss, "cut short"));
  EXPECT_TRUE(HasStatus(apply(2, all_x + "x"), Code::kDataLoss, "chunk 1"));
  EXPECT_TRUE(HasStatus(apply(2, hash + "\x21"), Code::kDataLoss, "uint8"));
  EXPECT_TRUE(HasStatus(apply(2, hash + "\x04"), Code::kUnimplemented));
  EXPECT_EQ(memory, "abcabc");
  EXPECT_TRUE(IsOk(apply(2, all_x)));
  EXPECT_EQ(memory, "xxxxxx");
}

TEST(ForgedTest, ANewerArrayIsListedSkippedCheckedAndCopied) {
  const std::pair<Fields, std::vector<std::string>> cases[] = {
      {{.shape = {4}, .codec = 99, .chunk_shape = {2}}, {"NEW", ""}},
      {{.dtype = 200, .extra_chunks = 1, .item_size = 2}, {"NEWNEW", "more"}},
      {{.features = 2}, {"NEW"}}};
  for (const bool file : {false, true}) {
    for (const auto& [fields, chunks] : cases) {
      Forge forge(file);
      Add(forge, fields, chunks);
      Add(forge, {"y"}, {"abc"});
      const std::string original = forge.Finish();
      for (std::string bytes : {original, Must(Copied(original))}) {
        const Reader reader = Must(Reader::FromMemory(AsBytes(bytes)));
        const ArrayInfo info = Must(reader.Info("x"));
        EXPECT_EQ(info.shape[0], fields.shape[0]);
        EXPECT_EQ(info.dtype.has_value(), fields.dtype != 200);
        EXPECT_EQ(info.codec, fields.codec == 0 ? "raw" : "unknown");
        EXPECT_TRUE(HasStatus(reader.ReadAll(), Code::kUnimplemented, "newer"));
        EXPECT_TRUE(HasStatus(reader.Read("x"), Code::kUnimplemented, "\"x\""));
        EXPECT_TRUE(Same(reader.Read("y"), Uint8s("abc")));
        EXPECT_TRUE(HasStatus(reader.Verify().at(0), Code::kUnimplemented));
        bytes.at(bytes.find("NEW")) = 'n';
        EXPECT_TRUE(HasStatus(reader.Verify().at(0), Code::kDataLoss));
      }
    }
  }
}

TEST(ForgedTest, NewerVersionsFlagsAndFramesAreNotDamage) {
  for (const char* header : {"\x89NDW\2\0\xFD\xFF", "\x89NDW\1\4\xFE\xFB"}) {
    EXPECT_TRUE(
        HasStatus(Decode(AsBytes({header, 8})), Code::kUnimplemented, "newer"));
  }
  EXPECT_TRUE(
      HasStatus(Decode(AsBytes(Forge(true).Finish(4))), Code::kUnimplemented));
  for (const bool file : {false, true}) {
    Forge forge(file);
    forge.AddFrame(0x80 | 40, "optional");
    Add(forge, {}, {"abc"});
    EXPECT_TRUE(Same(Decode(AsBytes(Forge(forge).Finish())),
                     Dict{{{"x", Uint8s("abc")}}}));
    forge.AddFrame(40, "required");
    EXPECT_TRUE(
        HasStatus(Decode(AsBytes(forge.Finish())), Code::kUnimplemented));
  }
}

TEST(ForgedTest, AnAppendCountsOnceItIsCommitted) {
  Forge forge(true);
  for (const char* name : {"kept", "removed", "renamed", "replaced"}) {
    Add(forge, {name}, {"old"});
  }
  const std::string before = forge.Finish();
  Add(forge, {"replaced"}, {"new"});
  Add(forge, {"added"}, {"add"});
  forge.Remove("removed");
  forge.Rename("renamed", "z", Body({"z"}));
  const std::string after = forge.Finish();

  const Tree expected = Dict{{{"added", Uint8s("add")},
                              {"kept", Uint8s("old")},
                              {"replaced", Uint8s("new")},
                              {"z", Uint8s("old")}}};
  EXPECT_TRUE(Same(Decode(AsBytes(after)), expected));
  EXPECT_TRUE(Same(Decode(AsBytes(Must(Copied(after)))), expected));
  const Tree old = Must(Decode(AsBytes(before)));
  for (size_t size = before.size(); size < after.size(); ++size) {
    const std::string cut = after.substr(0, size);
    EXPECT_TRUE(HasStatus(Decode(AsBytes(cut)), Code::kDataLoss, "cut short"));
    EXPECT_TRUE(Same(Decode(AsBytes(before + cut.substr(before.size()))), old));
  }
}

TEST(ForgedTest, MalformedArraysAreRefused) {
  constexpr int kString = static_cast<int>(DType::kString);
  constexpr int64_t kHuge = int64_t{1} << 40;
  const auto lengths = [](uint64_t a, uint64_t b) {
    return Forge::Little(a) + Forge::Little(b);
  };
  const Fields text = {
      .shape = {2}, .dtype = kString, .extra_chunks = 1, .text_ends = {3}};
  const struct {
    Fields fields;
    std::vector<std::string> chunks;
    const char* cause;
    Code code = Code::kDataLoss;
  } cases[] = {
      {{.shape = {-1}}, {}, "negative"},
      {{.dtype = 200}, {}, "item size"},
      {{.chunk_shape = {0}}, {}, "do not suit"},
      {{.chunk_shape = {1, 1}}, {}, "do not suit"},
      {{.shape = {2, 2}, .chunk_shape = {2, 1}}, {}, "tiles"},
      {{.order = 3}, {}, "order"},
      {{.shape = {2, 2}, .order = 2, .strides = {1, 1}}, {}, "not dense"},
      {{.tied_to = "x"}, {}, "itself tied"},
      {{.tied_to = "y"}, {}, "missing"},
      {{.extra_chunks = 1}, {"abc", "d"}, "extra chunks"},
      {{.codec = 1}, {"not zstd"}, "chunk 0"},
      {{.shape = {8}, .dictionary = {4, 1}}, {}, "dictionary"},
      {{.shape = {8}, .codec = 1, .dictionary = {0, 1}}, {}, "dictionary"},
      {{.shape = {8}, .codec = 1, .dictionary = {4, 3}}, {}, "dictionary"},
      {{.shape = {9}, .codec = 1, .extra_chunks = 1, .dictionary = {4, 1}},
       {RowNumbers({0, 0}), Zstd("abcd")},
       "whole rows"},
      {{.shape = {8}, .codec = 1, .extra_chunks = 1, .dictionary = {4, 1}},
       {RowNumbers({0, 1}), Zstd("abcd")},
       "names row 1"},
      {{.dtype = kString}, {}, "rising end"},
      {text, {lengths(1, 1), "abc"}, "do not add up"},
      {text, {lengths(-1, 4), "abc"}, "do not add up"},
      {text, {lengths(1, 2), "ab"}, "chunk 1"},
      {text, {lengths(1, 2), "ab\xC3"}, "UTF-8"},
      {text, {lengths(1, 2), "€"}, "UTF-8"},
      {{.shape = {kHuge}, .chunk_shape = {1 << 20}}, {"abc"}, ""},
      {{.shape = {kHuge}}, {}, "size of a chunk", Code::kResourceExhausted},
      {{.shape = {kHuge, kHuge}}, {}, "overflows", Code::kResourceExhausted},
      {{.shape = std::vector<int64_t>(65)},
       {},
       "rank",
       Code::kResourceExhausted},
  };
  for (const bool file : {false, true}) {
    for (const auto& [fields, chunks, cause, code] : cases) {
      SCOPED_TRACE(cause);
      Forge forge(file);
      Add(forge, fields, chunks);
      const auto bytes = AsBytes(forge.Finish());
      EXPECT_TRUE(HasStatus(Decode(bytes), code, cause));
      EXPECT_TRUE(HasStatus(Decode(bytes), code, "array \"x\""));
      EXPECT_TRUE(HasStatus(Copied(forge.bytes()), code, cause));
      if (const auto reader = Reader::FromMemory(bytes); reader.ok()) {
        EXPECT_TRUE(HasStatus(reader->Verify().at(0), code, cause));
      }
    }
  }
}

TEST(ForgedTest, ASmallMessageCannotClaimMoreThanMemory) {
  Forge forge(false);
  Add(forge,
      {.shape = {int64_t{1} << 42}, .codec = 1, .chunk_shape = {1 << 24}},
      std::vector<std::string>(1 << 18));
  EXPECT_TRUE(HasStatus(Decode(AsBytes(forge.Finish())),
                        Code::kResourceExhausted, "decoded size"));
}

TEST(ForgedTest, MalformedTreesAndMetadataAreRefused) {
  using enum fb::NodeKind;
  const auto node = [](fb::NodeKind kind, uint64_t value = 0,
                       fb::KeyKind key = fb::KeyKind::Absent) {
    return fb::Node(value, 0, kind, key);
  };
  const auto decode = [](uint8_t tag, const std::string& body) {
    Forge forge(false);
    Add(forge, {"0"}, {"abc"});
    forge.AddFrame(tag, body);
    return Decode(AsBytes(forge.Finish())).status();
  };
  const auto tree = [&](const std::vector<fb::Node>& nodes) {
    flatbuffers::FlatBufferBuilder builder;
    return decode(3, Finished(builder, fb::CreateTreeDirect(builder, &nodes)));
  };
  const fb::Node keyed = node(Array, 0, fb::KeyKind::Int);
  EXPECT_TRUE(IsOk(tree({node(Dict, 1), keyed})));
  const std::pair<std::vector<fb::Node>, const char*> cases[] = {
      {{}, "lacks nodes"},
      {{node(List, -1), node(Array)}, "lacks nodes"},
      {{node(Null), node(Null)}, "more after the root"},
      {{node(String, 1)}, "lacks text"},
      {{node(Record)}, "layout of a record"},
      {{node(BigInt)}, "decimal"},
      {{node(List, 1), keyed}, "have keys"},
      {{node(Dict, 2), keyed, keyed}, "twice"},
      {{node(Array)}, "no array of its own"},
      {{node(Null)}, "0 leaves for 1 arrays"}};
  for (const auto& [nodes, cause] : cases) {
    EXPECT_TRUE(HasStatus(tree(nodes), Code::kDataLoss, cause));
  }
  EXPECT_TRUE(HasStatus(tree(std::vector(100000, node(List, 1))),
                        Code::kResourceExhausted, "depth"));
  EXPECT_TRUE(HasStatus(tree({node(static_cast<fb::NodeKind>(99))}),
                        Code::kUnimplemented));

  for (const std::vector<uint32_t>& sizes :
       {std::vector<uint32_t>{0}, {0, 1}, {0, 0, 0, 0}}) {
    flatbuffers::FlatBufferBuilder builder;
    EXPECT_TRUE(HasStatus(
        decode(2, Finished(builder, fb::CreateStringsDirect(builder, &sizes))),
        Code::kDataLoss, "metadata is malformed"));
  }
  EXPECT_TRUE(HasStatus(decode(0x40 | 2, Forge::Little(1 << 30)),
                        Code::kResourceExhausted));
  EXPECT_TRUE(HasStatus(decode(1, Body({"0", {0}})), Code::kDataLoss,
                        "two arrays are named"));
}

TEST(ForgedTest, NamesKeysStringsAndMetadataMustBeUtf8) {
  const std::string bad = "caf\xE9";
  const auto refused = [](const auto& result, Code code) {
    return HasStatus(result, code, R"("caf\xe9" is not valid UTF-8)");
  };
  for (const Tree& tree : {Tree(Dict{{{bad, RandomTensor(DType::kInt8, {1})}}}),
                           Tree(Dict{{{bad, Tree()}}}), Tree(bad)}) {
    EXPECT_TRUE(refused(Encode(tree), Code::kInvalidArgument));
  }
  EXPECT_TRUE(refused(Encode(Tree(), {.metadata = {{"key", bad}}}),
                      Code::kInvalidArgument));
  EXPECT_TRUE(IsOk(Encode(Bytes{bad})));

  const auto decode = [](uint8_t tag, const std::string& body) {
    Forge forge(false);
    forge.AddFrame(tag, body);
    return Decode(AsBytes(forge.Finish())).status();
  };
  const std::vector<uint8_t> text(bad.begin(), bad.end());
  const std::vector<fb::Node> nodes = {
      {4, 0, fb::NodeKind::String, fb::KeyKind::Absent}};
  const std::vector<uint32_t> sizes = {4, 0};
  flatbuffers::FlatBufferBuilder tree;
  flatbuffers::FlatBufferBuilder metadata;
  for (const absl::Status& status :
       {decode(1, Body({"caf\xE9", {0}})),
        decode(2, Finished(metadata,
                           fb::CreateStringsDirect(metadata, &sizes, &text))),
        decode(3, Finished(tree, fb::CreateTreeDirect(tree, &nodes, &text)))}) {
    EXPECT_TRUE(refused(status, Code::kDataLoss));
  }
}

// Damage that gets past the checksums may change values, but must not crash.
TEST(ForgedTest, MutatedFramesGiveAnErrorOrASoundTree) {
  std::mt19937 random(1);
  for (const bool file : {false, true}) {
    const std::string original =
        file ? File(Checkpoint()) : Message(Checkpoint());
    // The start and end of what each frame's checksum covers.
    std::vector<std::pair<size_t, size_t>> frames;
    for (size_t start = 8; start < original.size(); start += 8) {
      for (size_t end = start + 16; end < original.size(); end += 8) {
        const uint64_t hash =
            XXH3_64bits_withSeed(&original[start], end - start, start);
        if (original.substr(end, 8) == Forge::Little(hash)) {
          frames.emplace_back(start, end);
        }
      }
    }
    ASSERT_GE(frames.size(), 10);
    for (int round = 0; round < 4000; ++round) {
      // A file's reader goes by the index, which is last but one.
      const auto [start, end] =
          frames[file ? frames.size() - 2 : random() % frames.size()];
      std::string bytes = original;
      bytes[start + 8 + random() % (end - start - 8)] =
          static_cast<char>(random() % 2 ? random() : random() % 4);
      bytes.replace(end, 8,
                    Forge::Little(XXH3_64bits_withSeed(&bytes[start],
                                                       end - start, start)));
      const auto reader = Reader::FromMemory(AsBytes(bytes));
      if (!reader.ok()) continue;
      const absl::StatusOr<Tree> tree = reader->ReadAll();
      ASSERT_EQ(tree.ok(), reader->Verify().empty()) << tree.status();
      if (tree.ok()) {
        ASSERT_TRUE(Same(Decode(AsBytes(Message(*tree))), *tree));
      }
    }
  }
}

}  // namespace
}  // namespace ndwire
