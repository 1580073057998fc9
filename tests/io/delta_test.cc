#include "ndwire/delta.h"

#include <gtest/gtest.h>

#include <cstring>
#include <string>

#include "tests/io/support.h"

namespace ndwire {
namespace {

// A copy with every `step`th byte of its memory changed.
Tensor Changed(const Tensor& tensor, size_t step = 211) {
  const Tensor copy =
      Must(Must(Reader::FromMemory(AsBytes(Message(tensor)))).Read(""));
  for (size_t i = 0; i < copy.size_bytes(); i += step) {
    copy.mutable_data()[i] ^= std::byte{1};
  }
  return copy;
}

Tree Model(const Tensor& w) { return Dict{{{"w", w}}}; }

Tensor Weights() { return RandomTensor(DType::kFloat32, {700, 500}); }

TEST(DeltaIoTest, EveryTypeIsExactAgainstATreeOrAFile) {
  for (const DTypeInfo& type : kDTypes) {
    SCOPED_TRACE(type.name);
    const Tensor old = RandomTensor(type.dtype, {40, 30});
    const std::string file = File(old.Transpose());
    const Reader reader = Must(Reader::FromMemory(AsBytes(file)));
    for (const Tensor& tensor : {old, RandomTensor(type.dtype, {40, 30}, 2),
                                 IsText(type.dtype) ? old : Changed(old)}) {
      const Tree tree = tensor.Transpose();
      const std::string delta = Message(tree, {.base = Tree(old.Transpose())});
      EXPECT_TRUE(Message(tree, {.base = reader}) == delta);
      EXPECT_TRUE(Same(Decode(AsBytes(delta), {.base = reader}), tree));
    }
  }
}

TEST(DeltaIoTest, ListsAndCopiesWithoutTheBaseButDoesNotRead) {
  const Tree old = Model(Weights());
  const Tree tuned = Model(Changed(Weights()));
  const std::string file = File(tuned, {.base = old});
  const Reader reader = Must(Reader::FromMemory(AsBytes(file)));
  EXPECT_TRUE(Must(reader.Info("w")).delta);
  EXPECT_TRUE(Must(NeedsBase(reader)));
  EXPECT_FALSE(Must(NeedsBase(WithBase(reader, old))));
  EXPECT_TRUE(IsWrongBase(reader.Read("w").status()));
  EXPECT_TRUE(IsWrongBase(reader.Verify().at(0)));
  EXPECT_TRUE(IsWrongBase(reader.Verify({.base = tuned}).at(0)));
  EXPECT_TRUE(reader.Verify({.base = old}).empty());
  EXPECT_TRUE(Same(Decode(AsBytes(Must(Copied(file))), {.base = old}), tuned));
}

TEST(DeltaIoTest, EveryWayOfWritingGivesTheSameBytes) {
  const Tensor tuned = Changed(Weights());
  WriteOptions options = {.base = Model(Weights())};
  const std::string expected = Streamed(Model(tuned), options);
  EXPECT_LT(expected.size(), tuned.size_bytes() / 20);
  options.threads = 1;
  EXPECT_TRUE(Must(Copied(File(Model(tuned)), options)) == expected);

  std::string bytes;
  Writer writer = Must(Writer::ToStream(AppendTo(bytes), options));
  ASSERT_TRUE(IsOk(writer.Begin("w", tuned.dtype(), tuned.shape())));
  ASSERT_TRUE(IsOk(writer.AddRows(Must(tuned.Slice(0, {0, 99})))));
  ASSERT_TRUE(IsOk(writer.AddRows(Must(tuned.Slice(0, {99})))));
  ASSERT_TRUE(IsOk(writer.Finish()));
  EXPECT_TRUE(bytes == expected);
}

TEST(DeltaIoTest, ASliceOfTilesNeedsOnlyItsPartOfTheBase) {
  const Tensor old = Weights();
  const Tensor tuned = Changed(old);
  const std::string file =
      File(Model(tuned), {.tiles = {{"w", {64, 64}}}, .base = Model(old)});
  const Reader reader = WithBase(Must(Reader::FromMemory(AsBytes(file))),
                                 Model(Changed(old, old.size_bytes())));
  EXPECT_TRUE(Same(reader.Read("w", {100, 0}, {600, 500}),
                   Must(tuned.Slice(0, {100}))));
  EXPECT_TRUE(IsWrongBase(reader.Read("w").status()));
}

TEST(DeltaIoTest, ADeltaCanBeTheBaseOfTheNext) {
  const Tensor first = Weights();
  const Tensor second = Changed(first);
  const Tensor third = Changed(second, 97);
  const std::string one = Message(second, {.base = Tree(first)});
  const Reader unbound = Must(Reader::FromMemory(AsBytes(one)));
  EXPECT_TRUE(IsWrongBase(Encode(third, {.base = unbound}).status()));
  const Base base = WithBase(unbound, Tree(first));
  const std::string two = Message(third, {.base = base});
  EXPECT_TRUE(Same(Decode(AsBytes(two), {.base = base}), third));
}

TEST(DeltaIoTest, ChangesNothingUntilACheckedDeltaIsApplied) {
  const Tensor tensor = Weights();
  const Tree tree = Model(tensor);
  const Tree tuned = Model(Changed(tensor));
  const std::string delta = Message(tuned, {.base = tree});
  const Reader reader = Must(Reader::FromMemory(AsBytes(delta)));
  const ReadOptions stop = {
      .progress = [](uint64_t done, uint64_t total) { return done < total; }};
  EXPECT_TRUE(HasStatus(ApplyDelta(reader, tree, stop), Code::kCancelled));
  const CheckedDelta checked =
      Must(CheckDelta(reader, Must(Flatten(tree)), {.base = tree}));
  EXPECT_TRUE(Same(tree, Model(Weights())));
  ASSERT_TRUE(IsOk(checked.apply()));
  EXPECT_TRUE(Same(tree, tuned));
  EXPECT_EQ(checked.tree.Find("w")->As<Tensor>()->data(), tensor.data());
  EXPECT_TRUE(HasStatus(checked.apply(), Code::kInvalidArgument, "already"));
}

TEST(DeltaIoTest, ACheckpointComesBackWhole) {
  const std::string delta = Message(Checkpoint(), {.base = Checkpoint()});
  const Tree own = Must(Decode(AsBytes(Message(Checkpoint()))));
  EXPECT_TRUE(Same(ApplyDelta(Must(Reader::FromMemory(AsBytes(delta))), own),
                   Checkpoint()));
}

}  // namespace
}  // namespace ndwire
